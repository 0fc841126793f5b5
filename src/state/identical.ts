import { isDeepStrictEqual, types } from 'node:util';
import type { State } from './state.js';

/** For values that are state. Unlike deep equality, the order of keys counts, since a reader can tell. */
export function areIdentical(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (Array.isArray(a)) return a.length === (b as unknown[]).length && holdsAt(b as unknown[], 0, a);
  if (types.isMap(a) || types.isSet(a)) return areIdentical([...a], [...(b as Iterable<unknown>)]);
  if (types.isDate(a) || types.isUint8Array(a)) return isDeepStrictEqual(a, b);
  const [keys, others] = [Object.keys(a), Object.keys(b)];
  const isSame = (key: string, index: number): boolean =>
    key === others[index] && areIdentical((a as State)[key], (b as State)[key]);
  return keys.length === others.length && keys.every(isSame);
}

/** Whether the list has those members, from that index on. */
export function holdsAt(list: readonly unknown[], first: number, members: readonly unknown[]): boolean {
  if (first + members.length > list.length) return false;
  for (let index = 0; index < members.length; index++)
    if (!areIdentical(list[first + index], members[index])) return false;
  return true;
}
