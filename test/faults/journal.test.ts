import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { connect, openEngine, workflow } from 'waitstate';
import { encodeRow } from '../../src/store/codec.js';
import { FORMAT_ROW } from '../../src/store/format.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { Store } from '../../src/store/store.js';
import { waitstate } from '../cli/support.js';
import { testConnection } from '../connect/support.js';
import { collect } from '../streams/support.js';
import { testEngine } from '../support/engines.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';
import { bytesOf, largeStore } from './stores.js';

const speaker = workflow('speaker').step('speak', async (_, { id, emit }) => {
  await emit(id);
  return { spoke: true };
});
const LATE = ['a', 'b', 'c'];

/** `saved` is in the last snapshot, and the other runs are only in the journal. */
async function killed() {
  const sim = new Simulation({ snapshotInterval: '1m' });
  const first = await sim.open(speaker);
  await first.result(await first.dispatch(speaker, {}, { id: 'saved' }));
  await first.close();
  const engine = await sim.open(speaker);
  const firstEntries = [];
  for (const id of LATE) {
    const before = sim.keys('journal/').length;
    await engine.result(await engine.dispatch(speaker, {}, { id, tags: { late: 'yes' } }));
    await sim.idle();
    firstEntries.push(sim.keys('journal/')[before]);
  }
  sim.crash();
  expect(sim.keys('run/')).toEqual(['run/saved']);
  return { sim, firstEntries };
}

async function onDisk(rows, path = tempDirectory()): Promise<string> {
  const lmdb = openLmdb(path);
  await lmdb.commit(new Map(rows).set('format', encodeRow('format', FORMAT_ROW))).finally(() => lmdb.close());
  return path;
}

const idsIn = async (client, filter = {}) => (await client.list(filter)).runs.map(({ id }) => id).reverse();

describe('the journal of a killed store', () => {
  test.each([
    ['a connection', []],
    ['a backup', ['backup']],
    ['a compact backup', ['backup', '--compact']],
    ['a salvage', ['salvage']],
  ])('is seen by %s', async (_, command) => {
    const source = await onDisk((await killed()).sim.rows);
    const path = command.length > 0 ? tempDirectory() : source;
    if (path !== source)
      expect(await waitstate(...command, path, '--store', source)).toMatchObject({ code: 0 });
    expect((await waitstate('verify', '--store', path)).out).toContain('sound:');
    const connection = await testConnection(path);
    expect(await idsIn(connection, { status: 'completed' })).toEqual(['saved', ...LATE]);
    expect(await idsIn(connection, { tags: { late: 'yes' }, createdAfter: new Date(0) })).toEqual(LATE);
    expect((await connection.stats()).runs.completed).toBe(4);
    expect(await collect(connection.stream('c'))).toMatchObject([{ data: 'c' }]);
  });

  test('is compared with the tables by verify', async () => {
    const { sim } = await killed();
    const store = new Store(sim.disk.open());
    store.streams.putHead('c', { ...store.streams.head('c'), count: 7 });
    await store.commit();
    expect(await waitstate('verify', '--store', await onDisk(sim.rows))).toMatchObject({
      code: 4,
      out: expect.stringContaining('Run "c" counts 7 entries in its stream'),
    });
  });
});

describe.each([
  ['does not match its checksum', (row) => Buffer.from(row).fill(0, 0, 4)],
  ['is missing', () => undefined],
])('an entry that %s', (problem, spoil) => {
  async function damaged(index: number) {
    const { sim, firstEntries } = await killed();
    const key = firstEntries[index];
    const keys = sim.keys('journal/');
    sim.disk.apply(new Map([[key, spoil(sim.rows.get(key))]]));
    return { sim, key, before: keys.indexOf(key), after: keys.length - keys.indexOf(key) - 1 };
  }

  test.each([
    ['small', tempDirectory],
    ['large', largeStore],
  ])('shuts every way into a %s store, and is named', async (_, directory) => {
    const { sim, key } = await damaged(1);
    const [path, target] = [await onDisk(sim.rows, await directory()), tempDirectory()];
    const bytes = bytesOf(path);
    const cause = `journal is damaged: row "${key}" ${problem}`;
    for (const open of [() => openEngine({ path }), () => connect({ path }), () => sim.open(speaker)])
      expect(await rejection(open())).toMatchObject({
        code: 'store_corrupt',
        message: expect.stringContaining(cause),
      });
    for (const command of [['verify'], ['backup', target], ['prune', '--older-than', '0']])
      expect(await waitstate(...command, '--store', path)).toMatchObject({
        code: 4,
        err: expect.stringContaining(cause),
      });
    expect([bytesOf(path).equals(bytes), readdirSync(target)]).toEqual([true, []]);
  });

  test.each([0, 1, 2])('after %i runs leaves those to a salvage, which says so', async (count) => {
    const { sim, before, after } = await damaged(count);
    const path = tempDirectory();
    const { code, out } = await waitstate('salvage', path, '--store', await onDisk(sim.rows));
    expect(code, out).toBe(0);
    expect(out).toMatch(
      new RegExp(`journal is damaged.*before the damage: ${before}\\..*left out: ${after}\\.`),
    );
    const engine = await testEngine({ path, workflows: [speaker] });
    expect(await idsIn(engine)).toEqual(['saved', ...LATE.slice(0, count)]);
    expect(await codeOf(engine.result('c'))).toBe('unknown_run');
    expect(await engine.result(await engine.dispatch(speaker, {}, { id: 'c' }))).toEqual({ spoke: true });
  });
});

test.each([
  [[], ['saved', ...LATE]],
  [[0], ['saved']],
])('with the head and the entries %j damaged, a salvage keeps %j', async (places, ids) => {
  const { sim } = await killed();
  const keys = ['head', ...places.map((place) => sim.keys('journal/')[place])];
  sim.disk.apply(new Map(keys.map((key) => [key, Buffer.from(sim.rows.get(key)).fill(0, 0, 4)])));
  const path = tempDirectory();
  expect(await waitstate('salvage', path, '--store', await onDisk(sim.rows))).toMatchObject({ code: 0 });
  expect(await idsIn(await testConnection(path))).toEqual(ids);
});
