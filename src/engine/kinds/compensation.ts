import type { Step } from '../../definition/definition.js';
import { crashLoop } from '../../rules/crashes.js';
import type { Work } from '../../rules/work.js';
import type { Visit } from '../runs/run.js';
import { codeIsGone } from '../runs/undo-stack.js';
import { CleanUpTask, keyOrNone } from './clean-up.js';
import type { Kind } from './kind.js';
import { Ledger } from './script/ledger.js';
import type { ScriptParts } from './script/parts.js';
import { settleCalls } from './script/undoing.js';
import { StepTask } from './step.js';
import { Undoing } from './undoing.js';

/** Only a compensating run can outlive its step. */
type AnyVisit = Visit<Step | undefined>;

export function compensationKind(parts: ScriptParts): Kind<Step | undefined> {
  return {
    phases: {
      settling: (visit) =>
        visit.run.record.script?.visit === undefined ? settle(parts, visit) : settleScript(parts, visit),
      undoing: (visit) => new Undoing(parts, visit).goOn(),
      undoBackoff: undefined,
      onCancel: (visit) => runOnCancel(parts, visit),
      onCancelBackoff: undefined,
    },
  };
}

/** The handler was cut short. Only running it again can tell if it had its effect. */
function settle(parts: ScriptParts, { run, program, step }: AnyVisit): void {
  const { record } = run;
  const failure = step?.kind === 'step' ? crashLoop(record, parts.maxRecoveries) : codeIsGone();
  if (step?.kind === 'step' && !failure) {
    run.tasks = [new StepTask(parts, { run, program, step }, keyOrNone(step, parts.states.viewOf(run)))];
    parts.executor.offer(run);
    return;
  }
  if (failure)
    parts.undos.push(run, {
      fate: { is: 'unknown', error: failure.at(record.workflow, record.step as string) },
    });
  parts.transitions.send(run, { type: 'handler.ended' });
}

function* settleScript(parts: ScriptParts, { run, program, step }: AnyVisit): Work {
  if (step?.kind === 'script') yield* settleCalls(parts, { run, program, step });
  else {
    const ledger = new Ledger(parts, run);
    ledger.leaveSteps({ onlyRunning: false });
    ledger.cutShort();
  }
  parts.transitions.touch(run);
  if (run.tasks.length > 0) parts.executor.offer(run);
  else parts.transitions.send(run, { type: 'handler.ended' });
}

function runOnCancel(parts: ScriptParts, visit: AnyVisit): void {
  const { run, program } = visit;
  const { onCancel, retry } = program.definition;
  const end = (): void => parts.transitions.send(run, { type: 'handler.ended' });
  if (run.record.hasHadOnCancel) {
    end();
    return;
  }
  new CleanUpTask(parts, visit, {
    step: 'onCancel',
    pass: 0,
    role: 'cancel',
    state: parts.states.of(run),
    options: { retry },
    succeeded() {
      parts.events.record(run, 'stepCompensated', { step: 'onCancel' });
      end();
    },
    gaveUp(error) {
      parts.undos.list(run.record, error, []);
      end();
    },
  }).start(onCancel ? undefined : codeIsGone());
}
