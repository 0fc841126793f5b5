import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { rowsUnder } from './audit/scan.js';
import { BAD_CHECKSUM, encodeRow, matchesChecksum, problemOf, soundValue } from './codec.js';
import type { Database } from './database.js';
import { sortable, successor } from './keys.js';
import type { RowChanges } from './rows.js';

/** One commit: the store's counters after it, and all that it changed. */
export type JournalEntry = readonly [sequence: number, order: number, closed: boolean, rows: RowChanges];

export const JOURNAL = 'journal/';

export const journalKey = (number: number): string => JOURNAL + sortable(number);

export function badJournal(key: string, problem: string): WaitstateError {
  const advice =
    'Restore the store from a backup, or copy all that came before that commit with "waitstate salvage".';
  return new WaitstateError(
    'store_corrupt',
    `The store's journal is damaged: row ${quote(key)} ${problem}. ${advice}`,
  );
}

/** Whoever went on from the commits before a gap would show old runs, or overwrite the commits after it. */
export function checkJournal(database: Database, firstNumber: () => number): void {
  let next: number | undefined;
  for (const { key, value } of rowsUnder(database, JOURNAL)) {
    next ??= firstNumber();
    if (!matchesChecksum(key, value)) throw badJournal(key, BAD_CHECKSUM);
    if (key > journalKey(next)) throw badJournal(journalKey(next), 'is missing');
    if (key === journalKey(next)) next++;
  }
}

/** The commits since the last snapshot, a row for each. Numbers are never used twice, and a snapshot takes one too. */
export class Journal {
  #next: number;
  /** Of the entries that it has written or read since the last snapshot. */
  sizeBytes = 0;

  constructor(
    private readonly database: Database,
    /** The number of the first entry after the snapshot. */
    public first: number,
  ) {
    this.#next = first;
  }

  get isEmpty(): boolean {
    return this.#next === this.first;
  }

  /** Differs after each commit. */
  get place(): number {
    return this.#next;
  }

  /** The entries that it has neither read nor written yet. */
  *read(): Generator<JournalEntry, void> {
    for (;;) {
      const key = journalKey(this.#next);
      const row = this.database.get(key);
      if (row === undefined) return;
      const entry = soundValue(key, row) as JournalEntry | undefined;
      if (entry === undefined) throw badJournal(key, problemOf(key, row) as string);
      this.#next++;
      this.sizeBytes += row.length;
      yield entry;
    }
  }

  /** Once all has been read: the key of the entry that is missing, if later ones are there. */
  get gap(): string | undefined {
    const from = journalKey(this.#next);
    return this.database.scan({ from, to: successor(JOURNAL), reverse: false, limit: 1 }).length > 0
      ? from
      : undefined;
  }

  append(entry: JournalEntry, writes: Map<string, Uint8Array | undefined>): void {
    const key = journalKey(this.#next++);
    const row = encodeRow(key, entry);
    this.sizeBytes += row.length;
    writes.set(key, row);
  }

  /** For the snapshot that covers its entries. */
  clear(writes: Map<string, Uint8Array | undefined>): void {
    for (let number = this.first; number < this.#next; number++) writes.set(journalKey(number), undefined);
    this.first = ++this.#next;
    this.sizeBytes = 0;
  }
}
