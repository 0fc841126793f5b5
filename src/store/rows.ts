import type { Database } from './database.js';
import { type Amount, type Common, Family, type Layout } from './family.js';

/** The changes of one commit, by family. */
export type RowChanges = (readonly [family: string, changes: readonly unknown[]])[];

/** The families of rows that are saved together. */
export class Rows implements Common {
  newRuns = new Set<string>();
  readonly pending: Amount = { rows: 0, bytes: 0 };
  readonly unsaved: Amount = { rows: 0, bytes: 0 };
  readonly #families = new Map<string, Family<never>>();

  constructor(readonly database: Database) {}

  /** The same name gives the same family. */
  family<Value>(layout: Layout<Value>): Family<Value> {
    const family = this.#families.get(layout.name) ?? new Family(this, layout);
    this.#families.set(layout.name, family as Family<never>);
    return family as Family<Value>;
  }

  takeChanges(): RowChanges {
    const all: RowChanges = [];
    if (this.pending.rows === 0) return all;
    for (const [name, family] of this.#families) {
      const changes = family.takeChanges();
      if (changes) all.push([name, changes]);
    }
    this.pending.rows = this.pending.bytes = 0;
    return all;
  }

  apply(all: RowChanges): void {
    for (const [name, changes] of all) (this.#families.get(name) as Family<never>).apply(changes);
    this.pending.rows = this.pending.bytes = 0;
  }

  snapshotInto(writes: Map<string, Uint8Array | undefined>): void {
    for (const family of this.#families.values()) family.snapshotInto(writes);

    this.newRuns = new Set();
    this.pending.rows = this.pending.bytes = this.unsaved.rows = this.unsaved.bytes = 0;
  }

  snapshotEnded(): void {
    for (const family of this.#families.values()) family.snapshotEnded();
  }

  /** For rows that have no journal. */
  async commit(): Promise<void> {
    const writes = new Map<string, Uint8Array | undefined>();
    this.snapshotInto(writes);
    await this.database.commit(writes);
    this.snapshotEnded();
  }
}
