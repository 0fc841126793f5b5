import type { Changes } from './past-values.js';

/** What few visits have. */
export interface VisitDetails {
  /** How many children the run had started before it. */
  readonly startedChildren?: number;
  /** In a script: the first place of its calls, and the passes in which they were made. */
  readonly calls?: { readonly from: number; readonly passes: readonly number[] };
}

/** The last visit of a run to one step. Small numbers, because the newest are written again with every change. */
export type StoredVisit = [
  /** The name that its keys derive from. */
  step: string,
  /** Added to the run's sequence number, the store's count when it began: its _tick_. */
  sinceSequence: number,
  sinceCreationMs: number,
  /** Undefined until it has ended. */
  durationMs?: number | undefined,
  attempts?: number | undefined,
  /** What its patch replaced. */
  replaced?: Changes | undefined,
  /** What was replaced between it and the next visit that is kept. */
  replacedLater?: Changes | undefined,
  details?: VisitDetails,
];

export function tickOf(run: { readonly sequence: number }, visit: StoredVisit): number {
  return run.sequence + visit[1];
}
