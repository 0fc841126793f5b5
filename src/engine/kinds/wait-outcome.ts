import type { Tally } from '../../../machines/tally.js';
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
import { type Standing, standingReader, standingsOf } from '../../views/waits.js';
import type { Environment } from '../environment.js';
import type { Leftovers } from '../runs/leftovers.js';
import type { Notices } from '../runs/notices.js';
import { isWide } from '../runs/open-waits.js';
import type { Peers } from '../runs/peers.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { UndoStack } from '../runs/undo-stack.js';
import type { WorkingSet } from '../runs/working-set.js';
import { WaitUse } from './remembered-waits.js';

export interface OutcomeParts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly states: RunStates;
  readonly transitions: Transitions;
  readonly notices: Notices;
  readonly leftovers: Leftovers;
  readonly peers: Peers;
  readonly undos: UndoStack;
  readonly environment: Environment;
}

/** A wait that has been decided: a declared one, or the call of a script that has that key. */
export interface DecidedWait {
  readonly waiter: RunRecord;
  readonly step: WaitStep | ChildStep;
  readonly call?: string;
  readonly dependencies: Dependencies;
  readonly tally: Tally | undefined;
  /** The last outcome that it heard. */
  readonly seenOrder: number;
}

/** For a wait that is met. `remaining` are the runs to cancel. Undefined if a rerun has taken back a result that it counted. */
export function* gatherResults(
  parts: OutcomeParts,
  wait: DecidedWait,
  limits: ValueLimits,
): Work<{ patch: Layer; remaining: string[] } | undefined> {
  const { store, runs, notices, environment } = parts;
  const { waiter, step, dependencies } = wait;
  const { id, sequence } = waiter;
  const results = new WaitResults(step, dependencies, limits);
  const use = new WaitUse(waiter);
  const add = (record: RunRecord): void => {
    const own =
      record.chunks.length === 0
        ? record.recent
        : store.states.ownOf(record, record, runs.get(record.id)?.chunks);
    const ownKeysOnly = results.takesOwnKeys && record.parentId === id && record.sequence > sequence;
    use.add(record.id, record);
    results.add(record.id, ownKeysOnly ? own : store.states.of(record, own));
  };
  const countedFault = countedFaults(parts, wait);
  const remaining: string[] = [];
  let earliest: RunRecord | undefined;
  let uncounted = wait.tally?.succeeded ?? 0;
  let hasRerun = false;
  const reopened = isWide(dependencies, environment) ? new Set<string>() : undefined;
  const unwatch =
    reopened && notices.watch((changed, outcome) => void (outcome === 'reopened' && reopened.add(changed)));
  const standingOf = standingReader(runs, id, dependencies);
  let isStale = false;
  try {
    for (const dependency of dependencies.ids) {
      const next = standingOf(dependency);
      const { standing, record } = next;
      const fault = countedFault(dependency);
      const isCounted = !fault && wasCounted(next, wait);
      if (isCounted && standing === 'completed') {
        uncounted--;
        if (dependencies.mode !== 'any') add(record);
        else if (!earliest || record.finishOrder < earliest.finishOrder) earliest = record;
      } else if (fault || isCounted) {
        results.addFault(
          dependency,
          fault?.status ?? (standing as Fault['status']),
          fault ? fault.error : record?.error,
        );
        if (dependencies.mode === 'settled' && standing !== 'missing') use.add(dependency, record);
      } else {
        hasRerun ||= record?.sentBack !== undefined;
        if (standing === 'unfinished' && record && step.cancelRemaining && dependency !== id)
          remaining.push(dependency);
      }
      if (reopened) yield;
    }
    isStale =
      (hasRerun && uncounted > 0) ||
      (reopened !== undefined && (reopened.has(earliest?.id ?? '') || use.includesAny(reopened)));
    if (isStale) return undefined;
    if (earliest) add(earliest);
    return { patch: results.toPatch(), remaining };
  } finally {
    unwatch?.();
    // Also if a result is too large, since a rerun may mend that.
    if (!isStale) remember(store, use, wait, true);
  }
}

/** Undefined if it was waiting for the winners of an earlier pass, and is now to be decided afresh. */
export function* faultOf(parts: OutcomeParts, wait: DecidedWait): Work<StepFailure | undefined> {
  const { waiter, dependencies } = wait;
  if (dependencies.allIds) return undefined;
  const countedFault = countedFaults(parts, wait);
  const use = new WaitUse(waiter);
  const faults: Fault[] = [];
  for (const { id, standing: status, record } of standingsOf(parts.runs, waiter.id, dependencies)) {
    const isFaulty = status !== 'completed' && status !== 'unfinished';
    const fault =
      countedFault(id) ??
      (isFaulty && {
        id,
        status,
        step: record?.step,
        error: record?.error,
        order: record?.finishOrder ?? Infinity,
      });
    if (fault) faults.push(fault);
    if (fault && record) use.add(id, record);
    yield;
  }
  remember(parts.store, use, wait, false);
  return unsatisfiable(dependencies, faults);
}

export function* timeoutOf({ store, runs }: OutcomeParts, wait: DecidedWait): Work<StepFailure> {
  const use = new WaitUse(wait.waiter);
  const remaining: string[] = [];
  for (const standing of standingsOf(runs, wait.waiter.id, wait.dependencies)) {
    const isRemaining = !wasCounted(standing, wait);
    if (isRemaining) remaining.push(standing.id);
    if (isRemaining && standing.record) use.add(standing.id, standing.record);
    yield;
  }
  remember(store, use, wait, false);
  return waitTimedOut(remaining.length === 0 ? 'enough results' : 'run', remaining);
}

function remember(
  store: Store,
  use: WaitUse,
  { dependencies, call, step }: DecidedWait,
  isMet: boolean,
): void {
  use.save(store, dependencies, { call, isMet, isChild: step.kind === 'child' });
}

/** One that finished after the wait was decided, or after its time was up, is no part of its outcome. */
function wasCounted({ standing, record }: Standing, { seenOrder, dependencies }: DecidedWait): boolean {
  if (standing === 'missing' || standing === 'unfinished') return standing === 'missing';
  return record.finishOrder <= seenOrder && isInTime(record, dependencies);
}

/** The failures that the wait counted, of runs that have been retried since. */
function countedFaults({ notices }: OutcomeParts, wait: DecidedWait): (id: string) => Fault | undefined {
  const counted = wait.dependencies.faults?.filter(({ order }) => order <= wait.seenOrder);
  const kept = counted && new Map(counted.map((fault) => [fault.id, fault]));
  return (id) => kept?.get(id) ?? notices.faultSeenBy(wait, id);
}
