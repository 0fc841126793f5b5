import type { Timed } from '../../machines/plan.js';
import type { Layer } from '../state/layers.js';
import { type State, valueAt } from '../state/state.js';

/** A key that a wait with `onTimeout: 'continue'`, or a `parallel` with an undo, has merged into the top level of the state. */
export interface MergedKey {
  /** The name that the wait's keys derive from. */
  readonly step: string;
  /** What the key held before that wait first wrote it. */
  readonly replaced: unknown;
  /** The tick of the visit that has written the key since. A rerun may take that back. */
  readonly writtenAt?: number | undefined;
}

export type MergedKeys = ReadonlyMap<string, MergedKey>;

/** A timeout leaves `undefined`, so a message without data has to leave something else. */
export function unlikeTimeout({ onTimeout }: Timed, data: unknown): unknown {
  return data === undefined && onTimeout === 'continue' ? true : data;
}

/** What the wait's earlier passes replaced, for a timeout to put back. */
export function replacedBy(merged: MergedKeys | undefined, step: string): State {
  const own = [...(merged ?? [])].filter(([, entry]) => isHeldBy(step, entry));
  return Object.fromEntries(own.map(([key, { replaced }]) => [key, replaced]));
}

export function afterMerging(
  merged: MergedKeys | undefined,
  step: string,
  state: State,
  patch: Layer,
): MergedKeys {
  const next = new Map(merged);
  for (const key of Object.keys(patch.values))
    if (!isHeldBy(step, next.get(key))) next.set(key, { step, replaced: valueAt(state, key) });
  return next;
}

export function afterWriting(merged: MergedKeys, tick: number, patch: State): MergedKeys {
  return new Map(
    Array.from(merged, ([key, entry]) => [
      key,
      Object.hasOwn(patch, key) ? { ...entry, writtenAt: entry.writtenAt ?? tick } : entry,
    ]),
  );
}

/** For a run that goes back to the visit with that tick, and has the patch merged in there. */
export function mergedAsOf(
  merged: MergedKeys | undefined,
  tick: number,
  patch: State = {},
): MergedKeys | undefined {
  const unwritten = (entry: MergedKey): MergedKey =>
    (entry.writtenAt ?? 0) >= tick ? { ...entry, writtenAt: undefined } : entry;
  return (
    merged && afterWriting(new Map(Array.from(merged, ([key, entry]) => [key, unwritten(entry)])), 0, patch)
  );
}

function isHeldBy(step: string, entry: MergedKey | undefined): boolean {
  return entry?.step === step && entry.writtenAt === undefined;
}
