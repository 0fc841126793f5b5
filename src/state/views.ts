import type { Decoder } from './codecs.js';
import { copyOut } from './copy.js';
import type { Layer } from './layers.js';
import type { State } from './state.js';

/** Gives a copy of the state that user code may keep or change. It throws if a codec does. */
export type View = () => State;

const EAGER_BYTES = 4096;
const EAGER_MEMBERS = 256;
const MAX_KEYS_PER_VIEW = 1000;

/**
 * Makes copies of a state for user code, which may mutate them. A large value is copied only when it is
 * read, and once for all the copies from one call: otherwise 100,000 items would each copy the whole list.
 */
export function viewsOf({ values, sizeBytes }: Layer, decoder: Decoder): View {
  if (sizeBytes <= EAGER_BYTES) return () => copyOut(values, decoder);

  const members = Object.entries(values).map(([key, value]) => ({
    key,
    value,
    lazy: countDown(value, EAGER_MEMBERS) < 0 ? lazyCopy(key, value, decoder) : undefined,
  }));
  const makeView = (): State => {
    const view: Record<string, unknown> = {};
    for (const { key, value, lazy } of members) {
      if (lazy) Object.defineProperty(view, key, lazy);
      else view[key] = copyOut(value, decoder);
    }
    return view;
  };
  if (members.length <= MAX_KEYS_PER_VIEW) return makeView;
  let shared: State | undefined;
  return () => (shared ??= makeView());
}

function lazyCopy(key: string, original: unknown, decoder: Decoder): PropertyDescriptor {
  let copy: unknown;
  return {
    enumerable: true,
    configurable: true,
    get: () => (copy ??= copyOut(original, decoder)),
    set(value: unknown) {
      Object.defineProperty(this, key, { value, writable: true, enumerable: true, configurable: true });
    },
  };
}

/** Takes the cost of copying a value from a budget, and stops once that is negative. */
function countDown(value: unknown, budget: number): number {
  if (typeof value !== 'object' || value === null) return budget - 1;
  if (value instanceof Uint8Array) return budget - 1 - (value.byteLength >> 6);
  let left = budget - 1;
  for (const member of Symbol.iterator in value ? (value as Iterable<unknown>) : Object.values(value)) {
    left = countDown(member, left);
    if (left < 0) break;
  }
  return left;
}
