import type { Decoder } from './codecs.js';
import { copyOut } from './copy.js';
import type { Layer } from './layers.js';
import { showAs, standInFor } from './stand-ins.js';
import type { State } from './state.js';

/** Gives a copy of the state that user code may keep or change. It throws if a codec does. */
export type View = () => State;

type Copier = (value: unknown) => unknown;

const EAGER_BYTES = 4096;
// The costs below count values.
const EAGER_COST = 256;
// What all the views together may spend on plain copies of one container: about a quarter of a second.
const PLAIN_COPIES_COST = 4_000_000;
// So that up to 16 views of any state are plain, as a value takes 8 bytes or more.
const PLAIN_COPIES_COST_PER_BYTE = 2;

/**
 * Makes copies of a state for user code, which may mutate them. They share nothing. A large value is copied only
 * when it is read. If `count` copies of it would take too long, each is a stand-in, which copies what is read of it:
 * otherwise 100,000 items would each copy the whole list.
 */
export function viewsOf({ values, sizeBytes }: Layer, decoder: Decoder, count = 1): View {
  if (sizeBytes <= EAGER_BYTES) return () => copyOut(values, decoder);

  const budget = Math.max(PLAIN_COPIES_COST, sizeBytes * PLAIN_COPIES_COST_PER_BYTE);
  const allowance = Math.max(EAGER_COST, budget / count);
  const copy = copierWithin(allowance < sizeBytes ? allowance : Infinity, decoder);
  const entries = Object.entries(values);
  if (entries.length > allowance) return () => standInFor(values, copy) as State;

  let left = EAGER_COST;
  const members = entries.map(([key, value]) => {
    const rest = isObject(value) ? countDown(value, left) : left;
    if (rest >= 0) left = rest;
    return { key, value, isLazy: rest < 0 };
  });
  const hasLazy = members.some(({ isLazy }) => isLazy);
  return () => {
    const view: Record<string, unknown> = {};
    for (const { key, value, isLazy } of members) {
      if (isLazy) Object.defineProperty(view, key, lazyCopy(key, value, copy));
      else view[key] = copy(value);
    }
    if (hasLazy) showAs(view, () => ({ ...view }));
    return view;
  };
}

/** One such copy. */
export function viewOf(state: Layer, decoder: Decoder): State {
  return state.sizeBytes <= EAGER_BYTES ? copyOut(state.values, decoder) : viewsOf(state, decoder)();
}

/** Gives stand-ins for the containers that cost more than the allowance. */
function copierWithin(allowance: number, decoder: Decoder): Copier {
  const large = new WeakSet<object>();
  const copy: Copier = (value) => {
    if (!isObject(value)) return value;
    if (allowance === Infinity || (!large.has(value) && countDown(value, allowance) >= 0))
      return copyOut(value, decoder);
    large.add(value);
    return standInFor(value, copy) ?? copyOut(value, decoder);
  };
  return copy;
}

function lazyCopy(key: string, original: unknown, copy: Copier): PropertyDescriptor {
  let copied: unknown;
  return {
    enumerable: true,
    configurable: true,
    get: () => (copied ??= copy(original)),
    set(value: unknown) {
      Object.defineProperty(this, key, { value, writable: true, enumerable: true, configurable: true });
    },
  };
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** Takes the cost of copying a value from a budget, and stops once that is negative. */
function countDown(value: unknown, budget: number): number {
  if (typeof value === 'string') return budget - 1 - (value.length >> 8);
  if (!isObject(value)) return budget - 1;
  if (value instanceof Uint8Array) return budget - 1 - (value.byteLength >> 6);
  if (Array.isArray(value) && value.length >= budget) return -1;
  let left = budget - 1;
  for (const member of Symbol.iterator in value ? (value as Iterable<unknown>) : Object.values(value)) {
    left = countDown(member, left);
    if (left < 0) break;
  }
  return left;
}
