/** When a schedule ticks. Plain data, so it can be stored. */
export type Timing = { readonly timeZone: string } & (
  | { readonly cron: string; readonly everyMs?: undefined }
  | { readonly everyMs: number; readonly cron?: undefined }
);

/** The first tick after a time. Infinity if there is none. */
type Next = (after: number) => number;

// What a `Date` can hold.
const END_OF_TIME = 8.64e15;

let croner: typeof import('croner') | undefined;
const compiled = new WeakMap<Timing, Next>();

/** Call before anything else here is given a `cron`. Programs that have none never load the library. */
export async function loadCron(): Promise<void> {
  croner ??= await import('croner');
}

export function isSameTiming(a: Timing, b: Timing): boolean {
  return a.cron === b.cron && a.everyMs === b.everyMs && (a.cron === undefined || a.timeZone === b.timeZone);
}

/** Throws for an expression that cannot be read. */
export function tickAfter(timing: Timing, after: number): number {
  if (timing.cron === undefined) {
    const next = (Math.floor(after / timing.everyMs) + 1) * timing.everyMs;
    return next <= END_OF_TIME ? next : Infinity;
  }
  const next = compiled.get(timing) ?? compile(timing.cron, timing.timeZone);
  compiled.set(timing, next);
  return next(after);
}

/** The last tick up to and including `until`, found without going through the others. `first` is one of them. */
export function lastTick(timing: Timing, first: number, until: number): number {
  let [last, high] = [first, until];
  while (last < high) {
    const middle = Math.floor((last + high) / 2);
    const next = tickAfter(timing, middle);
    if (next <= high) last = next;
    else high = middle;
  }
  return last;
}

function compile(expression: string, timezone: string): Next {
  const { Cron, CronPattern } = croner as NonNullable<typeof croner>;
  const { second, minute, hour } = new CronPattern(expression);
  // At a clock change, croner keeps to elapsed time if a field has a wildcard or a step, and otherwise fires each
  // local time once. Only a schedule for every hour should do the first, so the three fields are spelled out.
  const spelled = (field: readonly number[]): string =>
    field.flatMap((isSet, value) => (isSet ? value : [])).join();
  const hours = hour.every(Boolean) ? '*' : spelled(hour);
  const pattern = [spelled(second), spelled(minute), hours, ...expression.split(' ').slice(-3)].join(' ');
  // An offset is several times quicker than a zone.
  const zone = timezone === 'UTC' ? { utcOffset: 0 } : { timezone };
  const cron = new Cron(pattern, { ...zone, fixedTimeRule: 'no-wildcard' });
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
}
