import { countWhile } from '../rules/search.js';
import { orderOf } from './keys.js';

export type Key = string | number;

/** A row as it is in memory, which overrides the disk until a snapshot has written it. */
export class Change<Value> {
  /** Undefined if it is deleted. */
  value: Value | undefined = undefined;
  /** The next commit has to hold it. */
  isPending = false;
  /** The journal has a value for it, so its deletion has to go there too. */
  isJournaled = false;
  /** The next snapshot has to hold it. */
  isUnsaved = false;
  #order: string | undefined;

  constructor(
    readonly owner: string,
    readonly key: Key,
    public mayBeOnDisk: boolean,
  ) {}

  get order(): string {
    this.#order ??= orderOf(this.key as string);
    return this.#order;
  }
}

/** The changed rows of one owner. They are kept in order only from when that is first asked for. */
export class ChangedRows<Value> {
  /** No row has this key or a lower one. Without it, a queue would pass all its deleted rows at each look. */
  clearedTo: Change<Value> | undefined = undefined;
  readonly #byKey = new Map<Key, Change<Value>>();
  #sorted: Change<Value>[] | undefined;

  get size(): number {
    return this.#byKey.size;
  }

  get(key: Key): Change<Value> | undefined {
    return this.#byKey.get(key);
  }

  all(): Iterable<Change<Value>> {
    return this.#byKey.values();
  }

  inOrder(): readonly Change<Value>[] {
    this.#sorted ??= [...this.#byKey.values()].sort((a, b) => (a.order < b.order ? -1 : 1));
    return this.#sorted;
  }

  /** How many sort before it. */
  placeOf(order: string): number {
    const sorted = this.inOrder();
    return countWhile(sorted.length, (index) => (sorted[index] as Change<Value>).order < order);
  }

  add(change: Change<Value>): void {
    this.#sorted?.splice(this.placeOf(change.order), 0, change);
    this.#byKey.set(change.key, change);
  }

  remove(change: Change<Value>): void {
    this.#sorted?.splice(this.placeOf(change.order), 1);
    this.#byKey.delete(change.key);
  }

  forgetSaved(): void {
    this.#sorted = this.#sorted?.filter(({ isUnsaved }) => isUnsaved);
    for (const { key, isUnsaved } of this.#byKey.values()) if (!isUnsaved) this.#byKey.delete(key);
  }
}
