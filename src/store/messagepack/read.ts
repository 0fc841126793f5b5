import { Encoded } from '../../state/encoded.js';
import { Extension, MAX_SHAPES, Token, UINT8_ARRAY } from './tokens.js';

/** Throws unless the bytes from `start` on are exactly one value. A `Buffer` in it shares their memory. */
export function readValue(bytes: Buffer, start: number): unknown {
  const reader = new Reader(bytes, start);
  const value = reader.read();
  if (reader.position !== bytes.length) throw new Error('bytes follow the value');
  return value;
}

const SHORT_TEXT_BYTES = 64;
/** A text that is cut from a window may keep all of it in memory. */
const WINDOW_BYTES = 2048;

const float = new DataView(new ArrayBuffer(8));

class Reader {
  position: number;
  private readonly bytes: Buffer;
  private shapes: (readonly string[])[] | undefined = undefined;
  /** Some of the bytes as Latin-1. Short ASCII is cut from it, since each call into Node is costly. */
  private window = '';
  private windowStart = 0;

  constructor(bytes: Buffer, start: number) {
    this.bytes = bytes;
    this.position = start;
  }

  read(): unknown {
    const token = this.uint8();
    if (token < Token.record) return token;
    if (token < Token.fixMap) return this.record(this.shapes?.[token - Token.record]);
    if (token < Token.fixArray) return this.map(token - Token.fixMap);
    if (token < Token.fixText) return this.array(token - Token.fixArray);
    if (token < Token.null) return this.text(token - Token.fixText);
    // Literal numbers, which the compiler makes a jump table of. `Token` names them.
    switch (token) {
      case 0xc0:
        return null;
      case 0xc2:
        return false;
      case 0xc3:
        return true;
      case 0xc4:
      case 0xc5:
      case 0xc6:
        return this.slice(this.unsigned(token - Token.bytes8));
      case 0xc7:
      case 0xc8:
      case 0xc9:
        return this.extension(this.unsigned(token - Token.extension8));
      case 0xcb:
        float.setInt32(0, this.int32());
        float.setInt32(4, this.int32());
        return float.getFloat64(0);
      case 0xcc:
        return this.uint8();
      case 0xcd:
        return (this.uint8() << 8) | this.uint8();
      case 0xce:
        return this.int32() >>> 0;
      case 0xcf:
        return this.bytes.readBigUInt64BE(this.skip(8));
      case 0xd0:
        return this.bytes.readInt8(this.skip(1));
      case 0xd1:
        return this.bytes.readInt16BE(this.skip(2));
      case 0xd2:
        return this.int32();
      case 0xd3:
        return this.bytes.readBigInt64BE(this.skip(8));
      case 0xd4:
        return this.marked(this.uint8(), this.uint8());
      case 0xd5:
      case 0xd6:
      case 0xd7:
      case 0xd8:
        return this.extension(1 << (token - Token.fixExtension1));
      case 0xd9:
      case 0xda:
      case 0xdb:
        return this.text(this.unsigned(token - Token.text8));
      case 0xdc:
      case 0xdd:
        return this.array(this.unsigned(token - Token.array16 + 1));
      case 0xde:
      case 0xdf:
        return this.map(this.unsigned(token - Token.map16 + 1));
      default:
        if (token >= Token.fixNegative) return token - 0x100;
        throw new Error(`token ${token} is unknown`);
    }
  }

  private text(sizeBytes: number): string {
    const { bytes } = this;
    const start = this.skip(sizeBytes);
    const end = start + sizeBytes;
    // Unlike a `TextDecoder`, this keeps a leading byte order mark.
    if (sizeBytes > SHORT_TEXT_BYTES || !isAscii(bytes, start, end))
      return bytes.toString(undefined, start, end);
    if (end > this.windowStart + this.window.length) {
      this.window = bytes.toString('latin1', start, start + WINDOW_BYTES);
      this.windowStart = start;
    }
    return this.window.slice(start - this.windowStart, end - this.windowStart);
  }

  private array(length: number): unknown[] {
    if (length > this.bytes.length - this.position) throw cutShort();
    const array: unknown[] = new Array(length);
    for (let index = 0; index < length; index++) array[index] = this.read();
    return array;
  }

  private map(size: number): Map<unknown, unknown> {
    const map = new Map<unknown, unknown>();
    for (let index = 0; index < size; index++) map.set(this.read(), this.read());
    return map;
  }

  private record(keys: readonly string[] | undefined): object {
    if (keys === undefined) throw new Error('an object has no shape');
    const object: Record<string, unknown> = {};
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index] as string;
      const value = this.read();
      if (key !== '__proto__') object[key] = value;
      else
        Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
    }
    return object;
  }

  /** An extension of one byte. */
  private marked(type: number, data: number): unknown {
    switch (type) {
      case Extension.undefined:
        return undefined;
      case Extension.shape: {
        const keys = this.list();
        for (const key of keys) if (typeof key !== 'string') throw new Error('a key is not text');
        this.shapes ??= [];
        this.shapes[data % MAX_SHAPES] = keys as string[];
        return this.record(keys as string[]);
      }
      case Extension.encoded: {
        const [codec, value] = this.list();
        if (typeof codec !== 'string') throw new Error('a codec has no name');
        return new Encoded(codec, value);
      }
      case Extension.set:
        return new Set(this.list());
      case Extension.date:
        return new Date(Number.NaN);
      default:
        throw unknownExtension(type);
    }
  }

  private list(): unknown[] {
    const list = this.read();
    if (!Array.isArray(list)) throw new Error('a list was expected');
    return list;
  }

  private extension(sizeBytes: number): unknown {
    const type = this.uint8();
    if (type === Extension.date) return new Date(this.time(sizeBytes));
    const data = this.slice(sizeBytes);
    if (type === Extension.utf16) return data.toString('utf16le');
    if (type === Extension.bigint) return BigInt.asIntN(sizeBytes * 8, BigInt(`0x${data.toString('hex')}`));
    if (type === Extension.typedArray && data[0] === UINT8_ARRAY) return new Uint8Array(data.subarray(1));
    throw unknownExtension(type);
  }

  private time(sizeBytes: number): number {
    const first = this.int32() >>> 0;
    if (sizeBytes === 4) return first * 1000;
    if (sizeBytes === 8) return (first >>> 2) / 1e6 + ((first & 3) * 2 ** 32 + (this.int32() >>> 0)) * 1000;
    if (sizeBytes === 12) return first / 1e6 + (this.int32() * 2 ** 32 + (this.int32() >>> 0)) * 1000;
    throw unknownExtension(Extension.date);
  }

  /** Of 8, 16 or 32 bits, for a `width` of 0, 1 or 2. */
  private unsigned(width: number): number {
    if (width === 0) return this.uint8();
    return width === 1 ? (this.uint8() << 8) | this.uint8() : this.int32() >>> 0;
  }

  private uint8(): number {
    const byte = this.bytes[this.position++];
    if (byte === undefined) throw cutShort();
    return byte;
  }

  private int32(): number {
    const { bytes } = this;
    const at = this.skip(4);
    const high = ((bytes[at] as number) << 8) | (bytes[at + 1] as number);
    return (high << 16) | ((bytes[at + 2] as number) << 8) | (bytes[at + 3] as number);
  }

  private slice(sizeBytes: number): Buffer {
    return this.bytes.subarray(this.skip(sizeBytes), this.position);
  }

  /** Gives the place of the bytes that it passes. */
  private skip(sizeBytes: number): number {
    const start = this.position;
    this.position += sizeBytes;
    if (this.position > this.bytes.length) throw cutShort();
    return start;
  }
}

function isAscii(bytes: Buffer, start: number, end: number): boolean {
  let seenBits = 0;
  for (let index = start; index < end; index++) seenBits |= bytes[index] as number;
  return seenBits < 0x80;
}

function cutShort(): Error {
  return new Error('the value is cut short');
}

function unknownExtension(type: number): Error {
  return new Error(`extension ${type} is unknown in this form`);
}
