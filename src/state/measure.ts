import { types } from 'node:util';
import { quote } from '../contract/text.js';
import { BUILT_IN_CODECS, type Codecs, UNIVERSAL_CODECS } from './codecs.js';
import { copyIn } from './copy.js';
import { Encoded } from './encoded.js';
import { isNegativeZero, isOrdinaryKey, isOrdinaryText } from './ordinary.js';
import { withoutStandIn } from './stand-ins.js';
import { isPlainObject, type State } from './state.js';

/** What state may hold. */
export interface ValueLimits {
  readonly maxStateBytes: number;
  readonly maxDepth: number;
  readonly codecs: Codecs;
}

export interface Findings {
  readonly sizeBytes: number;
  readonly isOrdinary: boolean;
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
// So that a value which is refused in the end has cost little memory.
const MAX_UNCHECKED_COPY_BYTES = 1024 * 1024;
const LARGE_BYTES = 4096;
/** A wait puts a result's keys this many containers down. */
const SHALLOW = 3;
const SHORT_TEXT = 24;
const ALLOWED =
  'State holds JSON values, undefined, Date, bigint, Map, Set, URL, ArrayBuffer and typed arrays.';
export const CODEC_ADVICE = 'For a class, add to the option "codecs".';

/**
 * Checks that a value can be stored, and gives its size: the UTF-8 bytes of its strings and keys, the bytes
 * of its buffers, and 8 for each value. Throws a `Refusal` as soon as it finds a reason. Its parts must never change.
 */
export function inspectValue(value: unknown, limits: ValueLimits): Findings {
  const walk = new Walk(limits, false);
  walk.visit(value);
  return walk;
}

/** The same for a value of the user's, with a copy of it that is state. */
export function inspectAndCopy<Value>(
  value: Value,
  limits: ValueLimits,
): Findings & { readonly copy: Value } {
  const walk = new Walk(limits, true);
  const copied = walk.visit(value) as Value;
  const { sizeBytes, isOrdinary, encodings, codecs } = walk;
  // What is copied later is read again, and a getter may give something else.
  return {
    sizeBytes,
    isOrdinary: isOrdinary && walk.isCopying,
    encodings,
    codecs,
    copy: walk.isCopying ? copied : copyIn(value, encodings),
  };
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
  /** It copies as it goes, until the value turns out to be large or more than JSON. */
  isCopying: boolean;
  isOrdinary = true;
  #deepest = 0;
  #depth = 0;
  readonly #ancestors = new Array<object>(SHALLOW);
  /** The key in each of the ancestors. What a codec has made has none. */
  readonly #path: (string | number | undefined)[] = new Array(SHALLOW);

  constructor(
    private readonly limits: ValueLimits,
    private readonly isForeign: boolean,
  ) {
    this.isCopying = isForeign;
  }

  /** Gives the copy, while it is copying. */
  visit(value: unknown): unknown {
    if (typeof value === 'string') {
      const sizeBytes = byteLengthOf(value);
      if (sizeBytes > value.length && !isOrdinaryText(value)) this.isOrdinary = false;
      this.#add(SCALAR_BYTES + sizeBytes);
      return value;
    }
    this.#add(SCALAR_BYTES);
    if (typeof value === 'object' && value !== null)
      return this.#depth <= SHALLOW ? this.#visitShallow(value) : this.#visitObject(value);
    if (isNegativeZero(value)) this.isOrdinary = false;
    else if (typeof value === 'bigint') this.#add(value.toString(16).length >> 1);
    else if (typeof value === 'function' || typeof value === 'symbol') this.#refuse(`a ${typeof value}`);
    return value;
  }

  /** A large value is measured once, though it is split into chunks, and many waiters take it. */
  #visitShallow(value: object): unknown {
    const level = this.#depth;
    const known = this.isForeign ? undefined : measured.get(value);
    if (known && level + known.depth <= this.limits.maxDepth + 1) {
      this.#deepest = Math.max(this.#deepest, level + known.depth);
      this.isOrdinary &&= known.isOrdinary;
      return this.#add(known.sizeBytes);
    }
    const { sizeBytes: before } = this;
    const copy = this.#visitObject(value);
    const sizeBytes = this.sizeBytes - before;
    const own = this.isForeign ? this.isCopying && (copy as object) : value;
    // The depth may be that of an earlier neighbour, which at worst costs another walk.
    if (own && sizeBytes >= LARGE_BYTES && !this.codecs)
      measured.set(own, { sizeBytes, depth: this.#deepest - level, isOrdinary: this.isOrdinary });
    return copy;
  }

  #visitObject(value: object): unknown {
    const prototype = Object.getPrototypeOf(value);
    if (prototype === Array.prototype && Array.isArray(value)) return this.#visitArray(value);
    if (prototype === Object.prototype || isPlainObject(value)) return this.#visitPlain(value as State);
    this.isCopying = this.isOrdinary = false;
    return this.#visitInstance(withoutStandIn(value), prototype);
  }

  #visitInstance(value: object, prototype: object): undefined {
    const className: unknown = prototype.constructor?.name;
    if (className === 'Array' && Array.isArray(value)) this.#visitList(value, value);
    else if (className === 'Set' && types.isSet(value)) this.#visitList(value, value);
    else if (className === 'Map' && types.isMap(value)) this.#visitList(value, keysAndValues(value), 2);
    else if ((className === 'Uint8Array' || className === 'Buffer') && types.isUint8Array(value)) {
      this.#add(value.byteLength);
    } else if (className !== 'Date' || !types.isDate(value)) this.#visitEncoded(value, className);
    return undefined;
  }

  #visitPlain(object: State): unknown {
    const level = this.#enter(object);
    const copy: Record<string, unknown> | undefined = this.isCopying ? {} : undefined;
    for (const key in object) {
      // biome-ignore lint/suspicious/noPrototypeBuiltins: in this form the compiler leaves the test out
      if (!Object.prototype.hasOwnProperty.call(object, key)) continue;
      this.#path[level] = key;
      if (key === '__proto__') this.#refuse('a "__proto__" key');
      const keyBytes = byteLengthOf(key);
      if (keyBytes > key.length ? !isOrdinaryKey(key) : key === '__keys__') this.isOrdinary = false;
      this.#add(keyBytes);
      const member = this.visit(object[key]);
      if (copy && this.isCopying) copy[key] = member;
    }
    this.#depth--;
    return copy;
  }

  #visitArray(array: readonly unknown[]): unknown {
    const level = this.#enter(array);
    const copy: unknown[] | undefined = this.isCopying
      ? new Array(Math.min(array.length, MAX_UNCHECKED_COPY_BYTES / SCALAR_BYTES))
      : undefined;
    for (let index = 0; index < array.length; index++) {
      this.#path[level] = index;
      const member = this.visit(array[index]);
      if (copy && this.isCopying) copy[index] = member;
    }
    this.#depth--;
    return copy;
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
    this.#path[this.#enter(object)] = undefined;
    this.visit(encoded.value);
    this.#depth--;
  }

  #encode(object: object): Encoded | undefined {
    const codec = this.limits.codecs.findFor(object);
    if (codec === undefined) return undefined;
    const encoded = new Encoded(codec.name, codec.encode(object));
    this.encodings = (this.encodings ?? new Map<object, Encoded>()).set(object, encoded);
    return encoded;
  }

  #visitList(list: object, members: Iterable<unknown>, membersPerEntry = 1): void {
    const level = this.#enter(list);
    let index = 0;
    for (const member of members) {
      this.#path[level] = Math.floor(index++ / membersPerEntry);
      this.visit(member);
    }
    this.#depth--;
  }

  /** Gives its place among the ancestors. */
  #enter(container: object): number {
    for (let level = 0; level < this.#depth; level++)
      if (this.#ancestors[level] === container) this.#refuse('a cycle');
    this.#ancestors[this.#depth] = container;
    const depth = ++this.#depth;
    if (depth > this.#deepest) this.#deepest = depth;
    // The outermost container is the state itself, which is not counted.
    if (depth <= this.limits.maxDepth + 1) return depth - 1;
    const path = formatPath(this.#keysTo(depth - 1).slice(0, 5));
    const message = `nests deeper than maxDepth (${this.limits.maxDepth}) under ${path}. Flatten it, or raise the limit.`;
    throw new Refusal('limit_exceeded', message, path, 'maxDepth');
  }

  #keysTo(level: number): (string | number)[] {
    return this.#path.slice(0, level).filter((key) => key !== undefined);
  }

  #add(bytes: number): void {
    this.sizeBytes += bytes;
    if (this.sizeBytes > MAX_UNCHECKED_COPY_BYTES) this.isCopying = false;
    if (this.sizeBytes > this.limits.maxStateBytes) throw tooLarge(this.limits);
  }

  #refuse(what: string): never {
    const path = formatPath(this.#keysTo(this.#depth));
    throw new Refusal(
      'invalid_value',
      `has ${what} at ${path}, which cannot be stored. ${ALLOWED} ${CODEC_ADVICE}`,
      path,
    );
  }
}

const measured = new WeakMap<
  object,
  { readonly sizeBytes: number; readonly depth: number; readonly isOrdinary: boolean }
>();

/** For a large value that has been measured, which spares its encoding another look at all of it. */
export function isKnownOrdinary(value: object): boolean {
  return measured.get(value)?.isOrdinary === true;
}

/** A call into Node costs more than a look at a few characters. */
function byteLengthOf(text: string): number {
  if (text.length > SHORT_TEXT) return Buffer.byteLength(text);
  for (let index = 0; index < text.length; index++)
    if (text.charCodeAt(index) > 0x7f) return Buffer.byteLength(text);
  return text.length;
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
