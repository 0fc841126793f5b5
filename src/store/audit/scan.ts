import { decodeRow, soundValue } from '../codec.js';
import type { Database } from '../database.js';
import { readRun } from '../run-changes.js';
import type { RunRecord } from '../run-record.js';

/** A check that is shown each run in turn. */
export interface Audit {
  /** What is wrong with this run, each worded to follow its name. */
  add(run: RunRecord): Iterable<string>;
  /** What shows only once all have been seen, as sentences. */
  end(): Iterable<string>;
}

// Few, because one row may hold a whole state.
const PAGE_ROWS = 32;
const RUNS = 'run/';

/** Rows as they are stored, in key order. The prefix is empty, or ends in a slash. */
export function* rowsUnder(
  database: Database,
  prefix: string,
  after?: string,
): Generator<{ key: string; value: Uint8Array }, void> {
  const to = prefix === '' ? '\u{10ffff}' : `${prefix.slice(0, -1)}0`;
  let from = after === undefined ? prefix || '\0' : `${after}\0`;
  for (;;) {
    const page = database.scan({ from, to, reverse: false, limit: PAGE_ROWS });
    yield* page;
    const last = page[PAGE_ROWS - 1];
    if (last === undefined) return;
    from = `${last.key}\0`;
  }
}

/** The values of those that can be read, by what follows the prefix. */
export function* soundRowsUnder<Value>(database: Database, prefix: string): Generator<[string, Value], void> {
  for (const { key, value: row } of rowsUnder(database, prefix)) {
    const value = soundValue(key, row);
    if (value !== undefined) yield [key.slice(prefix.length), value as Value];
  }
}

export function* allRuns(database: Database): Generator<RunRecord, void> {
  for (const { key, value } of rowsUnder(database, RUNS))
    yield readRun(key.slice(RUNS.length), decodeRow(key, value) as unknown[]);
}
