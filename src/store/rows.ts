import { WaitstateError } from '../contract/errors.js';
import { warnOfBadEntry } from './bad-rows.js';
import { badRow, decodeRow, encodeRow, type PreparedKey } from './codec.js';
import type { Database, KeyRange } from './database.js';

export interface ScanOptions {
  /** Only keys whose remainder, after the prefix, sorts after this. */
  readonly after?: string;
  readonly before?: string;
  readonly reverse?: boolean;
  readonly limit: number;
}

export interface Row<Value> {
  /** What follows the scanned prefix. */
  readonly key: string;
  readonly value: Value;
}

// Pages grow, because many scans stop after a row or two.
const FIRST_PAGE_ROWS = 16;
const MAX_PAGE_ROWS = 1024;

/** Decoded, checked rows, with the writes that the next commit will make laid over them. */
export class Rows {
  /** How many have ended. */
  commits = 0;
  pendingBytes = 0;
  readonly #writers = new Set<() => void>();
  #pending = new Map<string, Uint8Array | undefined>();
  #committing = new Map<string, Uint8Array | undefined>();

  constructor(private readonly database: Database) {}

  get pendingCount(): number {
    return this.#pending.size;
  }

  get hasChanges(): boolean {
    return this.#pending.size > 0 || this.#writers.size > 0;
  }

  /** `owner` is the run to blame for a bad row, if the key names none. */
  get<Value>(key: string, owner?: string): Value | undefined {
    const row = this.#read(key);
    return row && (decodeRow(key, row, owner) as Value);
  }

  /** For a row that another row says is there. */
  require<Value>(key: string, owner?: string): Value {
    const value = this.get<Value>(key, owner);
    if (value === undefined) throw badRow(key, 'is missing', owner);
    return value;
  }

  /** Like `require`, for a row that only lists or counts runs. A bad one gives undefined, and a warning. */
  entry<Value>(key: string): Value | undefined {
    return unlessBad(key, () => this.require<Value>(key));
  }

  has(key: string): boolean {
    return this.#read(key) !== undefined;
  }

  /** Whether the row has this very value. */
  holds(key: string, value: unknown): boolean {
    const row = this.#read(key);
    return row !== undefined && Buffer.compare(row, encodeRow(key, value)) === 0;
  }

  /** Whether a scan may still give a row that is gone. */
  isDeleted(key: string): boolean {
    const writes = this.#pending.has(key) ? this.#pending : this.#committing;
    return writes.has(key) && writes.get(key) === undefined;
  }

  put(key: string, value: unknown): void {
    this.#set(key, encodeRow(key, value));
  }

  putAgain({ key, checksum }: PreparedKey, value: unknown): void {
    this.#set(key, encodeRow(key, value, checksum));
  }

  /** For rows that may change again, or be gone, before they are needed on disk. */
  beforeCommit(write: () => void): void {
    this.#writers.add(write);
  }

  delete(key: string): void {
    this.#pending.set(key, undefined);
  }

  /** Sees committed rows only. The prefix must end in an ASCII character. */
  scan<Value>(prefix: string, options: ScanOptions): Row<Value>[] {
    return this.database
      .scan(rangeOf(prefix, options))
      .map(({ key, value }) => ({ key: key.slice(prefix.length), value: decodeRow(key, value) as Value }));
  }

  /** Like `scan`, for rows that only list runs. A bad one has no value, and gives a warning. */
  scanEntries<Value>(prefix: string, options: ScanOptions): Row<Value | undefined>[] {
    return this.database.scan(rangeOf(prefix, options)).map(({ key, value }) => ({
      key: key.slice(prefix.length),
      value: unlessBad(key, () => decodeRow(key, value) as Value),
    }));
  }

  /** The same, but bad rows are left out, and do not count towards the limit. */
  soundEntries<Value>(prefix: string, options: ScanOptions): Row<Value>[] {
    for (let limit = options.limit; ; limit *= 2) {
      const page = this.scanEntries<Value>(prefix, { ...options, limit });
      const sound = page.filter((row): row is Row<Value> => row.value !== undefined);
      if (sound.length >= options.limit || page.length < limit) return sound.slice(0, options.limit);
    }
  }

  /** Like `scan`, a page at a time, so the caller may pause and commit between rows. */
  scanAll<Value>(prefix: string, start?: string): Generator<Row<Value>, void> {
    return inPages(start, (options) => this.scan<Value>(prefix, options));
  }

  /** The same for `scanEntries`. */
  allEntries<Value>(prefix: string, start?: string): Generator<Row<Value | undefined>, void> {
    return inPages(start, (options) => this.scanEntries<Value>(prefix, options));
  }

  /** Like `scan`, but no value is decoded. */
  pageOfKeys(prefix: string, options: ScanOptions): string[] {
    return this.database.scan(rangeOf(prefix, options)).map(({ key }) => key.slice(prefix.length));
  }

  /** The committed keys under a prefix, without it. */
  *keys(prefix: string, options: Omit<ScanOptions, 'limit'> = {}): Generator<string, void> {
    const range = { ...options, limit: FIRST_PAGE_ROWS };
    for (;;) {
      const page = this.pageOfKeys(prefix, range);
      yield* page;
      const last = page[range.limit - 1];
      if (last === undefined) return;
      range[range.reverse ? 'before' : 'after'] = last;
    }
  }

  async commit(): Promise<void> {
    for (const write of this.#writers) write();
    this.#writers.clear();
    this.#committing = this.#pending;
    this.#pending = new Map();
    this.pendingBytes = 0;
    await this.database.commit(this.#committing);
    this.#committing = new Map();
    this.commits++;
  }

  #set(key: string, row: Uint8Array): void {
    this.#pending.set(key, row);
    this.pendingBytes += row.length;
  }

  #read(key: string): Uint8Array | undefined {
    if (this.#pending.has(key)) return this.#pending.get(key);
    if (this.#committing.has(key)) return this.#committing.get(key);
    return this.database.get(key);
  }
}

function* inPages<Value>(
  start: string | undefined,
  read: (options: ScanOptions) => Row<Value>[],
): Generator<Row<Value>, void> {
  let after = start;
  for (let limit = FIRST_PAGE_ROWS; ; limit = Math.min(limit * 4, MAX_PAGE_ROWS)) {
    const page = read({ after, limit });
    yield* page;
    after = page[limit - 1]?.key;
    if (after === undefined) return;
  }
}

function unlessBad<Value>(key: string, read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof WaitstateError && error.code === 'store_corrupt')) throw error;
    warnOfBadEntry(key);
    return undefined;
  }
}

function rangeOf(prefix: string, { after, before, reverse = false, limit }: ScanOptions): KeyRange {
  const from = after === undefined ? prefix : `${prefix}${after}\0`;
  return { from, to: before === undefined ? successor(prefix) : prefix + before, reverse, limit };
}

/** The first key past all those that start with the prefix. */
function successor(prefix: string): string {
  return prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1);
}

/** Fixed width, so that keys sort as their numbers do. */
export function sortable(number: number): string {
  return number.toString(16).padStart(14, '0');
}
