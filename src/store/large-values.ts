import { decodeRow, encodeRow } from './codec.js';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

export const valueKey = (number: number): string => `value/${sortable(number)}`;

/**
 * Values that never change, by number. Each goes straight to its row with the next commit, and so is written once. They
 * come in order, so those of one commit lie together. Only a deletion goes through the journal.
 */
export class LargeValues {
  /** Of those that the next commit has to hold. */
  pendingBytes = 0;
  #pending = new Map<string, Uint8Array | undefined>();
  #committing: ReadonlyMap<string, Uint8Array | undefined> | undefined;
  readonly #table: Table<unknown>;

  constructor(
    rows: Rows,
    private readonly head: { sequence: number },
  ) {
    this.#table = new Table(rows, 'value');
  }

  add(value: unknown): number {
    const number = ++this.head.sequence;
    const key = valueKey(number);
    const row = encodeRow(key, value);
    this.#pending.set(key, row);
    this.pendingBytes += row.length;
    return number;
  }

  /** `owner` is the run whose damage a bad row is. */
  require(number: number, owner: string): unknown {
    const key = valueKey(number);
    const row = this.#pending.get(key) ?? this.#committing?.get(key);
    return row ? decodeRow(key, row, owner) : this.#table.require(sortable(number), owner);
  }

  delete(number: number): void {
    if (!this.#pending.delete(valueKey(number))) this.#table.delete(sortable(number));
  }

  /** The first rows of a commit. Its others may be added. */
  take(): Map<string, Uint8Array | undefined> {
    const writes = this.#pending;
    this.#committing = writes;
    this.#pending = new Map();
    this.pendingBytes = 0;
    return writes;
  }

  committed(): void {
    this.#committing = undefined;
  }
}
