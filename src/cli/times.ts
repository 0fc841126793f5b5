import { doubtAbout, toMilliseconds } from '../contract/duration.js';
import { quote } from '../contract/text.js';
import { isDay } from '../rules/schedules/days.js';
import { mistake } from './verb.js';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** A day or an ISO time, in UTC unless it has an offset, or a duration before `now`. */
export function parseTime(text: string, now: number): Date {
  const [, day, time = '00:00', offset = 'Z'] = ISO_TIME.exec(text) ?? [];
  // A bare 30 would be milliseconds.
  const span = /^[\d.].*[a-z]$/i.test(text) ? text.replace(/ ago$/, '') : '';
  const doubt = doubtAbout(span);
  if (doubt !== undefined) throw mistake(doubt);
  const agoMs = text === 'now' ? 0 : (toMilliseconds(span) ?? Number.NaN);
  const date = new Date(day !== undefined && isDay(day) ? `${day}T${time}${offset}` : now - agoMs);
  if (!Number.isNaN(date.getTime())) return date;
  throw mistake(
    `${quote(text)} is not a time. Write 2026-12-01, 2026-12-01T02:00:00Z, now, or 12h for so long ago.`,
  );
}
