import { expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { z } from 'zod';
import { auditStore } from '../../src/store/audit.js';
import { countsOf, range } from '../scheduling/support.js';
import { reopenable } from '../support/engines.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';

const link = workflow('link').waitForWorkflows('after', { resultKey: '_results' });
const other = workflow('other');
const even = workflow('even', { input: z.object({ n: z.number().refine(async (n) => n % 2 === 0) }) });

/** Each waits for the next, which is made later. */
const chain = (count) =>
  range(count).map((n) => ({ workflow: link, id: n, input: { after: n + 1 < count ? [n + 1] : [] } }));

async function smallPages(size = 4) {
  const sim = new Simulation();
  sim.clock.batchSize = size;
  return { sim, engine: await sim.open(link, other, even) };
}

test('all or none after a crash at any commit, and none finds another missing', async () => {
  const outcomes = new Set();
  for (let commits = 1, left = 0; left <= 0; commits++) {
    const { sim, engine } = await smallPages(1);
    left = commits;
    sim.onCommit = () => --left === 0 && sim.crash();
    void engine.dispatchMany(chain(10));
    await sim.idle();
    sim.onCommit = () => {};
    expect([...auditStore(sim.disk.open())]).toEqual([]);
    outcomes.add(JSON.stringify(await countsOf(await sim.open(link), 'link')));
    expect([...sim.keys('batch/'), ...sim.keys('entries/')]).toEqual([]);
  }
  expect([...outcomes]).toEqual(['{}', '{"completed":10}']);
});

test.each([3, 100])('of %i entries, one conflict or bad input refuses all', async (count) => {
  const { sim, engine } = await smallPages();
  await engine.dispatch(other, {}, { id: count - 1 });
  await expect(engine.dispatchMany(chain(count))).rejects.toMatchObject({
    code: 'id_conflict',
    index: count - 1,
  });
  const entries = range(count).map((n) => ({ workflow: even, input: { n: 2 * n } }));
  for (const [bad, code] of [
    [{ workflow: even, input: { n: 1 } }, 'invalid_input'],
    [{ workflow: 'typo' }, 'unknown_workflow'],
    [{ workflow: other, ids: 1 }, 'invalid_argument'],
    [null, 'invalid_argument'],
  ])
    await expect(engine.dispatchMany([...entries, bad])).rejects.toMatchObject({ code, index: count });
  expect(sim.keys('run/')).toHaveLength(1);
  const ids = await engine.dispatchMany([...entries, { workflow: other, id: count - 1 }]);
  expect(sim.keys('run/').sort()).toEqual(ids.map((id) => `run/${id}`).sort());
});

test('of two calls that race for an id, one starts nothing', async () => {
  const { sim, engine } = await smallPages();
  const rivals = range(60).map((n) => ({ workflow: other, id: n + 59 }));
  const both = await Promise.allSettled([engine.dispatchMany(chain(60)), engine.dispatchMany(rivals)]);
  await sim.idle();
  expect(both.flatMap(({ reason }) => reason?.code ?? [])).toEqual(['id_conflict']);
  expect(sim.keys('run/')).toHaveLength(60);
  expect(sim.keys('entries/')).toEqual([]);
});

test('a connection starts them with an engine, and queues them without', async () => {
  const path = tempDirectory();
  const open = reopenable({ path });
  const engine = await open(link, other);
  const connection = await connect({ path });
  onTestFinished(() => connection.close());
  const ids = await connection.dispatchMany(chain(600));
  expect(await connection.status(ids[599])).toBeDefined();
  await connection.result(ids[0]);
  await engine.close();
  await expect(connection.dispatchMany([{ workflow: other, id: 1 }])).rejects.toMatchObject({
    code: 'id_conflict',
  });
  const [id] = await connection.dispatchMany([{ workflow: 'other', input: { n: 1 } }]);
  const result = connection.result(id);
  await open(link, other);
  expect(await result).toEqual({ n: 1 });
});
