import { types } from 'node:util';
import type { Codec } from '../contract/codec.js';
import { quote } from '../contract/text.js';
import { Encoded } from './encoded.js';

// Each hot reload brings new classes, and instances of the old ones linger.
const MAX_EDITIONS_OF_ONE = 16;

const TYPED_ARRAYS = [
  ...['Int8', 'Uint8Clamped', 'Int16', 'Uint16', 'Int32', 'Uint32'],
  ...['Float16', 'Float32', 'Float64', 'BigInt64', 'BigUint64'],
].map((element) => `${element}Array`);

const isA = (name: string, value: unknown): boolean =>
  Object.getPrototypeOf(value)?.constructor?.name === name;
// A copy of its own, since a decoded value may lie anywhere in a shared buffer.
const bufferOf = (bytes: Uint8Array): ArrayBuffer => new Uint8Array(bytes).buffer;

const typedArray = (name: string): Codec<NodeJS.TypedArray, Uint8Array> => ({
  name,
  test: (value) => types.isTypedArray(value) && isA(name, value),
  encode: ({ buffer, byteOffset, byteLength }) => new Uint8Array(buffer, byteOffset, byteLength),
  decode: (bytes) => new (Reflect.get(globalThis, name))(bufferOf(bytes)),
});

const BUILT_IN: readonly Codec[] = [
  {
    name: 'URL',
    test: (value) => isA('URL', value) && value instanceof URL,
    encode: (url: URL) => url.href,
    decode: (href: string) => new URL(href),
  },
  {
    name: 'ArrayBuffer',
    test: types.isArrayBuffer,
    encode: (buffer: ArrayBuffer) => new Uint8Array(buffer),
    decode: bufferOf,
  },
  ...TYPED_ARRAYS.filter((name) => name in globalThis).map(typedArray),
];

/** Every process has these, so no run is blocked for want of one. Not every Node has `Float16Array`. */
export const UNIVERSAL_CODECS: ReadonlySet<string> = new Set(
  BUILT_IN.map(({ name }) => name).filter((name) => name !== 'Float16Array'),
);

export function isBuiltIn(name: string): boolean {
  return UNIVERSAL_CODECS.has(name) || TYPED_ARRAYS.includes(name);
}

/** What turns a stored value back into the one that user code gave. */
export interface Decoder {
  /** `value` is a copy that it may keep. */
  decode(codec: string, value: unknown): unknown;
}

/** The codecs of one engine, connection or worker. */
export class Codecs implements Decoder {
  /** For `status`, `result` and events, which show what they cannot decode instead of failing. */
  readonly lenient: Decoder = {
    decode: (codec, value) => {
      try {
        return this.decode(codec, value);
      } catch {
        return { $codec: codec, value };
      }
    },
  };
  /** Newest first. */
  #own: readonly Codec[] = [];

  constructor(codecs: readonly Codec[] = []) {
    this.add(codecs);
  }

  /** They take the place of any with the same names, which go on encoding the instances that only they know. */
  add(codecs: readonly Codec[]): void {
    const counts = new Map<string, number>();
    this.#own = [...new Set([...codecs, ...this.#own])].filter(
      ({ name }) =>
        (counts.set(name, (counts.get(name) ?? 0) + 1).get(name) as number) <= MAX_EDITIONS_OF_ONE,
    );
  }

  has(name: string): boolean {
    return this.#named(name) !== undefined;
  }

  /** For an object that is no plain object or array. May throw whatever a codec's `test` does. */
  findFor(value: object): Codec | undefined {
    return this.#own.find((codec) => codec.test(value)) ?? BUILT_IN.find((codec) => codec.test(value));
  }

  decode(name: string, value: unknown): unknown {
    const codec = this.#named(name);
    if (codec === undefined)
      throw new Error(`The state holds a value of the codec ${quote(name)}, which is not registered.`);
    try {
      return codec.decode(value);
    } catch (cause) {
      throw new Error(`The codec ${quote(name)} could not decode a value of the state.`, { cause });
    }
  }

  #named(wanted: string): Codec | undefined {
    return this.#own.find(({ name }) => name === wanted) ?? BUILT_IN.find(({ name }) => name === wanted);
  }
}

export const BUILT_IN_CODECS = new Codecs();

/** For values on their way to another process, which has its own codecs. */
export const VERBATIM: Decoder = { decode: (codec, value) => new Encoded(codec, value) };
