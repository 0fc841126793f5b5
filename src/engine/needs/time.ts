import type { DelayStep } from '../../definition/definition.js';
import { wakeTime } from '../../rules/time.js';
import { waitTimedOut } from '../../rules/wait-failure.js';
import type { Work } from '../../rules/work.js';
import { sortDependencies, sortSignals } from '../../views/waits.js';
import type { Host } from '../host.js';
import type { Visit } from '../run.js';
import { stateOf } from '../run-state.js';
import { send } from '../transitions.js';

export function scheduleWake(host: Host, { run, step }: Visit<DelayStep>): void {
  send(host, run, { type: 'timer.set', wakeAt: wakeTime(step, stateOf(host, run), host.environment.now()) });
}

export function* reportTimeout({ store, runs }: Host, { run, step }: Visit): Work {
  const { id } = run.record;
  if (step.kind === 'gate') throw waitTimedOut('an answer', []);
  if (step.kind === 'signal') throw waitTimedOut('signal', sortSignals(store.awaited.require(id)).remaining);
  const { remaining } = yield* sortDependencies(runs, store.dependencies.require(id));
  throw waitTimedOut(remaining.length === 0 ? 'enough results' : 'run', remaining);
}
