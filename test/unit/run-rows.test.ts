import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FRESH_CONTEXT } from '../../machines/run.js';
import { emptyTally } from '../../machines/tally.js';
import { newProgress } from '../../src/rules/script/progress.js';
import { encodeRow } from '../../src/store/codec.js';
import { Rows } from '../../src/store/rows.js';
import { readRun, Written } from '../../src/store/run-changes.js';
import { FIELDS, FIRST_FIELD, packRun, unpackRun } from '../../src/store/run-packing.js';
import { RunRecord } from '../../src/store/run-record.js';
import { Store } from '../../src/store/store.js';
import { Timelines } from '../../src/store/timeline.js';
import { unpackWait } from '../../src/store/wait.js';
import { Disk } from '../simulation/disk.js';

const SHAPED = {
  suspicion: (n) => ({ crashes: n, loneCrashes: n + 1, turn: n + 2, isWaiting: true }),
  items: (n) => ({ ended: n, unbegun: n + 1, sizeBytes: n + 2, retryAt: n + 3 }),
  tickets: (n) => [{ queue: 'q', key: 'k', arrival: n, count: n + 1, allowance: n + 2 }],
  awaited: (n) => ({
    names: ['a', 'b'],
    mode: 'quorum',
    quorum: n,
    matched: new Map([['b', n + 1]]),
    firstLate: n + 2,
    correlationKey: 'order',
    wakeAt: n + 3,
    isStale: true,
  }),
  firstTaken: (n) => [n],
  groups: (n) => [n],
  chunks: (n) => [n],
  repeats: (n) => [n],
};

function blank() {
  const run = new RunRecord({ id: 'a', nonce: 'a', workflow: 'w', version: 1, sequence: 1, createdAt: 10 });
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

test('changes lead from any record of a run through any others', () => {
  const small = fc.constantFrom(0, -0, 2, 3, 'text', undefined, null);
  const wait = (number: number, order: number) => unpackWait([number, ['b'], 'all', order, false]);
  const edit = fc.record({
    fields: fc.array(fc.tuple(fc.constantFrom(...FIELDS), fc.integer({ min: 2, max: 4 })), {
      size: 'medium',
    }),
    values: fc.dictionary(fc.constantFrom('a', 'b', 'c', '1'), fc.oneof(small, fc.constant({ id1: 1 })), {
      noNullPrototype: true,
    }),
    entries: fc.array(small, { maxLength: 3 }),
    keepsTimeline: fc.boolean(),
    visits: fc.array(small, { maxLength: 3 }),
    lastWait: fc.constantFrom(undefined, wait(0, 1), wait(0, 2), wait(1, 2)),
  });
  fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 5 }), (edits) => {
      const written = new Written();
      const pieces = [];
      let timeline = [];
      for (const { fields, values, entries, keepsTimeline, visits, lastWait } of edits) {
        if (!keepsTimeline) timeline = [];
        timeline.push(...entries);
        const run = { ...blank(), recent: { values, sizeBytes: 0 }, timeline, visits, lastWait };
        for (const [path, n] of fields) set(run, path, n);
        pieces.push(structuredClone(pieces.length > 0 ? written.change(run) : written.whole(run)));
        expect(packRun(readRun('a', structuredClone(pieces)))).toEqual(packRun(run));
        expect(written.change(run).slice(0, 4)).toEqual([0, 0, 0, 0]);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a timeline goes on after a page of an earlier format', () => {
  const older = Array.from({ length: 20 }, (_, since) => [
    1,
    since,
    'step',
    undefined,
    undefined,
    undefined,
    'call',
  ]);
  const disk = new Disk();
  disk.apply(new Map([['part/a\0timeline/0', encodeRow('part/a\0timeline/0', older)]]));
  const timelines = new Timelines(new Rows(disk.open()));
  const run = { id: 'a', createdAt: 0, timeline: [], timelinePages: 1 };
  for (let at = 20; at < 45; at++)
    timelines.append(run, 'stepCompleted', at, 'step', undefined, undefined, undefined, 'call');
  expect(timelines.read(run)).toEqual(
    Array.from({ length: 45 }, (_, at) => [
      'stepCompleted',
      at,
      'step',
      undefined,
      undefined,
      undefined,
      'call',
    ]),
  );
});

test('a record reads as it was last put, across strides, other changes and snapshots, in the owner and in a reader', async () => {
  const move = fc.oneof(
    {
      weight: 12,
      arbitrary: fc.record({
        call: fc.constantFrom('a', 'a', '', '\ufeff\0b'),
        ms: fc.constantFrom(0, 1, -3, 2 ** 33),
      }),
    },
    { weight: 3, arbitrary: fc.constantFrom('commit', 'rest', 'count', 'step', 'snapshot') },
  );
  let strides = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(move, { size: 'large' }), async (moves) => {
      const disk = new Disk();
      const store = new Store(disk.open());
      const run = { ...blank(), context: FRESH_CONTEXT, kind: 'script', step: 'think' };
      let entry = store.runs.put(run, undefined);
      let calls = 0;
      const check = (seen: Store) => {
        const read = seen.runs.require('a');
        expect(read).toEqual(run);
        expect(seen.timelines.read(read).map((one) => one[6])).toEqual(names.slice(-1000));
      };
      const names = [];
      for (const move of [...moves, 'commit']) {
        if (move === 'commit' || move === 'snapshot') {
          await store[move]();
          check(new Store(disk.open()));
          continue;
        }
        if (move === 'rest') run.script.current = undefined;
        else if (move === 'step') run.step = run.step === 'think' ? 'other' : 'think';
        else if (move === 'count') run.recoveries++;
        else {
          run.updatedAt += move.ms;
          Object.assign(run.script, { places: ++calls, current: `${calls}:${move.call}` });
          store.timelines.append(
            run,
            'stepCompleted',
            run.updatedAt,
            run.step,
            undefined,
            undefined,
            undefined,
            move.call,
          );
          names.push(move.call);
        }
        entry = store.runs.put(run, entry, undefined, false);
        strides += Number((store.owners.get('a').record as Written).strides !== undefined);
        check(store);
      }
    }),
    { seed: 1, numRuns: 100 },
  );
  expect(strides).toBeGreaterThan(500);
});
