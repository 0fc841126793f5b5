import { countWhile } from '../rules/search.js';
import { orderOf } from './keys.js';

export type Key = string | number;

const FEW = 6;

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
  /** Most owners have a row or two, which need no map. */
  #few: Change<Value>[] | undefined;
  #byKey: Map<Key, Change<Value>> | undefined;
  #sorted: Change<Value>[] | undefined;

  get size(): number {
    return this.#byKey?.size ?? this.#few?.length ?? 0;
  }

  get(key: Key): Change<Value> | undefined {
    if (this.#few === undefined) return this.#byKey?.get(key);
    for (const change of this.#few) if (change.key === key) return change;
    return undefined;
  }

  all(): readonly Change<Value>[] {
    return this.#few ?? [...(this.#byKey?.values() ?? [])];
  }

  inOrder(): readonly Change<Value>[] {
    if (this.size === 1) return this.all();
    this.#sorted ??= this.all().toSorted((a, b) => (a.order < b.order ? -1 : 1));
    return this.#sorted;
  }

  /** How many sort before it. */
  placeOf(order: string): number {
    const sorted = this.inOrder();
    return countWhile(sorted.length, (index) => (sorted[index] as Change<Value>).order < order);
  }

  add(change: Change<Value>): void {
    this.#sorted?.splice(this.placeOf(change.order), 0, change);
    if (this.#byKey) this.#byKey.set(change.key, change);
    else this.#keep(this.#few ? this.#few.concat(change) : [change]);
  }

  remove(change: Change<Value>): void {
    this.#sorted?.splice(this.placeOf(change.order), 1);
    if (this.#byKey) this.#byKey.delete(change.key);
    else this.#few = this.#few?.filter((other) => other !== change);
  }

  forgetSaved(): void {
    this.#sorted = this.#sorted?.filter(({ isUnsaved }) => isUnsaved);
    this.#keep(this.all().filter(({ isUnsaved }) => isUnsaved));
  }

  #keep(changes: Change<Value>[]): void {
    const isFew = changes.length <= FEW;
    this.#few = isFew ? changes : undefined;
    this.#byKey = isFew ? undefined : new Map(changes.map((change) => [change.key, change]));
  }
}
