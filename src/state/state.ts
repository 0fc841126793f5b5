/** A run's state, or a part of it. The engine never mutates one, and never hands one out uncopied. */
export type State = Readonly<Record<string, unknown>>;

export const EMPTY_STATE: State = Object.freeze({});

export function isPrivateKey(key: string): boolean {
  return key.startsWith('_');
}

export function publicState(state: State): State {
  const keys = Object.keys(state);
  if (!keys.some(isPrivateKey)) return state;
  const visible: Record<string, unknown> = {};
  for (const key of keys) if (!isPrivateKey(key)) visible[key] = state[key];
  return visible;
}

/** Reads a key without finding `constructor` or `toString` on the prototype. */
export function valueAt(state: State, key: string): unknown {
  return Object.hasOwn(state, key) ? state[key] : undefined;
}

/** For comparing values as `===` compares numbers: deep equality tells `-0` from `0`. */
export function withUnsignedZeros(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withUnsignedZeros);
  if (!isPlainObject(value)) return value === 0 ? 0 : value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withUnsignedZeros(member)]));
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  // The second test also admits objects from another realm, such as a test runner's sandbox.
  return prototype === Object.prototype || prototype === null || isForeignObjectPrototype(prototype);
}

function isForeignObjectPrototype(prototype: object): boolean {
  return Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, 'isPrototypeOf');
}
