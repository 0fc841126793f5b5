import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openEngine } from 'waitstate';
import { openOwnedDatabase, openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { waitstate } from '../cli/support.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf } from '../support/until.js';
import { allRows, bytesOf, LARGE_STORE_ROWS, largeStore, note, overwrite } from './stores.js';

test('a backup of a busy engine holds every run acknowledged before it began', async () => {
  const engine = await testEngine({ path: await largeStore() });
  const acknowledged = [await engine.dispatch(note)];
  let isBusy = true;
  const busy = (async () => {
    while (isBusy) acknowledged.push(await engine.dispatch(note, { text: 'x'.repeat(50_000) }));
  })();
  const backups = [];
  try {
    for (const path of [tempDirectory(), join(tempDirectory(), 'new', 'backup.1')]) {
      backups.push({ path, ids: [...acknowledged] });
      await engine.backup(path);
    }
  } finally {
    isBusy = false;
    await busy;
  }
  for (const { path, ids } of backups) {
    expect(readdirSync(path)).toEqual(['data.mdb']);
    const restored = await testEngine({ path, workflows: [note] });
    for (const id of ids) expect((await restored.result(id)).kept).toBe(true);
  }
});

test('a target that is not an empty directory is refused and left alone', async () => {
  const [path, occupied] = [tempDirectory(), tempDirectory()];
  const file = join(occupied, 'notes.txt');
  writeFileSync(file, 'mine');
  const engine = await testEngine({ path });
  for (const target of [occupied, file, path])
    expect(await codeOf(engine.backup(target))).toBe('invalid_argument');
  expect(readdirSync(occupied)).toEqual(['notes.txt']);
  expect(readFileSync(file, 'utf8')).toBe('mine');
});

test('of two backups to one target, one is made', async () => {
  const [engine, target] = [await testEngine(), tempDirectory()];
  const outcomes = await Promise.allSettled([engine.backup(target), engine.backup(target)]);
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  await verifyDatabase(target);
});

test('a backup that a crash interrupted does not open, not even as a new store', async () => {
  const path = tempDirectory();
  mkdirSync(join(path, 'unfinished-backup'));
  writeFileSync(join(path, 'unfinished-backup', 'data.mdb'), 'half');
  expect(await codeOf(openEngine({ path }))).toBe('store_corrupt');
});

test('a damaged store yields no backup', async () => {
  const [path, target] = [await largeStore(), tempDirectory()];
  overwrite(path, bytesOf(path).indexOf('value 3456.'), Buffer.from('V'));
  const engine = await testEngine({ path });
  expect(await codeOf(engine.backup(target))).toBe('store_corrupt');
  expect(readdirSync(target)).toEqual([]);
  expect((await waitstate('backup', target, '--compact', '--store', path)).err).toContain('filler/3456');
  expect(readdirSync(target)).toEqual([]);
});

test('a compact backup has the same rows, and none of the space that deleted ones left', async () => {
  const [path, target] = [await largeStore(), tempDirectory()];
  const database = await openOwnedDatabase(path, 'reject');
  const doomed = allRows(database).filter(({ key }, index) => key !== 'format' && index % 10 > 0);
  await database.commit(new Map(doomed.map(({ key }) => [key, undefined])));
  const rows = allRows(database);
  const { code } = await waitstate('backup', target, '--compact', '--store', path).finally(() =>
    database.close(),
  );
  expect([code, readdirSync(target)]).toEqual([0, ['data.mdb']]);
  expect(bytesOf(target).length).toBeLessThan(bytesOf(path).length / 8);
  const copy = await openSharedDatabase(target, { readOnly: true });
  const text = (some) => some.map(({ key, value }) => key + value.toString('hex'));
  expect(text(allRows(copy))).toEqual(text(rows));
  await copy.close();
});

test('closing waits for a backup under way, and refuses a later one', async () => {
  const database = await openOwnedDatabase(await largeStore(), 'reject');
  const target = tempDirectory();
  const backup = database.backup(target);
  expect(readdirSync(target)).toEqual(['unfinished-backup']);
  await database.close();
  expect(await verifyDatabase(target)).toEqual({ rows: LARGE_STORE_ROWS + 1 });
  await backup;
  expect(await codeOf(database.backup(tempDirectory()))).toBe('store_failed');
});
