import { countWhile } from '../search.js';

const DAY_MS = 86_400_000;

const formats = new Map<string, Intl.DateTimeFormat>();

/** Throws for a zone that this Node does not know. */
function formatIn(timeZone: string): Intl.DateTimeFormat {
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat('en-US', { timeZone, year: 'numeric', month: '2-digit', day: '2-digit' });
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

/** `YYYY-MM-DD`. */
export function dayOf(at: number, timeZone: string): string {
  if (timeZone === 'UTC') return new Date(at).toISOString().slice(0, 10);
  const parts = formatIn(timeZone).formatToParts(at);
  return ['year', 'month', 'day'].map((name) => parts.find(({ type }) => type === name)?.value).join('-');
}

/** Found by search, since a clock change may leave a day without a midnight. */
export function startOfDay(day: string, timeZone: string): number {
  const earliest = Date.parse(day) - DAY_MS;
  return earliest + countWhile(2 * DAY_MS, (offset) => dayOf(earliest + offset, timeZone) < day);
}

/** Whether the text is `YYYY-MM-DD`, and there is such a day. `Date.parse` takes February 30 for a day in March. */
export function isDay(text: string): boolean {
  const at = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : Number.NaN;
  return !Number.isNaN(at) && dayOf(at, 'UTC') === text;
}
