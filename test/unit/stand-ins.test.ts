import { inspect, types } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BUILT_IN_CODECS } from '../../src/state/codecs.js';
import { admit } from '../../src/state/layers.js';
import { NO_LIMITS } from '../../src/state/measure.js';
import { viewsOf } from '../../src/state/views.js';

const SIZE = 300;
const rows = () => Array.from({ length: SIZE }, (_, n) => (n % 2 ? { n } : n));
const entries = () => rows().map((row, n) => [`k${n}`, row] as const);
const original = () => ({
  list: rows(),
  table: Object.fromEntries(entries()),
  map: new Map(entries()),
  set: new Set(rows()),
  deep: { list: rows(), at: new Date(0) },
});
const bump = (row) => (typeof row === 'object' ? ++row.n : row);

const ACTIONS: ((state, n: number) => unknown)[] = [
  ({ list }) => list.pop(),
  ({ list }) => list.shift(),
  ({ list }, n) => list.push(n),
  ({ list }, n) => list.splice(n, 2, 'new'),
  ({ list }, n) => (list.length = n),
  ({ list }, n) => (list[n] = 'set'),
  ({ list }, n) => delete list[n],
  ({ list }, n) => [n in list, bump(list[n]), list[n] === list.at(n), list.length, Array.isArray(list)],
  ({ list }) => list.reverse() === list,
  ({ list }) => [0].concat(list).length,
  ({ list }) => Object.isFrozen(Object.freeze(list)),
  ({ table }, n) => [Object.hasOwn(table, `k${n}`), bump(table[`k${n}`]), 'toString' in table],
  ({ table }, n) => delete table[`k${n}`],
  ({ table }, n) => (table[`k${n}`] = n),
  ({ table }, n) => (table[n] = n),
  ({ table }) => Reflect.ownKeys(table),
  ({ map }, n) => [map.has(`k${n}`), bump(map.get(`k${n}`)), map.size, map instanceof Map],
  ({ map }, n) => map.delete(`k${n}`),
  ({ map }, n) => map.set(n, n) === map,
  ({ set }, n) => [set.has(n), set.size, set.get],
  ({ set }, n) => set.delete(n),
  ({ set }) => [...set].map(bump),
  ({ deep }, n) => [bump(deep.list[n]), deep.at.setTime(deep.at.getTime() + n)],
  (state) => (state.deep = { list: [], at: new Date(1) }),
];
const READERS: ((state) => unknown)[] = [
  JSON.stringify,
  (state) => inspect(state, { depth: 5, maxArrayLength: null, breakLength: Infinity }),
  (state) => inspect(admit(state, NO_LIMITS).values, { depth: 5, maxArrayLength: null }),
];

function outcomeOf(act: () => unknown): unknown {
  try {
    return JSON.stringify(act());
  } catch (error) {
    return error.name;
  }
}

test('a stand-in behaves as a plain copy does, and leaves the state as it was', () => {
  const layer = admit(original(), NO_LIMITS);
  const view = viewsOf(layer, BUILT_IN_CODECS, 1e6);
  expect(Object.values(view()).map(types.isProxy)).toEqual(Array(5).fill(true));
  const place = fc.constantFrom(0, 1, 2, 3, SIZE - 2, SIZE - 1, SIZE, SIZE + 1);
  const moves = fc.array(fc.tuple(fc.constantFrom(...ACTIONS), place), { maxLength: 12, size: 'max' });
  fc.assert(
    fc.property(moves, fc.constantFrom(...READERS), (list, read) => {
      const [lazy, plain] = [view(), original()];
      for (const [act, n] of list) expect(outcomeOf(() => act(lazy, n))).toBe(outcomeOf(() => act(plain, n)));
      expect(read(lazy)).toBe(read(plain));
    }),
    { seed: 1, numRuns: 400 },
  );
  expect(layer.values).toEqual(original());
});

test('a view of many copies only what is read', () => {
  let reads = 0;
  const counted = Array.from({ length: 5000 }, () => ({
    get n() {
      return ++reads;
    },
  }));
  const view = viewsOf({ values: { counted }, sizeBytes: 100_000 }, BUILT_IN_CODECS, counted.length);
  for (const index of counted.keys()) expect(view().counted[index].n).toBeGreaterThan(0);
  expect(reads).toBeLessThan(3 * counted.length);
});
