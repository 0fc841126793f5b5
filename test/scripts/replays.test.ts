import { describe, expect, test } from 'vitest';
import { checkDeploy, workflow } from 'waitstate';
import { countsOf, dispatchMany, range, source } from '../scheduling/support.js';
import { reopenable } from '../support/engines.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';

const CALLS = 10;
const BYTES = 10_000;
const page = (index: number) => String(index).padEnd(BYTES, '.');

async function readPages(run, count = CALLS) {
  for (const index of range(count)) expect(await run.step('page', () => page(index))).toBe(page(index));
}

/** Scripts of 100 kB that are parked on disk. `seen` tells how many are then replayed at once. */
async function parked({ count = 30, workingSetBytes = 2_000_000, before = (_run) => {}, wait }) {
  const seen = { now: 0, most: 0, isOn: false, order: [] };
  const flow = workflow('flow').script('all', async ({ pages }, run) => {
    seen.most = Math.max(seen.most, ++seen.now);
    if (seen.isOn) await before(run);
    await readPages(run, pages);
    seen.now--;
    seen.order.push(run.id);
    await wait(run);
  });
  const sim = new Simulation({ workingSetBytes });
  const first = await sim.open(flow, source);
  await first.dispatch(source, {}, { id: 'source' });
  const ids = await dispatchMany(first, flow, count);
  await first.dispatch(flow, { pages: 0 }, { id: 'small' });
  // Past the minute in which an open replays them.
  await sim.advance(120_000);
  const engine = await sim.open(flow, source);
  Object.assign(seen, { now: 0, most: 0, isOn: true, order: [] });
  return { sim, engine, flow, ids, seen };
}

const forSource = (run) => run.waitForWorkflow('source', 'source');
const anything = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };

describe('scripts that wake together', () => {
  test.each([
    [2_000_000, 4],
    [1, 1],
  ])('under workingSetBytes of %i are replayed %i at a time', async (workingSetBytes, most) => {
    const { sim, engine, seen, ids } = await parked({ workingSetBytes, wait: forSource });
    await engine.cancel('small');
    await engine.signal('source', 'go');
    await sim.idle();
    expect(await countsOf(engine, 'flow')).toEqual({ completed: 30, cancelled: 1 });
    expect(seen.most).toBe(most);
    expect(seen.order.toSorted()).toEqual(ids.toSorted());
  });

  test('let a small one pass', async () => {
    const { sim, engine, seen } = await parked({ wait: forSource });
    await engine.signal('source', 'go');
    await sim.idle();
    expect(seen.order.indexOf('small')).toBeLessThan(10);
  });

  test('take turns for the replay that finds a schema too', async () => {
    const wait = (run) => run.waitForSignal('go', { schema: anything });
    const { sim, engine, seen, ids } = await parked({ wait });
    await Promise.all(ids.map((id) => engine.signal(id, 'go')));
    await sim.idle();
    expect(await countsOf(engine, 'flow')).toMatchObject({ completed: 30 });
    expect(seen.most).toBe(4);
  });

  test('keep their turns while they await something else, but not for good', async () => {
    let open: () => void;
    const opened = new Promise<void>((resolve) => {
      open = resolve;
    });
    const { sim, engine, seen } = await parked({ wait: forSource, before: () => opened });
    await engine.cancel('small');
    await engine.signal('source', 'go');
    await sim.idle();
    expect(seen.now).toBe(4);
    await sim.advance(10_000);
    expect(seen.now).toBe(30);
    open();
    await expect.poll(() => countsOf(engine, 'flow')).toMatchObject({ completed: 30 });
  });

  test.each(['close', 'crash'])('all finish after a %s in their midst', async (how) => {
    const { sim, engine, flow, seen } = await parked({ wait: forSource });
    let closing: Promise<void>;
    sim.onCommit = () => {
      if (seen.order.length < 5) return;
      sim.onCommit = () => {};
      if (how === 'close') closing = engine.close();
      else sim.crash();
    };
    await engine.signal('source', 'go');
    await sim.idle();
    await closing;
    expect(seen.order.length).toBeLessThan(20);
    const next = await sim.open(flow, source);
    expect(await countsOf(next, 'flow')).toEqual({ completed: 31 });
    expect(seen.most).toBeLessThanOrEqual(10);
  });
});

test('a retry and an undo get the large values that were saved', async () => {
  const undone = [];
  let isBroken = true;
  const flow = workflow('flow').script('all', async (_, run) => {
    for (const index of range(3))
      await run.step('book', () => page(index), { compensate: (value) => void undone.push(value) });
    await readPages(run);
    await run.step('flaky', () => isBroken && JSON.parse('{'), { maxAttempts: 1 });
    await run.waitForApproval('check');
  });
  const sim = new Simulation({ workingSet: 0 });
  const engine = await sim.open(flow);
  const id = await engine.dispatch(flow);
  await sim.idle();
  isBroken = false;
  await engine.retry(id);
  await sim.idle();
  expect((await engine.status(id)).status).toBe('waiting_for_signal');
  await engine.cancel(id);
  await sim.idle();
  expect(undone).toEqual([2, 1, 0].map(page));
});

test('checkDeploy gets past large values to a call that has changed', async () => {
  const flowWith = (args) =>
    workflow('flow').script('all', async (_, run) => {
      await readPages(run);
      await run.step('pay', () => {}, { args });
      await run.waitForSignal('go');
    });
  const path = tempDirectory();
  const engine = await reopenable({ path })(flowWith(1));
  const id = await engine.dispatch('flow');
  await until(engine, id, 'waiting_for_signal');
  expect(await checkDeploy({ path, workflows: [flowWith(1)] })).toEqual([]);
  expect(await checkDeploy({ path, workflows: [flowWith(2)] })).toMatchObject([{ id }]);
});
