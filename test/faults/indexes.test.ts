import { describe, expect, test } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { decodeRow } from '../../src/store/codec.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { INDEXES } from '../../src/store/mending/indexes.js';
import { Store } from '../../src/store/store.js';
import { waitstate } from '../cli/support.js';
import { testConnection } from '../connect/support.js';
import { Disk } from '../simulation/disk.js';
import { testEngine } from '../support/engines.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';
import { allRows, bytesOf, spoilRows } from './stores.js';

const HOUR = 3_600_000;
const CROWD = 17;
const queues = {
  metered: { rateLimit: { limit: 2, per: '1h' }, perKey: { rateLimit: { limit: 1, per: '1h' } } },
};
const flipped = (row) => Buffer.from(row).map((byte, index) => (index === row.length - 1 ? byte ^ 1 : byte));

/** Has a row in every index, and notes when each step starts. */
async function busy(options = {}) {
  const sim = new Simulation({ queues, ...options });
  const starts = [];
  const note = ({ name }) => void starts.push(`${name} at ${Math.floor(sim.elapsed / HOUR)}`);
  const work = (state, { attempt }) => {
    note(state);
    if (state.name === 'a1' && attempt === 1) throw new RetryAfterError('Busy.', '2h', { holdQueue: true });
  };
  const workflows = [
    workflow('queued').step('work', work, { queue: 'metered', queueKey: ({ name }) => name[0] }),
    workflow('sleeper').delay('3h').step('wake', note),
    workflow('parent')
      .runWorkflow(workflow('child').step('speak', (_, { emit }) => emit('hello')))
      .waitForApproval(),
    workflow('follower').waitForWorkflow('after'),
  ];
  const engine = await sim.open(...workflows);
  for (const name of ['a1', 'b1', 'a2', 'b2', 'c1', 'd1', 'c2']) await engine.dispatch('queued', { name });
  await engine.dispatch('sleeper', { name: 'sleeper' }, { id: 'sleeper' });
  for (let index = 0; index < CROWD; index++) await engine.dispatch('follower', { after: 'sleeper' });
  await engine.dispatch('parent', {}, { id: 'parent', tags: { a: 'b' } });
  await sim.idle();
  return { sim, engine, starts, reopen: () => sim.open(...workflows) };
}

/** All that a user sees of those runs from here on. It reads every index. */
async function story({ sim, starts }, engine) {
  const { queues } = await engine.stats();
  const found = [];
  for (const filter of [{}, { tags: { a: 'b' } }, { parentId: 'parent' }, { waitType: 'approval' }])
    found.push((await engine.list(filter)).runs.map(({ workflow }) => workflow));
  const [child] = (await engine.list({ parentId: 'parent' })).runs;
  found.push((await engine.list({ dependsOn: child.id })).runs.map(({ id }) => id));
  const stream = engine.stream('parent', { descendants: true });
  const { data } = (await stream.next()).value;
  await stream.return();
  await sim.advance(12 * HOUR);
  const { runs } = await engine.stats();
  return { queued: queues.metered.queued, found, data, starts, runs };
}

describe.each([...INDEXES.keys()])('a bad row under %s', (table) => {
  test.each([
    ['before an open', {}, true],
    ['under a running engine', { workingSet: 1 }, false],
  ])('%s changes nothing that runs do', async (_, options, reopens) => {
    gatherWarnings();
    const sound = await busy(options);
    const count = sound.sim.keys(table).length;
    const expected = await story(sound, reopens ? await sound.reopen() : sound.engine);
    expect([count > 0, expected.runs.completed]).toEqual([true, 9 + CROWD]);
    for (let index = 0; index < count; index++) {
      const site = await busy(options);
      const { sim } = site;
      const key = sim.keys(table)[index];
      sim.disk.apply(new Map([[key, flipped(sim.rows.get(key))]]));
      expect(await story(site, reopens ? await site.reopen() : site.engine), key).toEqual(expected);
      // A running engine has its counts in memory, so only the next one reads those rows.
      await site.reopen();
      expect([...auditStore(sim.disk.open())], key).toEqual([]);
    }
  });

  test.each(['a changed key', 'a stray row'])(
    'from %s is put right, in the commit after it is met',
    async (how) => {
      gatherWarnings();
      const { sim } = await busy();
      sim.crash();
      for (const key of sim.keys(table)) {
        const disk = new Disk();
        disk.apply(sim.rows);
        disk.apply(new Map([[`${key}0`, sim.rows.get(key)]]));
        if (how === 'a changed key') disk.apply(new Map([[key, undefined]]));
        const store = new Store({ ...disk.open(), damagedIndexes: [table] });
        await store.commit();
        expect([...auditStore(disk.open())], key).toEqual([]);
        // The others hold an estimate, or a time that no record has.
        if (!/^(ready|arrival|holdEnd|rate|census)\//.test(key))
          expect(decodeRow(key, disk.rows.get(key))).toEqual(decodeRow(key, sim.rows.get(key)));
      }
    },
  );
});

test('with every row of every index bad, the store opens and each run ends', async () => {
  gatherWarnings();
  const site = await busy();
  const { sim } = site;
  const keys = [...INDEXES.keys()].flatMap((table) => sim.keys(table));
  sim.disk.apply(new Map(keys.map((key) => [key, flipped(sim.rows.get(key))])));
  expect((await story(site, await site.reopen())).runs.completed).toBe(9 + CROWD);
  expect([...auditStore(sim.disk.open())].join()).toBe('');
});

test('a bad row is rebuilt beneath a journal, which stays on top of it', async () => {
  gatherWarnings();
  const [sound, site] = [await busy({ snapshotInterval: 1 }), await busy({ snapshotInterval: 1 })];
  for (const one of [sound, site]) {
    await one.engine.close();
    const engine = await one.reopen();
    await engine.dispatch('queued', { name: 'c3' });
    await engine.dispatch('sleeper', { name: 'another' });
    expect(one.sim.keys('journal/')).not.toEqual([]);
  }
  const { sim } = site;
  const keys = ['census/', 'timer/', 'queue/', 'ready/', 'line/'].flatMap((table) => sim.keys(table));
  sim.disk.apply(new Map(keys.map((key) => [key, flipped(sim.rows.get(key))])));
  expect(await story(site, await site.reopen())).toEqual(await story(sound, await sound.reopen()));
  expect([...auditStore(sim.disk.open())]).toEqual([]);
});

test('a busy run whose entry by status has another key does not keep a store shut', async () => {
  gatherWarnings();
  const sim = new Simulation();
  const flow = (handler) => workflow('flow').step('work', handler);
  await (await sim.open(flow(() => new Promise(() => {})))).dispatch('flow', {}, { id: 'busy' });
  await sim.idle();
  const [key] = sim.keys('status/');
  sim.disk.apply(
    new Map([
      [key.replace('running', 'runnimg'), sim.rows.get(key)],
      [key, undefined],
    ]),
  );
  expect(await (await sim.open(flow(() => ({ done: true })))).result('busy')).toEqual({ done: true });
});

describe('in a store on disk', () => {
  const job = workflow('job').step('work', () => ({ done: true }), { queue: 'one' });
  const napper = workflow('napper').delay('1h');
  const options = { workflows: [job, napper], queues: { one: {} } };

  async function stopped() {
    const path = tempDirectory();
    const engine = await testEngine({ path, ...options });
    await engine.pauseQueue('one');
    await engine.dispatch(job, {}, { id: 'job' });
    await until(engine, await engine.dispatch(napper, {}, { id: 'napper' }), 'sleeping');
    await engine.close();
    const lmdb = openLmdb(path);
    const rows = allRows(lmdb);
    await lmdb.close();
    return { path, rowUnder: (table) => rows.findLast(({ key }) => key.startsWith(table)) };
  }

  test("a connection reads past a queue's bad row, and an engine mends it and says what is lost", async () => {
    const warnings = gatherWarnings();
    const { path, rowUnder } = await stopped();
    await spoilRows(path, rowUnder('queue/').key, 'census/job');
    const bytes = bytesOf(path);
    const stats = await (await testConnection(path)).stats();
    expect(stats).toMatchObject({ runs: { running: 1 }, queues: { one: { queued: 1 } } });
    expect(bytesOf(path).equals(bytes)).toBe(true);
    const engine = await testEngine({ path, ...options });
    expect(await engine.result('job')).toEqual({ done: true });
    expect((await waitstate('verify', '--store', path)).out).toContain('sound:');
    expect(warnings).toContainEqual(expect.stringMatching(/^WAITSTATE_DAMAGED.*queue\/.*rebuilt.*paused/));
  });

  test('a timer whose key has moved is put back at the open', async () => {
    gatherWarnings();
    const { path, rowUnder } = await stopped();
    const { key, value } = rowUnder('timer/');
    const lmdb = openLmdb(path);
    const writes = new Map([
      [key.replace('timer/0', 'timer/1'), value],
      [key, undefined],
    ]);
    await lmdb.commit(writes).finally(() => lmdb.close());
    await (await testEngine({ path, ...options })).close();
    expect((await waitstate('verify', '--store', path)).out).toContain('sound:');
  });
});
