import ms, { type StringValue } from 'ms';
import { sharedByCopies } from './copies.js';
import { quote } from './text.js';

/** Milliseconds, or text such as `'30s'`, `'1h30m'` or `'2 days'`. */
export type Duration = number | string;

export const DURATION_HINT = `a duration: milliseconds, or text such as '30s', '1h30m' or, for a month, '30 days'`;

const HOUR_MS = 3_600_000;
const MAX_WARNINGS = 100;
// Between a unit and the next number.
const PART_BOUNDARY = /(?<=[a-z]) ?(?=[\d.])/iu;

const warned = sharedByCopies('durationWarnings', () => new Set<string>());

/** Undefined for anything but a finite duration of zero or more. */
export function toMilliseconds(duration: unknown): number | undefined {
  const value = toSignedMilliseconds(duration);
  return value !== undefined && value >= 0 ? value : undefined;
}

/** Warns of text that may not mean what its author thinks. */
export function toSignedMilliseconds(duration: unknown): number | undefined {
  const value = typeof duration === 'string' ? parse(duration) : duration;
  if (!Number.isFinite(value)) return undefined;
  const doubt = doubtAbout(duration);
  if (doubt !== undefined && warned.size < MAX_WARNINGS && warned.size < warned.add(doubt).size)
    process.emitWarning(`The duration ${doubt}`, 'WaitstateWarning', 'WAITSTATE_DURATION');
  return value as number;
}

/** What is easy to misread in a duration, if anything. */
export function doubtAbout(duration: unknown): string | undefined {
  const value = typeof duration === 'string' ? parse(duration) : Number.NaN;
  if (typeof duration !== 'string' || !(value > 0)) return undefined;
  if (/[\d ]M(?![a-zA-Z])/u.test(duration))
    return `${quote(duration)} counts minutes, not months. Write 'm' for minutes, or a month as '30 days'.`;
  if (value < HOUR_MS && !/[a-z]/iu.test(duration))
    return `${quote(duration)} has no unit, so it counts milliseconds. Add one, such as 'ms', 's' or 'days'.`;
  return undefined;
}

function parse(text: string): number {
  const parts = text.split(PART_BOUNDARY);
  const isSum = parts.length > 1;
  if (text === '' || (isSum && !/^[\d.].*[a-z]$/iu.test(text))) return Number.NaN;
  return parts.reduce((sum, part) => sum + ms(part as StringValue), 0);
}
