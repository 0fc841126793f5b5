import { countWhile } from '../rules/search.js';
import { orderOf } from './keys.js';

export type Key = string | number;

const FEW = 6;
const MAX_CLEARED = 8;
// Rows that nobody reads in order any more are not kept in order.
const MAX_UNREAD_EDITS = 256;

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
  /** While its owner has few. */
  next: Change<Value> | undefined = undefined;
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

/** The changed rows of one kind and one owner. They are in order only while that is asked for. */
export class ChangedRows<Value> {
  size = 0;
  /** By the order at which each starts: stretches that hold no row, up to and with a deleted one. */
  #cleared: Map<string, Change<Value>> | undefined;
  /** Most owners have a row or two, which need no map. */
  #first: Change<Value> | undefined;
  #byKey: Map<Key, Change<Value>> | undefined;
  #sorted: Change<Value>[] | undefined;
  #unreadEdits = 0;

  get(key: Key): Change<Value> | undefined {
    if (this.#byKey) return this.#byKey.get(key);
    let change = this.#first;
    while (change !== undefined && change.key !== key) change = change.next;
    return change;
  }

  forEach(visit: (change: Change<Value>) => void): void {
    if (this.#byKey) this.#byKey.forEach(visit);
    else for (let change = this.#first; change; change = change.next) visit(change);
  }

  inOrder(): readonly Change<Value>[] {
    this.#unreadEdits = 0;
    this.#sorted ??= this.#all().sort((a, b) => (a.order < b.order ? -1 : 1));
    return this.#sorted;
  }

  clearedTo(start: string): Change<Value> | undefined {
    return this.#cleared?.get(start);
  }

  /** Without this, a queue would pass all its deleted rows at each look. */
  noteCleared(start: string, last: Change<Value>): void {
    if (this.#cleared === undefined || this.#cleared.size > MAX_CLEARED) this.#cleared = new Map();
    this.#cleared.set(start, last);
  }

  /** Call before a row changes. */
  touch(change: Change<Value>): void {
    if (this.#cleared === undefined) return;
    for (const [start, last] of this.#cleared)
      if (change.order <= last.order && change.order >= start) this.#cleared.delete(start);
  }

  /** How many sort before it. */
  placeOf(order: string): number {
    return placeIn(this.inOrder(), order);
  }

  add(change: Change<Value>): void {
    const sorted = this.#toKeepSorted();
    sorted?.splice(placeIn(sorted, change.order), 0, change);
    this.#link(change);
  }

  remove(change: Change<Value>): void {
    const sorted = this.#toKeepSorted();
    sorted?.splice(placeIn(sorted, change.order), 1);
    this.size--;
    if (this.#byKey) this.#byKey.delete(change.key);
    else if (this.#first === change) this.#first = change.next;
    else for (let one = this.#first; one; one = one.next) if (one.next === change) one.next = change.next;
  }

  forgetSaved(): void {
    const unsaved = this.#all().filter(({ isUnsaved }) => isUnsaved);
    this.#sorted = this.#sorted?.filter(({ isUnsaved }) => isUnsaved);
    this.#first = this.#byKey = undefined;
    this.size = 0;
    for (const change of unsaved) this.#link(change);
  }

  #all(): Change<Value>[] {
    const all: Change<Value>[] = [];
    this.forEach((change) => void all.push(change));
    return all;
  }

  #link(change: Change<Value>): void {
    if (++this.size > FEW && this.#byKey === undefined) {
      const few = this.#all();
      this.#first = undefined;
      this.#byKey = new Map();
      for (const one of few) this.#byKey.set(one.key, one);
    }
    change.next = this.#first;
    if (this.#byKey) this.#byKey.set(change.key, change);
    else this.#first = change;
  }

  #toKeepSorted(): Change<Value>[] | undefined {
    if (this.#sorted && ++this.#unreadEdits > MAX_UNREAD_EDITS + this.size / 2) this.#sorted = undefined;
    return this.#sorted;
  }
}

function placeIn<Value>(sorted: readonly Change<Value>[], order: string): number {
  // Most new rows come last.
  if (sorted.length === 0 || (sorted[sorted.length - 1] as Change<Value>).order < order) return sorted.length;
  return countWhile(sorted.length, (index) => (sorted[index] as Change<Value>).order < order);
}
