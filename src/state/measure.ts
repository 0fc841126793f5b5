import { types } from 'node:util';
import { quote } from '../contract/text.js';
import { BUILT_IN_CODECS, type Codecs, UNIVERSAL_CODECS } from './codecs.js';
import { Encoded } from './encoded.js';
import { isPlainObject } from './state.js';

/** What state may hold. */
export interface ValueLimits {
  readonly maxStateBytes: number;
  readonly maxDepth: number;
  readonly codecs: Codecs;
}

export interface Findings {
  readonly sizeBytes: number;
  /** What codecs made of the objects that needed one. */
  readonly encodings: ReadonlyMap<object, Encoded> | undefined;
  /** The names of the codecs in it, but for those that every process has. */
  readonly codecs: ReadonlySet<string> | undefined;
}

/** Why a value cannot be state. The message continues a sentence that names the value's origin. */
export class Refusal extends Error {
  constructor(
    readonly code: 'invalid_value' | 'limit_exceeded',
    message: string,
    readonly path?: string,
    readonly limit?: 'maxDepth' | 'maxStateBytes',
  ) {
    super(message);
  }
}

const SCALAR_BYTES = 8;
const ALLOWED =
  'State holds JSON values, undefined, Date, bigint, Map, Set, URL, ArrayBuffer and typed arrays.';
export const CODEC_ADVICE = 'For a class, add to the option "codecs".';

/**
 * Checks that a value can be stored, and gives its size: the UTF-8 bytes of its strings and keys, the bytes
 * of its buffers, and 8 for each value. Throws a `Refusal` as soon as it finds a reason, having copied nothing.
 */
export function inspectValue(value: unknown, limits: ValueLimits): Findings {
  const walk = new Walk(limits);
  walk.visit(value);
  return walk;
}

/** For a value that is state already. */
export function sizeOf(value: unknown): number {
  return inspectValue(value, NO_LIMITS).sizeBytes;
}

export function tooLarge({ maxStateBytes }: Pick<ValueLimits, 'maxStateBytes'>): Refusal {
  const advice = 'Keep large data outside the state, or raise the limit.';
  return new Refusal(
    'limit_exceeded',
    `makes the state larger than maxStateBytes (${maxStateBytes}). ${advice}`,
    undefined,
    'maxStateBytes',
  );
}

class Walk implements Findings {
  sizeBytes = 0;
  encodings: Map<object, Encoded> | undefined;
  codecs: Set<string> | undefined;
  readonly #ancestors: object[] = [];
  readonly #path: (string | number)[] = [];

  constructor(private readonly limits: ValueLimits) {}

  visit(value: unknown): void {
    this.#add(SCALAR_BYTES);
    if (typeof value === 'string') this.#add(Buffer.byteLength(value));
    else if (typeof value === 'object' && value !== null) this.#visitObject(value);
    else if (typeof value === 'bigint') this.#add(value.toString(16).length >> 1);
    else if (typeof value === 'function' || typeof value === 'symbol') this.#refuse(`a ${typeof value}`);
  }

  #visitObject(value: object): void {
    if (isPlainObject(value)) {
      this.#enter(value);
      for (const key of Object.keys(value)) this.#visitMember(key, value[key]);
      this.#ancestors.pop();
      return;
    }
    const className: unknown = Object.getPrototypeOf(value).constructor?.name;
    if (className === 'Array' && Array.isArray(value)) this.#visitList(value, value);
    else if (className === 'Set' && types.isSet(value)) this.#visitList(value, value);
    else if (className === 'Map' && types.isMap(value)) this.#visitList(value, keysAndValues(value), 2);
    else if (className === 'Date' && types.isDate(value)) return;
    else if ((className === 'Uint8Array' || className === 'Buffer') && types.isUint8Array(value)) {
      this.#add(value.byteLength);
    } else this.#visitEncoded(value, className);
  }

  #visitEncoded(object: object, className: unknown): void {
    const encoded =
      object instanceof Encoded ? object : (this.encodings?.get(object) ?? this.#encode(object));
    if (encoded === undefined)
      this.#refuse(
        `an instance of ${typeof className === 'string' && className ? quote(className) : 'a class'}`,
      );
    if (!UNIVERSAL_CODECS.has(encoded.codec))
      this.codecs = (this.codecs ?? new Set<string>()).add(encoded.codec);
    this.#enter(object);
    this.visit(encoded.value);
    this.#ancestors.pop();
  }

  #encode(object: object): Encoded | undefined {
    const codec = this.limits.codecs.findFor(object);
    if (codec === undefined) return undefined;
    const encoded = new Encoded(codec.name, codec.encode(object));
    this.encodings = (this.encodings ?? new Map<object, Encoded>()).set(object, encoded);
    return encoded;
  }

  #visitList(list: object, members: Iterable<unknown>, membersPerEntry = 1): void {
    this.#enter(list);
    let index = 0;
    for (const member of members) this.#visitMember(Math.floor(index++ / membersPerEntry), member);
    this.#ancestors.pop();
  }

  #visitMember(key: string | number, value: unknown): void {
    this.#path.push(key);
    if (key === '__proto__') this.#refuse('a "__proto__" key');
    if (typeof key === 'string') this.#add(Buffer.byteLength(key));
    this.visit(value);
    this.#path.pop();
  }

  #enter(container: object): void {
    if (this.#ancestors.includes(container)) this.#refuse('a cycle');
    // The outermost container is the state itself, which is not counted.
    if (this.#ancestors.push(container) > this.limits.maxDepth + 1) {
      const path = formatPath(this.#path.slice(0, 5));
      const message = `nests deeper than maxDepth (${this.limits.maxDepth}) under ${path}. Flatten it, or raise the limit.`;
      throw new Refusal('limit_exceeded', message, path, 'maxDepth');
    }
  }

  #add(bytes: number): void {
    this.sizeBytes += bytes;
    if (this.sizeBytes > this.limits.maxStateBytes) throw tooLarge(this.limits);
  }

  #refuse(what: string): never {
    const path = formatPath(this.#path);
    throw new Refusal(
      'invalid_value',
      `has ${what} at ${path}, which cannot be stored. ${ALLOWED} ${CODEC_ADVICE}`,
      path,
    );
  }
}

function* keysAndValues(map: Map<unknown, unknown>): Iterable<unknown> {
  for (const entry of map) yield* entry;
}

function formatPath(path: readonly (string | number)[]): string {
  const segments = path.map((key, index) => {
    if (typeof key === 'number') return `[${key}]`;
    if (!/^[\p{ID_Start}_$][\p{ID_Continue}$]{0,99}$/u.test(key)) return `[${quote(key)}]`;
    return index === 0 ? key : `.${key}`;
  });
  return segments.join('');
}

export const NO_LIMITS: ValueLimits = {
  maxStateBytes: Infinity,
  maxDepth: Infinity,
  codecs: BUILT_IN_CODECS,
};
