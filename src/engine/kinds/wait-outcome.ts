import type { ChildStep, WaitStep } from '../../definition/definition.js';
import { type Dependencies, type Fault, isInTime } from '../../rules/dependencies.js';
import { unsatisfiable, waitTimedOut } from '../../rules/wait-failure.js';
import { WaitResults } from '../../rules/wait-results.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { type Standing, standingsOf } from '../../views/waits.js';
import type { Leftovers } from '../runs/leftovers.js';
import type { Notices } from '../runs/notices.js';
import type { Peers } from '../runs/peers.js';
import type { Run, Visit } from '../runs/run.js';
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

export function* collectResults(
  parts: OutcomeParts,
  { run, program, step }: Visit<WaitStep | ChildStep>,
): Work {
  const { store, runs, states, transitions, leftovers, peers } = parts;
  const { id, sequence } = run.record;
  const dependencies = store.dependencies.require(id);
  const results = new WaitResults(step, dependencies, program.limits);
  const add = (record: RunRecord): void => {
    const own = store.states.ownOf(record);
    const ownKeysOnly = results.takesOwnKeys && record.parentId === id && record.sequence > sequence;
    results.add(record.id, (ownKeysOnly ? own : store.states.of(record, own)).values);
  };
  const countedFault = countedFaults(parts, run.record, dependencies);
  const remaining: string[] = [];
  let earliest: RunRecord | undefined;
  for (const next of standingsOf(runs, id, dependencies)) {
    const { id: dependency, standing, record } = next;
    const fault = countedFault(dependency);
    if (fault) results.addFault(dependency, fault.status, fault.error);
    else if (standing === 'unfinished') {
      if (record && step.cancelRemaining && dependency !== id) remaining.push(dependency);
    } else if (wasCounted(next, run.record, dependencies)) {
      if (standing !== 'completed') results.addFault(dependency, standing, record?.error);
      else if (dependencies.mode !== 'any') add(record);
      else if (!earliest || record.finishOrder < earliest.finishOrder) earliest = record;
    }
    yield;
  }
  if (earliest) add(earliest);
  const patch = results.toPatch();
  yield;
  states.apply(run, patch, program.limits);
  leftovers.dropDependencies(run.record, dependencies.ids);
  if (remaining.length > 0) peers.cancel(id, remaining, { unlessAwaited: true });
  transitions.completeStep(run);
}

export function* reportFaults(parts: OutcomeParts, { record: waiter }: Run): Work {
  const dependencies = parts.store.dependencies.require(waiter.id);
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
  throw unsatisfiable(dependencies, faults);
}

export function* reportTimeout({ store, runs }: OutcomeParts, { record: waiter }: Run): Work {
  const dependencies = store.dependencies.require(waiter.id);
  const remaining: string[] = [];
  for (const standing of standingsOf(runs, waiter.id, dependencies)) {
    if (!wasCounted(standing, waiter, dependencies)) remaining.push(standing.id);
    yield;
  }
  throw waitTimedOut(remaining.length === 0 ? 'enough results' : 'run', remaining);
}

/** One that finished after the wait was decided, or after its time was up, is no part of its outcome. */
function wasCounted({ standing, record }: Standing, waiter: RunRecord, dependencies: Dependencies): boolean {
  if (standing === 'missing' || standing === 'unfinished') return standing === 'missing';
  return record.finishOrder <= waiter.seenOrder && isInTime(record, dependencies);
}

/** The failures that the wait counted, of runs that have been retried since. */
function countedFaults(
  { notices }: OutcomeParts,
  waiter: RunRecord,
  { faults = [] }: Dependencies,
): (id: string) => Fault | undefined {
  const kept = new Map(
    faults.filter(({ order }) => order <= waiter.seenOrder).map((fault) => [fault.id, fault]),
  );
  return (id) => kept.get(id) ?? notices.faultSeenBy(waiter, id);
}
