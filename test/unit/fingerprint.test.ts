import { describe, expect, it } from 'vitest';
import { fingerprint } from '../../src/state/fingerprint.js';
import { inspectAndCopy, NO_LIMITS } from '../../src/state/measure.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';

const accepted = (value: unknown): unknown => inspectAndCopy(value, NO_LIMITS).copy;
const of = (value: unknown): string => fingerprint(accepted(value));
const mapOf = (values: object): Map<string, unknown> => new Map(Object.entries(values));
const long = 'x'.repeat(20_000);
const many = Array.from({ length: 10_000 }, (_, index) => index);

const DISTINCT: unknown[] = [
  ...[undefined, null, true, false, 0, 1, 1.5, Number.NaN, Infinity, -Infinity, 1n, -1n, 2n ** 80n],
  ...['', '1', 'n1;', 'é', long, `${long}y`, new Date(0), new Date(1), new Date(Number.NaN)],
  ...[[], [[]], [undefined], [1, 2], [2, 1], [12], [[1], 2], [[1, 2]], ['a', 'b'], ['ab'], ['as1:b']],
  ...[{}, { a: null }, { a: 1 }, { b: 1 }, { a: { b: 1 } }, { a: {}, b: 1 }, { 0: 1, 1: 2 }],
  ...[new Set(), new Set([1, 2]), new Set([[1, 2]]), new Map(), new Map([[1, 2]]), new Map([[2, 1]])],
  ...[mapOf({ a: 1 }), new Uint8Array([1]), new Uint8Array([2]), new Int8Array([1]), new ArrayBuffer(1)],
  ...[
    new URL('https://example.com/'),
    'https://example.com/',
    { codec: 'URL', value: 'https://example.com/' },
  ],
  ...[many, [-1, ...many.slice(1)], [...many, 0], new Set(many)],
];

describe('fingerprint', () => {
  it('tells values apart', () => {
    expect(new Set(DISTINCT.map(of)).size).toBe(DISTINCT.length);
    expect(fingerprint('\ud800')).not.toBe(fingerprint('\ud801'));
  });

  it.each([
    ['keys', { a: 1, b: [{ c: 2, d: 3 }] }, { b: [{ d: 3, c: 2 }], a: 1 }],
    ['a Map', mapOf({ a: { x: 1, y: 2 }, b: 2 }), mapOf({ b: 2, a: { y: 2, x: 1 } })],
    ['a Set', new Set(many), new Set(many.toReversed())],
    ['an undefined key', { a: 1, b: undefined }, { a: 1 }],
    ['bytes', Buffer.from([1, 2]), new Uint8Array([0, 1, 2]).subarray(1)],
  ])('does not depend on the order or form of %s', (_, one, other) => {
    expect(of(one)).toBe(of(other));
  });

  it('is the same once a value has been stored', () => {
    const stored = DISTINCT.map((value) => decodeRow('key', encodeRow('key', accepted(value))));
    expect(stored.map(fingerprint)).toEqual(DISTINCT.map(of));
  });

  it('gives what stores already hold', () => {
    expect(of(DISTINCT)).toMatchInlineSnapshot(`"6cMXGRb-iiZg0eNu"`);
  });
});
