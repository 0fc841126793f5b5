import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Encoded } from '../../src/state/encoded.js';
import { Alike, withAlike } from '../../src/store/alike.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';

const number = fc.constantFrom(0, 1, -5, 0.5, 2 ** 40, Number.NaN, -Infinity);
const text = fc.constantFrom(
  '',
  'a',
  'é€',
  '\ufeff',
  '\ud83d',
  '\ude00',
  '\0',
  'b'.repeat(1500),
  'c'.repeat(5000),
);
const odd = fc.constantFrom(
  ...[-0, undefined, null, 1n, 'a', 1, new Date(0), [1], Buffer.from('a'), new Map([[1, 2]]), {}],
  ...[{ 0: 1 }, { b: 1, a: 1 }, { a: 1 }, { a: 1, b: 1, c: 1 }, new Encoded('URL', 'a')],
);

const { member } = fc.letrec((tie) => ({
  member: fc.oneof(
    { depthSize: 'small', maxDepth: 4 },
    fc.constantFrom(number, text, odd, fc.constant({ codec: 'URL', value: 'a' }), fc.constant({ 0: 1 })),
    fc
      .tuple(fc.constantFrom('a', '__keys__', '\ufeff'), tie('member'), tie('member'))
      .map(([key, first, b]) => fc.record({ [key]: first, b }, { noNullPrototype: true })),
  ),
}));

const list = fc
  .tuple(
    member.chain((one: fc.Arbitrary<unknown>) => fc.array(one, { minLength: 32, maxLength: 34 })),
    fc.array(fc.tuple(fc.nat(31), odd), { maxLength: 1 }),
  )
  .map(([members, changes]) => Object.assign(members, Object.fromEntries(changes)));

const keysIn = (value) =>
  value?.constructor === Object || Array.isArray(value)
    ? Object.entries(value).map(([key, one]) => [key, keysIn(one)])
    : 0;

test('a list comes back as it was, whether or not its members are alike', () => {
  let alike = 0;
  fc.assert(
    fc.property(list, (list) => {
      const value = { values: { list, deeper: { list }, nothing: null } };
      const stored = withAlike(value) as typeof value;
      const read = decodeRow('key', encodeRow('key', stored));
      alike += Number(stored.values.list instanceof Alike);
      expect(value.values.list).toBe(list);
      expect(read).toEqual(value);
      expect(keysIn(read)).toEqual(keysIn(value));
    }),
    { seed: 1, numRuns: 400 },
  );
  expect(alike).toBeGreaterThan(100);
});

test('a wide object comes back as it was, with its keys in order', () => {
  const oddKeys = ['__proto__', '__keys__', 'constructor', '7', '', '\ufeff', '\ud83d', '\ude00'];
  const keys = [...Array.from({ length: 64 }, (_, index) => `run-${index}`), ...oddKeys];
  fc.assert(
    fc.property(list, fc.shuffledSubarray(keys, { minLength: 65 }), (members, some) => {
      const table = Object.fromEntries(some.map((key, index) => [key, members[index % members.length]]));
      const stored = withAlike({ table }) as { table: unknown };
      const read = decodeRow('key', encodeRow('key', stored)) as { table: object };
      expect(stored.table).toBeInstanceOf(Alike);
      expect(Object.getPrototypeOf(read.table)).toBe(Object.prototype);
      expect(Object.entries(read.table)).toEqual(Object.entries(table));
    }),
    { seed: 1, numRuns: 100 },
  );
});
