import { encodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { FORMAT_KEY, FORMAT_ROW } from '../format.js';
import { RowWriter } from '../row-writer.js';
import { Store } from '../store.js';
import type { Damage } from './extract.js';

/** The sound rows of a damaged store. */
export interface Source {
  readonly database: Database;
  readonly store: Store;
  readonly damage: Damage;
}

const MAX_PENDING_ROWS = 10_000;
const MAX_PENDING_BYTES = 4 * 2 ** 20;

/** The store that a salvage builds. Rows come to it as they are, or through `store`, which keeps its indexes. */
export class Copy {
  readonly store: Store;
  readonly #verbatim: RowWriter;

  constructor(
    readonly source: Source,
    database: Database,
  ) {
    this.store = new Store(database);
    this.#verbatim = new RowWriter(database);
    // With no head, nothing says that the handlers which were running came to an end.
    Object.assign(this.store.head, source.store.head, source.database.get('head') ? {} : { closed: false });
    this.take(FORMAT_KEY, encodeRow(FORMAT_KEY, FORMAT_ROW));
  }

  get isFull(): boolean {
    const { unsaved, values } = this.store;
    const bytes = unsaved.bytes + values.pendingBytes;
    return this.#verbatim.isFull || unsaved.rows >= MAX_PENDING_ROWS || bytes >= MAX_PENDING_BYTES;
  }

  /** False if the source lacks the row. */
  take(key: string, row = this.source.database.get(key)): boolean {
    if (row !== undefined) this.#verbatim.put(key, row);
    return row !== undefined;
  }

  /** Counts one more user of a shared layer. */
  inherit(key: string, heir: string): void {
    const { inherited } = this.store;
    if (this.store.table('heirs').get(key) !== undefined) inherited.addHeirs(key, 1);
    else inherited.put(key, this.source.store.inherited.get(key, heir), 1);
    this.cover({ sequence: Number(key) });
  }

  /** Keeps the head's counters ahead of every number that is in use. */
  cover({ sequence = 0, order = 0 }: { sequence?: number | undefined; order?: number }): void {
    const { head } = this.store;
    head.sequence = Math.max(head.sequence, sequence);
    head.order = Math.max(head.order, order);
  }

  async flush(): Promise<void> {
    await this.#verbatim.flush();
    await this.store.snapshot();
  }
}
