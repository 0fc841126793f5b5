import { beforeEach, expect, test } from 'vitest';
import { workflow } from '../../src/index.js';
import { auditStore } from '../../src/store/audit.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { readRun } from '../../src/store/run-changes.js';
import { packRun } from '../../src/store/run-packing.js';
import type { RunRecord } from '../../src/store/run-record.js';
import { Simulation } from '../support/simulation.js';
import { Disk } from './disk.js';

const sound = new Map<string, Uint8Array>();

const noop = () => {};
const refuse = () => Promise.reject(new Error('not yet'));
const later = { backoff: '1 hour' } as const;

/** A store with a row in every table, and more of some than the audit reads at once. */
beforeEach(async () => {
  if (sound.size > 0) return;
  const child = workflow('child').step('fail', refuse, later);
  const done = workflow('done').step('call', noop, { queue: 'limited' });
  const parent = workflow('parent')
    .startWorkflows('items', child, { resultKey: 'children' })
    .waitForWorkflow({ id: 'done' }, { resultKey: 'done' })
    .waitForWorkflows('children');
  // One run of each, with its name as its id.
  const others = [
    workflow('branching').parallel({ quick: noop, slow: refuse }, later),
    workflow('listening', { deadline: '1 day' }).waitForSignals(['one', 'two']),
    workflow('undoing')
      .step('first', noop, { compensate: refuse, ...later })
      .step('second', noop, { compensate: refuse, maxAttempts: 1 })
      .waitForApproval(),
    workflow('early').waitForWorkflow({ id: 'late' }, { ifMissing: 'wait' }),
    workflow('knot').waitForWorkflow({ id: 'knot' }),
  ];
  const sim = new Simulation({ queues: { limited: { rateLimit: { limit: 1, per: '1 hour' } } } });
  const engine = await sim.open(parent, done, ...others);
  await engine.dispatch(done, {}, { id: 'done' });
  const items = Array.from({ length: 40 }, (_, index) => index);
  await engine.dispatch(parent, { items, text: 'x'.repeat(2000) }, { id: 'parent' });
  for (const id of ['branching', 'listening', 'undoing', 'early', 'knot'])
    await engine.dispatch(id, {}, { id });
  await engine.signal('listening', 'one', 1, { idempotencyKey: 'once' });
  await engine.signal('listening', 'unheard', 2);
  await sim.idle();
  await engine.cancel('undoing');
  await sim.idle();
  for (const key of sim.keys()) sound.set(key, sim.rows.get(key) as Uint8Array);
});

function auditWith(...changes: [string, Uint8Array | undefined][]): string[] {
  const disk = new Disk();
  disk.apply(new Map([...sound, ...changes]));
  return [...auditStore(disk.open())];
}

const lastKey = (prefix: string): string =>
  [...sound.keys()].findLast((key) => key.startsWith(prefix)) as string;
const row = (key: string, value: unknown): [string, Uint8Array] => [key, encodeRow(key, value)];

const decoded = (key: string) => decodeRow(key, sound.get(key) as Uint8Array);

function recordWith(id: string, change: (record: RunRecord) => object) {
  const record = readRun(id, decoded(`run/${id}`) as unknown[]);
  return row(`run/${id}`, packRun({ ...record, ...change(record) }));
}

const withSuccesses = (id: string, succeeded: number) =>
  recordWith(id, ({ context }) => ({ context: { ...context, tally: { ...context.tally, succeeded } } }));

test('a sound store and an empty one have no problems', () => {
  expect(auditWith()).toEqual([]);
  expect([...auditStore(new Disk().open())]).toEqual([]);
});

test('the loss of any one row is noticed', () => {
  const unnoticed = [...sound.keys()].filter((key) => auditWith([key, undefined]).length === 0);
  expect(sound.size).toBeGreaterThan(200);
  // Without an item's retry, it only starts too soon. An idle queue's row is written anew.

  // An undo that formats 1 and 2 listed has no row to try it again by.
  expect(unnoticed).toEqual(['part/branching\0item/1', 'part/undoing\0listedUndos/0', lastKey('queue/')]);
});

test.each([
  ['timer/000', /^Run "listening" lacks its timer\.$/],
  ['part/branching\0branches', /^Run "branching" lacks the names of its branches\.$/],
  ['part/listening\0signal/1', /^Run "listening" lacks the data of its signal "unheard"\.$/],
  ['receipt/', /^Run "listening" lacks the idempotency keys of the calls it has had\.$/],
  ['part/undoing\0undo/', /^Run "undoing" lacks what it needs to undo a step\.$/],
  ['part/undoing\0undoError/', /^Run "undoing" lacks the error of an undo that gave up\.$/],
  ['suspect/', /^Run "knot" is in a deadlock, but no run is marked for the search that would end it\.$/],
  ['dependents/late', /^Run "early" lacks its entry in the index by dependency\.$/],
  ['namer/done', /^Run "parent" lacks the link that keeps "done" from being pruned\.$/],
  ['status/', /^Run "parent" lacks its entry in the index by status\.$/],
  ['part/parent\0bulk', /^Run "parent" lacks its state\.$/],
  ['census/done', /^The count of completed runs of workflow "done" version 1 is 0, but the store holds 1\.$/],
])('a missing %j row is one problem, in plain words', (prefix, problem) => {
  expect(auditWith([lastKey(prefix), undefined])).toEqual([expect.stringMatching(problem)]);
});

test.each([
  ['crowd/nobody\x0000000000000007', ['parent', 255, 0], 'does not account for it'],
  ['dependents/nobody', ['parent', 255, 0], 'does not account for it'],
  ['timer/00000000000001/done', 'done', 'does not account for it'],
  ['part/done\0item/0', ['succeeded', 1, 0], 'does not account for it'],
  ['part/parent\0branches', ['one'], 'does not account for it'],
  ['part/parent\0awaited', {}, 'does not account for it'],
  ['part/undoing\0undo/1', {}, 'does not account for it'],
  ['part/undoing\0undoError/1', {}, 'does not account for it'],
  ['part/listening\0signal/2', {}, 'does not account for it'],
  ['mail/done\x0000000000000000one', null, 'does not account for it'],
  ['receipt/done\0key', null, 'does not account for it'],
  ['receipt/nobody\0key', null, 'is gone'],
  ['status/running/child\x000000000000ff00+', ['nobody'], 'is gone'],
  ['status/running/child\x000000000000ff00+', [null, 'done'], 'does not account for it'],
])('a left-over row %j is reported', (key, value, reason) => {
  expect(auditWith(row(key, value))).toEqual([expect.stringContaining(`whose record ${reason}.`)]);
});

test('a wrong count of heirs is reported', () => {
  expect(auditWith(row(lastKey('heirs/'), 39))).toEqual([
    expect.stringMatching(/is 39, but the store holds 40/),
  ]);
});

test.each([
  ['parent', 'dependencies', 0],
  ['branching', 'items', 1],
  ['listening', 'signals', 1],
])('a tally of run %s that disagrees with its %s is reported', (id, what, actual) => {
  expect(auditWith(withSuccesses(id, 2))).toEqual([
    `Run "${id}" counts 2 of its ${what} as succeeded, but the store holds ${actual}.`,
  ]);
});

test.each([
  [{ signalsBuffered: 3 }, 'counts 3 signals as kept, but the store holds 2'],
  [{ awaited: undefined }, 'lacks the list of signals it waits for'],
  [{ signalsReceived: 1 }, 'holds a signal that it has not counted'],
])('a mailbox that disagrees with %j is reported', (change, problem) => {
  expect(auditWith(recordWith('listening', () => change))).toEqual([`Run "listening" ${problem}.`]);
});

test('a wait that has matched the wrong signal is reported', () => {
  const mismatch = ({ awaited }) => ({ awaited: { ...awaited, matched: new Map([['one', 1]]) } });
  expect(auditWith(recordWith('listening', mismatch))).toEqual([
    'Run "listening" has matched a signal "one" that it does not hold.',
  ]);
});

test('every damaged row is named', () => {
  expect(auditWith(['head', Buffer.from('damaged')], ['run/done', Buffer.alloc(0)])).toEqual([
    'Row "head" does not match its checksum.',
    'Row "run/done" does not match its checksum.',
  ]);
});
