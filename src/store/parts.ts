import type { Rows } from './rows.js';

/** One kind of row that belongs to a run and is written apart from its record. */
export class Part<Value> {
  constructor(
    private readonly rows: Rows,
    private readonly name: string,
    /** With these a value is stored as a list, in this order, which is several times quicker to write and to read. */
    private readonly keys?: readonly (keyof Value)[],
  ) {}

  get(id: string, index?: number): Value | undefined {
    return this.#unpack(this.rows.get(this.#key(id, index)));
  }

  require(id: string, index?: number): Value {
    return this.#unpack(this.rows.require(this.#key(id, index)));
  }

  holds(id: string, value: Value, index?: number): boolean {
    return this.rows.holds(this.#key(id, index), this.#pack(value));
  }

  put(id: string, value: Value, index?: number): void {
    this.rows.put(this.#key(id, index), this.#pack(value));
  }

  delete(id: string, index?: number): void {
    const key = this.#key(id, index);
    if (this.rows.has(key)) this.rows.delete(key);
  }

  #pack(value: Value): unknown {
    return this.keys ? this.keys.map((key) => value[key]) : value;
  }

  /** Format 1 has objects. */
  #unpack(stored: unknown): Value {
    if (this.keys === undefined || !Array.isArray(stored)) return stored as Value;
    const value = {} as Value;
    for (const [index, key] of this.keys.entries()) value[key] = stored[index];
    return value;
  }

  #key(id: string, index: number | undefined): string {
    return index === undefined ? `part/${id}\0${this.name}` : `part/${id}\0${this.name}/${index}`;
  }
}

/** The compiler checks that the list leaves out no key of the type. Their order is part of the format. */
export function keysOf<Value>(keys: Record<keyof Value, 0>): (keyof Value)[] {
  return Object.keys(keys) as (keyof Value)[];
}
