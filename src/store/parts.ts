import type { Rows } from './rows.js';

/** One kind of row that belongs to a run and is written apart from its record. */
export class Part<Value> {
  constructor(
    private readonly rows: Rows,
    private readonly name: string,
  ) {}

  get(id: string, index?: number): Value | undefined {
    return this.rows.get(this.#key(id, index));
  }

  require(id: string, index?: number): Value {
    return this.rows.require(this.#key(id, index));
  }

  holds(id: string, value: Value, index?: number): boolean {
    return this.rows.holds(this.#key(id, index), value);
  }

  put(id: string, value: Value, index?: number): void {
    this.rows.put(this.#key(id, index), value);
  }

  delete(id: string, index?: number): void {
    const key = this.#key(id, index);
    if (this.rows.has(key)) this.rows.delete(key);
  }

  #key(id: string, index: number | undefined): string {
    return index === undefined ? `part/${id}\0${this.name}` : `part/${id}\0${this.name}/${index}`;
  }
}
