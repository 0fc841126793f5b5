import { Change, ChangedRows } from './changes.js';
import type { Database, KeyRange } from './database.js';
import { type DiskReader, mergedPage } from './scans.js';

/** A database for reading, with some rows laid over it in memory. */
export class Patched implements Database {
  readonly #rows = new ChangedRows<Uint8Array>();

  constructor(private readonly under: Database) {}

  get hasPatches(): boolean {
    return this.#rows.size > 0;
  }

  isPatched(key: string): boolean {
    return this.#rows.get(key) !== undefined;
  }

  /** Undefined hides the row. */
  patch(key: string, value: Uint8Array | undefined): void {
    const known = this.#rows.get(key);
    if (known) known.value = value;
    else this.#rows.add(Object.assign(new Change<Uint8Array>('', key, true), { value }));
  }

  unpatch(key: string): void {
    const known = this.#rows.get(key);
    if (known) this.#rows.remove(known);
  }

  get(key: string): Uint8Array | undefined {
    const change = this.#rows.get(key);
    return change ? change.value : this.under.get(key);
  }

  scan(range: KeyRange): { key: string; value: Uint8Array }[] {
    if (!this.hasPatches) return this.under.scan(range);
    const { from, to, reverse, limit } = range;
    const read: DiskReader<Uint8Array> = ({ after, before = to }, size) =>
      this.under.scan({ from: after === undefined ? from : `${after}\0`, to: before, reverse, limit: size });
    const rowOf = (key: string, value: Uint8Array) => ({ key, value });
    return mergedPage(read, this.#rows, rowOf, { from, before: to, reverse }, limit);
  }

  commit(): Promise<void> {
    return Promise.reject(new Error('This view of a store is for reading.'));
  }

  backup(...given: Parameters<Database['backup']>): Promise<void> {
    return this.under.backup(...given);
  }

  close(): Promise<void> {
    return this.under.close();
  }
}
