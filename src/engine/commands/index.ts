import type { Command } from '../../rules/commands.js';
import type { Work } from '../../rules/work.js';
import type { Host } from '../host.js';
import { answer } from './answer.js';
import { cancel } from './cancel.js';
import type { Postponed } from './checked.js';
import { dispatch } from './dispatch.js';
import { pause, resume } from './pause.js';
import { retry } from './retry.js';
import { signal } from './signal.js';

/** Applies a command, or throws a `WaitstateError` having applied none of it. A dispatch gives its run's id. */
export function* execute(host: Host, command: Command): Work<string | Postponed | undefined> {
  switch (command.type) {
    case 'dispatch':
      return dispatch(host, command);
    case 'signal':
      return signal(host, command);
    case 'approve':
    case 'reject':
    case 'submitInput':
      return answer(host, command);
    case 'pause':
      return void pause(host, command);
    case 'resume':
      return void resume(host, command);
    case 'cancel':
      return void (yield* cancel(host, command));
    case 'retry':
      return void (yield* retry(host, command.id, command.dependencies));
  }
}
