import type { AwaitedSignals } from '../rules/signals.js';
import { badRow } from './codec.js';
import type { RunRecord } from './run-record.js';

/** For a run whose signal wait has been counted. Only an upgrade that met a bad row leaves one without. */
export function awaitedSignalsOf({ id, awaited }: RunRecord): AwaitedSignals {
  if (awaited === undefined) throw badRow(`run/${id}`, 'lacks the list of signals it waits for');
  return awaited;
}

/** Without the undefined members at its end, which most are. */
export function packAwaited(awaited: AwaitedSignals): unknown[] {
  const { names, mode, matched, wakeAt, quorum, correlationKey, firstLate, isStale } = awaited;
  const pairs = matched.size > 0 ? [...matched] : undefined;
  const list = [names, mode, wakeAt, pairs, quorum, correlationKey, firstLate, isStale];
  return list.slice(0, list.findLastIndex((member) => member !== undefined) + 1);
}

export function unpackAwaited(list: readonly unknown[]): AwaitedSignals {
  const [names, mode, wakeAt, pairs, quorum, correlationKey, firstLate, isStale] = list;
  const matched = new Map(pairs as [string, number][] | undefined);
  return { names, mode, quorum, matched, firstLate, correlationKey, wakeAt, isStale } as AwaitedSignals;
}
