import type { Database } from './database.js';
import { Family, type Layout } from './family.js';
import type { Amount, Common } from './owners.js';
import { type Owner, Owners } from './owners.js';

/** The changes of one commit, by family. */
export type RowChanges = (readonly [family: string, changes: readonly unknown[]])[];

/** What the journal calls runs' records. */
export const RECORDS = 'run';

/** What has a place in the journal's entries. */
type Section = Pick<Family<never>, 'takeChanges' | 'apply'>;

/** Keeps rows of one kind with their owners, in a way of its own. */
export interface Keeper extends Section {
  snapshotOf?(owner: Owner, writes: Map<string, Uint8Array | undefined>): void;
  snapshotTaken?(): void;
  snapshotEnded?(): void;
}

/** The families of rows that are saved together. */
export class Rows implements Common {
  readonly owners = new Owners();
  readonly pending: Amount = { rows: 0, bytes: 0 };
  readonly unsaved: Amount = { rows: 0, bytes: 0 };
  readonly #sections = new Map<string, Section>();
  readonly #keepers: Keeper[] = [];
  readonly #families = new Map<string, Family<never>>();

  constructor(
    readonly database: Database,
    readonly isShared = false,
  ) {}

  /** The same name gives the same family. */
  family<Value>(layout: Layout<Value>): Family<Value> {
    const family = this.#families.get(layout.name) ?? new Family(this, layout);
    this.#families.set(layout.name, family as Family<never>);
    if (!layout.derive) this.#sections.set(layout.name, family);
    return family as Family<Value>;
  }

  /** `name` is what the journal calls its changes. */
  journal(name: string, keeper: Keeper): void {
    this.#sections.set(name, keeper);
    this.#keepers.push(keeper);
  }

  takeChanges(): RowChanges {
    const all: RowChanges = [];
    if (this.pending.rows === 0) return all;
    for (const [name, section] of this.#sections) {
      const changes = section.takeChanges();
      if (changes) all.push([name, changes]);
    }
    this.pending.rows = this.pending.bytes = 0;
    return all;
  }

  apply(all: RowChanges): void {
    for (const [name, changes] of all) (this.#sections.get(name) as Section).apply(changes);
    // The journal has these already.
    for (const keeper of this.#keepers) keeper.takeChanges();
    this.pending.rows = this.pending.bytes = 0;
  }

  snapshotInto(writes: Map<string, Uint8Array | undefined>): void {
    for (const family of this.#families.values()) family.snapshotInto(writes);
    for (const keeper of this.#keepers) keeper.takeChanges();
    for (const owner of this.owners.takeUnsaved()) {
      for (const keeper of this.#keepers) keeper.snapshotOf?.(owner, writes);
      for (let { rows } = owner; rows; rows = rows.next) rows.kind.snapshotOf(owner.name, rows, writes);
      owner.isNew = false;
    }
    for (const keeper of this.#keepers) keeper.snapshotTaken?.();
    this.pending.rows = this.pending.bytes = this.unsaved.rows = this.unsaved.bytes = 0;
  }

  snapshotEnded(): void {
    for (const family of this.#families.values()) family.snapshotEnded();
    for (const keeper of this.#keepers) keeper.snapshotEnded?.();
    this.owners.snapshotEnded();
  }

  /** For rows that have no journal. */
  async commit(): Promise<void> {
    const writes = new Map<string, Uint8Array | undefined>();
    this.snapshotInto(writes);
    await this.database.commit(writes);
    this.snapshotEnded();
  }
}
