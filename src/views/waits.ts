import type { WaitDetails } from '../contract/api.js';
import { isFinished } from '../contract/statuses.js';
import type { Dependencies } from '../rules/dependencies.js';
import type { AwaitedSignals } from '../rules/signals.js';
import type { Work } from '../rules/work.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from './source.js';

/** What a dependency means to its wait. An unfinished one has no record until it is dispatched. */
export type Standing = { readonly id: string } & (
  | { readonly standing: 'completed' | 'failed' | 'cancelled'; readonly record: RunRecord }
  | { readonly standing: 'unfinished'; readonly record: RunRecord | undefined }
  | { readonly standing: 'missing'; readonly record: undefined }
);

export function* standingsOf(
  source: RunSource,
  waiter: string,
  { ids, missing, awaitsMissing }: Dependencies,
): Generator<Standing, void> {
  const absent = new Set(missing);
  for (const id of ids) {
    if (absent.has(id)) {
      yield { id, standing: 'missing', record: undefined };
      continue;
    }
    // A long read can outlast the wait, and with it the link that keeps a dependency from being pruned.
    const mayBeAbsent = (): boolean => awaitsMissing || !source.store.waiters.has(id, waiter);
    const record = source.peek(id) ?? (mayBeAbsent() ? undefined : source.store.runs.require(id));
    yield record && isFinished(record.status)
      ? { id, standing: record.status, record }
      : { id, standing: 'unfinished', record };
  }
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
  for (const { id, standing } of standingsOf(source, waiter, dependencies)) {
    details[LISTS[standing]].push(id);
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
