import fc from 'fast-check';
import { expect, test } from 'vitest';
import { emptyTally } from '../../machines/tally.js';
import { newProgress } from '../../src/rules/script/progress.js';
import { applyChange, changeBetween } from '../../src/store/run-changes.js';
import { FIELDS, FIRST_FIELD, packRun, unpackRun } from '../../src/store/run-packing.js';
import { blankRecord } from '../../src/store/run-record.js';

const SHAPED = {
  suspicion: (n) => ({ crashes: n, loneCrashes: n + 1, turn: n + 2, isWaiting: true }),
  items: (n) => ({ ended: n, unbegun: n + 1, sizeBytes: n + 2, retryAt: n + 3 }),
  tickets: (n) => [{ queue: 'q', key: 'k', arrival: n, count: n + 1, allowance: n + 2 }],
  groups: (n) => [n],
  chunks: (n) => [n],
  repeats: (n) => [n],
};

function blank() {
  const run = blankRecord({ id: 'a', nonce: 'a', workflow: 'w', version: 1, sequence: 1, createdAt: 10 });
  const context = { ...run.context, tally: { ...emptyTally('all', 2), settles: false } };
  return { ...run, phase: 'running', recent: { ...run.recent }, context, script: newProgress() };
}

/** Gives the field another value than its usual one. */
function set(run, path: string, n: number) {
  const [name, member] = path.split('.').reverse();
  const owner = member === 'tally' ? run.context.tally : (run[member] ?? run);
  owner[name] = SHAPED[name]?.(n) ?? (typeof owner[name] === 'boolean' ? true : n);
  return owner[name];
}

function fieldsOf(run): Map<number, unknown> {
  const pairs = packRun(run).slice(FIRST_FIELD);
  return new Map(pairs.flatMap((number, place) => (place % 2 ? [] : [[number, pairs[place + 1]]])));
}

test.each([...FIELDS.entries()])('field %i, %s, is stored under its number and read back', (number, path) => {
  const run = blank();
  const usual = fieldsOf(run);
  set(run, path, 77);
  expect([...fieldsOf(run)].filter(([key, value]) => usual.get(key) !== value).map(([key]) => key)).toEqual([
    number,
  ]);
  if (path !== 'tally.settles') run.context.tally.settles = undefined;
  expect(unpackRun('a', packRun(run))).toEqual(run);
});

test('every member of a record has a place in its row', () => {
  const {
    context: { tally, ...context },
    script,
    recent: _,
    ...own
  } = blank();
  const pathsOf = (prefix: string, member: object) => Object.keys(member).map((name) => prefix + name);
  const paths = [
    ...pathsOf('', own),
    ...pathsOf('context.', context),
    ...pathsOf('tally.', tally),
    ...pathsOf('script.', script),
  ];
  expect(new Set(paths.filter((path) => !FIELDS.includes(path)))).toEqual(
    new Set(['id', 'workflow', 'sequence', 'createdAt', 'timeline', 'visits', 'lastWait']),
  );
});

test('a change leads from any row of a run to any other', () => {
  const small = fc.constantFrom(0, -0, 2, 3, 'text', undefined, null);
  const row = fc
    .record({
      fields: fc.array(fc.tuple(fc.constantFrom(...FIELDS), fc.integer({ min: 2, max: 4 })), {
        size: 'medium',
      }),
      values: fc.dictionary(fc.constantFrom('a', 'b', 'c'), small),
      timeline: fc.array(small, { maxLength: 3 }),
      visits: fc.array(small, { maxLength: 3 }),
    })
    .map(({ fields, values, timeline, visits }) => {
      const run = { ...blank(), recent: { values, sizeBytes: 0 }, timeline, visits };
      for (const [path, n] of fields) set(run, path, n);
      return packRun(run);
    });
  fc.assert(
    fc.property(row, row, (before, after) => {
      expect(applyChange(before, changeBetween(before, after))).toStrictEqual(after);
      expect(changeBetween(after, after)).toEqual([0, 0, 0, 0]);
    }),
    { seed: 1, numRuns: 500 },
  );
});
