import type { ReplacedValues } from './past-values.js';

/** What few visits have. */
export interface VisitDetails {
  /** How many children the run had started before it. */
  readonly startedChildren?: number;
  /** In a script: the first place of its calls, and the passes in which they were made. */
  readonly calls?: { readonly from: number; readonly passes: readonly number[] };
}

/** The last visit of a run to one step. Small numbers, because the newest are written again with every change. */
export type StoredVisit = readonly [
  /** The name that its keys derive from. */
  step: string,
  /** Added to the run's sequence number, the store's count when it began: its _tick_. */
  sinceSequence: number,
  sinceCreationMs: number,
  /** Undefined until it has ended. */
  durationMs?: number | undefined,
  attempts?: number | undefined,
  /** What its patch replaced. */
  replaced?: ReplacedValues | undefined,
  /** What was replaced between it and the next visit that is kept. */
  replacedLater?: ReplacedValues | undefined,
  details?: VisitDetails | undefined,
];

export function tickOf(run: { readonly sequence: number }, visit: StoredVisit): number {
  return run.sequence + visit[1];
}

/** A copy with another value at one place. */
export function visitWith<Place extends 1 | 2 | 3 | 5 | 6 | 7>(
  visit: StoredVisit,
  place: Place,
  value: StoredVisit[Place],
): StoredVisit {
  const copy = new Array<unknown>(Math.max(visit.length, place + 1));
  for (let index = 0; index < copy.length; index++)
    copy[index] = index < visit.length ? visit[index] : undefined;
  copy[place] = value;
  return copy as never;
}
