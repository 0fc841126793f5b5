import type { Timed } from '../../machines/plan.js';
import type { Layer } from '../state/layers.js';
import { type State, valueAt } from '../state/state.js';

/** A key that a wait with `onTimeout: 'continue'`, or a `parallel` with an undo, has merged into the top level of the state. */
export interface MergedKey {
  /** The steps that have merged it, by the names that their keys derive from, and the pass in which one last did. */
  readonly steps: readonly string[];
  readonly pass: number;
  /** What the key held before the first of them wrote it. */
  readonly replaced: unknown;
  /** The tick of the visit that has written the key since. A rerun may take that back. */
  readonly writtenAt?: number | undefined;
}

export type MergedKeys = ReadonlyMap<string, MergedKey>;

/** A timeout leaves `undefined`, so a message without data has to leave something else. */
export function unlikeTimeout({ onTimeout }: Timed, data: unknown): unknown {
  return data === undefined && onTimeout === 'continue' ? true : data;
}

/** What the step's earlier passes replaced, for a timeout to put back. What another has merged in this pass stays. */
export function replacedBy(merged: MergedKeys | undefined, step: string, pass: number): State {
  const own = [...(merged ?? [])].filter(
    ([, entry]) => entry.writtenAt === undefined && entry.pass < pass && entry.steps.includes(step),
  );
  return Object.fromEntries(own.map(([key, { replaced }]) => [key, replaced]));
}

export function afterMerging(
  merged: MergedKeys | undefined,
  step: string,
  pass: number,
  state: State,
  patch: Layer,
): MergedKeys {
  const next = new Map(merged);
  for (const key of Object.keys(patch.values)) {
    const earlier = next.get(key);
    const { steps = [], replaced } =
      earlier && earlier.writtenAt === undefined ? earlier : { replaced: valueAt(state, key) };
    next.set(key, { steps: steps.includes(step) ? steps : [...steps, step], pass, replaced });
  }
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
  // A fork counts its passes from the start, and all of these came before its first.
  const unwritten = (entry: MergedKey): MergedKey => ({
    ...entry,
    pass: -1,
    writtenAt: (entry.writtenAt ?? 0) >= tick ? undefined : entry.writtenAt,
  });
  return (
    merged && afterWriting(new Map(Array.from(merged, ([key, entry]) => [key, unwritten(entry)])), 0, patch)
  );
}
