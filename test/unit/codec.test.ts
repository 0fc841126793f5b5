import assert from 'node:assert';
import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { Packr } from 'msgpackr';
import { expect, test } from 'vitest';
import { Encoded } from '../../src/state/encoded.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { anyText, keysWith, valuesWith, wellFormedText, wideValues } from '../property/awkward.js';
import { settings } from '../property/settings.js';

const KEY = 'run/one';
const roundTrip = (value: unknown) => decodeRow(KEY, encodeRow(KEY, value));
const anyValue = valuesWith(
  fc.oneof({ weight: 9, arbitrary: keysWith(anyText) }, fc.constant('__proto__')),
  anyText,
  fc.constant(-0),
  anyText.map((text) => new Encoded('URL', text)),
);

function rowOf(body: Uint8Array): Buffer {
  const row = Buffer.concat([Buffer.alloc(4), body]);
  row.writeUInt32LE(crc32(body, crc32(KEY)));
  return row;
}

test('rows come back equal, and none is changed by those written after it', () => {
  fc.assert(
    fc.property(fc.array(anyValue), (values) => {
      const rows = values.map((value) => encodeRow(KEY, value));
      for (const [index, value] of values.entries()) {
        assert.deepStrictEqual(decodeRow(KEY, rows[index]), value);
        assert.deepStrictEqual(encodeRow(KEY, value), rows[index]);
      }
    }),
    settings(500),
  );
});

test('so do wide values, and text and bytes at each size of header', () => {
  const sized = [21_845, 21_846, 65_534, 65_535, 65_536, 400_000].flatMap((size) => [
    ...['x', '語', '\ud800'].map((unit) => unit.repeat(size)),
    ...[Buffer.alloc(size, 1), new Uint8Array(size).fill(2), Array(size).fill(null)],
  ]);
  for (const value of [...wideValues(), ...sized]) assert.deepStrictEqual(roundTrip(value), value);
  expect(roundTrip(new Date(Number.NaN))).toEqual(new Date(Number.NaN));
});

test('a value may end anywhere in the memory that rows share', () => {
  const value = [1.5, new Date(-1), 'é'.repeat(20), 2n ** 70n, { a: new Set([-1n]) }, new Uint8Array(3)];
  for (let size = 0; size < 20_000; size += 3) {
    const padded = [Buffer.alloc(size), value];
    assert.deepStrictEqual(roundTrip(padded), padded);
  }
});

test('rows as formats 1 and 2 wrote them are read whole', () => {
  const check = (value: unknown) => {
    const packr = new Packr({ moreTypes: true, useBigIntExtension: true, useToJSON: false });
    assert.deepStrictEqual(decodeRow(KEY, rowOf(packr.pack(value))), value);
  };
  const key = keysWith(wellFormedText).filter((key) => key !== '__keys__');
  fc.assert(fc.property(valuesWith(key), check), settings(2000));
  for (const value of wideValues()) check(value);
});

test('a body that is cut short, or goes on, is damage to its own run', () => {
  const damage = expect.objectContaining({ code: 'store_corrupt', id: 'one' });
  fc.assert(
    fc.property(anyValue, fc.nat(), (value, place) => {
      const body = encodeRow(KEY, value).subarray(4);
      for (const bad of [body.subarray(0, place % body.length), Buffer.concat([body, Buffer.alloc(1)])])
        expect(() => decodeRow(KEY, rowOf(bad))).toThrow(damage);
    }),
    settings(300),
  );
});

test.each([
  ['keys that are no list', 'd4724001'],
  ['an unknown extension', 'd40100'],
  ['a list longer than the row', 'ddffffffff'],
])('%s cannot be decoded', (_, hex) => {
  expect(() => decodeRow(KEY, rowOf(Buffer.from(hex, 'hex')))).toThrow('row "run/one" cannot be decoded');
});
