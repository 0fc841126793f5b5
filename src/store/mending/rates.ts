import { soundRowsUnder } from '../audit/scan.js';
import type { Database } from '../database.js';
import { sortable, successor } from '../keys.js';
import { UNNAMED } from '../ready.js';

type Row = readonly [key: string, value: () => unknown];
type Start = readonly [at: number, key: string];

interface Bounds {
  first: number;
  next: number;
  skewMs: number;
}

const COUNT = 'count/';

/** A window's bounds, starts and counts each follow from the other two. A lost start takes the time of the one before. */
export function* rateRows(disk: Database): Generator<Row, void> {
  for (let from = 'rate/'; ; ) {
    const [first] = disk.scan({ from, to: successor('rate/'), reverse: false, limit: 1 });
    if (first === undefined) return;
    const window = /^rate\/[^/]*\/[^/]*\//u.exec(first.key)?.[0];
    if (window) yield* windowRows(disk, window);
    from = window ? successor(window) : `${first.key}\0`;
  }
}

function* windowRows(disk: Database, window: string): Generator<Row, void> {
  const starts = new Map<number, Start>();
  const counts = new Map<string, number>();
  let saved: Bounds | undefined;
  for (const [rest, value] of soundRowsUnder(disk, window)) {
    if (rest === '') saved = value as Bounds;
    else if (rest.startsWith(COUNT)) counts.set(rest.slice(COUNT.length), value as number);
    else starts.set(Number.parseInt(rest, 16), value as Start);
  }
  const numbers = [...starts.keys()];
  const bounds = saved ?? { first: numbers[0] ?? 0, next: (numbers.at(-1) ?? -1) + 1, skewMs: 0 };
  for (const [, key] of starts.values()) counts.set(key, (counts.get(key) ?? 0) - 1);
  // The keys of the starts that are counted, and have no row.
  const owed = [...counts].flatMap(([key, count]) => Array<string>(Math.max(0, count)).fill(key));
  const actual = new Map<string, number>();
  let at = starts.get(numbers[0] as number)?.[0] ?? 0;
  for (let number = bounds.first; number < bounds.next || (!saved && owed.length > 0); number++) {
    const start = starts.get(number) ?? [at, owed.pop() ?? UNNAMED];
    at = start[0];
    actual.set(start[1], (actual.get(start[1]) ?? 0) + 1);
    bounds.next = Math.max(bounds.next, number + 1);
    yield [window + sortable(number), () => start];
  }
  for (const [key, count] of actual) yield [window + COUNT + key, () => count];
  if (actual.size > 0) yield [window, () => bounds];
}
