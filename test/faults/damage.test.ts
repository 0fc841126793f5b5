import { readdirSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { open } from 'lmdb';
import { describe, expect, test } from 'vitest';
import { connect, openEngine } from 'waitstate';
import { quote } from '../../src/contract/text.js';
import { DataFile } from '../../src/store/data-file.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { openOwnedDatabase, openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { PageWalk } from '../../src/store/page-walk.js';
import { settings } from '../property/settings.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';
import {
  allRows,
  bytesOf,
  dataPath,
  headerOf,
  LARGE_STORE_ROWS,
  largeStore,
  note,
  overwrite,
  rowsOf,
  smallStore,
  spoilRows,
  storeWith,
} from './stores.js';

/** Every way in gives this code, and leaves the data file as it was. */
async function expectRefusal(path, code, message) {
  const before = bytesOf(path);
  expect(await rejection(openEngine({ path }))).toMatchObject({
    code,
    message: expect.stringMatching(message),
  });
  expect(await codeOf(openSharedDatabase(path, { readOnly: false }))).toBe(code);
  expect(await codeOf(verifyDatabase(path))).toBe(code);
  expect(await codeOf(openEngine({ path })), 'a refusal frees the lock').toBe(code);
  expect(bytesOf(path).equals(before)).toBe(true);
}

/**
 * Damage may fall on bytes that are not in use, or within one run's row, which verifying then names. In both
 * cases every other row is there, and the store can be written to.
 */
async function damageLab() {
  const path = await smallStore();
  const original = bytesOf(path);
  const reader = await openSharedDatabase(path, { readOnly: true });
  const fingerprint = (database) => allRows(database).map(({ key, value }) => key + value.toString('hex'));
  const rows = fingerprint(reader);
  await reader.close();
  const outcomes = { refused: 0, unharmed: 0, confined: 0 };
  const examine = async (bytes: Buffer) => {
    writeFileSync(dataPath(path), bytes);
    const database = await openOwnedDatabase(path, 'reject').catch((error) => {
      expect(error.code, error.stack).toBe('store_corrupt');
      expect(bytesOf(path).equals(bytes)).toBe(true);
    });
    if (!database) return void outcomes.refused++;
    const found = fingerprint(database);
    const changed = allRows(database).filter((_, index) => found[index] !== rows[index]);
    outcomes[changed.length === 0 ? 'unharmed' : 'confined']++;
    try {
      expect(found).toHaveLength(rows.length);
      expect(changed.map(({ key }) => key)).toEqual(
        changed
          .slice(0, 1)
          .map(() =>
            expect.stringMatching(
              /^(run|part|mail|inherited|status|timer|namer|suspect|receipt|heirs|child|dependents?|value|tag|gate|times|match|census|queue)\//,
            ),
          ),
      );
      await database.commit(
        rowsOf([
          ['later', 'x'.repeat(5000)],
          ['run/later', 1],
        ]),
      );
    } finally {
      await database.close();
    }
    if (changed.length === 0) expect(await verifyDatabase(path)).toEqual({ rows: rows.length + 2 });
    else
      expect((await rejection(verifyDatabase(path))).message).toContain(
        `row ${quote(changed[0].key)} does not`,
      );
  };
  const file = new DataFile(path);
  const free = [...new PageWalk(file, file.header()).freePages()].flatMap((runs) => [...runs]);
  file.close();
  const isFree = (page: number) => free.some(({ first, end }) => page >= first && page < end);
  return { original, examine, outcomes, isFree, ...headerOf(path) };
}

describe('a small store', () => {
  test('cut at any length is refused, unless only free pages went', async () => {
    const { original, examine, outcomes, pageBytes } = await damageLab();
    for (const length of [1, 100, pageBytes + 100, original.length - 1])
      await examine(original.subarray(0, length));
    for (let length = 0; length < original.length; length += pageBytes / 2)
      await examine(original.subarray(0, length));
    expect(outcomes.refused).toBeGreaterThan(outcomes.unharmed);
  });

  test.each([0x00, 0xff])(
    'with any one page filled with %i is refused, or harmed in one run at most',
    async (byte) => {
      const { original, examine, outcomes, pageBytes } = await damageLab();
      for (let start = 0; start < original.length; start += pageBytes)
        await examine(Buffer.from(original).fill(byte, start, start + pageBytes));
      expect(outcomes.refused).toBeGreaterThan(10);
    },
  );

  test('with a changed byte is refused, or harmed in one run at most', async () => {
    const { original, examine, outcomes, isFree, pageBytes, lastPage } = await damageLab();
    // The start of a page is where a change misleads LMDB most.
    const inPage = fc.oneof(fc.nat(63), fc.nat(pageBytes - 1));
    const page = fc
      .integer({ min: 2, max: Math.min(lastPage, original.length / pageBytes - 1) })
      // The journal leaves many free pages, where a change shows nothing.
      .filter((number) => !isFree(number));
    const change = fc.noBias(fc.tuple(page, inPage, fc.integer({ min: 1, max: 255 })));
    for (const [page, offset, mask] of fc.sample(change, settings(400))) {
      const bytes = Buffer.from(original);
      bytes[page * pageBytes + offset] ^= mask;
      await examine(bytes);
    }
    expect(outcomes.refused).toBeGreaterThan(50);
    expect(outcomes.confined).toBeGreaterThan(10);
  });

  test('with bad rows of single runs opens, and verifying and backups name each', async () => {
    const path = await smallStore();
    await spoilRows(path, 'run/note 1', 'part/note 16\0bulk');
    await using connection = await connect({ path });
    await using engine = await openEngine({ path });
    expect(await engine.result('note 2')).toMatchObject({ kept: true });
    expect(await codeOf(connection.status('note 1'))).toBe('store_corrupt');
    for (const call of [() => verifyDatabase(path), () => connection.backup(tempDirectory())])
      expect((await rejection(call())).message).toMatch(/2 rows .*note 16.*"run\/note 1".*waitstate salvage/);
  });

  test.each([
    'mail',
    'inherited',
    'status',
    'timer',
    'census',
    'namer',
    'suspect',
    'receipt',
    'heirs',
    'inbox',
    'reply',
  ])('with a bad row under %s/ opens, and verifying names it', async (table) => {
    gatherWarnings();
    const path = await smallStore();
    const database = await openOwnedDatabase(path, 'reject');
    await database.commit(new Map([[`${table}/spoilt`, Buffer.from('no checksum')]]));
    await database.close();
    expect((await rejection(verifyDatabase(path))).message).toContain(`${table}/spoilt`);
    await using engine = await openEngine({ path });
    expect(await engine.result('note 2')).toMatchObject({ kept: true });
  });

  test.each(['head', `plan/note\0${'1'.padStart(14, '0')}`])('with a bad row %s is refused', async (key) => {
    const path = await smallStore();
    await spoilRows(path, key);
    await expectRefusal(
      path,
      'store_corrupt',
      new RegExp(`"${key.split('\0')[0]}.*" does not match.*waitstate salvage`),
    );
  });

  test("with a changed length of a run's row is refused, since a write would spread that", async () => {
    const path = await smallStore();
    const bytes = bytesOf(path);
    for (const { index } of bytes.toString('latin1').matchAll(/run\/note 25/g))
      if (bytes.readUInt32LE(index - 8) > 64) overwrite(path, index - 8, Buffer.from([bytes[index - 8] - 4]));
    await expectRefusal(path, 'store_corrupt', /page \d+ of data.mdb is not valid/);
  });

  test('with any byte of either header inverted is refused or unharmed', async () => {
    const { original, examine, outcomes, pageBytes } = await damageLab();
    for (let index = 0; index < 2 * 168; index++) {
      const bytes = Buffer.from(original);
      bytes[(index % 2) * pageBytes + (index >> 1)] ^= 0xff;
      await examine(bytes);
    }
    expect(outcomes.refused).toBeGreaterThan(50);
  });
});

describe('a large store', () => {
  test.each([0.1, 0.5, 0.99])('cut to %d of its length is refused', async (share) => {
    const path = await largeStore();
    truncateSync(dataPath(path), Math.floor(bytesOf(path).length * share));
    await expectRefusal(path, 'store_corrupt', /cut short/);
  });

  test('opens without reading every row, and verifying finds a changed one', async () => {
    const path = await largeStore();
    overwrite(path, bytesOf(path).indexOf('value 3456.'), Buffer.from('V'));
    await (await openOwnedDatabase(path, 'reject')).close();
    expect(await rejection(verifyDatabase(path))).toMatchObject({
      code: 'store_corrupt',
      message: expect.stringContaining('filler/3456'),
    });
  });

  test.each([
    ['a changed run', (path, at) => overwrite(path, at, Buffer.from('N'))],
    [
      'a run on a wiped page',
      (path, at) => {
        const { pageBytes } = headerOf(path);
        overwrite(path, at - (at % pageBytes), Buffer.alloc(pageBytes));
      },
    ],
  ])('gives store_corrupt when %s is read', async (_, damage) => {
    const path = await largeStore();
    const first = await testEngine({ path });
    const run = async (id) => first.result(await first.dispatch(note, { text: `needle ${id}.` }, { id }));
    await Promise.all(Array.from({ length: 300 }, (_, index) => run(`${index}`)));
    await first.close();
    const bytes = bytesOf(path);
    // Free pages hold earlier copies.
    for (const { index } of bytes.toString('latin1').matchAll(/needle 200\./g)) damage(path, index);
    const engine = await testEngine({ path });
    engine.on('error', () => {});
    expect(await codeOf(engine.status('200'))).toBe('store_corrupt');
  });

  test('is verified a little at a time, while its owner goes on writing', async () => {
    const path = await largeStore();
    const engine = await testEngine({ path });
    const reports = [];
    let turns = 0;
    let isVerifying = true;
    const busy = (async () => {
      while (isVerifying) await engine.dispatch(note);
    })();
    const { rows } = await verifyDatabase(path, (progress) => {
      reports.push({ ...progress, turns });
      setImmediate(() => turns++);
    }).finally(() => {
      isVerifying = false;
    });
    await busy;
    expect(rows).toBeGreaterThan(LARGE_STORE_ROWS);
    expect(reports.length).toBeGreaterThan(10);
    expect(reports.at(-1)).toEqual({ checkedRows: rows, totalRows: rows, turns: reports.length - 1 });
  });
});

test('a sound file that ends before its last page is accepted', async () => {
  const path = await largeStore();
  const database = await openOwnedDatabase(path, 'reject');
  for (const round of [1, 2, 3]) await database.commit(rowsOf([['round', round]]));
  // Taken from the end of the file, and freed before they are written.
  const lmdb = open({ path, overlappingSync: false, encoding: 'binary', keyEncoding: 'binary' });
  lmdb.transactionSync(() => {
    lmdb.putSync(Buffer.from('round'), rowsOf([['round', 4]]).get('round'));
    lmdb.putSync(Buffer.from('round trip'), Buffer.alloc(1_000_000));
    lmdb.removeSync(Buffer.from('round trip'));
  });
  await lmdb.close();
  await database.close();
  const { lastPage, pageBytes } = headerOf(path);
  expect(bytesOf(path).length).toBeLessThan(lastPage * pageBytes);
  expect(await verifyDatabase(path)).toEqual({ rows: LARGE_STORE_ROWS + 2 });
  // Only a full check would see this.
  overwrite(path, bytesOf(path).indexOf('value 3456.'), Buffer.from('V'));
  await (await openOwnedDatabase(path, 'reject')).close();
});

test('an emptied data file is not a new store', async () => {
  const path = await smallStore();
  truncateSync(dataPath(path));
  await expectRefusal(path, 'store_corrupt', /cut short, to 0 bytes/);
});

test('a deleted data file is not a new store', async () => {
  const path = await smallStore();
  rmSync(dataPath(path));
  expect(await rejection(openEngine({ path }))).toMatchObject({
    code: 'store_corrupt',
    message: expect.stringContaining('data.mdb is missing'),
  });
  expect(await codeOf(openSharedDatabase(path, { readOnly: true }))).toBe('store_corrupt');
  expect(readdirSync(path)).not.toContain('data.mdb');
});

test('a data file deleted under a live engine stops it, with nothing more acknowledged', async () => {
  const path = tempDirectory();
  const engine = await testEngine({ path });
  engine.on('error', () => {});
  rmSync(dataPath(path));
  expect(await codeOf(engine.dispatch(note))).toBe('store_failed');
});

test('a data file that is replaced between two commits stops the engine at the second', async () => {
  const path = tempDirectory();
  const engine = await testEngine({ path });
  engine.on('error', () => {});
  const copy = join(tempDirectory(), 'copy');
  await engine.backup(copy);
  await engine.result(await engine.dispatch(note));
  renameSync(dataPath(copy), dataPath(path));
  expect(await codeOf(engine.dispatch(note))).toBe('store_failed');
});

test('an engine whose directory is moved goes on, and stops once that is deleted', async () => {
  const [path, moved] = [join(tempDirectory(), 'store'), join(tempDirectory(), 'moved')];
  const engine = await testEngine({ path });
  engine.on('error', () => {});
  renameSync(path, moved);
  const id = await engine.dispatch(note);
  await engine.result(id);
  expect(await engine.status(id)).toMatchObject({ status: 'completed' });
  rmSync(moved, { recursive: true });
  expect(await codeOf(engine.dispatch(note))).toBe('store_failed');
});

test('a file that is no database is refused', async () => {
  await expectRefusal(storeWith(Buffer.from('id,name\r\n'.repeat(5000))), 'store_corrupt', /another program/);
});

describe.each([true, false])("another program's LMDB store (overlappingSync: %s)", (overlappingSync) => {
  test.each([
    ['with no rows', () => {}],
    ['with rows', (lmdb) => lmdb.put('user', { name: 'x' })],
    ['with a key named format', (lmdb) => lmdb.put('format', { product: 'waitstate', version: 1 })],
    ['with a named database', (lmdb) => lmdb.openDB('users').put(1, 'x')],
  ])('%s is refused', async (_, fill) => {
    const path = tempDirectory();
    const lmdb = open({ path, overlappingSync });
    await fill(lmdb);
    await lmdb.close();
    await expectRefusal(path, 'store_corrupt', /The store is damaged/);
  });
});

test.each([
  [{ product: 'waitstate', version: 4 }, 'store_too_new', /format 4/],
  [{ product: 'waitstate', version: 'two' }, 'store_corrupt', /format row/],
  [{ product: 'other', version: 1 }, 'store_corrupt', /format row/],
  [null, 'store_corrupt', /format row/],
])('the format row %j gives %s', async (format, code, message) => {
  const path = await smallStore();
  const lmdb = openLmdb(path);
  await lmdb.commit(rowsOf([['format', format]]).set('in a future encoding', Buffer.from('?')));
  await lmdb.close();
  await expectRefusal(path, code, message);
});
