/**
 * A map that mostly has one entry or none. A `Map` makes a new table every few deletions, and the old tables keep
 * their entries from being collected young.
 */
export class LeanMap<Key extends string | number | object, Value> {
  /** Of the oldest entry, unless that is among the rest. */
  #key: Key | undefined;
  #value: Value | undefined;
  #rest: Map<Key, Value> | undefined;

  get size(): number {
    return (this.#key === undefined ? 0 : 1) + (this.#rest?.size ?? 0);
  }

  get oldest(): Value | undefined {
    return this.#key === undefined ? this.#rest?.values().next().value : this.#value;
  }

  get(key: Key): Value | undefined {
    return key === this.#key ? this.#value : this.#rest?.get(key);
  }

  has(key: Key): boolean {
    return key === this.#key || this.#rest?.has(key) === true;
  }

  set(key: Key, value: Value): void {
    if (key === this.#key || (this.#key === undefined && this.#rest === undefined)) {
      this.#key = key;
      this.#value = value;
    } else this.#rest = (this.#rest ?? new Map<Key, Value>()).set(key, value);
  }

  delete(key: Key): void {
    if (key === this.#key) this.#key = this.#value = undefined;
    else if (this.#rest?.delete(key) && this.#rest.size === 0) this.#rest = undefined;
  }

  clear(): void {
    this.#key = this.#value = this.#rest = undefined;
  }

  /** Oldest first. */
  *[Symbol.iterator](): Iterator<Value> {
    if (this.#key !== undefined) yield this.#value as Value;
    if (this.#rest) yield* this.#rest.values();
  }

  values(): Value[] {
    if (this.#rest) return [...this];
    return this.#key === undefined ? [] : [this.#value as Value];
  }
}
