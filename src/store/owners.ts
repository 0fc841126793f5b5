import { ChangedRows } from './changes.js';
import type { Database } from './database.js';
import { NO_PIECE } from './piece-log.js';

/** What the families of one store have in common. */
export interface Common {
  readonly database: Database;
  /** Other processes write these rows too. */
  readonly isShared: boolean;
  readonly owners: Owners;
  /** What the next commit has to hold, and what the next snapshot has to. */
  readonly pending: Amount;
  readonly unsaved: Amount;
}

export interface Amount {
  rows: number;
  bytes: number;
}

/** A kind of row, as far as its owners know it. */
export interface RowKind {
  snapshotOf(owner: string, rows: ChangedRows<unknown>, writes: Map<string, Uint8Array | undefined>): void;
}

export class OwnedRows extends ChangedRows<unknown> {
  constructor(
    readonly kind: RowKind,
    public next: OwnedRows | undefined,
  ) {
    super();
  }
}

/** All that is in memory under one name, which is mostly a run's id. */
export class Owner {
  /** It is a run that no snapshot has held, so none of its own rows is on disk. */
  isNew = false;
  /** The next snapshot has to look at it. */
  isUnsaved = false;
  /** The snapshot that is being written has rows of it. */
  isSaving = false;
  /** Only `RunTable` knows what is in it. */
  record: { readonly isUnsaved: boolean; readonly fieldCount: number } | undefined = undefined;
  rows: OwnedRows | undefined = undefined;
  /** The runs that have waited for it, once that has been read. Some may have been pruned since. */
  dependents: readonly (string | number | null)[] | 'many' | undefined = undefined;
  hasUnsavedDependents = false;
  /** The last of its script's outcomes that no snapshot has, in their log. */
  lastOutcome = NO_PIECE;
  /** The run, while a host has it in memory. */
  live: object | undefined = undefined;

  constructor(readonly name: string) {}

  rowsOf(kind: RowKind): OwnedRows | undefined {
    let { rows } = this;
    while (rows !== undefined && rows.kind !== kind) rows = rows.next;
    return rows;
  }
}

/** One map for the runs in memory and for every kind of row, since a job mostly touches several of one run. */
export class Owners {
  readonly #byName = new Map<string, Owner>();
  #unsaved: Owner[] = [];
  /** Those of the snapshot that is being written. */
  #saving: Owner[] | undefined;
  #last: Owner | undefined;
  #lastMissing: string | undefined;

  get(name: string): Owner | undefined {
    if (this.#last !== undefined && this.#last.name === name) return this.#last;
    if (name === this.#lastMissing) return undefined;
    const owner = this.#byName.get(name);
    if (owner === undefined) this.#lastMissing = name;
    else this.#last = owner;
    return owner;
  }

  all(): Iterable<Owner> {
    return this.#byName.values();
  }

  /** The caller changes it, or gives it a run. */
  open(name: string): Owner {
    let owner = this.get(name);
    if (owner === undefined) {
      owner = this.#last = new Owner(name);
      this.#lastMissing = undefined;
      this.#byName.set(name, owner);
    }
    return owner;
  }

  /** The same, for one that is about to change. */
  change(name: string): Owner {
    return this.touch(this.open(name));
  }

  touch(owner: Owner): Owner {
    if (!owner.isUnsaved) this.#unsaved.push(owner);
    owner.isUnsaved = true;
    return owner;
  }

  /** Forgets it, unless it has a run or holds something that the disk does not show yet. */
  release(owner: Owner): void {
    if (owner.live !== undefined || owner.isUnsaved || owner.isSaving) return;
    this.#byName.delete(owner.name);
    if (this.#last === owner) this.#last = undefined;
  }

  /** For a snapshot. Their changes stay in memory until it has ended, since the disk has yet to show them. */
  takeUnsaved(): readonly Owner[] {
    const unsaved = this.#unsaved;
    this.#unsaved = [];
    this.#saving = unsaved;
    for (const owner of unsaved) {
      owner.isUnsaved = false;
      owner.isSaving = true;
    }
    return unsaved;
  }

  snapshotEnded(): void {
    for (const owner of this.#saving ?? []) {
      owner.isSaving = false;
      if (!owner.record?.isUnsaved) owner.record = undefined;
      if (!owner.isUnsaved) owner.rows = undefined;
      for (let { rows } = owner; rows; rows = rows.next) rows.forgetSaved();
      this.release(owner);
    }
    this.#saving = undefined;
  }
}
