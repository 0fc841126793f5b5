import { type Pattern, patternOf } from './cron.js';
import { changeNear, DAY_MS, offsetAt, reachedBy, whenReached } from './zones.js';

/** When a schedule ticks. Plain data, so it can be stored. */
export type Timing = { readonly timeZone: string } & (
  | { readonly cron: string; readonly everyMs?: undefined }
  | { readonly everyMs: number; readonly cron?: undefined }
);

// What a `Date` can hold.
const END_OF_TIME = 8.64e15;
const END_OF_CRON = Date.UTC(10_000, 0);

export function isSameTiming(a: Timing, b: Timing): boolean {
  return a.cron === b.cron && a.everyMs === b.everyMs && (a.cron === undefined || a.timeZone === b.timeZone);
}

/** Infinity if there is none. Throws for an expression that cannot be read. */
export function tickAfter(timing: Timing, after: number): number {
  if (timing.cron === undefined) {
    const next = (Math.floor(after / timing.everyMs) + 1) * timing.everyMs;
    return next <= END_OF_TIME ? next : Infinity;
  }
  if (after >= END_OF_CRON) return Infinity;
  const { cron, timeZone } = timing;
  const pattern = patternOf(cron);
  if (pattern.coversEveryHour) return nextShown(pattern, after, timeZone);
  // Each local time fires once, whether the clocks skip it or repeat it.
  const local = pattern.next(reachedBy(after, timeZone));
  return local === Infinity ? Infinity : whenReached(local, timeZone);
}

/** The last tick up to and including `until`, found without going through the others. `first` is one of them. */
export function lastTick(timing: Timing, first: number, until: number): number {
  let [last, high] = [first, until];
  while (last < high) {
    const middle = Math.floor((last + high) / 2);
    const next = tickAfter(timing, middle);
    if (next <= high) last = next;
    else high = middle;
  }
  return last;
}

/** What the clocks show at a tick, or the local time that it stands for if they have just skipped that. */
export function localTimeOf({ cron, timeZone }: Timing, at: number): number {
  const shown = at + offsetAt(at, timeZone);
  const shownBefore = at - 1 + offsetAt(at - 1, timeZone);
  if (cron === undefined || shownBefore >= shown - 1) return shown;
  const { coversEveryHour, next } = patternOf(cron);
  return coversEveryHour || next(shown - 1) === shown ? shown : Math.min(shown, next(shownBefore));
}

/** When the clocks next show a match, even one that they have shown before. */
function nextShown({ next }: Pattern, time: number, timeZone: string): number {
  for (let from = time; ; ) {
    const { at, before, after } = changeNear(from, timeZone);
    let tick = next(from + before) - before;
    if (tick >= at && before !== after) tick = next(Math.max(from, at - 1) + after) - after;
    if (tick <= from + DAY_MS || tick === Infinity) return tick;
    // So far ahead, the offset may be another.
    from = Math.max(from + DAY_MS, tick - 2 * DAY_MS);
  }
}
