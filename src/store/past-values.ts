import { areIdentical, holdsAt } from '../state/identical.js';
import { sizeOf } from '../state/measure.js';
import type { State } from '../state/state.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';

/** What a key held before a change. A `shorter` list is the start of the one after it. Stored, so part of the format. */
const WAS = { absent: 0, same: 1, inline: 2, apart: 3, notKept: 4, shorter: 5 } as const;

type ReplacedValue = readonly [key: string, was: number, value: unknown];

/** Changes laid end to end, or the number of the row that holds them. */
export type ReplacedValues = readonly unknown[] | number;

interface WithPastValues {
  readonly id: string;
  /** How many numbers its rows of past values have used. */
  pastCount: number;
}

// A record is rewritten at every change, so more than this moves to rows of its own.
const MAX_INLINE_VALUE_BYTES = 48;
const MAX_INLINE_CHANGES = 6;

/** The values that patches have replaced in runs' own states. */
export class PastValues {
  readonly #parts: Part<{ value: unknown }>;

  constructor(rows: Rows) {
    this.#parts = new Part(rows, 'past');
  }

  /** What the patch is about to replace. With `keepsValues` false, only that it does. */
  note(run: WithPastValues, own: State, patch: State, keepsValues: boolean): ReplacedValues | undefined {
    const keys = Object.keys(patch);
    const changes = new Array<unknown>(3 * keys.length);
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index] as string;
      const [value, next] = [own[key], patch[key]];
      let was: number = WAS.apart;
      if (!Object.hasOwn(own, key)) was = WAS.absent;
      else if (areIdentical(value, next)) was = WAS.same;
      else if (!keepsValues) was = WAS.notKept;
      else if (typeof value === 'number' || sizeOf(value) <= MAX_INLINE_VALUE_BYTES) was = WAS.inline;
      else if (Array.isArray(value) && Array.isArray(next) && holdsAt(next, 0, value)) was = WAS.shorter;
      changes[3 * index] = key;
      changes[3 * index + 1] = was;
      changes[3 * index + 2] = this.#keep(run, was, value);
    }
    return this.#pack(run, changes);
  }

  /** One list that reverts the first and then the later ones. Only the oldest value of each key stays. */
  join(
    run: WithPastValues,
    first: ReplacedValues | undefined,
    later: readonly (ReplacedValues | undefined)[],
  ): ReplacedValues | undefined {
    const joined = new Map(this.#read(run, first).map((change) => [change[0], change]));
    const known = joined.size;
    let hasChanged = false;
    for (const changes of later) {
      for (const change of this.#read(run, changes)) {
        const older = joined.get(change[0]);
        if (older?.[1] === WAS.shorter && change[1] !== WAS.shorter && change[1] !== WAS.same) {
          joined.set(change[0], this.#resolve(run, older, change));
          hasChanged = true;
        }
        if (older) this.#deleteValue(run, change);
        else if (change[1] !== WAS.same) joined.set(change[0], change);
      }
      if (typeof changes === 'number') this.#parts.delete(run.id, changes);
    }
    if (joined.size === known && !hasChanged) return first;
    if (typeof first === 'number') this.#parts.delete(run.id, first);
    return this.#pack(run, [...joined.values()].flat());
  }

  keysOf(run: WithPastValues, changes: ReplacedValues | undefined): string[] {
    return this.#read(run, changes).map(([key]) => key);
  }

  /** Takes the values back to before the changes. Each is read only when it is asked for, and is undefined if it was not kept. */
  revert(
    run: WithPastValues,
    values: Map<string, (() => unknown) | undefined>,
    changes: ReplacedValues | undefined,
  ): void {
    for (const [key, was, value] of this.#read(run, changes)) {
      if (was === WAS.absent) values.delete(key);
      else if (was === WAS.notKept) values.set(key, undefined);
      else if (was === WAS.inline) values.set(key, () => value);
      else if (was === WAS.shorter && values.has(key))
        values.set(key, startOf(values.get(key), value as number));
      else if (was === WAS.apart) values.set(key, () => this.#parts.require(run.id, value as number).value);
    }
  }

  /** Of the rows that the changes have. */
  *numbersOf(run: WithPastValues, changes: ReplacedValues | undefined): Generator<number, void> {
    const isThere = typeof changes !== 'number' || this.#parts.get(run.id, changes) !== undefined;
    for (const [, was, value] of isThere ? this.#read(run, changes) : [])
      if (was === WAS.apart) yield value as number;
    if (typeof changes === 'number') yield changes;
  }

  delete(run: WithPastValues, changes: ReplacedValues | undefined): void {
    for (const number of this.numbersOf(run, changes)) this.#parts.delete(run.id, number);
  }

  #keep(run: WithPastValues, was: number, value: unknown): unknown {
    if (was === WAS.apart) return this.#put(run, value);
    if (was === WAS.shorter) return (value as unknown[]).length;
    return was === WAS.inline ? value : 0;
  }

  /** The list that a shorter one is the start of is about to be forgotten. */
  #resolve(run: WithPastValues, [key, , length]: ReplacedValue, later: ReplacedValue): ReplacedValue {
    const values = new Map<string, (() => unknown) | undefined>();
    this.revert(run, values, later);
    const read = startOf(values.get(key), length as number);
    return read ? [key, WAS.apart, this.#put(run, read())] : [key, WAS.notKept, 0];
  }

  #deleteValue(run: WithPastValues, [, was, value]: ReplacedValue): void {
    if (was === WAS.apart) this.#parts.delete(run.id, value as number);
  }

  #put(run: WithPastValues, value: unknown): number {
    this.#parts.put(run.id, { value }, run.pastCount);
    return run.pastCount++;
  }

  #pack(run: WithPastValues, flat: unknown[]): ReplacedValues | undefined {
    if (flat.length === 0) return undefined;
    return flat.length > 3 * MAX_INLINE_CHANGES ? this.#put(run, flat) : flat;
  }

  #read(run: WithPastValues, changes: ReplacedValues | undefined = []): ReplacedValue[] {
    const flat =
      typeof changes === 'number' ? (this.#parts.require(run.id, changes).value as unknown[]) : changes;
    return Array.from(
      { length: flat.length / 3 },
      (_, index) => flat.slice(3 * index, 3 * index + 3) as unknown as ReplacedValue,
    );
  }
}

/** A run that grows a list at every step has as many of these, so one takes the place of the one before. */
const longer = new WeakMap<() => unknown, () => unknown>();

function startOf(read: (() => unknown) | undefined, length: number): (() => unknown) | undefined {
  if (read === undefined) return undefined;
  const whole = longer.get(read) ?? read;
  const start = (): unknown => (whole() as unknown[]).slice(0, length);
  longer.set(start, whole);
  return start;
}
