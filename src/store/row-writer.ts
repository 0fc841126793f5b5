import type { Database } from './database.js';

const BATCH_BYTES = 4 * 2 ** 20;
// What a row costs in memory, beyond its bytes.
const ROW_OVERHEAD_BYTES = 256;

/** Gathers rows that are already encoded, so that a copy of any size is written a batch at a time. */
export class RowWriter {
  #rows = new Map<string, Uint8Array>();
  #bytes = 0;

  constructor(private readonly database: Database) {}

  get isFull(): boolean {
    return this.#bytes >= BATCH_BYTES;
  }

  put(key: string, row: Uint8Array): void {
    this.#rows.set(key, row);
    this.#bytes += key.length + row.length + ROW_OVERHEAD_BYTES;
  }

  async flush(): Promise<void> {
    const rows = this.#rows;
    this.#rows = new Map();
    this.#bytes = 0;
    if (rows.size > 0) await this.database.commit(rows);
  }
}
