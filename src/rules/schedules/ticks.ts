import { lastTick, type Timing, tickAfter } from './calendar.js';

// A busy engine may be this late for a tick without having missed it, or the lesser if the next is due as well.
const LATE_MS = { alone: 60_000, overtaken: 1000 };

interface Due {
  readonly timing: Timing;
  /** The first tick that is due. */
  readonly first: number;
  readonly now: number;
  /** Nobody was there for the ticks before this. */
  readonly upSince: number;
}

/** Whether the engine was down or asleep when the first was due. */
export function wereMissed({ timing, first, now, upSince }: Due): boolean {
  const lateMs = now - first;
  if (first < upSince || lateMs > LATE_MS.alone) return true;
  return lateMs > LATE_MS.overtaken && tickAfter(timing, first) <= now;
}

/** The tick from which to go on after some were missed. Infinity to start none. */
export function firstToCatchUp(
  { timing, first, now, upSince }: Due,
  catchUp: 'none' | 'latest' | 'all',
): number {
  if (catchUp === 'all') return first;
  const last = lastTick(timing, first, now);
  const isOnTime = last >= upSince && now - last <= LATE_MS.overtaken;
  return catchUp === 'latest' || isOnTime ? last : Infinity;
}
