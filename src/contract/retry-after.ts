import { types } from 'node:util';
import { toSignedMilliseconds } from './duration.js';

const SECONDS = /^\d+(\.\d+)?$/u;
// The one form of an HTTP date that names no zone, though it means GMT.
const ASCTIME = /^\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}$/u;

/** A time, or milliseconds from now. Text is read as a `Retry-After` header. Undefined for anything else. */
export function readRetryAfter(given: unknown): Date | number | undefined {
  if (types.isDate(given)) return Number.isNaN(Number(given)) ? undefined : given;
  const text = typeof given === 'string' ? given.trim() : '';
  if (SECONDS.test(text)) return Number(text) * 1000;
  // No header is negative. Some servers mean by it that they do not know.
  if (text.startsWith('-')) return undefined;
  const delayMs = toSignedMilliseconds(text || given);
  if (delayMs !== undefined) return Math.max(0, delayMs);
  // Without a time of day, `Date` would make something of almost any text.
  return /\d:\d\d/u.test(text)
    ? readRetryAfter(new Date(ASCTIME.test(text) ? `${text} GMT` : text))
    : undefined;
}
