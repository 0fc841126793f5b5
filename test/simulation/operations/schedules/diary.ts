import type { Saved } from '../ledger.js';
import type { Outcome } from '../operator.js';
import { PERIOD_MS, type ScheduleSpec } from './scenario.js';

export interface Span {
  from: number;
  until: number;
}

export interface Pause {
  /** From the first call to pause to the answer to the last call to resume. */
  readonly perhaps: Span;
  /** From the answer to the one to the first call of the other. */
  readonly surely: Span;
}

export interface Backfill {
  /** Those in its range that had come by the time of the call. */
  readonly ticks: readonly number[];
  /** Those that were on disk as started then. */
  readonly startedBefore: ReadonlySet<number>;
  outcome?: Outcome;
}

export const covers = ({ from, until }: Span, at: number): boolean => from <= at && at <= until;

export function ticksIn({ from, until }: Span): number[] {
  const ticks: number[] = [];
  for (let at = Math.ceil(from / PERIOD_MS) * PERIOD_MS; at <= until; at += PERIOD_MS) ticks.push(at);
  return ticks;
}

/** What was seen of one schedule from outside the engine. It remembers runs that have been pruned. */
export class Diary {
  /** By tick, in the order in which they were created. */
  readonly started = new Map<number, Saved>();
  readonly pauses: Pause[] = [];
  readonly backfills: Backfill[] = [];
  /** When a commit first held the schedule. */
  declaredAt = Infinity;

  constructor(readonly spec: ScheduleSpec) {}

  idOf(at: number): string {
    return `${this.spec.name}@${new Date(at).toISOString()}`;
  }

  mayBeBackfilled(at: number): boolean {
    return this.backfills.some(({ ticks }) => ticks.includes(at));
  }
}
