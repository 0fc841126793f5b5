import { WaitstateError } from '../contract/errors.js';
import { warnOfBadEntry } from './bad-rows.js';
import { Change, ChangedRows, type Key } from './changes.js';
import { badRow, decodeRow, encodeRow } from './codec.js';
import { successor } from './keys.js';
import type { Common, RowKind } from './owners.js';
import { OwnedRows } from './owners.js';
import { type DiskReader, inPages, mergedPage, type Range, ReadAhead, type Row } from './scans.js';

/** How the rows of one kind are kept. A row's key is its owner's prefix, followed by its own key. */
export interface Layout<Value> {
  /** What the journal calls it. */
  readonly name: string;
  prefixOf(owner: string): string;
  /** Its owners are runs, so one that no snapshot has held has no such row on disk. */
  readonly belongsToRuns?: boolean | undefined;
  /** For rows that follow from runs' records, and so need no place in the journal. It brings them up to date. */
  readonly derive?: (() => void) | undefined;
  /** Its first rows are asked for again and again. It has one owner. */
  readonly isQueue?: boolean | undefined;
  /**
   * Its values are mostly read, changed again or deleted before they are written. So they are kept as they are given,
   * and whoever changes one has to put it again. Any other value is encoded once, as it is put.
   */
  readonly isFleeting?: boolean | undefined;

  readonly pack?: ((value: Value) => unknown) | undefined;
  readonly unpack?: ((stored: never) => Value) | undefined;
}

class StoredRow<Value> implements Row<Value> {
  constructor(
    readonly key: string,
    private readonly prefix: string,
    private readonly bytes: Uint8Array,
    private readonly family: Family<Value>,
  ) {}

  get value(): Value {
    return this.family.unpack(decodeRow(this.prefix + this.key, this.bytes));
  }
}

const joined = (prefix: string, key: Key): string =>
  typeof key === 'number' ? `${prefix}/${key}` : prefix + key;

export const NOBODY = '';

const NO_ROWS: DiskReader<never> = () => [];

/** A value itself, if it is fleeting or derived. Otherwise its row. */
type Held = unknown;

/** The rows of one kind: those on disk, and over them those that have changed since the last snapshot. */
export class Family<Value> implements RowKind {
  readonly #unowned = new ChangedRows<Held>();
  #pending: Change<Held>[] = [];
  private readonly layout: Layout<Value>;
  readonly #holdsValues: boolean;
  readonly #readAhead: ReadAhead<Value> | undefined;

  constructor(
    private readonly common: Common,
    { name, prefixOf, belongsToRuns, derive, isQueue, isFleeting, pack, unpack }: Layout<Value>,
  ) {
    // One shape for all.
    this.layout = { name, prefixOf, belongsToRuns, derive, isQueue, isFleeting, pack, unpack };
    this.#holdsValues = isFleeting === true || derive !== undefined;
    this.#readAhead = isQueue ? new ReadAhead(this.#diskOf('')) : undefined;
  }

  /** Undefined unless it is in memory. */
  changed(owner: string, key: Key): Change<Held> | undefined {
    return this.#rowsOf(owner)?.get(key);
  }

  /** `blamed` is the run whose damage a bad row is, if the key names none. */
  get(owner: string, key: Key, blamed?: string): Value | undefined {
    this.layout.derive?.();
    const change = this.changed(owner, key);
    if (change === undefined) return this.#isNew(owner) ? undefined : this.#stored(owner, key, blamed);
    if (this.#holdsValues || change.value === undefined) return change.value as Value | undefined;
    return this.unpack(decodeRow(this.#rowKeyOf(owner, key), change.value as Uint8Array, blamed));
  }

  /** As the last snapshot left it. */
  #stored(owner: string, key: Key, blamed?: string): Value | undefined {
    const rowKey = this.#rowKeyOf(owner, key);
    const row = this.common.database.get(rowKey);
    return row && this.unpack(decodeRow(rowKey, row, blamed));
  }

  #rowKeyOf(owner: string, key: Key): string {
    return joined(this.layout.prefixOf(owner), key);
  }

  /** For a row that another row says is there. */
  require(owner: string, key: Key, blamed?: string): Value {
    const value = this.get(owner, key, blamed);
    if (value === undefined) throw badRow(this.#rowKeyOf(owner, key), 'is missing', blamed);
    return value;
  }

  /** For a row that only lists or counts runs. A bad one gives undefined, and a warning. */
  getIfSound(owner: string, key: Key, ifAbsent?: Value): Value | undefined {
    try {
      const value = this.get(owner, key);
      return value === undefined ? ifAbsent : value;
    } catch (error) {
      return warnIfBad(this.#rowKeyOf(owner, key), error);
    }
  }

  has(owner: string, key: Key): boolean {
    this.layout.derive?.();
    const change = this.changed(owner, key);
    if (change || this.#isNew(owner)) return change?.value !== undefined;
    return this.common.database.get(this.#rowKeyOf(owner, key)) !== undefined;
  }

  /** Whether the row has this very value. */
  holds(owner: string, key: Key, value: Value): boolean {
    const rowKey = this.#rowKeyOf(owner, key);
    const change = this.changed(owner, key);
    const row = change ? this.#rowOf(rowKey, change.value) : this.common.database.get(rowKey);
    return row !== undefined && Buffer.compare(row, this.#encode(rowKey, value)) === 0;
  }

  /** A fleeting value that may be large needs its `sizeBytes`, to count towards the budgets. */
  put(owner: string, key: Key, value: Value, sizeBytes?: number): void {
    this.#set(this.#changeOf(owner, key, undefined), this.#toHold(owner, key, value), sizeBytes);
  }

  /** For a key that has no row. If it is deleted before the next snapshot, it never reaches the tables. */
  add(owner: string, key: Key, value: Value, sizeBytes?: number): void {
    this.#set(this.#changeOf(owner, key, false), this.#toHold(owner, key, value), sizeBytes);
  }

  delete(owner: string, key: Key): void {
    if (this.#isNew(owner) && this.changed(owner, key) === undefined) return;
    const change = this.#changeOf(owner, key, true);
    this.#set(change, undefined);
    if (change.mayBeOnDisk) return;
    this.#rowsOf(owner)?.remove(change);
    this.common.unsaved.rows--;
  }

  /** In the order of their keys, which must be text. */
  page(owner: string, range: Range, limit: number): readonly Row<Value>[] {
    this.layout.derive?.();
    const changed = this.#rowsOf(owner);
    const disk = this.#isNew(owner) ? NO_ROWS : (this.#readAhead?.page ?? this.#diskOf(owner));
    if (!changed?.size) return disk(range, limit);
    const rowOf = (key: string, held: Held): Row<Value> =>
      this.#holdsValues
        ? { key, value: held as Value }
        : new StoredRow(key, this.layout.prefixOf(owner), held as Uint8Array, this);
    return mergedPage(disk, changed, rowOf, range, limit, !this.common.isShared);
  }

  /** The same, but bad rows are warned of and left out, and do not count towards the limit. */
  soundPage(owner: string, range: Range, limit: number): Row<Value>[] {
    for (let size = limit; ; size *= 2) {
      const page = this.page(owner, range, size);
      const sound = page.flatMap((row) => this.ifSound(owner, row) ?? []);
      if (sound.length >= limit || page.length < size) return sound.slice(0, limit);
    }
  }

  all(owner: string, range: Range = {}): Generator<Row<Value>, void> {
    return inPages((part, limit) => this.page(owner, part, limit), range);
  }

  /** Undefined for a bad row, with a warning. */
  ifSound(owner: string, row: Row<Value>): Row<Value> | undefined {
    if (!(row instanceof StoredRow)) return row;
    try {
      return { key: row.key, value: row.value };
    } catch (error) {
      return warnIfBad(this.layout.prefixOf(owner) + row.key, error);
    }
  }

  unpack(stored: unknown): Value {
    return this.layout.unpack ? this.layout.unpack(stored as never) : (stored as Value);
  }

  /** What has changed since the last commit began: an owner, a key and a value for each row. */
  takeChanges(): unknown[] | undefined {
    if (this.#pending.length === 0) return undefined;
    const changes: unknown[] = [];
    const pack = this.#holdsValues ? this.layout.pack : undefined;
    for (const change of this.#pending) {
      const { owner, key, value } = change;
      change.isPending = false;
      if (value === undefined && !change.isJournaled && !change.mayBeOnDisk) continue;
      change.isJournaled = true;
      changes.push(owner, key, pack && value !== undefined ? pack(value as Value) : value);
    }
    this.#pending = [];
    return changes.length > 0 ? changes : undefined;
  }

  /** For what `takeChanges` gave, in this process or another. */
  apply(changes: readonly unknown[]): void {
    for (let place = 0; place < changes.length; place += 3) {
      const [owner, key, stored] = [changes[place] as string, changes[place + 1] as Key, changes[place + 2]];

      if (stored === undefined) this.delete(owner, key);
      else
        this.#set(
          this.#changeOf(owner, key, undefined),
          this.#holdsValues ? this.unpack(stored) : Buffer.from(stored as Uint8Array),
        );
    }
    for (const change of this.#pending) Object.assign(change, { isPending: false, isJournaled: true });
    this.#pending = [];
  }

  /** The rows that have no owner. */
  snapshotInto(writes: Map<string, Uint8Array | undefined>): void {
    if (this.#unowned.size > 0) this.snapshotOf(NOBODY, this.#unowned, writes);
    this.#pending = [];
  }

  snapshotOf(owner: string, rows: ChangedRows<Held>, writes: Map<string, Uint8Array | undefined>): void {
    const prefix = this.layout.prefixOf(owner);
    rows.forEach((change) => {
      if (!change.isUnsaved) return;
      const rowKey = joined(prefix, change.key);
      writes.set(rowKey, this.#rowOf(rowKey, change.value));
      change.isPending = change.isUnsaved = false;
      change.mayBeOnDisk = true;
    });
  }

  snapshotEnded(): void {
    if (this.#unowned.size === 0) return;
    this.#readAhead?.forget();
    this.#unowned.forgetSaved();
  }

  #isNew(owner: string): boolean {
    return this.layout.belongsToRuns === true && this.common.owners.get(owner)?.isNew === true;
  }

  #rowsOf(owner: string): ChangedRows<Held> | undefined {
    return owner === NOBODY ? this.#unowned : this.common.owners.get(owner)?.rowsOf(this);
  }

  #rowsToChange(name: string): ChangedRows<Held> {
    if (name === NOBODY) return this.#unowned;
    const owner = this.common.owners.change(name);
    const known = owner.rowsOf(this);
    if (known) return known;
    owner.rows = new OwnedRows(this, owner.rows);
    return owner.rows;
  }

  #changeOf(owner: string, key: Key, mayBeOnDisk: boolean | undefined): Change<Held> {
    const changed = this.#rowsToChange(owner);
    let change = changed.get(key);
    if (change === undefined) {
      change = new Change<Held>(owner, key, mayBeOnDisk ?? !this.#isNew(owner));
      changed.add(change);
    }
    changed.touch(change);
    return change;
  }

  #set(change: Change<Held>, value: Held, sizeBytes = 0): void {
    const { pending, unsaved } = this.common;

    change.value = value;

    if (!change.isUnsaved) unsaved.rows++;
    change.isUnsaved = true;
    if (this.layout.derive) return;
    const bytes = this.#holdsValues ? sizeBytes : ((value as Uint8Array | undefined)?.length ?? 0);
    pending.bytes += bytes;
    unsaved.bytes += bytes;
    if (change.isPending) return;
    change.isPending = true;
    pending.rows++;
    this.#pending.push(change);
  }

  #toHold(owner: string, key: Key, value: Value): Held {
    return this.#holdsValues ? value : this.#encode(this.#rowKeyOf(owner, key), value);
  }

  #rowOf(rowKey: string, held: Held): Uint8Array | undefined {
    if (held === undefined || !this.#holdsValues) return held as Uint8Array | undefined;
    return this.#encode(rowKey, held as Value);
  }

  #encode(rowKey: string, value: Value): Uint8Array {
    return encodeRow(rowKey, this.layout.pack ? this.layout.pack(value) : value);
  }

  #diskOf(owner: string): DiskReader<Value> {
    return ({ after, before, reverse = false }, limit) => {
      const prefix = this.layout.prefixOf(owner);
      const from = after === undefined ? prefix : `${prefix}${after}\0`;
      const to = before === undefined ? successor(prefix) : prefix + before;
      return this.common.database
        .scan({ from, to, reverse, limit })
        .map(({ key, value }) => new StoredRow(key.slice(prefix.length), prefix, value, this));
    };
  }
}

function warnIfBad(key: string, error: unknown): undefined {
  if (!(error instanceof WaitstateError && error.code === 'store_corrupt')) throw error;
  warnOfBadEntry(key);
}
