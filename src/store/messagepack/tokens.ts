// MessagePack, with the extensions that msgpackr defines. That library keeps its extensions in tables that the whole
// process shares, where any application can replace them, so rows are written and read here.

/** A first byte. A `fix` one adds a small length or number, and an 8-bit one is followed by its 16- and 32-bit forms. */
export const Token = {
  /** Plus the number of a shape, in place of the integers from 64 to 127: an object's values follow. */
  record: 0x40,
  fixMap: 0x80,
  fixArray: 0x90,
  fixText: 0xa0,
  null: 0xc0,
  false: 0xc2,
  true: 0xc3,
  bytes8: 0xc4,
  extension8: 0xc7,
  float64: 0xcb,
  uint8: 0xcc,
  bigUint64: 0xcf,
  int8: 0xd0,
  int16: 0xd1,
  int32: 0xd2,
  bigInt64: 0xd3,
  /** Followed by those for 2, 4, 8 and 16 bytes. */
  fixExtension1: 0xd4,
  text8: 0xd9,
  array16: 0xdc,
  map16: 0xde,
  fixNegative: 0xe0,
} as const;

export const Extension = {
  undefined: 0x00,
  /** Two's complement, big-endian. */
  bigint: 0x42,
  /** `[codec, value]` follows. */
  encoded: 0x57,
  /** Holds a record's token. Its keys follow, and then the values of the first object that has them. */
  shape: 0x72,
  /** The members follow. */
  set: 0x73,
  /** `UINT8_ARRAY`, then the bytes. Plain bytes are a `Buffer`. */
  typedArray: 0x74,
  /** UTF-16LE, for text with a lone surrogate, which UTF-8 cannot hold. */
  utf16: 0x75,
  date: 0xff,
} as const;

export const UINT8_ARRAY = 1;

/** A row with more shapes than this gives their numbers out again. */
export const MAX_SHAPES = 64;
