import type { WaitDetails } from '../contract/api.js';
import { isFinished } from '../contract/statuses.js';
import type { Dependencies } from '../rules/dependencies.js';
import { isRunDamage } from '../rules/refusals.js';
import type { AwaitedSignals } from '../rules/signals.js';
import type { Work } from '../rules/work.js';
import { isWaitingFor } from '../store/awaited-runs.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from './source.js';

/** What a dependency means to its wait. An unfinished one has no record until it is dispatched. */
export type Standing = { readonly id: string } & (
  | { readonly standing: 'completed' | 'failed' | 'cancelled'; readonly record: RunRecord }
  | { readonly standing: 'unfinished'; readonly record: RunRecord | undefined }
  | { readonly standing: 'missing'; readonly record: undefined }
);

/** For a reader, whom a damaged dependency must not keep from seeing the rest. */
export type ShownStanding =
  | Standing
  | {
      readonly id: string;
      readonly standing: 'damaged';
      readonly record: undefined;
      readonly problem: string;
    };

export function* standingsOf(
  source: RunSource,
  waiter: string,
  dependencies: Dependencies,
): Generator<Standing, void> {
  const standingOf = standingReader(source, waiter, dependencies);
  for (const id of dependencies.ids) yield standingOf(id);
}

export function* shownStandingsOf(
  source: RunSource,
  waiter: string,
  dependencies: Dependencies,
): Generator<ShownStanding, void> {
  const standingOf = standingReader(source, waiter, dependencies);
  for (const id of dependencies.ids) {
    try {
      yield standingOf(id);
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      yield { id, standing: 'damaged', record: undefined, problem: error.message };
    }
  }
}

export function standingReader(
  source: RunSource,
  waiter: string,
  { missing, awaitsMissing }: Dependencies,
): (id: string) => Standing {
  const absent = missing.length > 0 ? new Set(missing) : undefined;
  return (id) => {
    if (absent?.has(id)) return { id, standing: 'missing', record: undefined };
    const record = source.peek(id) ?? (awaitsMissing ? undefined : vouchedFor(source, waiter, id));
    return record && isFinished(record.status)
      ? { id, standing: record.status, record }
      : { id, standing: 'unfinished', record };
  };
}

/** A long read can outlast the wait, and with it the link that keeps a dependency from being pruned. */
function vouchedFor(source: RunSource, waiter: string, id: string): RunRecord | undefined {
  const run = source.peek(waiter);
  return run && isWaitingFor(source.store, run, id) ? source.store.runs.require(id) : undefined;
}

const LISTS = {
  completed: 'matched',
  unfinished: 'remaining',
  failed: 'failed',
  cancelled: 'failed',
  missing: 'missing',
} as const;

export function* sortDependencies(
  source: RunSource,
  waiter: string,
  dependencies: Dependencies,
): Work<WaitDetails> {
  const details = noDetails(dependencies.quorum);
  for (const { id, standing } of shownStandingsOf(source, waiter, dependencies)) {
    if (standing === 'damaged') {
      details.damaged ??= [];
      details.damaged.push(id);
    } else details[LISTS[standing]].push(id);
    yield;
  }
  return details;
}

export function sortSignals({ names, matched, quorum }: AwaitedSignals): WaitDetails {
  const details = noDetails(quorum);
  for (const name of names) details[matched.has(name) ? 'matched' : 'remaining'].push(name);
  return details;
}

function noDetails(quorum: number | undefined): WaitDetails {
  return { matched: [], remaining: [], failed: [], missing: [], ...(quorum !== undefined && { quorum }) };
}
