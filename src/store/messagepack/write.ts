import { types } from 'node:util';
import { Encoded } from '../../state/encoded.js';
import { Extension, MAX_SHAPES, Token, UINT8_ARRAY } from './tokens.js';

const SLAB_BYTES = 16 * 1024;
const MAX_KEPT_SLAB_BYTES = 1024 * 1024;
/** Enough for any number, and for the header of anything else. */
const HEADER_BYTES = 16;
/** A call into Node costs more than copying this many characters. */
const SHORT_TEXT = 48;
const ILL_FORMED = -1;

/** Bytes that many values are cut from, since allocating for each would cost more than writing it. */
interface Slab {
  readonly bytes: Buffer;
  readonly view: DataView;
  used: number;
}

function newSlab(sizeBytes: number): Slab {
  const bytes = Buffer.allocUnsafeSlow(sizeBytes);
  return { bytes, view: new DataView(bytes.buffer, bytes.byteOffset, sizeBytes), used: 0 };
}

let spare: Slab | undefined;

/** Leaves room for `prefixBytes` before the value. The result depends on nothing but the value. */
export function writeValue(value: unknown, prefixBytes: number): Buffer {
  const writer = new Writer(spare ?? newSlab(SLAB_BYTES), prefixBytes);
  // A getter may write another value meanwhile.
  spare = undefined;
  writer.write(value);
  const { slab, position } = writer;
  const written = slab.bytes.subarray(slab.used, position);
  slab.used = position;
  if (slab.bytes.length <= MAX_KEPT_SLAB_BYTES) spare = slab;
  return written;
}

class Writer {
  slab: Slab;
  position: number;
  private bytes: Buffer;
  private view: DataView;
  /** Up to here there is room for a header. */
  private limit: number;
  private shapes: string[][] | undefined = undefined;
  private shapeCount = 0;

  constructor(slab: Slab, prefixBytes: number) {
    this.slab = slab;
    this.bytes = slab.bytes;
    this.view = slab.view;
    this.limit = slab.bytes.length - HEADER_BYTES;
    this.position = slab.used + prefixBytes;
  }

  write(value: unknown): void {
    this.reserve(0);
    if (typeof value === 'string') this.text(value);
    else if (typeof value === 'number') this.number(value);
    else if (typeof value === 'object') {
      if (value === null) this.byte(Token.null);
      else if (Array.isArray(value)) this.array(value);
      // A key of that name only takes the slower way.
      else if (value.constructor === Object) this.record(value);
      else this.instance(value);
    } else if (typeof value === 'boolean') this.byte(value ? Token.true : Token.false);
    else if (typeof value === 'bigint') this.bigint(value);
    else this.mark(Extension.undefined, 0);
  }

  private text(text: string): void {
    const { length } = text;
    this.reserve(length * 3);
    const { bytes } = this;
    // The header is first guessed to be that of ASCII.
    const start = this.position + textHeaderBytes(length);
    const sizeBytes =
      length <= SHORT_TEXT ? writeShortText(bytes, text, start) : writeText(bytes, text, start);
    if (sizeBytes === ILL_FORMED) {
      this.extension(Extension.utf16, Buffer.from(text, 'utf16le'));
      return;
    }
    const rightStart = this.position + textHeaderBytes(sizeBytes);
    if (rightStart !== start) bytes.copyWithin(rightStart, start, start + sizeBytes);
    if (sizeBytes < 0x20) this.byte(Token.fixText + sizeBytes);
    else this.unsigned(Token.text8, sizeBytes);
    this.position += sizeBytes;
  }

  private number(number: number): void {
    if (number >>> 0 === number && (number > 0 || Object.is(number, 0))) {
      if (number < Token.record) this.byte(number);
      else this.unsigned(Token.uint8, number);
    } else if (number >> 0 === number && number < 0) {
      if (number >= -0x20) this.byte(number);
      else if (number >= -0x80) this.view.setInt8(this.field(Token.int8, 1), number);
      else if (number >= -0x8000) this.view.setInt16(this.field(Token.int16, 2), number);
      else this.view.setInt32(this.field(Token.int32, 4), number);
    } else this.view.setFloat64(this.field(Token.float64, 8), number);
  }

  private bigint(value: bigint): void {
    if (BigInt.asIntN(64, value) === value) this.view.setBigInt64(this.field(Token.bigInt64, 8), value);
    else {
      // With room for the sign.
      const sizeBytes = ((value < 0n ? ~value : value).toString(16).length >> 1) + 1;
      const digits = BigInt.asUintN(sizeBytes * 8, value).toString(16);
      this.extension(Extension.bigint, Buffer.from(digits.padStart(sizeBytes * 2, '0'), 'hex'));
    }
  }

  private array(array: readonly unknown[]): void {
    const { length } = array;
    this.count(Token.fixArray, Token.array16, length);
    for (let index = 0; index < length; index++) this.write(array[index]);
  }

  private record(object: object): void {
    this.shape(Object.keys(object));
    for (const key in object) {
      // biome-ignore lint/suspicious/noPrototypeBuiltins: in this form the compiler leaves the test out
      if (Object.prototype.hasOwnProperty.call(object, key)) this.write(object[key as keyof object]);
    }
  }

  private shape(keys: string[]): void {
    this.shapes ??= [];
    const { shapes } = this;
    for (let number = shapes.length - 1; number >= 0; number--) {
      if (!areSame(shapes[number] as string[], keys)) continue;
      this.byte(Token.record + number);
      return;
    }
    const number = this.shapeCount++ % MAX_SHAPES;
    shapes[number] = keys;
    this.mark(Extension.shape, Token.record + number);
    this.array(keys);
  }

  private instance(object: object): void {
    if (object instanceof Encoded) {
      this.mark(Extension.encoded, 0);
      this.array([object.codec, object.value]);
    } else if (object instanceof Date) this.date(object.getTime());
    else if (object instanceof Map) {
      this.count(Token.fixMap, Token.map16, object.size);
      for (const [key, value] of object) {
        this.write(key);
        this.write(value);
      }
    } else if (object instanceof Set) {
      this.mark(Extension.set, 0);
      this.array([...object]);
    } else if (Buffer.isBuffer(object)) {
      this.unsigned(Token.bytes8, object.length);
      this.copy(object);
    } else if (types.isUint8Array(object)) {
      this.extensionHeader(Extension.typedArray, object.length + 1);
      this.byte(UINT8_ARRAY);
      this.copy(object);
    } else this.record(object);
  }

  /** MessagePack's timestamp, in its 64-bit form if that can hold it. */
  private date(time: number): void {
    const seconds = Math.floor(time / 1000);
    const nanoseconds = (time - seconds * 1000) * 1e6;
    const { view } = this;
    if (Number.isNaN(time)) this.mark(Extension.date, 0xff);
    else if (seconds >>> 0 === seconds) {
      this.byte(Token.fixExtension1 + 3);
      view.setUint32(this.field(Extension.date, 8), nanoseconds * 4);
      view.setUint32(this.position - 4, seconds);
    } else {
      this.unsigned(Token.extension8, 12);
      view.setUint32(this.field(Extension.date, 12), nanoseconds);
      view.setBigInt64(this.position - 8, BigInt(seconds));
    }
  }

  private extension(type: number, data: Uint8Array): void {
    this.extensionHeader(type, data.length);
    this.copy(data);
  }

  private extensionHeader(type: number, sizeBytes: number): void {
    this.unsigned(Token.extension8, sizeBytes);
    this.byte(type);
  }

  /** An extension of one byte. */
  private mark(type: number, data: number): void {
    this.byte(Token.fixExtension1);
    this.byte(type);
    this.byte(data);
  }

  private count(fixToken: number, token16: number, count: number): void {
    if (count < 0x10) this.byte(fixToken + count);
    else this.wide(token16, count);
  }

  private unsigned(token8: number, number: number): void {
    if (number < 0x100) this.bytes[this.field(token8, 1)] = number;
    else this.wide(token8 + 1, number);
  }

  private wide(token16: number, number: number): void {
    if (number < 0x10000) this.view.setUint16(this.field(token16, 2), number);
    else this.view.setUint32(this.field(token16 + 1, 4), number);
  }

  /** Writes the token, and gives the place of the bytes that follow it. */
  private field(token: number, sizeBytes: number): number {
    const { position } = this;
    this.bytes[position] = token;
    this.position = position + 1 + sizeBytes;
    return position + 1;
  }

  private byte(byte: number): void {
    this.bytes[this.position++] = byte;
  }

  private copy(data: Uint8Array): void {
    this.reserve(data.length);
    this.bytes.set(data, this.position);
    this.position += data.length;
  }

  private reserve(sizeBytes: number): void {
    if (this.position + sizeBytes > this.limit) this.move(sizeBytes);
  }

  private move(moreBytes: number): void {
    const writtenBytes = this.position - this.slab.used;
    const slab = newSlab(writtenBytes * 3 + moreBytes + SLAB_BYTES);
    this.bytes.copy(slab.bytes, 0, this.slab.used, this.position);
    this.slab = slab;
    this.bytes = slab.bytes;
    this.view = slab.view;
    this.limit = slab.bytes.length - HEADER_BYTES;
    this.position = writtenBytes;
  }
}

/** Gives the number of bytes, or `ILL_FORMED`. */
function writeText(bytes: Buffer, text: string, start: number): number {
  const sizeBytes = bytes.write(text, start, Math.min(text.length * 3, 2 ** 31 - 1));
  return sizeBytes === text.length || text.isWellFormed() ? sizeBytes : ILL_FORMED;
}

function writeShortText(bytes: Buffer, text: string, start: number): number {
  let at = start;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code < 0x80) bytes[at++] = code;
    else if ((code & 0xf800) === 0xd800) return writeText(bytes, text, start);
    else {
      if (code < 0x800) bytes[at++] = 0xc0 | (code >> 6);
      else {
        bytes[at++] = 0xe0 | (code >> 12);
        bytes[at++] = 0x80 | ((code >> 6) & 0x3f);
      }
      bytes[at++] = 0x80 | (code & 0x3f);
    }
  }
  return at - start;
}

function textHeaderBytes(sizeBytes: number): number {
  if (sizeBytes < 0x100) return sizeBytes < 0x20 ? 1 : 2;
  return sizeBytes < 0x10000 ? 3 : 5;
}

function areSame(some: readonly string[], others: readonly string[]): boolean {
  if (some.length !== others.length) return false;
  for (let index = 0; index < some.length; index++) if (some[index] !== others[index]) return false;
  return true;
}
