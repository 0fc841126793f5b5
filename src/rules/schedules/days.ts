import { localTimeOf, type Timing } from './calendar.js';
import { whenReached } from './zones.js';

const dayOf = (local: number): string => new Date(local).toISOString().slice(0, 10);

/** The `YYYY-MM-DD` that a tick is for, even if a clock change has pushed it into the next day. */
export function dayOfTick(timing: Timing, at: number): string {
  return dayOf(localTimeOf(timing, at));
}

/** The time that parts a day's ticks from those of the day before. */
export function startOfDay(day: string, timing: Timing): number {
  const midnight = Date.parse(day);
  const start = whenReached(midnight, timing.timeZone);
  return localTimeOf(timing, start) < midnight ? start + 1 : start;
}

/** Whether the text is `YYYY-MM-DD`, and there is such a day. `Date.parse` takes February 30 for a day in March. */
export function isDay(text: string): boolean {
  const at = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : Number.NaN;
  return !Number.isNaN(at) && dayOf(at) === text;
}
