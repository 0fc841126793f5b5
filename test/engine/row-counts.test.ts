// What the main workloads cost the store. A feature that adds to these counts has to say why here.
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import type { Database } from '../../src/store/database.js';
import { Disk } from '../simulation/disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { startOn } from '../support/start.js';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const increment = ({ value }) => ({ value: value + 1 });

const steps = workflow<{ value: number }>('steps')
  .step('one', increment)
  .step('two', increment)
  .step('three', increment);
const node = workflow<{ parents: string[] }>('node')
  .waitForWorkflows('parents', { resultKey: '_outputs', ifMissing: 'wait' })
  .step('add', () => ({ value: 1 }));
const agent = workflow('agent').script('think', async (_, run) => {
  for (const turn of range(50)) await run.step('model', () => turn);
});

const listener = workflow('listener').script('listen', async (_, run) => {
  for (const _turn of range(100)) await run.waitForSignal('go');
});

/** Rows read and written for each run, from the first dispatch to the close. The pause before that may take a snapshot too. */
async function costOf(count: number, dispatch) {
  const [clock, disk] = [new ManualClock(), new Disk()];
  const environment = clock.environment();
  const rows = { read: 0, written: 0, journal: 0 };
  const inner = disk.open(async (writes) => disk.apply(writes));
  const database: Database = {
    ...inner,
    get(key) {
      rows.read++;
      return inner.get(key);
    },
    scan(range) {
      const page = inner.scan(range);
      rows.read += Math.max(1, page.length);
      return page;
    },
    commit(writes) {
      for (const [key, row] of writes)
        if (!key.startsWith('journal/')) rows.written++;
        else if (row) rows.journal++;
      return inner.commit(writes);
    },
  };
  const engine = await startOn(database, environment, { workflows: [steps, node, agent, listener] });
  await clock.idle();
  Object.assign(rows, { read: 0, written: 0, journal: 0 });
  let completed = 0;
  engine.on('completed', () => completed++);
  await Promise.all(range(count).map((index) => dispatch(engine, index, clock)));
  await clock.advance(100);
  expect(completed).toBe(count);
  await engine.close();
  const each = (total: number) => Math.round((10 * total) / count) / 10;
  return { read: each(rows.read), written: each(rows.written), commits: rows.journal };
}

test('a run of three steps writes its record, and shares its rows in the indexes', async () => {
  const cost = await costOf(500, (engine, value) => engine.dispatch(steps, { value }));
  expect(cost).toMatchInlineSnapshot(`
    {
      "commits": 7,
      "read": 0.1,
      "written": 1.1,
    }
  `);
});

test('a run of a graph also writes the list of its dependents, and looks for ids that others chose', async () => {
  const WIDTH = 50;
  const parentsOf = (index: number) =>
    index < WIDTH
      ? []
      : [0, 1, 2].map((next) => `n${index - WIDTH - (index % WIDTH) + ((index + next) % WIDTH)}`);
  // Last first, so that every run has to wait.
  const cost = await costOf(500, (engine, place) =>
    engine.dispatch(node, { parents: parentsOf(499 - place) }, { id: `n${499 - place}` }),
  );
  expect(cost).toMatchInlineSnapshot(`
    {
      "commits": 20,
      "read": 2,
      "written": 2,
    }
  `);
});

test('a script of 50 calls writes a row for every 16, and reads none of them', async () => {
  const cost = await costOf(100, (engine) => engine.dispatch(agent));
  expect(cost).toMatchInlineSnapshot(`
    {
      "commits": 103,
      "read": 1.1,
      "written": 8.2,
    }
  `);
});

test('a script that a snapshot holds writes a row for each signal that it takes after the fourth, and none for its waits', async () => {
  const cost = await costOf(1, async (engine, _, clock) => {
    const id = await engine.dispatch(listener);
    // The commit after this is a snapshot.
    await clock.advance(60_000);
    for (const turn of range(100)) {
      await engine.signal(id, 'go', { turn });
      await clock.idle();
    }
  });
  expect(cost.written).toMatchInlineSnapshot(`141`);
});
