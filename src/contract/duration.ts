import ms, { type StringValue } from 'ms';

/** Milliseconds, or text such as `'30s'` or `'2 days'`. */
export type Duration = number | string;

export const DURATION_HINT = `a duration: milliseconds, or text such as '30s' or '2 days'`;

/** Undefined for anything but a finite duration of zero or more. */
export function toMilliseconds(duration: unknown): number | undefined {
  const value = typeof duration === 'string' && duration !== '' ? ms(duration as StringValue) : duration;
  return typeof value === 'number' && Number.isFinite(value) && value >= 0 ? value : undefined;
}
