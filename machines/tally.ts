import type { Mode } from './plan.js';
import type { Outcome } from './supervisor.js';

/** Progress towards `needed` out of `total`: all that deciding a wait, a `forEach` or signals takes. */
export interface Tally {
  readonly total: number;
  readonly needed: number;
  readonly succeeded: number;
  readonly failed: number;
  /** Set in mode `settled`, where a failure counts towards `needed` too. */
  readonly settles?: true;
}

export function emptyTally(mode: Mode, total: number, quorum: number | undefined): Tally {
  if (mode === 'settled') return { total, needed: total, succeeded: 0, failed: 0, settles: true };
  return { total, needed: mode === 'all' ? total : (quorum ?? 1), succeeded: 0, failed: 0 };
}

export function counting(tally: Tally, outcome: Outcome): Tally {
  const counted = { ...tally };
  if (outcome === 'completed' || outcome === 'reopened') counted.succeeded += outcome === 'reopened' ? -1 : 1;
  else counted.failed += outcome === 'retried' ? -1 : 1;
  return counted;
}

export function isMet({ needed, succeeded, failed, settles }: Tally): boolean {
  return succeeded + (settles ? failed : 0) >= needed;
}

export function cannotBeMet({ total, needed, failed, settles }: Tally): boolean {
  return !settles && total - failed < needed;
}

export function isDecided(tally: Tally): boolean {
  return isMet(tally) || cannotBeMet(tally);
}
