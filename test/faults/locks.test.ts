import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, cpSync, readdirSync, readFileSync, readlinkSync, renameSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { open } from 'lmdb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, openEngine, workflow } from 'waitstate';
import { openLmdb } from '../../src/store/lmdb.js';
import { hasOwner, verifyDatabase } from '../../src/store/open.js';
import { waitstate } from '../cli/support.js';
import { testConnection } from '../connect/support.js';
import { launch } from '../crash/processes.js';
import { testEngine } from '../support/engines.js';
import { bundled } from '../support/scripts.js';
import { tempDirectory } from '../support/stores.js';
import { rejection } from '../support/until.js';
import { dataPath, note, rowsOf, smallStore } from './stores.js';

const onLinux = describe.runIf(process.platform === 'linux');

const filesOf = (path: string) => readdirSync(path).map((name) => join(path, name));
const readAll = (path: string) => void filesOf(path).map((file) => readFileSync(file));

/** One call at a time on the connection of `bystander.ts`, once it is open. */
async function remote(source, send) {
  const next = async () => {
    const [{ value, error }] = await once(source, 'message');
    if (error) throw new Error(error);
    return value;
  };
  await next();
  return (...call: unknown[]) => {
    send(call);
    return next();
  };
}

function otherProcess(path: string) {
  const { child } = launch('../faults/bystander.ts', { path });
  return remote(child, (call) => child.send(call));
}

async function otherThread(path: string) {
  const worker = new Worker(bundled(new URL('bystander.ts', import.meta.url)), { workerData: path });
  onTestFinished(async () => void (await worker.terminate()));
  return { worker, call: await remote(worker, (call) => worker.postMessage(call)) };
}

function filesHeldBy(pid: number, path: string): string[] {
  return filesOf(`/proc/${pid}/fd`).flatMap((link) => {
    try {
      return [readlinkSync(link)].filter((target) => target.startsWith(path));
    } catch {
      return []; // The descriptor that listed them.
    }
  });
}

onLinux('reading the files of an open store', () => {
  const ways: [string, (path: string, copy: string) => unknown][] = [
    ['one by one', readAll],
    ['in the thread pool', (path) => Promise.all(filesOf(path).map((file) => readFile(file)))],
    ['to copy them', (path, copy) => cpSync(path, copy, { recursive: true })],
  ];

  test.each(ways)('%s leaves an engine running, as the only owner', async (_, read) => {
    const [path, copy] = [tempDirectory(), tempDirectory()];
    const engine = await testEngine({ path, workflows: [note] });
    const scan = workflow('scan').step('read', async () => void (await read(path, copy)));
    await engine.result(await engine.dispatch(scan));

    const call = await otherProcess(path);
    for (let round = 0; round < 10; round++) {
      const ids = await Promise.all([call('dispatch', 'note'), engine.dispatch(note), engine.dispatch(scan)]);
      await Promise.all(ids.map((id) => engine.result(id)));
    }
    expect((await engine.list({ status: 'completed' })).runs).toHaveLength(31);
    expect(hasOwner(path)).toBe(true);
    expect(await rejection(openEngine({ path }))).toMatchObject({ code: 'store_locked' });
    expect(await waitstate('verify', '--store', path)).toMatchObject({ code: 0 });
  });

  test('leaves a process that has only a connection able to read and write', async () => {
    const path = await smallStore();
    const connection = await testConnection(path);
    readAll(path);
    const call = await otherProcess(path);
    await call('dispatch', 'note', {}, { id: 'theirs' });
    await connection.dispatch('note', {}, { id: 'ours' });
    expect(await connection.status('note 0')).toMatchObject({ status: 'completed' });
    const engine = await testEngine({ path, workflows: [note] });
    for (const id of ['theirs', 'ours']) expect(await engine.result(id)).toEqual({ kept: true });
  });

  test('does not make the reader seem dead to a process that was there first', async () => {
    const path = await smallStore();
    await otherProcess(path);
    const connection = await testConnection(path);
    readAll(path);
    await otherProcess(path);
    expect(await connection.status('note 0')).toMatchObject({ status: 'completed' });
  });

  test('does not let a writer reuse the pages that a backup is reading', async () => {
    const path = await smallStore();
    const lmdb = openLmdb(path);
    onTestFinished(() => lmdb.close());
    const raw = open({ path, overlappingSync: false, noSubdir: false });
    onTestFinished(() => raw.close());
    await lmdb.commit(rowsOf([['row', 1]]));
    await lmdb.pinned(async () => {
      readAll(path);
      await otherProcess(path);
      expect(raw.readerList()).toMatch(new RegExp(`^ *${process.pid} \\w+ \\d+$`, 'm'));
    });
  });

  test('is safe after another connection of the process has closed', async () => {
    const path = await smallStore();
    const [first, second] = [await connect({ path }), await testConnection(path)];
    await first.close();
    readAll(path);
    // One for each place that this process had in the table.
    await Promise.all([otherProcess(path), otherProcess(path)]);
    expect(await second.status('note 0')).toMatchObject({ status: 'completed' });
  });

  test('is safe for each thread, whichever opened it first or has ended', async () => {
    const path = await smallStore();
    const [first, second] = await Promise.all([otherThread(path), otherThread(path)]);
    const connection = await connect({ path });
    await first.worker.terminate();
    await connection.close();
    readAll(path);
    await otherProcess(path);
    expect(await second.call('status', 'note 0')).toMatchObject({ status: 'completed' });
    await second.worker.terminate();
    expect(filesHeldBy(process.pid, path)).toEqual([]);
    await verifyDatabase(path);
  });

  test('to copy them while it is idle gives a store that opens beside it', async () => {
    const [path, copy] = [await smallStore(), tempDirectory()];
    await testEngine({ path });
    cpSync(path, copy, { recursive: true });
    expect(await (await testEngine({ path: copy })).result('note 0')).toMatchObject({ kept: true });
  });

  test('costs LMDB alone its locks', async () => {
    const path = await smallStore();
    const raw = open({ path, overlappingSync: false, noSubdir: false, encoding: 'binary' });
    onTestFinished(() => raw.close());
    raw.getStats();
    await otherProcess(path);
    const listed = new RegExp(`^ *${process.pid} `, 'm');
    expect(raw.readerList()).toMatch(listed);
    readAll(path);
    await otherProcess(path);
    expect(raw.readerList()).not.toMatch(listed);
  });
});

onLinux('the descriptors of a store', () => {
  test('are all closed with it, and after an open that fails', async () => {
    const path = await smallStore();
    expect(filesHeldBy(process.pid, path)).toEqual([]);
    const full = tempDirectory();
    copyFileSync(dataPath(path), dataPath(full));
    const raw = open({ path: full, overlappingSync: false, noSubdir: false, maxReaders: 1 });
    const connection = await connect({ path: full });
    expect((await rejection(connect({ path: full }))).message).toMatch('limit of 1 readers');
    await Promise.all([connection.close(), connection.close(), raw.close()]);
    expect(filesHeldBy(process.pid, full)).toEqual([]);
  });

  test("do not pass to a program that a handler starts, except LMDB's own of the data file", async () => {
    const path = tempDirectory();
    const engine = await testEngine({ path });
    await testConnection(path);
    const start = workflow('start').step('list', () => ({
      listing: execFileSync('ls', ['-l', '/proc/self/fd'], { encoding: 'utf8' }),
    }));
    const { listing } = await engine.result(await engine.dispatch(start));
    const held = listing.split('\n').filter((line) => line.includes(path));
    expect(held.map((line) => line.split(' -> ')[1])).toEqual([dataPath(path)]);
  });

  test('whose data file was replaced must be closed before the new one opens', async () => {
    const path = await smallStore();
    const old = await connect({ path });
    copyFileSync(dataPath(path), join(path, 'restored'));
    renameSync(join(path, 'restored'), dataPath(path));
    expect(await rejection(connect({ path }))).toMatchObject({
      code: 'store_locked',
      message: expect.stringMatching(/data\.mdb .* was replaced .* Close/),
    });
    await old.close();
    expect(await (await testConnection(path)).status('note 0')).toMatchObject({ status: 'completed' });
  });
});
