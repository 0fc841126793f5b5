import type { CensusGroup } from './census.js';
import type { Family } from './family.js';
import { sortable } from './keys.js';
import type { Relative } from './relation.js';
import type { Rows } from './rows.js';
import type { Range } from './scans.js';

/** One stretch of the index by status. */
export type StatusRange = Pick<CensusGroup, 'status' | 'workflow' | 'isIdle'>;

/** A run's id at each of its sequence numbers, and otherwise null. It ends with an id. */
export type StatusPage = (string | null)[];

const PAGE_SEQUENCES = 32;

const IDS_PER_READ = 256;

const rangeName = ({ status, workflow, isIdle }: StatusRange): string =>
  `${status}${isIdle ? '-idle' : ''}/${workflow}`;

export const statusPrefix = (range: StatusRange): string => `status/${rangeName(range)}\0`;

const firstOfPage = (sequence: number): number => sequence - (sequence % PAGE_SEQUENCES);

/** What follows the prefix in the key of the page that has that sequence number. */
export const statusPageKey = (sequence: number): string => `${sortable(firstOfPage(sequence))}+`;

export function setInPage(page: StatusPage, sequence: number, id: string | null): void {
  const slot = sequence % PAGE_SEQUENCES;
  while (page.length < slot) page.push(null);
  page[slot] = id;
  while (page[page.length - 1] === null) page.pop();
}

/** Oldest first. */
export function runsInPage(key: string, page: StatusPage): Relative[] {
  const first = Number.parseInt(key.slice(key.lastIndexOf('\0') + 1), 16);
  return page.flatMap((id, slot) => (id === null ? [] : { id, sequence: first + slot }));
}

/** Runs by status and workflow, in order of creation. Neighbours share a row. */
export class StatusIndex {
  readonly #pages: Family<StatusPage>;
  /** By workflow, the pages that are being changed. One that cannot be read is undefined. */
  readonly #edits = new Map<string, (StatusRange & { pages: Map<number, StatusPage | undefined> })[]>();

  constructor(
    rows: Rows,
    private readonly derive: () => void,
  ) {
    this.#pages = rows.family({ name: 'status', prefixOf: (range) => `status/${range}\0`, derive() {} });
  }

  /** Null takes the run out. It shows after `flush`. */
  set(range: StatusRange, sequence: number, id: string | null): void {
    const pages = this.#editsOf(range);
    const first = firstOfPage(sequence);
    if (!pages.has(first))
      pages.set(first, this.#pages.getIfSound(rangeName(range), statusPageKey(first), []));
    const page = pages.get(first);
    // A bad row stays as it is, since a new one would hide the runs that it listed.
    if (page) setInPage(page, sequence, id);
  }

  flush(): void {
    for (const range of [...this.#edits.values()].flat()) {
      const name = rangeName(range);
      for (const [first, page] of range.pages) {
        if (page?.length) this.#pages.put(name, statusPageKey(first), page);
        else if (page) this.#pages.delete(name, statusPageKey(first));
      }
    }
    this.#edits.clear();
  }

  /** Oldest first. */
  *idsIn(range: StatusRange): Generator<string, void> {
    for (let after = -1; ; ) {
      const runs = this.oldestIn(range, after, IDS_PER_READ);
      for (const { id, sequence } of runs) {
        after = sequence;
        yield id;
      }
      if (runs.length < IDS_PER_READ) return;
    }
  }

  /** From after a place in the order of creation. */
  oldestIn(range: StatusRange, after: number, limit: number): Relative[] {
    return this.#runsIn(
      range,
      { after: sortable(firstOfPage(after + 1)) },
      limit,
      (sequence) => sequence > after,
    );
  }

  newestIn(range: StatusRange, before: number, limit: number): Relative[] {
    const pages = { reverse: true, before: `${statusPageKey(before)}\0` };
    return this.#runsIn(range, pages, limit, (sequence) => sequence < before);
  }

  #runsIn(range: StatusRange, from: Range, limit: number, fits: (sequence: number) => boolean): Relative[] {
    const runs: Relative[] = [];
    this.derive();
    for (let pages = from; runs.length < limit; ) {
      // Pages may be full, or have one run each.
      const size = 1 + Math.ceil((limit - runs.length) / (pages === from ? PAGE_SEQUENCES / 4 : 1));
      const rows = this.#pages.soundPage(rangeName(range), pages, size);
      for (const { key, value } of rows) {
        const listed = runsInPage(key, value).filter(({ sequence }) => fits(sequence));
        runs.push(...(from.reverse ? listed.reverse() : listed));
        pages = from.reverse ? { reverse: true, before: key } : { after: key };
      }
      if (rows.length < size) break;
    }
    return runs.slice(0, limit);
  }

  #editsOf({ workflow, status, isIdle }: StatusRange): Map<number, StatusPage | undefined> {
    const ranges = this.#edits.get(workflow) ?? [];
    for (const range of ranges) if (range.status === status && range.isIdle === isIdle) return range.pages;
    const range = { workflow, status, isIdle, pages: new Map() };
    this.#edits.set(workflow, [...ranges, range]);
    return range.pages;
  }
}
