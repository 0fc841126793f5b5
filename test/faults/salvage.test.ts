import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { workflow } from 'waitstate';
import { allRuns } from '../../src/store/audit/scan.js';
import { decodeRow } from '../../src/store/codec.js';
import type { Database } from '../../src/store/database.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { snapshotOf } from '../../src/store/overlay.js';
import { waitstate } from '../cli/support.js';
import { warnings } from '../connect/support.js';
import { copyOf, openWith, upgradedCopyOf } from '../format/engine.js';
import { finishAll } from '../format/finish.js';
import { FAN_OUT } from '../format/runs.js';
import { workflowsOf } from '../format/workflows.js';
import { settings } from '../property/settings.js';
import { testEngine } from '../support/engines.js';
import { ManualClock } from '../support/manual-clock.js';
import { tempDirectory } from '../support/stores.js';
import { failure, listening, parked } from '../support/until.js';
import {
  allRows,
  bytesOf,
  headerOf,
  note,
  overwrite,
  rowsOf,
  smallStore,
  spoilRows,
  storeWith,
} from './stores.js';

/** Every copy must pass `verify`. */
async function salvaged(path: string) {
  const directory = tempDirectory();
  const { code, out, err } = await waitstate('salvage', directory, '--json', '--store', path);
  expect(code, out + err).toBe(0);
  expect(await waitstate('verify', '--store', directory)).toMatchObject({ code: 0 });
  const report = JSON.parse(out);
  const idsOf = (kind) => report.findings.filter((one) => one.kind === kind).map(({ id }) => id);
  return { ...report, lost: idsOf('lost'), changed: idsOf('changed') };
}

async function reading<Result>(path: string, read: (database: Database) => Result): Promise<Result> {
  const lmdb = openLmdb(path);
  try {
    return read(lmdb);
  } finally {
    await lmdb.close();
  }
}

const keysOf = (path: string): Promise<string[]> =>
  reading(path, (lmdb) => allRows(lmdb).map(({ key }) => key));
const runsIn = (path: string) =>
  reading(path, (lmdb) => new Map(Array.from(allRuns(snapshotOf(lmdb)), (run) => [run.id, run])));
const storedRuns = async (format: number) => runsIn(await upgradedCopyOf(format, tempDirectory()));

const bulkCallsIn = (path: string): Promise<string[]> =>
  reading(path, (lmdb) =>
    allRows(lmdb).flatMap(({ key, value }) =>
      key.startsWith('sweep/') && decodeRow(key, value).kind === 'bulk' ? key : [],
    ),
  );

async function engineOn(path: string) {
  warnings();
  const clock = new ManualClock();
  const { workflows, undone } = workflowsOf('new');
  const engine = await openWith(clock.environment(), await openOwnedDatabase(path, 'reject'), workflows);
  onTestFinished(() => engine.close({ timeout: 0 }));
  return { engine, clock, undone };
}

describe.each([1, 2, 3])('a store of format %i', (format) => {
  test.each([
    ['no row', /^$/],
    [
      'every index',
      /^(format|status|timer|census|waiter|namer|heirs|suspect|ready|arrival|line|holdEnd|plan|sweep)\b/,
    ],
  ])('with %s spoiled loses nothing, and every run goes on to its outcome', async (_, spoiled) => {
    const path = copyOf(format, tempDirectory());
    const { size } = await storedRuns(format);
    // A fan-out follows from its parent. Nothing else tells of a bulk call.
    const bulkCalls = await bulkCallsIn(path);
    await spoilRows(
      path,
      ...(await keysOf(path)).filter((key) => spoiled.test(key) && !bulkCalls.includes(key)),
    );
    const { directory, copiedRuns, lost, changed } = await salvaged(path);
    expect({ copiedRuns, lost, changed }).toEqual({ copiedRuns: size, lost: [], changed: [] });
    const { engine, clock, undone } = await engineOn(directory);
    await finishAll(format, engine, clock, undone);
    await engine.close();
    expect(await waitstate('verify', '--store', directory)).toMatchObject({ code: 0 });
  });

  test('with any one table spoiled has each run copied or listed, and an engine opens the copy', async () => {
    const original = copyOf(format, tempDirectory());
    const ids = [...(await storedRuns(format)).keys()];
    const tables = new Map<string, string[]>();
    for (const key of await keysOf(original)) {
      const table = /^part\/.*\0(\w+)|^(\w+)/.exec(key).slice(1).join('');
      tables.set(table, [...(tables.get(table) ?? []), key]);
    }
    // It has tests of its own, since its loss is that of whole commits.
    tables.delete('journal');
    const costly = [];
    for (const [table, keys] of tables) {
      const path = copyOf(format, tempDirectory());
      await spoilRows(path, ...keys.filter((_, index) => (keys.length - index) % 2 === 1));
      const { directory, lost } = await salvaged(path);
      expect([...(await runsIn(directory)).keys(), ...lost].sort(), table).toEqual(ids.toSorted());
      if (lost.length > 0) costly.push(table);
      const { engine, clock } = await engineOn(directory);
      await clock.advance(3_600_000);
      for (const id of ids) await engine.status(id);
      await engine.close({ timeout: 0 });
      expect((await waitstate('verify', '--store', directory)).out, table).toContain('sound:');
    }
    expect(costly.sort().join(' ')).toBe(
      [
        'awaited branches bulk dependencies inherited item literals mail run signal undo undoError',
        'awaited branches bulk call dependencies history inherited item literals mail openCall openRuns past run signal taken undo undoError waited',
        'branches bulk calls history inherited item literals mail openCall past run signal taken undo undoError value wait',
      ][format - 1],
    );
  }, 180_000);
});

test('a bulk call that is lost half way is reported, and costs no run', async () => {
  const path = copyOf(2, tempDirectory());
  const [key] = await bulkCallsIn(path);
  await spoilRows(path, key);
  const { lost, findings } = await salvaged(path);
  expect(lost).toEqual([]);
  expect(findings).toContainEqual(expect.objectContaining({ message: expect.stringContaining(key) }));
});

test('a parent that was starting its children is left out with a lost child, so none starts twice', async () => {
  const path = copyOf(2, tempDirectory());
  const [child] = [...(await storedRuns(2)).values()].filter(({ parentId }) => parentId === FAN_OUT.id);
  await spoilRows(path, `run/${child.id}`);
  expect((await salvaged(path)).lost).toEqual([child.id, FAN_OUT.id]);
});

describe('a waiter', () => {
  const review = workflow('review').waitForApproval();
  const waiter = (name: string, options) =>
    workflow<{ ids: string[] }>(name).waitForWorkflows('ids', options);
  const waiters = [
    waiter('all', {}),
    waiter('patient', { ifMissing: 'wait' }),
    waiter('any', { mode: 'any' }),
  ];
  const workflows = [review, ...waiters];

  async function waitingStore() {
    const path = tempDirectory();
    const engine = await testEngine({ path, workflows });
    for (const id of ['a', 'b']) await listening(engine, await engine.dispatch(review, {}, { id }));
    for (const one of waiters)
      await parked(engine, await engine.dispatch(one, { ids: ['a', 'b'] }, { id: one.name }));
    await parked(engine, await engine.dispatch('patient', { ids: ['unborn'] }, { id: 'early' }));
    await engine.close();
    return path;
  }

  test('whose dependency is lost fails if it needs it, and can be retried', async () => {
    const path = await waitingStore();
    await spoilRows(path, 'run/a');
    const { directory, findings, changed } = await salvaged(path);
    expect(findings).toContainEqual(
      expect.objectContaining({ kind: 'lost', id: 'a', workflow: 'review', status: 'waiting_for_signal' }),
    );
    expect(changed).toEqual(['all', 'any', 'patient']);
    const engine = await testEngine({ path: directory, workflows });
    for (const id of ['all', 'patient'])
      expect(await failure(engine, id)).toMatchObject({
        code: 'wait_unsatisfiable',
        dependencies: [{ id: 'a', status: 'missing' }],
      });
    await parked(engine, 'early', { remaining: ['unborn'] });
    await parked(engine, 'any', { missing: ['a'], remaining: ['b'] });
    await engine.approve('b');
    await engine.result('any');
    await engine.approve(await engine.dispatch(review, {}, { id: 'a' }));
    await engine.retry('all');
    await engine.result('all');
  });

  test('that never heard of a finish counts it', async () => {
    const path = await waitingStore();
    const unaware = await reading(path, (lmdb) => allRows(lmdb).filter(({ key }) => /\/any(\0|$)/.test(key)));
    const first = await testEngine({ path, workflows });
    await first.approve('a');
    await first.result('any');
    await first.close();
    const lmdb = openLmdb(path);
    await lmdb.commit(new Map(unaware.map(({ key, value }) => [key, value]))).finally(() => lmdb.close());
    const engine = await testEngine({ path: (await salvaged(path)).directory, workflows });
    expect(await engine.result('any', { timeout: '10s' })).toBeDefined();
  });
});

describe('bad pages', () => {
  async function lab() {
    const path = await smallStore();
    const [runs, header, original] = [await runsIn(path), headerOf(path), bytesOf(path)];
    /** No run comes back in an earlier state, and none goes without a word. */
    const examine = async (bytes: Buffer) => {
      const report = await salvaged(storeWith(bytes));
      for (const [id, run] of await runsIn(report.directory)) expect(run).toEqual(runs.get(id));
      const unnamed = /their ids: (\d+)/.exec(report.findings.map(({ message }) => message).join())?.[1] ?? 0;
      expect(report.copiedRuns + report.lost.length + Number(unnamed)).toBe(runs.size);
      return report;
    };
    const wiped = (...pages: number[]) =>
      pages.reduce(
        (bytes, page) => bytes.fill(0, page * header.pageBytes, (page + 1) * header.pageBytes),
        Buffer.from(original),
      );
    // A file ends early if its last pages are free.
    const lastPage = Math.min(header.lastPage, original.length / header.pageBytes - 1);
    return { ...header, lastPage, original, examine, wiped };
  }

  test('any one that is wiped costs only the runs on it', async () => {
    const { examine, wiped, lastPage } = await lab();
    const counts = [];
    for (let page = 0; page <= lastPage; page++) counts.push((await examine(wiped(page))).copiedRuns);
    expect(Math.min(...counts)).toBeGreaterThan(25);
    expect(Math.min(...counts)).toBeLessThan(40);
  });

  test('the leaves below a wiped root are found', async () => {
    const { examine, wiped, rows } = await lab();
    expect(rows.depth).toBeGreaterThan(1);
    expect(await examine(wiped(rows.root))).toMatchObject({
      copiedRuns: 40,
      findings: [{ message: `Page ${rows.root} of data.mdb is not valid.` }],
    });
  });

  test('earlier leaves that the list of free pages has lost are not taken for those', async () => {
    const { examine, wiped, rows, freeList, pageBytes } = await lab();
    const bytes = wiped(rows.root);
    const page = bytes.subarray(freeList.root * pageBytes);
    for (let slot = 0; slot < page.readUInt16LE(20); slot += 2) {
      // After the node's header and its key comes the count of pages.
      const count = 24 + page.readUInt16LE(24 + slot) + 16;
      page.fill(0, count, count + 8);
    }
    expect(await examine(bytes)).toMatchObject({ copiedRuns: 40, counts: { damage: 1 } });
  });

  test('with both roots wiped, the copy is of the commit before', async () => {
    const { examine, wiped, rows, freeList } = await lab();
    expect((await examine(wiped(rows.root, freeList.root))).findings).toMatchObject([
      { message: expect.stringContaining('one before') },
    ]);
  });

  test('the rows of a leaf whose header is bad are kept', async () => {
    const { examine, original, pageBytes } = await lab();
    const PAGE_HEADER_BYTES = 24;
    const bytes = Buffer.from(original);
    for (const { index } of bytes.toString('latin1').matchAll(/run\/note 25/g)) {
      const page = index - (index % pageBytes);
      // The key may also stand in a branch, or linger in the unused middle of a leaf that has been split.
      const isInUse = index - page >= PAGE_HEADER_BYTES + bytes.readUInt16LE(page + 22);
      if (bytes[page + 18] === 2 && isInUse) bytes[page] = 255;
    }
    expect(await examine(bytes)).toMatchObject({ copiedRuns: 40, counts: { damage: 1 } });
  });

  test('with a changed byte, or cut short', async () => {
    const { examine, original, pageBytes, lastPage } = await lab();
    const change = fc.noBias(fc.tuple(fc.nat(lastPage), fc.nat(63), fc.integer({ min: 1, max: 255 })));
    for (const [page, offset, mask] of fc.sample(change, settings(40))) {
      const bytes = Buffer.from(original);
      bytes[page * pageBytes + offset] ^= mask;
      await examine(bytes);
    }
    await examine(original.subarray(0, original.length - pageBytes - 100));
  });
});

test('the source is not touched, and the report lists what the terminal does not', async () => {
  const [live, target] = [tempDirectory(), tempDirectory()];
  const engine = await testEngine({ path: live });
  const ids = await Promise.all(Array.from({ length: 120 }, () => engine.dispatch(note)));
  expect((await waitstate('salvage', target, '--store', live)).err).toMatch(/An engine owns.*store_locked/);
  await engine.close();
  await spoilRows(live, ...ids.slice(10).map((id) => `run/${id}`));
  const path = storeWith(bytesOf(live));
  const stamp = () => [readdirSync(path), statSync(join(path, 'data.mdb')).mtimeMs];
  const before = stamp();
  expect((await waitstate('salvage', join(path, 'copy'), '--store', path)).code).toBe(2);
  const { code, out } = await waitstate('salvage', target, '--store', path);
  expect([code, out]).toEqual([
    0,
    expect.stringMatching(/20 more lines in .*\nCopied 10 runs .* left out 110 runs/),
  ]);
  expect(stamp()).toEqual(before);
  expect(readdirSync(target)).toEqual(['data.mdb', 'salvage.jsonl']);
  const report = readFileSync(join(target, 'salvage.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(report.flatMap(({ id }) => id ?? []).sort()).toEqual(ids.slice(10).sort());
  expect((await waitstate('salvage', target, '--store', path)).err).toContain('not an empty directory');
});

test('a store that is too new, or has no header left, gives no copy', async () => {
  const [path, target] = [await smallStore(), tempDirectory()];
  const lmdb = openLmdb(path);
  await lmdb.commit(rowsOf([['format', { product: 'waitstate', version: 99 }]])).finally(() => lmdb.close());
  expect((await waitstate('salvage', target, '--store', path)).err).toContain('store_too_new');
  overwrite(path, 0, Buffer.alloc(2 * headerOf(path).pageBytes));
  expect((await waitstate('salvage', target, '--store', path)).err).toContain('Nothing can be salvaged');
  expect(readdirSync(target)).toEqual([]);
});
