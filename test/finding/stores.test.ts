import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { type Client, workflow } from 'waitstate';
import { rowsUnder } from '../../src/store/audit/scan.js';
import { auditStore } from '../../src/store/audit.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { needsUpgrade } from '../../src/store/format.js';
import { sortable } from '../../src/store/keys.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { openSharedDatabase } from '../../src/store/open.js';
import { Store } from '../../src/store/store.js';
import { pageReading } from '../../src/views/finding/page.js';
import { waitstate } from '../cli/support.js';
import { site, testConnection, warnings } from '../connect/support.js';
import { copyOf, upgradedCopyOf } from '../format/engine.js';
import { QUEUES, workflowsOf } from '../format/workflows.js';
import { countsOf, muteWarnings } from '../scheduling/support.js';
import { testEngine } from '../support/engines.js';
import { Simulation, simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';
import { expectSound, follower, idsOf, planner, tally } from './support.js';

describe('a store of format 1', () => {
  beforeEach(muteWarnings);

  async function released() {
    const path = copyOf(1, tempDirectory());
    const database = await openSharedDatabase(path, { readOnly: true, anyFormat: true });
    const rows = new Map(Array.from(rowsUnder(database, ''), ({ key, value }) => [key, Buffer.from(value)]));
    await database.close();
    return { rows, connection: await testConnection(await upgradedCopyOf(1, tempDirectory())) };
  }

  /** Questions whose answers do not change as the runs go on, and those answers by `status` alone. */
  async function questionsFor(client: Client) {
    const { runs } = await client.list({ limit: 1000 });
    const { waitingFor } = await client.status('wait/waiting');
    const idsWhere = (test) => runs.filter(test).map(({ id }) => id);
    return [
      [{ parentId: 'heirs/waiting' }, idsWhere(({ parentId }) => parentId === 'heirs/waiting')],
      [{ dependencyOf: 'wait/waiting' }, idsWhere(({ id }) => waitingFor.includes(id))],
      [{ dependsOn: waitingFor[0], idContains: 'wait/waiting' }, ['wait/waiting']],
      [{ waitType: (await client.status('gate/waiting')).waitType, workflow: 'gate' }, ['gate/waiting']],
      [{ finishedAfter: new Date(0), workflow: 'gate' }, ['gate/cancelled', 'gate/failed']],
      [{ createdAfter: new Date(0), workflow: 'delay' }, idsWhere((run) => run.workflow === 'delay')],
    ];
  }

  test('gives the same answers after its upgrade, wherever the first open is killed', async () => {
    const { rows, connection } = await released();
    const questions = await questionsFor(connection);
    for (const [filter, ids] of questions) {
      expect(ids).not.toEqual([]);
      expect(await idsOf(connection, filter)).toEqual(ids);
    }
    for (const key of rows.keys()) if (key.startsWith('inbox/')) rows.delete(key);
    const { workflows } = workflowsOf('new');
    let halfway = 0;
    for (let commit = 1, hasCrashed = true; hasCrashed; commit++) {
      const sim = new Simulation({ queues: QUEUES });
      sim.disk.apply(rows);
      sim.clock.batchSize = 2;
      let commits = 0;
      sim.onCommit = () => ++commits === commit && sim.crash();
      void sim.open(...workflows);
      await sim.idle();
      hasCrashed = commits >= commit;
      const ask = () => {
        const store = new Store(sim.disk.open());
        for (const [{ waitType, ...rest }, ids] of questions) {
          const filter = { ...rest, waitType: waitType && [waitType] };
          expect(pageReading({ filter, limit: 100 })({ store }).runs.map(({ id }) => id)).toEqual(ids);
        }
        expectSound(sim);
      };
      sim.onCommit = () => {};
      if (needsUpgrade(sim.disk.open())) halfway++;
      else ask();
      await sim.open(...workflows);
      ask();
    }
    expect(halfway).toBeGreaterThan(2);
  });

  test('has its descendants cancelled by a command that was queued before the upgrade', async () => {
    const path = copyOf(1, tempDirectory());
    const [child] = await idsOf((await released()).connection, { parentId: 'child/waiting' });
    const key = `inbox/${sortable(2 ** 42)}old-sender`;
    const lmdb = openLmdb(path);
    const row = encodeRow(key, { type: 'cancelTree', id: 'child/waiting', at: Date.now() });
    await lmdb.commit(new Map([[key, row]])).finally(() => lmdb.close());
    const engine = await testEngine({ path, queues: QUEUES });
    expect((await until(engine, child, 'cancelled')).parentId).toBe('child/waiting');
  });
});

describe('damage', () => {
  const asking = workflow('ask').waitForApproval();
  const FILTERS = [
    { tags: { a: 'b' } },
    { parentId: 'p' },
    { dependsOn: 'p' },
    { waitType: 'approval' },
    { createdAfter: new Date(0) },
  ];
  const answersOf = (client) => Promise.all(FILTERS.map((filter) => idsOf(client, filter)));
  const isIndexRow = (key: string) => /^(tag|child|dependents?|gate|times)\//.test(key);
  const spoiled = (row) => Buffer.from(row).fill(0, 0, 4);

  async function fill(engine) {
    await engine.result(await engine.dispatch(planner, { items: [{}] }, { id: 'p', tags: { a: 'b' } }));
    await until(
      engine,
      await engine.dispatch(follower, { on: ['p', 'ask'] }, { id: 'f' }),
      'waiting_for_workflows',
    );
    await until(engine, await engine.dispatch(asking, {}, { id: 'ask' }), 'waiting_for_signal');
  }

  test.each([
    ['tag/', 'by tag'],
    ['child/', 'by parent'],
    ['dependents/', 'by dependency'],
    ['gate/', 'by gate'],
    ['times/', 'by time'],
  ])('verify finds a missing or stray row under %s', async (prefix, index) => {
    const { sim, engine } = await simulate();
    await fill(engine);
    sim.crash();
    const [key] = sim.keys(prefix);
    const row = sim.rows.get(key);
    sim.disk.apply(new Map([[key, undefined]]));
    expect([...auditStore(sim.disk.open())][0]).toContain(`lacks its entry in the index ${index}`);
    const stray = `${key.slice(0, -1)}9`;
    sim.disk.apply(
      new Map([
        [key, row],
        [stray, encodeRow(stray, decodeRow(key, row))],
      ]),
    );
    expect([...auditStore(sim.disk.open())][0]).toContain(JSON.stringify(stray));
  });

  test('a bad row of an index hides no run and stops no engine, and salvage builds it again', async () => {
    const seen = warnings();
    const { path, engine, reopen, connection } = await site(planner, follower, asking);
    await fill(engine);
    const answers = await answersOf(engine);
    await Promise.all([engine.close(), connection.close()]);
    const database = openLmdb(path);
    const rows = [...rowsUnder(database, '')].filter(({ key }) => isIndexRow(key));
    await database.commit(new Map(rows.map(({ key, value }) => [key, spoiled(value)])));
    await database.close();

    const copy = join(tempDirectory(), 'copy');
    expect(await waitstate('salvage', copy, '--store', path)).toMatchObject({ code: 0 });
    expect(await answersOf(await testConnection(copy))).toEqual(answers);

    const damaged = await reopen();
    expect(await answersOf(damaged)).toEqual(answers);
    expect(await damaged.cancelMany({ createdAfter: new Date(0) })).toMatchObject({
      matched: 4,
      changed: 3,
      skipped: 1,
    });
    expect(await countsOf(damaged, 'ask')).toEqual({ cancelled: 1 });
    expect(seen.join()).toContain('times/0/');
  });

  test('a damaged run is named by a page, and passed over by a bulk call', async () => {
    warnings();
    const { sim, engine: first } = await simulate();
    for (const id of ['a', 'b']) await first.dispatch(asking, {}, { id, tags: { a: 'b' } });
    await sim.idle();
    sim.disk.apply(new Map([['run/a', spoiled(sim.rows.get('run/a'))]]));
    const engine = await sim.open(asking);
    expect(await engine.list({ tags: { a: 'b' } })).toMatchObject({ runs: [{ id: 'b' }], damaged: ['a'] });
    expect(await engine.cancelMany({ tags: { a: 'b' } })).toEqual(tally(1, 1));
  });
});
