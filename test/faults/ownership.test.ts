import { once } from 'node:events';
import { mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { open } from 'lmdb';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openEngine } from 'waitstate';
import { hasOwner, openOwnedDatabase, openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { launch } from '../crash/processes.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf } from '../support/until.js';
import { note, rowsOf, smallStore } from './stores.js';

async function visitor(path, task) {
  const { child, exited, kill } = launch('../faults/visitor.ts', { path, task });
  const died = exited.then(({ output }) => [output]);
  const next = async () => (await Promise.race([once(child, 'message'), died]))[0];
  expect(await next()).toBe('ready');
  return { pid: child.pid, kill, go: () => child.send('go') && next() };
}

async function shared(path, readOnly) {
  const database = await openSharedDatabase(path, { readOnly });
  onTestFinished(() => database.close());
  return database;
}

describe('one owner', () => {
  test('among openers that race to create a store in one process', async () => {
    const path = join(tempDirectory(), 'new', 'store.v1');
    const race = Array.from({ length: 5 }, () =>
      testEngine({ path }).then(
        () => 'owner',
        ({ code }) => code,
      ),
    );
    expect((await Promise.all(race)).sort()).toEqual(['owner', ...Array(4).fill('store_locked')]);
  });

  test('among processes that race to create a store', async () => {
    const path = join(tempDirectory(), 'new');
    const racers = await Promise.all([1, 2, 3].map(() => visitor(path, 'own')));
    expect((await Promise.all(racers.map(({ go }) => go()))).sort()).toEqual([
      'owner',
      'store_locked',
      'store_locked',
    ]);
    expect(hasOwner(path)).toBe(true);
    await Promise.all(racers.map(({ kill }) => kill()));
    expect(hasOwner(path)).toBe(false);
  });

  test('also after a refused opener and a reader in the same process have closed their files', async () => {
    const path = tempDirectory();
    await testEngine({ path });
    expect(await codeOf(openEngine({ path }))).toBe('store_locked');
    await verifyDatabase(path);
    expect(hasOwner(path)).toBe(true);
    expect(await (await visitor(path, 'own')).go()).toBe('store_locked');
  });

  test('by whichever path, and each can reopen what another closed', async () => {
    const path = tempDirectory();
    const link = join(tempDirectory(), 'link');
    symlinkSync(path, link);
    const spellings = [path, link, relative('.', path), `${path}/`];
    for (const [index, spelling] of spellings.entries()) {
      await using engine = await openEngine({ path: spelling, workflows: [note] });
      for (const other of spellings) expect(await codeOf(openEngine({ path: other }))).toBe('store_locked');
      expect((await engine.list()).runs).toHaveLength(index);
      await engine.dispatch(note);
    }
  });

  test('at a time among standbys, which leave the thread pool free', async () => {
    const path = tempDirectory();
    const first = await testEngine({ path });
    let owners = 0;
    const standbys = Array.from({ length: 8 }, async () => {
      await using engine = await openEngine({ path, whenLocked: 'wait', workflows: [note] });
      expect(++owners).toBe(1);
      await engine.dispatch(note);
      const { runs } = await engine.list();
      owners--;
      return runs.length;
    });
    await stat(path);
    await first.result(await first.dispatch(note));
    await first.close();
    expect((await Promise.all(standbys)).sort()).toEqual([2, 3, 4, 5, 6, 7, 8, 9]);
  });
});

test('asking whether there is an owner never turns an opener away', async () => {
  const path = await smallStore();
  expect(await (await visitor(path, 'probe')).go()).toBe('probing');
  for (let round = 0; round < 50; round++) {
    const database = await openOwnedDatabase(path, 'reject');
    expect(hasOwner(path)).toBe(true);
    await database.close();
    expect(hasOwner(path)).toBe(false);
  }
});

test('a crash while a store was being created leaves nothing in the way', async () => {
  const path = tempDirectory();
  mkdirSync(join(path, 'unfinished-store'));
  writeFileSync(join(path, 'unfinished-store', 'data.mdb'), 'half');
  expect(await codeOf(verifyDatabase(path))).toBe('store_missing');
  await testEngine({ path });
  expect(readdirSync(path).sort()).toEqual([
    'data.mdb',
    'doorbell',
    'lock.mdb',
    'news',
    'owner.lock',
    'presence.lock',
  ]);
});

test('a store and its backup are private to the user', async () => {
  const root = tempDirectory();
  const engine = await testEngine({ path: join(root, 'a', 'store') });
  await engine.backup(join(root, 'b', 'backup'));
  const names = readdirSync(root, { recursive: true });
  expect(names).toContain(join('b', 'backup', 'data.mdb'));
  for (const name of names) expect(statSync(join(root, name)).mode & 0o077, name).toBe(0);
});

describe('a shared database', () => {
  test.each([true, false])('creates nothing where there is no store (readOnly: %s)', async (readOnly) => {
    const root = tempDirectory();
    for (const path of [root, join(root, 'absent')]) {
      expect(await codeOf(openSharedDatabase(path, { readOnly }))).toBe('store_missing');
      expect(hasOwner(path)).toBe(false);
    }
    expect(readdirSync(root)).toEqual([]);
  });

  test('that is read-only cannot write, and sees each commit of an owner that opens after it', async () => {
    const path = await smallStore();
    const reader = await shared(path, true);
    expect(await codeOf(reader.commit(rowsOf([['key', 1]])))).toBe('store_failed');
    const engine = await testEngine({ path });
    for (let id = 0; id < 20; id++) {
      expect(reader.get(`run/${id}`)).toBeUndefined();
      await engine.dispatch(note, { text: 'x'.repeat(30_000) }, { id });
      expect(reader.get(`run/${id}`)).toBeDefined();
    }
  });

  test('writes beside a live owner, from this process and another', async () => {
    const path = tempDirectory();
    const engine = await testEngine({ path });
    const [writer, other] = [await shared(path, false), await visitor(path, 'append')];
    const [appended] = await Promise.all([
      other.go(),
      writer.commit(rowsOf([['local', 1]])),
      engine.dispatch(note),
    ]);
    expect(appended).toBe('appended');
    expect(writer.get('visitor').length).toBeGreaterThan(2_000_000);
    expect(await engine.result(await engine.dispatch(note))).toEqual({ kept: true });
    await engine.close();
    expect((await shared(path, true)).get('local')).toBeDefined();
    await verifyDatabase(path);
  });

  test("in a process that was killed loses its place in LMDB's table of readers", async () => {
    const path = tempDirectory();
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    await testEngine({ path });
    const lmdb = open({ path, overlappingSync: false });
    onTestFinished(() => lmdb.close());
    const reader = await visitor(path, 'read');
    expect(await reader.go()).toBe('reading');
    await reader.kill();
    const listed = new RegExp(`^ *${reader.pid} `, 'm');
    expect(lmdb.readerList()).toMatch(listed);
    vi.runOnlyPendingTimers();
    expect(lmdb.readerList()).not.toMatch(listed);
  });
});
