// When ticks should come, found by watching a clock minute by minute. It shares no code with the engine.

export const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
// Every pattern here matches only on a multiple of this.
const GRAIN = 15 * MINUTE;

export interface Pattern {
  readonly cron: string;
  readonly isHourly?: boolean;
  /** The UTC fields of the date are the local time. */
  matches(local: Date): boolean;
}

const daily = (hour: number, minute: number): Pattern => ({
  cron: `${minute} ${hour} * * *`,
  matches: (local) => local.getUTCHours() === hour && local.getUTCMinutes() === minute,
});

export const DAILY: Pattern[] = [daily(23, 30), daily(0, 0), daily(0, 30), daily(1, 45), daily(2, 15)];

export const FREQUENT: Pattern[] = [
  {
    cron: '*/30 0-3,22,23 * * *',
    matches: (local) => (local.getUTCHours() + 2) % 24 < 6 && local.getUTCMinutes() % 30 === 0,
  },
  { cron: '30 23 * * SAT', matches: (local) => local.getUTCDay() === 6 && daily(23, 30).matches(local) },
  { cron: '15 * * * *', isHourly: true, matches: (local) => local.getUTCMinutes() === 15 },
  {
    cron: '*/30 * * * SUN',
    isHourly: true,
    matches: (local) => local.getUTCDay() === 0 && local.getUTCMinutes() % 30 === 0,
  },
];

export class WallClock {
  readonly #format: Intl.DateTimeFormat;

  constructor(timeZone: string) {
    this.#format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
  }

  offsetAt(at: number): number {
    return Date.parse(`${this.#format.format(at)}Z`) - at;
  }

  /** The starts of the UTC days in which the offset changes. */
  changesIn(year: number): number[] {
    const days = Array.from({ length: 366 }, (_, day) => Date.UTC(year, 0, 1 + day));
    const offsets = days.map((day) => this.offsetAt(day));
    return days.filter((_, day) => day < 365 && offsets[day] !== offsets[day + 1]);
  }

  /** What it shows at each minute of some whole days. */
  watch(from: number, until: number): number[] {
    const shown: number[] = [];
    for (let day = from; day < until; day += DAY) {
      const offset = this.offsetAt(day);
      const isSteady = offset === this.offsetAt(day + DAY);
      for (let at = day; at < day + DAY; at += MINUTE)
        shown.push(at + (isSteady ? offset : this.offsetAt(at)));
    }
    return shown;
  }
}

/** The ticks after `from`, each with the local time that it stands for. */
export function ticksOf({ matches, isHourly }: Pattern, from: number, shown: number[]): [number, number][] {
  const ticks: [number, number][] = [];
  const date = new Date(0);
  let reached = shown[0];
  for (let minute = 1; minute < shown.length; minute++) {
    const now = shown[minute];
    for (let local = now; local > (isHourly ? now - MINUTE : reached); local -= MINUTE) {
      if (!Number.isInteger(local / GRAIN)) continue;
      date.setTime(local);
      if (!matches(date)) continue;
      ticks.push([from + minute * MINUTE, local]);
      break;
    }
    reached = Math.max(reached, now);
  }
  return ticks;
}
