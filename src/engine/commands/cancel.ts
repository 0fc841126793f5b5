import { createActor } from 'xstate';
import { compensationsOf, isCompensation } from '../../../machines/compensation.js';
import type { Plan } from '../../../machines/plan.js';
import { snapshotAt } from '../../../machines/position.js';
import { STEP_CHARTS } from '../../../machines/steps/index.js';
import { createWorkflowMachine } from '../../../machines/workflow.js';
import { isFinished } from '../../contract/statuses.js';
import type { Work } from '../../rules/work.js';
import type { Host } from '../host.js';
import { forgetStep } from '../leftovers.js';
import { abandonUndos } from '../needs/compensation.js';
import type { Run } from '../run.js';
import { isHandlerRunning, send } from '../transitions.js';
import { loadUnfinished } from './load.js';

export function* cancel(host: Host, { id }: { id: string }): Work {
  const children = yield* cancelRun(host, loadUnfinished(host, id));
  yield* host.reach.cancelRuns(children, { unlessAwaited: false });
}

/** Does nothing to a run that is finished or compensating. Gives the child to cancel with it, if it runs one. */
export function* cancelRun(host: Host, run: Run): Work<readonly string[]> {
  yield;
  const { record } = run;
  if (isFinished(record.status) || record.status === 'compensating') return [];
  const children = record.kind === 'child' ? host.store.dependencies.get(record.id)?.ids : undefined;
  yield* forgetStep(host, record);
  if (run.program === undefined) yield* standIn(host, run);
  // A deploy has removed every undo, so the machine goes straight to its end.
  else if (!compensationsOf(run.program.plan).includes('cancelling')) yield* abandonUndos(host, run);
  send(host, run, { type: 'cancel', isHandlerRunning: isHandlerRunning(run) });
  return children ?? [];
}

/** A blocked run's own state is gone from its machine, but any step has the same way out. */
function* standIn(host: Host, run: Run): Work {
  const { id, workflow, version, kind, context } = run.record;
  const program = host.registry.get(workflow, version);
  const canUndo =
    program !== undefined &&
    program.plan.steps.length > 0 &&
    compensationsOf(program.plan).includes('cancelling') &&
    !isCompensation(kind);
  const steps = [{ kind: 'start', name: '' } as const];
  const bare: Plan = { name: workflow, version, steps, compensateOnFailure: false, hasOnCancel: false };
  if (canUndo) run.program = program;
  else yield* abandonUndos(host, run);

  const machine = canUndo ? program.machine : createWorkflowMachine(bare);
  const first = (canUndo ? program.plan : bare).steps[0] as Plan['steps'][number];
  const position = { kind: first.kind, step: first.name, phase: STEP_CHARTS[first.kind].initial, context };
  const snapshot = snapshotAt(machine, position);
  run.actor = createActor(machine, { parent: host.supervisor, id, snapshot }).start();
}
