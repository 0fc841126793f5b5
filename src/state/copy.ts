import { types } from 'node:util';
import type { Decoder } from './codecs.js';
import { Encoded } from './encoded.js';
import { withoutStandIn } from './stand-ins.js';
import { closeTable, looksLikeId, openTable } from './tables.js';

/** Gives the copy of an object that is not plain, or `AS_USUAL`. */
type Conversion = (value: object) => unknown;

const AS_USUAL = Symbol('as usual');
const KEEP: Conversion = (value) =>
  value instanceof Encoded ? new Encoded(value.codec, copy(value.value, KEEP)) : AS_USUAL;

/**
 * A deep copy of a value that `inspectValue` accepted, in the form the store would give back, so that live and
 * restored runs see the same thing. `encodings` are what that made of the objects which needed a codec.
 */
export function copyIn<Value>(value: Value, encodings?: ReadonlyMap<object, Encoded>): Value {
  const encode: Conversion = (object) => {
    const encoded = encodings?.get(object);
    return encoded ? new Encoded(encoded.codec, copy(encoded.value, encode)) : KEEP(object);
  };
  return copy(value, encodings ? encode : KEEP) as Value;
}

/** A deep copy of some state, for user code. Throws whatever the decoder does. */
export function copyOut<Value>(value: Value, decoder: Decoder): Value {
  if (typeof value !== 'object') return value;
  if (decoder !== last?.decoder) last = { decoder, decode: decoding(decoder) };
  return copy(value, last.decode) as Value;
}

let last: { readonly decoder: Decoder; readonly decode: Conversion } | undefined;

function decoding(decoder: Decoder): Conversion {
  const decode: Conversion = (object) =>
    object instanceof Encoded ? decoder.decode(object.codec, copy(object.value, decode)) : AS_USUAL;
  return decode;
}

function copy(value: unknown, convert: Conversion): unknown {
  switch (typeof value) {
    case 'object':
      return value === null ? null : copyObject(value, convert);
    case 'function':
    case 'symbol':
      throw new TypeError('A getter gave a different value on its second read.');
    default:
      return value;
  }
}

function copyObject(value: object, convert: Conversion): unknown {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Array.prototype) return copyArray(value as unknown[], convert);
  if (prototype !== Object.prototype) {
    const converted = convert(value);
    if (converted !== AS_USUAL) return converted;
    if (Array.isArray(value)) return copyArray(value, convert);
    if (types.isDate(value)) return new Date(value.getTime());
    if (Buffer.isBuffer(value)) return Buffer.from(value);
    if (types.isUint8Array(value)) return new Uint8Array(value);
    const collection = withoutStandIn(value);
    if (types.isSet(collection)) return new Set(copyArray([...collection], convert));
    if (types.isMap(collection)) return new Map(copyArray([...collection], convert) as [unknown, unknown][]);
  }
  const keys = Object.keys(value);
  const isById = looksLikeId(keys[0]);
  const copied: Record<string, unknown> = isById ? openTable() : {};
  for (const key of keys) copied[key] = copy((value as Record<string, unknown>)[key], convert);
  return isById ? closeTable(copied) : copied;
}

// Unlike `map`, this fills holes with undefined, as the store does.
function copyArray(values: readonly unknown[], convert: Conversion): unknown[] {
  const copied = new Array<unknown>(values.length);
  for (let index = 0; index < copied.length; index++) copied[index] = copy(values[index], convert);
  return copied;
}
