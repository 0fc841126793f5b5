import { copyFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'lmdb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type Connection, connect, workflow } from 'waitstate';
import { readStore } from '../../src/connect/reader.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';
import { site, testConnection } from './support.js';

const review = workflow('review').waitForApproval();

/** Gives how many read transactions are open, in any process. */
function transactionsOf(path: string): () => number {
  const lmdb = open({ path, overlappingSync: false, noSubdir: false });
  onTestFinished(() => lmdb.close());
  return () => lmdb.readerList().match(/^ *\d+ \w+ \d+$/gm)?.length ?? 0;
}

describe('no read transaction outlives its call', () => {
  const calls: [string, (connection: Connection) => unknown][] = [
    ['status', (connection) => connection.status('a')],
    ['list', (connection) => connection.list()],
    ['explain', (connection) => connection.explain('a')],
    ['timeline', (connection) => connection.timeline('a')],
    ['stats', (connection) => connection.stats()],
    ['result', (connection) => connection.result('a', { timeout: 1 })],
    ['dispatch', (connection) => connection.dispatch(review)],
    ['a refused command', (connection) => connection.approve('absent')],
    ['backup', (connection) => connection.backup(tempDirectory())],
    [
      'a read by the command or the dashboard',
      (connection) => readStore(connection, ({ peek }) => peek('a')),
    ],
  ];

  test.each(calls)('%s', async (_, call) => {
    const { engine, path, another } = await site(review);
    await engine.dispatch(review, {}, { id: 'a' });
    await engine.close();
    const transactions = transactionsOf(path);
    const connection = await another();
    expect(transactions(), 'after connect').toBe(0);
    expect(readStore(connection, transactions), 'during a read').toBe(1);
    const outcome = Promise.resolve(call(connection)).catch(() => {});
    expect(transactions(), 'if the caller blocks without awaiting').toBe(0);
    await outcome;
    expect(transactions()).toBe(0);
  });
});

test('a store takes 300 connections', async () => {
  const { another } = await site(review);
  const connections = [];
  for (let count = 0; count < 300; count++) connections.push(await another());
  for (const connection of connections) expect((await connection.list()).runs).toEqual([]);
});

test('a full table of readers is named with its limit, and grows once nobody has it open', async () => {
  const [{ engine, path: original }, path] = [await site(review), tempDirectory()];
  await engine.close();
  copyFileSync(join(original, 'data.mdb'), join(path, 'data.mdb'));
  const small = open({ path, overlappingSync: false, noSubdir: false, maxReaders: 3 });
  const connections = [await connect({ path }), await connect({ path }), await connect({ path })];
  const full = { code: 'store_failed', message: expect.stringMatching(/limit of 3 readers.*rises to 4096/) };
  expect(await rejection(connect({ path }))).toMatchObject(full);
  expect(await rejection(connections[0].backup(tempDirectory()))).toMatchObject(full);
  await connections.pop().close();
  connections.push(await connect({ path }));
  for (const connection of [...connections, small]) await connection.close();

  await testConnection(path);
  expect(statSync(join(path, 'lock.mdb')).size).toBeGreaterThan(4096 * 64);
});

describe("whenMissing: 'wait'", () => {
  test('connects once an owner has created the store, and creates nothing itself', async () => {
    const path = join(tempDirectory(), 'later');
    const connecting = connect({ path, whenMissing: 'wait' });
    expect(await Promise.race([connecting, sleep(150, 'waiting')])).toBe('waiting');
    expect(statSync(path, { throwIfNoEntry: false })).toBeUndefined();
    const engine = await testEngine({ path, workflows: [review] });
    await using connection = await connecting;
    expect(await engine.status(await connection.dispatch('review'))).toMatchObject({ workflow: 'review' });
  });

  test('does not wait for what can never be a store', async () => {
    const path = tempDirectory();
    writeFileSync(join(path, 'lock.mdb'), '');
    expect(await codeOf(connect({ path, whenMissing: 'wait' }))).toBe('store_corrupt');
    expect(await codeOf(connect({ path: join(path, 'lock.mdb'), whenMissing: 'wait' }))).toBe(
      'store_missing',
    );
    expect(await codeOf(connect({ path, whenMissing: 'create' as never }))).toBe('invalid_argument');
  });
});
