import ms, { type StringValue } from 'ms';
import { quote } from './text.js';

/** Milliseconds, or text with a unit, such as `'30s'`, `'1h30m'` or `'2 days'`. */
export type Duration = number | string;

export const DURATION_HINT = `a duration: milliseconds, or text such as '30s', '1h30m' or, for a month, '30 days'`;

// Between a unit and the next number.
const PART_BOUNDARY = /(?<=[a-z]) ?(?=[\d.])/iu;

/** Undefined for anything but a finite duration of zero or more. */
export function toMilliseconds(duration: unknown): number | undefined {
  const value = toSignedMilliseconds(duration);
  return value !== undefined && value >= 0 ? value : undefined;
}

export function toSignedMilliseconds(duration: unknown): number | undefined {
  const value = typeof duration === 'string' ? parse(duration) : duration;
  return Number.isFinite(value) && ambiguityOf(duration) === undefined ? (value as number) : undefined;
}

/** For text that is refused because it could mean several durations: why, and what to write. */
export function ambiguityOf(duration: unknown): string | undefined {
  if (typeof duration !== 'string' || duration === '0' || Number.isNaN(parse(duration))) return undefined;
  if (/[\d ]M(?![a-zA-Z])/u.test(duration))
    return `${quote(duration)} could mean minutes or months. Write 'm' for minutes, or a month as '30 days'.`;
  if (/[a-z]/iu.test(duration)) return undefined;
  const number = duration.trim();
  return `${quote(duration)} has no unit. Add one, as in '${number}ms', '${number}s' or '${number} days'.`;
}

function parse(text: string): number {
  const parts = text.split(PART_BOUNDARY);
  const isSum = parts.length > 1;
  if (text === '' || (isSum && !/^[\d.].*[a-z]$/iu.test(text))) return Number.NaN;
  return parts.reduce((sum, part) => sum + ms(part as StringValue), 0);
}
