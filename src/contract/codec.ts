/** Lets state hold the instances of a class. */
export interface Codec<Value = unknown, Stored = unknown> {
  /** Stored with each value, so it must not change. */
  readonly name: string;
  /** Asked of each object that state could not otherwise hold. */
  test(value: unknown): boolean;
  /** Gives anything that state can hold. */
  encode(value: Value): Stored;
  decode(stored: Stored): Value;
}
