import { countWhile } from '../rules/search.js';
import type { Change, ChangedRows } from './changes.js';
import { orderOf } from './keys.js';

/** Keys are what follows their owner's prefix. */
export interface Range {
  readonly after?: string | undefined;
  readonly before?: string | undefined;
  readonly reverse?: boolean | undefined;
}

export interface Row<Value> {
  readonly key: string;
  /** Reading it throws if the row is damaged. */
  readonly value: Value;
}

/** Gives up to so many of the rows on disk. */
export type DiskReader<Value> = (range: Range, limit: number) => readonly Row<Value>[];

// Pages grow, because many scans stop after a row or two.
const FIRST_PAGE_ROWS = 16;
const MAX_PAGE_ROWS = 1024;
const LONG_STRETCH = 32;

const beyond = (range: Range, key: string): Range =>
  range.reverse ? { ...range, before: key } : { ...range, after: key };

/** A page at a time, so the caller may pause and commit between rows. One that it is given may be gone by then. */
export function* inPages<Value>(read: DiskReader<Value>, whole: Range): Generator<Row<Value>, void> {
  for (let limit = FIRST_PAGE_ROWS, range = whole; ; limit = Math.min(limit * 4, MAX_PAGE_ROWS)) {
    const page = read(range, limit);
    yield* page;
    const last = page[limit - 1];
    if (last === undefined) return;
    range = beyond(range, last.key);
  }
}

/** The rows on disk, with those in memory laid over them. `isSoleWriter` if no row reaches the disk but through those. */
export function mergedPage<Value, Held>(
  read: DiskReader<Value>,
  changed: ChangedRows<Held>,
  rowOf: (key: string, held: Held) => Row<Value>,
  asked: Range & { readonly from?: string },
  limit: number,
  isSoleWriter = false,
): Row<Value>[] {
  const { reverse = false } = asked;
  const startOf = ({ after }: Range): string =>
    orderOf(after === undefined ? (asked.from ?? '') : `${after}\0`);
  const start = startOf(asked);
  const cleared = reverse ? undefined : changed.clearedTo(start);
  const range = cleared ? { ...asked, after: cleared.key as string } : asked;
  const changes = changed.inOrder();
  const first = changed.placeOf(cleared ? startOf(range) : start);
  // A stretch is remembered where looks are likely to begin again.
  const shortestStretch = cleared || start === '' ? 0 : LONG_STRETCH;
  const clearedFrom = isSoleWriter && !reverse ? first + shortestStretch : Infinity;
  let lastCleared: Change<Held> | undefined;
  const end = range.before === undefined ? changes.length : changed.placeOf(orderOf(range.before));
  const rows: Row<Value>[] = [];
  let size = limit;
  let stored = read(range, size);
  for (let next = 0, place = reverse ? end - 1 : first; rows.length < limit; ) {
    if (next === size) {
      const rest = beyond(range, (stored[next - 1] as Row<Value>).key);
      size = Math.min(size * 2, MAX_PAGE_ROWS);
      stored = read(rest, size);
      next = 0;
    }
    const row = stored[next];
    const change = place >= first && place < end ? changes[place] : undefined;
    if (row && (!change || (row.key !== change.key && orderOf(row.key) < change.order !== reverse))) {
      rows.push(row);
      next++;
      continue;
    }
    if (change === undefined) break;
    if (row?.key === change.key) next++;
    place += reverse ? -1 : 1;
    if (change.value !== undefined) rows.push(rowOf(change.key as string, change.value));
    else if (rows.length === 0 && place > clearedFrom) lastCleared = change;
  }
  if (lastCleared) changed.noteCleared(start, lastCleared);
  return rows;
}

const AHEAD = { stretches: 256, firstRows: 4, maxRows: 64 };

interface Stretch<Value> {
  readonly after: string;
  readonly rows: readonly Row<Value>[];
  /** How many were asked for. */
  readonly size: number;
}

/** For a table that is read forwards again and again, between snapshots: stretches of its rows on disk. */
export class ReadAhead<Value> {
  /** By where their ranges end. */
  readonly #stretches = new Map<string | undefined, Stretch<Value>>();

  constructor(private readonly read: DiskReader<Value>) {}

  forget(): void {
    this.#stretches.clear();
  }

  /** Keys must be ASCII. */
  readonly page: DiskReader<Value> = (range, limit) => {
    if (range.reverse) return this.read(range, limit);
    const { after = '', before } = range;
    const known = this.#stretches.get(before);
    let size: number = AHEAD.firstRows;
    if (known && after >= known.after) {
      const { rows } = known;
      const first = countWhile(rows.length, (index) => (rows[index] as Row<Value>).key <= after);
      if (first + limit <= rows.length || rows.length < known.size) return rows.slice(first, first + limit);
      size = Math.min(known.size * 4, AHEAD.maxRows);
    }
    size = Math.max(size, limit);
    const rows = this.read(range, size);
    if (this.#stretches.size >= AHEAD.stretches) this.forget();
    this.#stretches.set(before, { after, rows, size });
    return rows.slice(0, limit);
  };
}
