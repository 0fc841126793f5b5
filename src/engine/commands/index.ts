import type { RunCommand } from '../../rules/commands.js';
import { unknownRun } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import { asWork } from '../../rules/work.js';
import { Ledger } from '../kinds/script/ledger.js';
import { mayHaveChanged } from '../kinds/script/present-code.js';
import type { CatchUp } from '../runs/catch-up.js';
import { cancelTree } from '../sweeps/cancel-tree.js';
import { answer } from './answer.js';
import { cancel } from './cancel.js';
import type { Postponed } from './checked.js';
import { compensate } from './compensate.js';
import { dispatch } from './dispatch.js';
import { pause, resume } from './pause.js';
import { fork, rerun } from './rerun.js';
import { retry } from './retry.js';
import { signal } from './signal.js';

type PartsOf<Apply extends (parts: never, ...rest: never[]) => unknown> = Parameters<Apply>[0];

type Parts = { readonly catchUp: CatchUp } & PartsOf<typeof dispatch> &
  PartsOf<typeof signal> &
  PartsOf<typeof pause> &
  PartsOf<typeof cancel> &
  PartsOf<typeof compensate> &
  PartsOf<typeof rerun> &
  PartsOf<typeof cancelTree> &
  PartsOf<typeof retry>;

/** A dispatch gives its run's id. An object is what the call resolves to, and goes back to another process too. */
export type CommandWork = Work<string | object | Postponed | undefined>;

/**
 * Applies a command as of the time it was sent, or throws a `WaitstateError` having applied none of it. It does
 * not yield once it has changed anything, so its caller's next writes share its commit.
 */
export function* execute(parts: Parts, command: RunCommand, at: number): CommandWork {
  if (command.type === 'dispatch') return yield* asWork(dispatch(parts, command));
  // An answer that comes after a timeout does not beat it, even if the timer has yet to fire.
  let run = yield* parts.catchUp.load(command.id, at);
  // A message is judged by the code that is here, which may wait for it, or have a schema for it.
  if (run && 'data' in command && run.record.finishOrder === 0 && mayHaveChanged(parts, run)) {
    new Ledger(parts, run).review();
    run = yield* parts.catchUp.load(command.id, at);
  }
  if (run === undefined) throw unknownRun(command.id);
  switch (command.type) {
    case 'signal':
      return signal(parts, run, command, at);
    case 'approve':
    case 'reject':
    case 'submitInput':
      return answer(parts, run, command, at);
    case 'pause':
      return void pause(parts, run);
    case 'resume':
      return void resume(parts, run);
    case 'cancel':
      return void cancel(parts, run, at);
    case 'cancelTree':
      return void cancelTree(parts, run, at);
    case 'retry':
      return void (yield* retry(parts, command));
    case 'compensate':
      return void compensate(parts, run);
    case 'rerun':
      return yield* rerun(parts, command);
    case 'fork':
      return yield* fork(parts, command);
  }
}
