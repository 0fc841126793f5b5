import type { ChildStep, WaitStep } from '../../definition/definition.js';
import { type Dependencies, type Fault, isInTime } from '../../rules/dependencies.js';
import type { StepFailure } from '../../rules/failure.js';
import { unsatisfiable, waitTimedOut } from '../../rules/wait-failure.js';
import { WaitResults } from '../../rules/wait-results.js';
import type { Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import type { ValueLimits } from '../../state/measure.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { type Standing, standingsOf } from '../../views/waits.js';
import type { Leftovers } from '../runs/leftovers.js';
import type { Notices } from '../runs/notices.js';
import type { Peers } from '../runs/peers.js';
import type { Visit } from '../runs/run.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { WorkingSet } from '../runs/working-set.js';

export interface OutcomeParts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly states: RunStates;
  readonly transitions: Transitions;
  readonly notices: Notices;
  readonly leftovers: Leftovers;
  readonly peers: Peers;
}

/** A run, as far as one of its waits has heard. */
type Waiter = Pick<RunRecord, 'id' | 'sequence' | 'seenOrder'>;

export function* collectResults(
  parts: OutcomeParts,
  { run, program, step }: Visit<WaitStep | ChildStep>,
): Work {
  const { store, states, transitions, leftovers, peers } = parts;
  const { record } = run;
  const dependencies = store.dependencies.require(record.id);
  const { patch, remaining } = yield* gatherResults(parts, record, step, dependencies, program.limits);
  states.apply(run, patch, program.limits);
  leftovers.dropDependencies(record, dependencies.ids);
  if (remaining.length > 0) peers.cancel(record.id, remaining, { unlessAwaited: true });
  transitions.completeStep(run);
}

/** For a wait that is met. `remaining` are the runs that it is to cancel. */
export function* gatherResults(
  parts: OutcomeParts,
  waiter: Waiter,
  step: WaitStep | ChildStep,
  dependencies: Dependencies,
  limits: ValueLimits,
): Work<{ patch: Layer; remaining: string[] }> {
  const { store, runs } = parts;
  const { id, sequence } = waiter;
  const results = new WaitResults(step, dependencies, limits);
  const add = (record: RunRecord): void => {
    const own = store.states.ownOf(record);
    const ownKeysOnly = results.takesOwnKeys && record.parentId === id && record.sequence > sequence;
    results.add(record.id, (ownKeysOnly ? own : store.states.of(record, own)).values);
  };
  const countedFault = countedFaults(parts, waiter, dependencies);
  const remaining: string[] = [];
  let earliest: RunRecord | undefined;
  for (const next of standingsOf(runs, id, dependencies)) {
    const { id: dependency, standing, record } = next;
    const fault = countedFault(dependency);
    if (fault) results.addFault(dependency, fault.status, fault.error);
    else if (standing === 'unfinished') {
      if (record && step.cancelRemaining && dependency !== id) remaining.push(dependency);
    } else if (wasCounted(next, waiter, dependencies)) {
      if (standing !== 'completed') results.addFault(dependency, standing, record?.error);
      else if (dependencies.mode !== 'any') add(record);
      else if (!earliest || record.finishOrder < earliest.finishOrder) earliest = record;
    }
    yield;
  }
  if (earliest) add(earliest);
  const patch = results.toPatch();
  yield;
  return { patch, remaining };
}

export function* faultOf(parts: OutcomeParts, waiter: Waiter, dependencies: Dependencies): Work<StepFailure> {
  const countedFault = countedFaults(parts, waiter, dependencies);
  const faults: Fault[] = [];
  for (const { id, standing: status, record } of standingsOf(parts.runs, waiter.id, dependencies)) {
    const fault = countedFault(id);
    if (fault) faults.push(fault);
    else if (status !== 'completed' && status !== 'unfinished')
      faults.push({
        id,
        status,
        step: record?.step,
        error: record?.error,
        order: record?.finishOrder ?? Infinity,
      });
    yield;
  }
  return unsatisfiable(dependencies, faults);
}

export function* timeoutOf(
  { runs }: OutcomeParts,
  waiter: Waiter,
  dependencies: Dependencies,
): Work<StepFailure> {
  const remaining: string[] = [];
  for (const standing of standingsOf(runs, waiter.id, dependencies)) {
    if (!wasCounted(standing, waiter, dependencies)) remaining.push(standing.id);
    yield;
  }
  return waitTimedOut(remaining.length === 0 ? 'enough results' : 'run', remaining);
}

/** One that finished after the wait was decided, or after its time was up, is no part of its outcome. */
function wasCounted({ standing, record }: Standing, waiter: Waiter, dependencies: Dependencies): boolean {
  if (standing === 'missing' || standing === 'unfinished') return standing === 'missing';
  return record.finishOrder <= waiter.seenOrder && isInTime(record, dependencies);
}

/** The failures that the wait counted, of runs that have been retried since. */
function countedFaults(
  { notices }: OutcomeParts,
  waiter: Waiter,
  { faults = [] }: Dependencies,
): (id: string) => Fault | undefined {
  const kept = new Map(
    faults.filter(({ order }) => order <= waiter.seenOrder).map((fault) => [fault.id, fault]),
  );
  return (id) => kept.get(id) ?? notices.faultSeenBy(waiter, id);
}
