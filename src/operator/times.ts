import { ambiguityOf, toMilliseconds } from '../contract/duration.js';
import { quote } from '../contract/text.js';
import { isDay } from '../rules/schedules/days.js';
import { mistake } from './mistake.js';

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/i;

/** A day, an ISO time or a duration ago. With no offset it is in UTC. `field` names it in a refusal. */
export function parseTime(text: string, field: string, now: number): Date {
  const duration = text.replace(/ ago$/, '');
  const time = text === 'now' ? new Date(now) : (isoTime(text) ?? timeAgo(duration, now));
  if (time && !Number.isNaN(time.getTime())) return time;
  const forms = 'a day (2026-12-01), an ISO time (2026-12-01T02:00:00Z) or how long ago (12h)';
  throw mistake(`${field} must be ${forms}, but ${ambiguityOf(duration) ?? `got ${quote(text)}.`}`);
}

function isoTime(text: string): Date | undefined {
  const [, day, clock = '00:00', offset = 'Z'] = ISO.exec(text) ?? [];
  // `Date` would take 30 February for a day in March.
  if (day === undefined || new Date(day).toJSON()?.startsWith(day) !== true) return undefined;
  return new Date(`${day}T${clock}${offset.toUpperCase()}`);
}

function timeAgo(text: string, now: number): Date | undefined {
  const ms = toMilliseconds(text);
  return ms === undefined ? undefined : new Date(now - ms);
}

/** An end of a backfill. A day stays as it is, since only the engine knows when the schedule's days begin. */
export function parseBound(text: string, field: string, now: number): Date | string {
  return isDay(text) ? text : parseTime(text, field, now);
}
