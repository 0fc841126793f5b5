import { types } from 'node:util';
import { clip } from '../rules/thrown.js';
import { isPlainObject } from '../state/state.js';
import type { Preview } from './wire.js';

const MAX_ENTRIES = 1_000;
const MAX_CHILDREN = 100;
const MAX_TEXT_LENGTH = 500;
// In quotes, these would be escapes, or would turn the line around.
const NEEDS_BLOCK = /[\n\t"\\\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

interface Collection {
  readonly text: string;
  readonly size: number;
  entriesBetween(from: number, to: number): (readonly [unknown, unknown])[];
}

/** Breadth first, so that one huge key does not crowd out the others. The root's entries begin at `offset`. */
export function previewOf(value: unknown, offset = 0): Preview {
  const root: Preview = { key: '', text: '' };
  const queue: [Preview, unknown][] = [[root, value]];
  for (const [node, held] of queue) {
    const collection = asCollection(held);
    node.text = collection?.text ?? describe(held);
    if (collection === undefined) Object.assign(node, blockOf(held));
    if (collection === undefined || collection.size === 0) continue;
    const from = node === root ? offset : 0;
    const room = Math.min(MAX_CHILDREN, MAX_ENTRIES + 1 - queue.length);
    node.children = [];
    for (const [key, entry] of room > 0 ? collection.entriesBetween(from, from + room) : []) {
      const name = typeof key === 'string' ? clip(key, MAX_TEXT_LENGTH) : describe(key);
      const child = { key: name, text: '' };
      node.children.push(child);
      queue.push([child, entry]);
    }
    const omitted = collection.size - from - node.children.length;
    if (omitted > 0) node.omitted = omitted;
  }
  return root;
}

/** A number is a position among a collection's entries, and a string is an object's key. */
export function valueAtPath(value: unknown, path: readonly unknown[]): unknown {
  return path.reduce((held, step) => {
    if (typeof step === 'number') return asCollection(held)?.entriesBetween(step, step + 1)[0]?.[1];
    return isPlainObject(held) && Object.hasOwn(held, String(step)) ? held[String(step)] : undefined;
  }, value);
}

/** The value on one short line. */
export function gistOf(value: unknown, length: number): string {
  if (typeof value === 'string') return clip(value, length);
  const entries = asCollection(value)?.entriesBetween(0, 10);
  if (!entries?.length) return clip(describe(value), length);
  const labelled = entries.map(
    ([key, entry]) => (typeof key === 'string' ? `${key}: ` : '') + describe(entry),
  );
  return clip(labelled.join(', '), length);
}

function blockOf(value: unknown): Pick<Preview, 'block' | 'isCut'> {
  if (value instanceof Uint8Array || value instanceof ArrayBuffer) return { isCut: value.byteLength > 0 };
  const text = String(value);
  const isCut = text.length > MAX_TEXT_LENGTH;
  const isBlock = typeof value === 'string' && (isCut || NEEDS_BLOCK.test(text));
  return { ...(isBlock && { block: text.slice(0, MAX_TEXT_LENGTH) }), ...(isCut && { isCut }) };
}

function asCollection(value: unknown): Collection | undefined {
  if (value instanceof Map) return sized('Map', value.size, (from, to) => [...value].slice(from, to));
  if (value instanceof Set) return listed('Set', [...value]);
  if (Array.isArray(value)) return listed('Array', value);
  if (types.isTypedArray(value) && !(value instanceof Uint8Array))
    return listed(value.constructor.name, value);
  if (!isPlainObject(value)) return undefined;
  const keys = Object.keys(value);
  return sized('Object', keys.length, (from, to) => keys.slice(from, to).map((key) => [key, value[key]]));
}

function sized(name: string, size: number, entriesBetween: Collection['entriesBetween']): Collection {
  return { text: `${name}(${size})`, size, entriesBetween };
}

function listed(
  name: string,
  items: { length: number; slice(from: number, to: number): Iterable<unknown> },
): Collection {
  return sized(name, items.length, (from, to) =>
    Array.from(items.slice(from, to), (item, n) => [from + n, item]),
  );
}

function describe(value: unknown): string {
  if (typeof value === 'string') {
    const rest = value.length - MAX_TEXT_LENGTH;
    return JSON.stringify(value.slice(0, MAX_TEXT_LENGTH)) + (rest > 0 ? ` … ${rest} more characters` : '');
  }
  if (typeof value === 'bigint') return clip(`${value}n`, MAX_TEXT_LENGTH);
  if (value instanceof Date) return `Date ${value.toJSON()}`;
  if (value instanceof Uint8Array) return `Uint8Array(${value.length})`;
  if (value instanceof ArrayBuffer) return `ArrayBuffer(${value.byteLength})`;
  return asCollection(value)?.text ?? clip(String(value), MAX_TEXT_LENGTH);
}
