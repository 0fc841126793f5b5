import { readRerun } from '../../client/rerun.js';
import type { BulkCommand, RunCommand } from '../../rules/commands.js';
import { NO_LIMITS } from '../../state/measure.js';
import { awaitedIds, waitersOf } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import type { RunSource } from '../../views/source.js';

/** What a bulk call does with each run that matches. */
export interface BulkAction {
  /** It leaves dependents and dependencies to the sweep, or a run that many matches lead to would move for each. */
  commandFor(id: string, options: BulkCommand['options'], sweep: number): RunCommand;
  readonly isNewestFirst: boolean;
  /** Those of these that the call changes too go before it. */
  ahead(runs: RunSource, record: RunRecord): Iterable<string>;
  /** For a run that it no longer applies to: whether the command to another run is likely to have done the same. */
  wasCarriedAlong?(record: RunRecord, order: number): boolean;
}

export const BULK_ACTIONS: Readonly<Record<BulkCommand['type'], BulkAction>> = {
  retryMany: {
    commandFor: (id) => ({ type: 'retry', id, dependencies: false, dependents: false }),
    isNewestFirst: false,
    // Or it would find them still failed, and fail again.
    ahead: ({ store }, record) => awaitedIds(store, record),
  },
  rerunMany: {
    commandFor: (id, options, tick) => ({
      ...readRerun(id, { ...options, dependents: false }, NO_LIMITS),
      bulk: { tick, hasDependents: options.dependents === true },
    }),
    isNewestFirst: false,
    // Or it would go on with their old results.
    ahead: ({ store }, record) => store.waits.dependenciesOf(record),
  },
  cancelMany: {
    commandFor: (id, { descendants }) => ({ type: descendants ? 'cancelTree' : 'cancel', id }),
    // So that a queued run does not get the slot of one that has just been cancelled.
    isNewestFirst: true,
    // Or they would fail for want of it, and not be cancelled.
    ahead: (runs, { id }) => waitersOf(runs, id),
    wasCarriedAlong: ({ parentId, status, kind, finishOrder }, order) =>
      parentId !== undefined && ((status === 'cancelled' && finishOrder > order) || kind === 'cancelling'),
  },
};
