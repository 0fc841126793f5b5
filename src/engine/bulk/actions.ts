import { readRerun } from '../../client/rerun.js';
import { isFinished } from '../../contract/statuses.js';
import type { BulkCommand, RunCommand } from '../../rules/commands.js';
import { isCancellable } from '../../rules/status.js';
import { NO_LIMITS } from '../../state/measure.js';
import { awaitedIds } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';

/** What a bulk call does with each run that matches. */
export interface BulkAction {
  /** `order` is the store's count of finishes at the call. A command that is refused changes nothing either. */
  appliesTo(record: RunRecord, order: number): boolean;
  /** For a run that it does not apply to: whether the command may change others from there. */
  leadsOn?(record: RunRecord, options: BulkCommand['options']): boolean;
  /** It leaves `dependents` to the sweep, or a run that rests on many matches would move for each. */
  commandFor(id: string, options: BulkCommand['options'], sweep: number): RunCommand;
  readonly isNewestFirst: boolean;
  /** Those of these that match too go before it. */
  ahead(store: Store, record: RunRecord): Iterable<string>;
  /** For a run that it no longer applies to: whether the command to another run is likely to have done the same. */
  wasCarriedAlong?(record: RunRecord, order: number): boolean;
}

export const BULK_ACTIONS: Readonly<Record<BulkCommand['type'], BulkAction>> = {
  retryMany: {
    // One that has failed since the call has had its retry.
    appliesTo: ({ status, finishOrder }, order) => status === 'failed' && finishOrder <= order,
    commandFor: (id, options) => ({ type: 'retry', id, dependencies: false, ...options, dependents: false }),
    isNewestFirst: false,
    // Or it would find them still failed, and fail again.
    ahead: awaitedIds,
  },
  rerunMany: {
    appliesTo: ({ status, finishOrder }, order) => isFinished(status) && finishOrder <= order,
    commandFor: (id, options, tick) => ({
      ...readRerun(id, { ...options, dependents: false }, NO_LIMITS),
      bulk: { tick, hasDependents: options.dependents === true },
    }),
    isNewestFirst: false,
    // Or it would go on with their old results.
    ahead: (store, record) => store.pastWaits.dependenciesOf(record),
  },
  cancelMany: {
    appliesTo: isCancellable,
    leadsOn: ({ startedChildren }, { descendants }) => descendants === true && startedChildren > 0,
    commandFor: (id, { descendants }) => ({ type: descendants ? 'cancelTree' : 'cancel', id }),
    // So that a queued run does not get the slot of one that has just been cancelled.
    isNewestFirst: true,
    // Or they would fail for want of it, and not be cancelled.
    ahead: (store, { id }) => store.waiters.holdersOf(id),
    wasCarriedAlong: ({ parentId, status, kind, finishOrder }, order) =>
      parentId !== undefined && ((status === 'cancelled' && finishOrder > order) || kind === 'cancelling'),
  },
};
