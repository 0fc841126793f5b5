import { rowsUnder } from '../../src/store/audit/scan.js';
import type { Database, KeyRange, Writes } from '../../src/store/database.js';
import { snapshotOf } from '../../src/store/overlay.js';

// JavaScript compares UTF-16 units, which order differently from UTF-8 bytes beyond U+FFFF.
const inByteOrder = (key: string): string =>
  /^[\0-\x7f]*$/u.test(key) ? key : Buffer.from(key).toString('latin1');

/** What outlives a simulated process. */
export class Disk {
  readonly #rows = new Map<string, Uint8Array>();
  readonly #sorted: { order: string; key: string }[] = [];

  get rows(): ReadonlyMap<string, Uint8Array> {
    return this.#rows;
  }

  /** The keys of the tables, as a snapshot would leave them. */
  keysOfTables(): string[] {
    return Array.from(rowsUnder(snapshotOf(this.open()), ''), ({ key }) => key);
  }

  apply(writes: Writes): void {
    for (const [key, value] of writes) {
      const existed = this.#rows.has(key);
      if (value) this.#rows.set(key, Buffer.from(value));
      else this.#rows.delete(key);
      if (value && !existed) this.#sorted.splice(this.#place(key), 0, { order: inByteOrder(key), key });
      if (!value && existed) this.#sorted.splice(this.#place(key), 1);
    }
  }

  /** `write` decides when a commit reaches the disk, and when that is acknowledged, if ever. */
  open(write = async (writes: Writes) => this.apply(writes)): Database {
    let isCommitting = false;
    return {
      get: (key) => this.#rows.get(key),
      scan: (range) => this.#scan(range),
      async commit(writes) {
        if (isCommitting) throw new Error('A commit began before the last one had ended.');
        isCommitting = true;
        await write(writes);
        isCommitting = false;
      },
      backup: () => Promise.reject(new Error('A simulated disk has no files to copy.')),
      close: async () => {},
    };
  }

  #scan({ from, to, reverse, limit }: KeyRange) {
    const inRange = this.#sorted.slice(this.#place(from), this.#place(to));
    return (reverse ? inRange.reverse() : inRange)
      .slice(0, limit)
      .map(({ key }) => ({ key, value: this.#rows.get(key) as Uint8Array }));
  }

  /** How many keys sort before this one. */
  #place(key: string): number {
    const order = inByteOrder(key);
    let low = 0;
    let high = this.#sorted.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#sorted[middle].order < order) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
