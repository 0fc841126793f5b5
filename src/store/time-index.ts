import type { Span } from '../rules/filter.js';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

export const SLOTS = 32;

/** In a leaf, a run's `[createdAt, finishedAt?]`. Above, the span of a node one level down. */
export type Slot = readonly number[] | null;

const UNKNOWN: Span = [-Infinity, Infinity, -Infinity, Infinity];
const UNREADABLE: readonly Slot[] = Array(SLOTS).fill(UNKNOWN);

export const nodeKey = (level: number, number: number): string => `${level}/${sortable(number)}`;

/** The number of the node at that level which covers a sequence number. */
export const nodeAt = (level: number, sequence: number): number =>
  Math.floor(sequence / SLOTS ** (level + 1));

function spanOfSlot(slot: readonly number[]): Span {
  return slot.length > 2 ? slot : slot.flatMap((time) => [time, time]);
}

export function spanOfNode(level: number, slots: readonly Slot[]): Slot {
  const span: [number, number, number, number] = [Infinity, -Infinity, Infinity, -Infinity];
  const perTime = level === 0 ? 1 : 2;
  for (const slot of slots) {
    if (!slot) continue;
    span[0] = Math.min(span[0], slot[0] as number);
    span[1] = Math.max(span[1], slot[perTime - 1] as number);
    span[2] = Math.min(span[2], slot[perTime] ?? Infinity);
    span[3] = Math.max(span[3], slot[2 * perTime - 1] ?? -Infinity);
  }
  return span[0] === Infinity ? null : span;
}

/**
 * When runs were created and when they finished, as a tree over their sequence numbers. So it gives them in order of
 * creation whatever the wall clock did, and 32 runs share a row. The nodes that cover the store's newest number are
 * _open_: their parents say nothing of them, so that most commits write one leaf and nothing above it.
 */
export class TimeIndex {
  #changes = new Map<number, Map<number, Slot>>();
  readonly #nodes: Table<readonly Slot[]>;
  /** The store's sequence number when the nodes were last brought up to date. */
  #newest: number;

  constructor(
    rows: Rows,
    private readonly head: { readonly sequence: number },
    private readonly derive: () => void,
  ) {
    this.#nodes = new Table(rows, 'times', { derive() {} });
    this.#newest = head.sequence;
  }

  set(sequence: number, slot: Slot): void {
    change(this.#changes, sequence, slot);
  }

  /** Call before each snapshot. */
  flush(): void {
    this.derive();
    const newest = this.head.sequence;
    let changes = this.#changes;
    for (let level = 0; ; level++) {
      const [wasOpen, open] = [nodeAt(level, this.#newest), nodeAt(level, newest)];
      if (wasOpen !== open && !changes.has(wasOpen)) changes.set(wasOpen, new Map());
      if (changes.size === 0) break;
      const above = new Map<number, Map<number, Slot>>();
      for (const [number, slots] of changes) {
        const node = this.#update(level, number, slots);
        if (number !== open) change(above, number, node ? spanOfNode(level, node) : UNKNOWN);
      }
      changes = above;
    }
    this.#changes = new Map();
    this.#newest = newest;
  }

  /**
   * Gives a function that lowers a sequence number past runs whose times do not fit, by one walk from the root. It
   * gives the same number back only if that run's times fit, or cannot be read.
   */
  seeker(fits: (span: Span) => boolean): (sequence: number) => number {
    this.flush();
    const newest = this.#newest;
    let top = 0;
    while (nodeAt(top, newest) > 0) top++;
    const path: { number: number; slots: readonly Slot[] }[] = [];
    return (from) => {
      let sequence = Math.min(from, newest);
      for (let level = top; level >= 0; level--) {
        const number = nodeAt(level, sequence);
        if (path[level]?.number !== number)
          path[level] = { number, slots: this.#read(level, number) ?? UNREADABLE };
        const open = level > 0 ? nodeAt(level - 1, newest) : undefined;
        const first = number * SLOTS;
        let child = nodeAt(level - 1, sequence);
        for (; child >= first && child !== open; child--) {
          const slot = path[level]?.slots[child - first];
          if (slot && fits(spanOfSlot(slot))) break;
        }
        sequence = Math.min(sequence, (child + 1) * SLOTS ** level - 1);
        if (child < first) break;
      }
      return sequence;
    };
  }

  /** Undefined for a bad row. */
  #read(level: number, number: number): readonly Slot[] | undefined {
    return this.#nodes.getIfSound(nodeKey(level, number), emptyNode());
  }

  /** A bad row stays as it is, since a new one would hide the runs that it listed. */
  #update(level: number, number: number, changes: ReadonlyMap<number, Slot>): Slot[] | undefined {
    const key = nodeKey(level, number);
    const isNew = number > nodeAt(level, this.#newest);
    const slots = isNew ? emptyNode() : this.#read(level, number)?.slice();
    if (slots === undefined) return undefined;
    let hasChanged = false;
    for (const [index, slot] of changes) {
      hasChanged ||= !isSameSlot(slots[index], slot);
      slots[index] = slot;
    }

    if (!hasChanged) return slots;
    if (slots.some(Boolean)) this.#nodes.put(key, slots);
    else this.#nodes.delete(key);
    return slots;
  }
}

function emptyNode(): Slot[] {
  return Array(SLOTS).fill(null);
}

function isSameSlot(a: Slot | undefined, b: Slot): boolean {
  return a && b ? a.length === b.length && a.every((time, index) => time === b[index]) : a === b;
}

function change(changes: Map<number, Map<number, Slot>>, place: number, slot: Slot): void {
  const number = Math.floor(place / SLOTS);
  const slots = changes.get(number) ?? new Map<number, Slot>();
  changes.set(number, slots.set(place % SLOTS, slot));
}
