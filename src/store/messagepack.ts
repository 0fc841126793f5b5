import { types } from 'node:util';
// Installed under a name of its own, because msgpackr's extensions belong to the module, and applications add theirs.
import { addExtension, Packr, RESERVE_START_SPACE, RESET_BUFFER_MODE, Unpackr } from 'msgpackr-private';
import { Encoded } from '../state/encoded.js';
import { isKnownOrdinary } from '../state/measure.js';
import { isNegativeZero, isOrdinaryKey, isOrdinaryText } from '../state/ordinary.js';
import { isPlainObject } from '../state/state.js';
import { Alike, valueOfForm } from './alike.js';

const ENCODED_TYPE = 0x57;
const ESCAPED_TYPE = 0x75;
const ALIKE_TYPE = 0x61;
const LONG_LIST = 32;

/** Stands for a value that msgpackr would change: text as UTF-16LE, an object as its entries, and `-0` as null. */
class Escaped {
  constructor(readonly form: Buffer | unknown[] | null) {}
}

addExtension({
  Class: Encoded,
  type: ENCODED_TYPE,
  write: ({ codec, value }: Encoded) => [codec, value],
  read: ([codec, value]: [string, unknown]) => new Encoded(codec, value),
});

addExtension({
  Class: Escaped,
  type: ESCAPED_TYPE,
  write: ({ form }: Escaped) => [form],
  read([form]: [Escaped['form']]) {
    if (Array.isArray(form)) return Object.fromEntries(form as [string, unknown][]);
    return form === null ? -0 : Buffer.from(form).toString('utf16le');
  },
});

addExtension({
  Class: Alike,
  type: ALIKE_TYPE,
  write: ({ form }: Alike) => form,
  read: valueOfForm,
});

// No shared structures: each row must be readable alone, whichever other writes were lost.
const OPTIONS = { moreTypes: true, useBigIntExtension: true, useToJSON: false };
const packr = new Packr(OPTIONS);
const unpackr = new Unpackr(OPTIONS);

/** After so many bytes that are left for the caller. */
export function writeValue(value: unknown, reservedBytes: number): Buffer {
  return packr.pack(isSafe(value) ? value : escaped(value), RESERVE_START_SPACE | reservedBytes);
}

/** The bytes are good only until the next value is written. The member at `ordinary` is known to need no escaping. */
export function writePiece(list: readonly unknown[], ordinary = -1): Buffer {
  return packr.pack(areSafe(list, ordinary) ? list : escaped(list), RESET_BUFFER_MODE);
}

export function readValue(bytes: Uint8Array, start: number): unknown {
  return unpackr.unpack(bytes.subarray(start));
}

/** A quick look, which nearly every row passes. */
function isSafe(value: unknown): boolean {
  if (typeof value === 'string') return isOrdinaryText(value);
  if (typeof value !== 'object' || value === null) return !isNegativeZero(value);
  if (Array.isArray(value))
    return (value.length >= LONG_LIST && isKnownOrdinary(value)) || areSafe(value, -1);
  if (Object.getPrototypeOf(value) !== Object.prototype)
    return ArrayBuffer.isView(value) || escaped(value) === value;
  for (const key in value)
    if (!isOrdinaryKey(key) || !isSafe((value as Record<string, unknown>)[key])) return false;
  return true;
}

function areSafe(list: readonly unknown[], skipped: number): boolean {
  for (let index = 0; index < list.length; index++) {
    const member = list[index];
    if (typeof member === 'number') {
      if (isNegativeZero(member)) return false;
    } else if (typeof member === 'string') {
      if (!isOrdinaryText(member)) return false;
    } else if (typeof member === 'object' && index !== skipped && !isSafe(member)) return false;
  }
  return true;
}

/** Objects and arrays are copied only where something in them has to be escaped. */
function escaped(value: unknown): unknown {
  if (typeof value === 'string')
    return isOrdinaryText(value) ? value : new Escaped(Buffer.from(value, 'utf16le'));
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? new Escaped(null) : value;
  if (Array.isArray(value)) return escapedList(value);
  if (Object.getPrototypeOf(value) === Object.prototype) return escapedObject(value);
  if (value instanceof Encoded)
    return isSafe(value.value) ? value : new Encoded(value.codec, escaped(value.value));
  if (value instanceof Alike)
    return isSafe(value.form) ? value : new Alike(escaped(value.form) as Alike['form']);
  if ((types.isSet(value) || types.isMap(value)) && isSafe([...value])) return value;
  if (types.isSet(value)) return new Set(escapedList([...value]));
  if (types.isMap(value)) return new Map(escapedList([...value]) as [unknown, unknown][]);
  return isPlainObject(value) ? escapedObject(value) : value;
}

function escapedList(list: unknown[]): unknown[] {
  let copy = list;
  for (let index = 0; index < list.length; index++) {
    const member = escaped(list[index]);
    if (Object.is(member, list[index])) continue;
    if (copy === list) copy = [...list];
    copy[index] = member;
  }
  return copy;
}

function escapedObject(given: object): unknown {
  const object = given as Record<string, unknown>;
  let copy = object;
  for (const key of Object.keys(object)) {
    if (!isOrdinaryKey(key)) return new Escaped(escapedList(Object.entries(object)));
    const member = escaped(object[key]);
    if (Object.is(member, object[key])) continue;
    if (copy === object) copy = { ...object };
    copy[key] = member;
  }
  return copy;
}
