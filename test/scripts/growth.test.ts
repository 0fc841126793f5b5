import { afterEach, expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { OpenCalls } from '../../src/engine/kinds/script/open-calls.js';
import { dispatchMany, meter, range, source } from '../scheduling/support.js';
import { simulate } from '../support/simulation.js';

const looks = vi.hoisted(() => ({ count: 0 }));

vi.mock('../../src/rules/signals.js', async (original) => {
  const actual = await original<typeof import('../../src/rules/signals.js')>();
  const fitsMatch: typeof actual.fitsMatch = (step, data) => {
    looks.count++;
    return actual.fitsMatch(step, data);
  };
  return { ...actual, fitsMatch };
});

afterEach(() => void vi.restoreAllMocks());

const scripted = (script) => workflow('flow').script('all', (_, run) => script(run));

/** Rows read, matches tried, and open calls gone through. */
async function workOf(size: number, script, drive): Promise<number> {
  const { sim, engine } = await simulate({ workflows: [source, scripted((run) => script(run, size))] });
  const used = meter(sim);
  const all = vi.spyOn(OpenCalls.prototype, 'all');
  looks.count = 0;
  await drive({ engine, sim, size, start: () => engine.dispatch('flow', {}, { id: 'run' }) });
  await engine.result('run');
  const listed = all.mock.results.reduce((sum, { value }) => sum + value.length, 0);
  all.mockRestore();
  return used.rowsRead + looks.count + listed;
}

const matching = async (run, size) => {
  const waits = range(size).map((index) => run.waitForSignal('x', { match: { order: { index } } }));
  expect(await Promise.all(waits)).toEqual(range(size).map(dataFor));
};
const dataFor = (index) => ({ order: { index, more: true } });

async function sendAll({ engine, size }, name, data = dataFor) {
  await Promise.all(range(size).map((index) => engine.signal('run', name, data(size - 1 - index))));
}

test.each([
  [
    'waits with a match, answered one by one',
    matching,
    async ({ engine, sim, size, start }) => {
      await start();
      for (const index of range(size).reverse()) {
        await sim.idle();
        await engine.signal('run', 'x', dataFor(index));
      }
    },
  ],
  [
    'waits with a match, whose signals came first',
    (run, size) => run.waitForSignal('go').then(() => matching(run, size)),
    async (lab) => {
      await lab.start();
      await sendAll(lab, 'x');
      await lab.engine.signal('run', 'go');
    },
  ],
  [
    'signals behind as many unread',
    async (run, size) => {
      await run.waitForSignal('go');
      for (const index of range(size).reverse()) expect(await run.waitForSignal('x')).toEqual(dataFor(index));
    },
    async (lab) => {
      await lab.start();
      await sendAll(lab, 'other');
      await sendAll(lab, 'x');
      await lab.engine.signal('run', 'go');
    },
  ],
  [
    'waits for runs, of which half are pruned meanwhile',
    async (run, size) => {
      await Promise.all(range(size).map((index) => run.waitForWorkflow('one', `source${index}`)));
    },
    async ({ engine, sim, size, start }) => {
      const ids = await dispatchMany(engine, source, size);
      await start();
      for (const id of ids.splice(size / 2)) await sim.idle().then(() => engine.signal(id, 'go'));
      await sim.advance(1);
      expect(await engine.prune({ olderThan: 0 })).toEqual({ pruned: size / 2 });
      await Promise.all(ids.map((id) => engine.signal(id, 'go')));
    },
  ],
])('five times as many %s take about five times the work', async (_, script, drive) => {
  const few = await workOf(60, script, drive);
  expect(await workOf(300, script, drive)).toBeLessThan(7 * few);
});

test('a step with a key of its own does not look at the key of every other', async () => {
  const size = 300;
  const flow = scripted(async (run) => {
    await Promise.all(
      range(size).map((index) => run.step('x', () => index, { queue: 'a', queueKey: `${index}` })),
    );
  });
  const { engine } = await simulate({ queues: { a: { concurrency: 10 } } });
  // Each source of tasks is asked for the line that it remembers.
  let lookUps = 0;
  Object.defineProperty(Object.prototype, 'line', {
    configurable: true,
    get: () => undefined,
    set(line) {
      Object.defineProperty(this, 'line', { get: () => ++lookUps && line });
    },
  });
  await engine
    .result(await engine.dispatch(flow))
    .finally(() => Reflect.deleteProperty(Object.prototype, 'line'));
  expect(lookUps).toBeGreaterThan(size);
  expect(lookUps).toBeLessThan(200 * size);
});

test('of the waits that a signal fits, the oldest takes it, whatever fields they name', async () => {
  const matches = [{ a: 1, b: [0] }, { b: [0] }, { a: 1 }, {}, undefined];
  const flow = scripted(async (run) => ({
    taken: (await Promise.all(matches.map((match) => run.waitForSignal('x', { match })))).map(
      (data) => data.n ?? data,
    ),
  }));
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(flow);
  await sim.idle();
  for (const data of [
    'text',
    { n: 1, a: 1 },
    { n: 2, a: 1, b: [-0] },
    { n: 3, a: 1 },
    { n: 4, a: 1, b: [0] },
  ])
    await engine.signal(id, 'x', data);
  expect((await engine.result(id)).taken).toEqual([2, 4, 1, 3, 'text']);
});
