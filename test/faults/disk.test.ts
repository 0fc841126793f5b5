import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openEngine, workflow } from 'waitstate';
import { openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';
import { bytesOf, dataPath, largeStore, note, smallStore } from './stores.js';
import { namedPipe, runOrSkip, runScript } from './tools.js';

const NOBODY = 65_534;

/** The writer must end by itself, with no signal and no unhandled rejection. */
async function write(options, straceOptions?) {
  const output = await runScript(new URL('writer.ts', import.meta.url), options, straceOptions);
  return JSON.parse(output.match(/^report (.*)$/m)[1]);
}

function smallDisk(context) {
  const path = tempDirectory();
  runOrSkip(context, 'mount', '-t', 'tmpfs', '-o', 'size=1m', 'tmpfs', path);
  // On a read-only mount, lmdb keeps the data file open until the process ends.
  onTestFinished(() => void execFileSync('umount', ['--lazy', path]));
  const remount = (option) => execFileSync('mount', ['-o', `remount,${option}`, path]);
  const fill = (freeBytes = 0) => {
    const [filler, spare] = [join(path, 'filler'), join(path, 'spare')];
    writeFileSync(spare, Buffer.alloc(freeBytes));
    expect(() => writeFileSync(filler, Buffer.alloc(2 ** 21))).toThrow('ENOSPC');
    rmSync(spare);
    return () => rmSync(filler);
  };
  return { path, remount, fill };
}

/** The engine stopped as promised, and the store holds just the runs that were acknowledged. */
async function expectCleanStop(path, report, cause) {
  expect(report).toMatchObject({
    code: 'store_failed',
    message: expect.stringMatching(cause),
    pending: 'store_failed',
    later: 'store_failed',
    events: ['store_failed'],
    close: 'resolved',
  });
  expect(report.acknowledged.length).toBeGreaterThan(0);
  await verifyDatabase(path);
  const engine = await testEngine({ path, workflows: [workflow('parked').step('hang', () => {})] });
  const { runs } = await engine.list({ limit: 1000 });
  expect(runs.map(({ id }) => id).reverse()).toEqual(['first', ...report.acknowledged]);
  for (const id of report.acknowledged) expect((await engine.result(id)).text).toHaveLength(20_000);
}

describe('a failed write stops the engine and keeps the last snapshot', () => {
  test('on a full disk', async (context) => {
    const { path, remount } = smallDisk(context);
    const report = await write({ path });
    remount('size=16m');
    await expectCleanStop(path, report, /No space left|disk is full/);
  });

  test('on a full disk, while handlers fill the thread pool', async (context) => {
    const { path, remount } = smallDisk(context);
    const report = await write({ path, pipe: namedPipe(context) });
    remount('size=16m');
    await expectCleanStop(path, report, /No space left|disk is full/);
  });

  test.for([2 ** 19, 500_001])('at a file size limit of %i', async (maxFileBytes, context) => {
    runOrSkip(context, 'prlimit', '--version');
    const path = tempDirectory();
    await expectCleanStop(path, await write({ path, maxFileBytes }), /too large|size limit/);
  });

  test('when a sync fails', async (context) => {
    runOrSkip(context, 'strace', 'true');
    const path = tempDirectory();
    const failSyncs = ['--seccomp-bpf', '--trace=fdatasync', '--inject=fdatasync:error=EIO:when=6+'];
    await expectCleanStop(path, await write({ path }, failSyncs), /Input\/output error/);
  });
});

describe('a disk that is already full', () => {
  test('fails a new store at whichever write, and leaves nothing in the way of the next try', async (context) => {
    const disk = smallDisk(context);
    const path = join(disk.path, 'store');
    const lockBytes = Math.ceil(statSync(join(await smallStore(), 'lock.mdb')).size / 4096) * 4096;
    for (const freeBytes of [0, 16_384, ...[0, 4096, 8192, 12_288].map((more) => lockBytes + more)]) {
      const makeRoom = disk.fill(freeBytes);
      expect(await write({ path })).toMatchObject({ open: 'store_failed' });
      makeRoom();
      await (await openEngine({ path })).close();
      rmSync(path, { recursive: true });
    }
  });

  test('fails a restored store that has no lock files yet', async (context) => {
    const { path, fill } = smallDisk(context);
    writeFileSync(dataPath(path), bytesOf(await smallStore()));
    fill();
    expect(await write({ path })).toEqual({
      open: 'store_failed',
      message: expect.stringContaining('ENOSPC'),
    });
  });

  test('fails a backup, which leaves no copy and does not stop the engine', async (context) => {
    const { path } = smallDisk(context);
    const engine = await testEngine({ path: await largeStore() });
    expect(await codeOf(engine.backup(path))).toBe('store_failed');
    expect(readdirSync(path)).toEqual([]);
    expect(await engine.result(await engine.dispatch(note))).toEqual({ kept: true });
  });
});

test('on macOS, the header of a commit is flushed before the commit is acknowledged', async (context) => {
  runOrSkip(context, 'strace', 'true');
  const [path, trace] = [await smallStore(), join(tempDirectory(), 'trace')];
  const options = ['-y', '-o', trace, '--trace=pwrite64,fsync,fdatasync,write'];
  await runScript(new URL('mac-writer.ts', import.meta.url), { path }, options);
  const calls = readFileSync(trace, 'utf8')
    .split('acknowledged')[0]
    .matchAll(/(\w+)\(\d+<[^>]*data\.mdb>/g);
  expect(Array.from(calls, ([, name]) => name).slice(-3)).toEqual(['fdatasync', 'pwrite64', 'fsync']);
});

test('a folder that the user cannot write to gives store_failed', async () => {
  const path = tempDirectory();
  chmodSync(path, 0o555);
  const uid = process.getuid() === 0 ? NOBODY : undefined;
  for (const target of [path, join(path, 'below')]) {
    const report = await write({ path: target, uid });
    expect(report).toEqual({ open: 'store_failed', message: expect.stringContaining('EACCES') });
  }
  expect(readdirSync(path)).toEqual([]);
});

test('a store on a read-only mount can be read and verified, but not owned', async (context) => {
  const { path, remount } = smallDisk(context);
  writeFileSync(dataPath(path), bytesOf(await smallStore()));
  remount('ro');
  expect(await rejection(openEngine({ path }))).toMatchObject({
    code: 'store_failed',
    cause: { code: 'EROFS' },
  });
  expect(await codeOf(openSharedDatabase(path, { readOnly: false }))).toBe('store_failed');
  expect((await verifyDatabase(path)).rows).toBeGreaterThan(40);
});

test('a path that is a file, or lies below one, gives store_failed and keeps the file', async () => {
  const file = join(tempDirectory(), 'notes.txt');
  writeFileSync(file, 'mine');
  for (const path of [file, join(file, 'store')]) {
    expect(await rejection(openEngine({ path, whenLocked: 'wait' }))).toMatchObject({
      code: 'store_failed',
      message: expect.stringMatching(/notes\.txt.*is a directory/),
    });
    expect(await codeOf(openSharedDatabase(path, { readOnly: true }))).toBe('store_missing');
  }
  expect(readFileSync(file, 'utf8')).toBe('mine');
});
