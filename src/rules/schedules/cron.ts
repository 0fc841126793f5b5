import type { Cron } from 'croner';
import { DAY_MS } from './zones.js';

// A croner instance takes 80 KB and is slow to make, so no schedule has its own. Expressions are read in parts,
// of which there are far fewer.

/** An expression, read. It deals in local times alone, and knows nothing of zones. */
export interface Pattern {
  readonly coversEveryHour: boolean;
  /** The first match after a local time. Infinity if there is none. */
  next(after: number): number;
}

/** The values of the hour, the minute and the second, each in order and in seconds. */
type TimeFields = readonly (readonly number[])[];

let croner!: typeof import('croner');

/** Call before a `cron` is used. Programs that have none never load the library. */
export async function loadCron(): Promise<void> {
  croner ??= await import('croner');
}

const hoursOf = remembering(1024, (field) => valuesIn(`0 0 ${field} * * *`, 'hour', 3600));
const minutesOf = remembering(1024, (field) => valuesIn(`0 ${field} 0 * * *`, 'minute', 60));
const secondsOf = remembering(1024, (field) => valuesIn(`${field} 0 0 * * *`, 'second', 1));

const midnightsOf = remembering(128, (fields): Cron => {
  // Read as a pattern first, since `Cron` would also take a date.
  const { pattern } = new croner.CronPattern(`0 0 0 ${fields}`);
  return new croner.Cron(pattern, { utcOffset: 0 });
});

/** Throws for an expression that cannot be read. */
export function patternOf(expression: string): Pattern {
  const [second = '', minute = '', hour = '', ...days] = `0 ${expression}`.split(' ').slice(-6);
  const hours = hoursOf(hour);
  const times = [hours, minutesOf(minute), secondsOf(second)];
  const midnights = midnightsOf(days.join(' '));
  const dayAfter = (time: number): number => midnights.nextRun(new Date(time))?.getTime() ?? Infinity;
  return {
    coversEveryHour: hours.length === 24,
    next(after) {
      const today = Math.floor(after / DAY_MS) * DAY_MS;
      const later = firstAbove((after - today) / 1000, times);
      const day = dayAfter(later === undefined ? today : today - 1);
      return day + 1000 * ((day === today ? later : firstAbove(-1, times)) ?? Infinity);
    },
  };
}

/** The least sum of one value from each field that is above `limit`. */
function firstAbove(limit: number, [values, ...finer]: TimeFields): number | undefined {
  if (values === undefined) return limit < 0 ? 0 : undefined;
  const most = finer.reduce((sum, field) => sum + (field.at(-1) ?? 0), 0);
  const value = values.find((one) => one + most > limit);
  return value === undefined ? undefined : value + (firstAbove(limit - value, finer) ?? Infinity);
}

function valuesIn(expression: string, field: 'hour' | 'minute' | 'second', seconds: number): number[] {
  return new croner.CronPattern(expression)[field].flatMap((isSet, value) => (isSet ? value * seconds : []));
}

function remembering<Value>(most: number, read: (text: string) => Value): (text: string) => Value {
  const known = new Map<string, Value>();
  return (text) => {
    const value = known.get(text) ?? read(text);
    if (known.size === most && !known.has(text)) known.clear();
    known.set(text, value);
    return value;
  };
}
