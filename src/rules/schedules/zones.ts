import { countWhile } from '../search.js';

// A "local time" is what a zone's clocks show, as the epoch milliseconds at which a clock in UTC shows the same.

export const DAY_MS = 86_400_000;

const OFFSET = /([+−-])(\d\d):(\d\d)(?::(\d\d))?$/u;

const formats = new Map<string, Intl.DateTimeFormat>();

/** From `at` on, a zone's offset is `after`. The two are equal if its clocks do not change. */
export interface ClockChange {
  readonly at: number;
  readonly before: number;
  readonly after: number;
}

/** Throws for a zone that this Node does not know. */
function formatIn(timeZone: string): Intl.DateTimeFormat {
  const format =
    formats.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  formats.set(timeZone, format);
  return format;
}

export function isTimeZone(value: unknown): boolean {
  try {
    return typeof value === 'string' && (value === 'UTC' || formatIn(value) !== undefined);
  } catch {
    return false;
  }
}

/** How far the zone's clocks are ahead of UTC, in milliseconds. */
export function offsetAt(at: number, timeZone: string): number {
  const match = timeZone === 'UTC' ? null : OFFSET.exec(formatIn(timeZone).format(at));
  if (match === null) return 0;
  const [, sign, hours, minutes, seconds = 0] = match;
  return (sign === '+' ? 1000 : -1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** The change within a day of a time. No zone has two so close together, or moves its clocks by more than a day. */
export function changeNear(time: number, timeZone: string): ClockChange {
  const from = Math.floor(time / 1000) * 1000 - DAY_MS;
  const [before, after] = [offsetAt(from, timeZone), offsetAt(time + DAY_MS, timeZone)];
  if (before === after) return { at: time + DAY_MS, before, after };
  const seconds = countWhile(
    (2 * DAY_MS) / 1000,
    (second) => offsetAt(from + second * 1000, timeZone) === before,
  );
  return { at: from + seconds * 1000, before, after };
}

/** When the clocks first show a local time, or jump past it. */
export function whenReached(local: number, timeZone: string): number {
  const { at, before, after } = changeNear(local, timeZone);
  return local - before < at ? local - before : Math.max(at, local - after);
}

/** The latest local time that the clocks have shown by `time`. It stands still while they repeat an hour. */
export function reachedBy(time: number, timeZone: string): number {
  const { at, before, after } = changeNear(time, timeZone);
  return time < at ? time + before : Math.max(at - 1 + before, time + after);
}
