import type { Key } from './changes.js';
import type { Family, Layout } from './family.js';
import type { Rows } from './rows.js';

type Options<Value> = Pick<Layout<Value>, 'isFleeting' | 'pack' | 'unpack'>;

/** One kind of row that belongs to a run and is written apart from its record. A run has one, or numbers them. */
export class Part<Value> {
  readonly #family: Family<Value>;

  constructor(rows: Rows, name: string, options?: Options<Value>) {
    this.#family = rows.family({
      name,
      prefixOf: (id) => `part/${id}\0${name}`,
      belongsToRuns: true,
      ...options,
    });
  }

  get(id: string, index?: number): Value | undefined {
    return this.#family.get(id, keyOf(index));
  }

  require(id: string, index?: number): Value {
    return this.#family.require(id, keyOf(index));
  }

  holds(id: string, value: Value, index?: number): boolean {
    return this.#family.holds(id, keyOf(index), value);
  }

  put(id: string, value: Value, index?: number, sizeBytes?: number): void {
    this.#family.put(id, keyOf(index), value, sizeBytes);
  }

  /** For one that the run does not have. If it is deleted before the next snapshot, it never reaches the tables. */
  add(id: string, value: Value, index?: number, sizeBytes?: number): void {
    this.#family.add(id, keyOf(index), value, sizeBytes);
  }

  delete(id: string, index?: number): void {
    if (this.#family.has(id, keyOf(index))) this.#family.delete(id, keyOf(index));
  }
}

const keyOf = (index: number | undefined): Key => index ?? '';

/** The compiler checks that the list leaves out no key of the type. Their order is part of the format. */
export function keysOf<Value>(keys: Record<keyof Value, 0>): (keyof Value)[] {
  return Object.keys(keys) as (keyof Value)[];
}

export function fromList<Value>(list: readonly unknown[], keys: readonly (keyof Value)[]): Value {
  const value = {} as Value;
  for (let index = 0; index < keys.length; index++) value[keys[index] as keyof Value] = list[index] as never;
  return value;
}
