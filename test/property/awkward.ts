// Values that encoders get wrong.
import fc from 'fast-check';

/** Few, so that values share their first keys. */
const COMMON_KEYS = ['order', '__keys__', 'length'];
const RARE_KEYS = [
  ...['', '0', '1', '-1', '4294967295', '1e3', '__proto_', 'constructor', 'prototype', 'toJSON', 'toString'],
  ...['valueOf', 'hasOwnProperty', 'isPrototypeOf', 'then', 'highByte', 'read', 'codec', 'value', '$codec'],
  ...['a b', '"', '\\', '\0', '\u2028', '\ufeff'],
];
// Either side of each change in a header, and in the way that text is copied.
const LENGTHS = [0, 1, 15, 16, 31, 32, 48, 49, 64, 65, 255, 256, 2047, 2049];

export const wellFormedText = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 20 }),
  fc
    .tuple(
      fc.constantFrom('', '\ufeff', '\0', '\ufffd'),
      fc.constantFrom('x', 'é', '語', '🙂'),
      fc.constantFrom(...LENGTHS),
    )
    .map(([first, unit, count]) => first + unit.repeat(count)),
);

export const anyText = fc.oneof(
  { weight: 3, arbitrary: wellFormedText },
  fc
    .tuple(wellFormedText, fc.constantFrom('\ud800', '\udfff', '\udc00\ud800'), fc.constantFrom('', 'x'))
    .map((parts) => parts.join('')),
);

export const keysWith = (text: fc.Arbitrary<string>) =>
  fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...COMMON_KEYS) },
    { weight: 2, arbitrary: fc.constantFrom(...RARE_KEYS) },
    text,
  );

export const objectsOf = <Value>(key: fc.Arbitrary<string>, value: fc.Arbitrary<Value>) =>
  fc.array(fc.tuple(key, value), { maxLength: 4 }).map((entries) => Object.fromEntries(entries));

const nearPowerOfTwo = fc
  .tuple(fc.nat(70), fc.constantFrom(-1n, 0n, 1n), fc.constantFrom(-1n, 1n))
  .map(([power, offset, sign]) => sign * (2n ** BigInt(power) + offset));

/** All that needs no codec, and `more`. */
export function valuesWith(key: fc.Arbitrary<string>, ...more: fc.Arbitrary<unknown>[]) {
  const leaf = fc.oneof(
    fc.constantFrom(undefined, null, true, false, Number.NaN, Infinity),
    fc.double().filter((number) => number !== 0),
    nearPowerOfTwo.map(Number),
    fc.oneof(nearPowerOfTwo, fc.bigInt()),
    wellFormedText,
    fc.oneof(
      fc.date({ noInvalidDate: true }),
      fc.integer({ min: 0, max: 2 ** 35 }).map((seconds) => new Date(seconds * 1000)),
    ),
    fc.uint8Array().chain((bytes) => fc.constantFrom(bytes, Buffer.from(bytes))),
    ...more,
  );
  return fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      { weight: 3, arbitrary: leaf },
      { weight: 4, arbitrary: objectsOf(key, tie('value')) },
      fc.array(tie('value'), { maxLength: 4 }),
      fc.array(tie('value'), { maxLength: 3 }).map((members) => new Set(members)),
      fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
    ),
  })).value;
}

/** More keys than 16 bits can count, and more shapes than one row can number. */
export const wideValues = (): unknown[] => [
  Object.fromEntries(Array.from({ length: 66_000 }, (_, index) => [`k${index}`, index])),
  Array.from({ length: 400 }, (_, index) => ({
    [`k${index % 150}`]: { [`k${index % 7}`]: index },
    last: index,
  })),
];
