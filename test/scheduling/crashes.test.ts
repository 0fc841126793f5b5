import { beforeEach, describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { crashSite } from '../crash/processes.js';
import { Gate } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { countsOf, dispatchMany, HOUR, meter, muteWarnings, names, noop, range, source } from './support.js';

beforeEach(muteWarnings);

describe.each([
  ['a queue', { queues: { q: { concurrency: 1 } } }, { queue: 'q' }],
  ['a queue, with no working set', { queues: { q: { concurrency: 1 } }, workingSet: 0 }, { queue: 'q' }],
  ["the engine's slots", { concurrency: 1 }, {}],
  ['a rate limit', { queues: { q: { rateLimit: { limit: 1, per: '1s' } } } }, { queue: 'q' }],
  ['its key', { queues: { q: { perKey: { concurrency: 1 } } } }, { queue: 'q', queueKey: () => 'k' }],
])('a handler that was waiting for %s at a crash', (_, options, stepOptions) => {
  /** Fifty orders. The first is in its handler, which holds the others back. */
  async function setUp(more = {}) {
    const sim = new Simulation({ ...options, ...more });
    const gate = new Gate();
    const refunded = [];
    const compensate = (_state, { id }) => void refunded.push(id);
    const order = workflow('order').step('charge', gate.handler, { ...stepOptions, compensate });
    const [, ...queued] = await dispatchMany(await sim.open(order), order, 50);
    await sim.idle();
    const charged = () => [...new Set(gate.calls.map(({ id }) => id))];
    expect(charged()).toEqual(['order0']);
    return { sim, gate, order, queued, charged, refunded };
  }

  test('is neither run nor undone by a cancel', async () => {
    const { sim, gate, order, queued, charged, refunded } = await setUp();
    const engine = await sim.open(order);
    await Promise.all(queued.map((id) => engine.cancel(id)));
    gate.open();
    await sim.advance(HOUR);
    expect([charged(), refunded]).toEqual([['order0'], []]);
    expect(await countsOf(engine, 'order')).toEqual({ completed: 1, cancelled: 49 });
  });

  test('is not run by a cancel after a deploy that lacked its code', async () => {
    const { sim, gate, order, queued, charged, refunded } = await setUp();
    await sim.open();
    const engine = await sim.open(order);
    await Promise.all(queued.map((id) => engine.cancel(id)));
    gate.open();
    await sim.advance(HOUR);
    expect([charged(), refunded]).toEqual([['order0'], []]);
  });

  test('counts no recovery, though the one that was running does', async () => {
    const { sim, gate, order } = await setUp({ maxRecoveries: 1 });
    gate.open();
    sim.crash();
    const engine = await sim.open(order);
    await sim.advance(HOUR);
    expect(await countsOf(engine, 'order')).toEqual({ completed: 49, failed: 1 });
    expect((await engine.status('order0')).error.code).toBe('crash_loop');
  });
});

test('a cancel after a crash still runs and undoes the handler that was interrupted', async () => {
  const sim = new Simulation({ queues: { q: { concurrency: 1 } } });
  const gate = new Gate();
  const refunded = [];
  const compensate = (_state, { id }) => void refunded.push(id);
  const order = workflow('order').step('charge', gate.stubbornHandler, { queue: 'q', compensate });
  const ids = await dispatchMany(await sim.open(order), order, 5);
  await sim.idle();
  // The interrupted one last, so that no other can take its place in the meantime.
  sim.onOpen = (engine) => void Promise.all(ids.toReversed().map((id) => engine.cancel(id)));
  const engine = await sim.open(order);
  gate.open();
  await sim.idle();
  expect(gate.calls.map(({ id }) => id)).toEqual(['order0', 'order0']);
  expect(refunded).toEqual(['order0']);
  expect(await countsOf(engine, 'order')).toEqual({ cancelled: 5 });
});

test('items that were only queued count no recovery', async () => {
  const sim = new Simulation({ queues: { q: { rateLimit: { limit: 1, per: '1s' } } }, maxRecoveries: 1 });
  const batch = workflow('batch').forEach('xs', noop, { queue: 'q' });
  const id = await (await sim.open(batch)).dispatch(batch, { xs: range(5) });
  await sim.idle();
  const engine = await sim.open(batch);
  await sim.advance(HOUR);
  expect(await engine.status(id)).toMatchObject({
    status: 'completed',
    state: { results: { succeeded: 5 } },
  });
});

const TOTAL = 300;
const KILL_AT = 200;

/** Each makes a workflow, and a way to have `TOTAL` of its handlers come due at once. */
const BURSTS = {
  'waiters that wake': (work, options) => [
    workflow('flow').waitForWorkflow('on').step('work', work, options),
    async (engine, flow) => {
      await dispatchMany(engine, flow, TOTAL, { on: await engine.dispatch(source, {}, { id: 'source' }) });
      void engine.signal('source', 'go');
    },
  ],
  children: (work, options) => [
    workflow('flow').startWorkflows('xs', workflow('child').step('work', work, options)),
    (engine, flow) => void engine.dispatch(flow, { xs: range(TOTAL) }),
  ],
  items: (work, options) => [
    workflow('flow').forEach('xs', (_item, state, ctx) => work(state, ctx), options),
    (engine, flow) => void engine.dispatch(flow, { xs: range(TOTAL) }),
  ],
  branches: (work, options) => [
    workflow('flow').parallel({ left: work, middle: work, right: work }, options),
    (engine, flow) => void dispatchMany(engine, flow, TOTAL / 3),
  ],
  undos: (work, options) => [
    workflow('flow')
      .step('book', noop, { ...options, compensate: work })
      .waitForApproval(),
    async (engine, flow, sim) => {
      const ids = await dispatchMany(engine, flow, TOTAL);
      await sim.idle();
      for (const id of ids) void engine.cancel(id);
    },
  ],
};

describe.each([
  ['the engine', { concurrency: 4 }, {}],
  ['the engine, with no working set', { concurrency: 4, workingSet: 0 }, {}],
  ['a queue', { queues: { q: { concurrency: 4 } } }, { queue: 'q' }],
])('a crash repeats at most twice the concurrency of %s', (_, options, stepOptions) => {
  test.each(Object.keys(BURSTS))('among %s', async (burst) => {
    const sim = new Simulation(options);
    const keys = [];
    const work = (_state, { idempotencyKey }) => {
      if (keys.push(idempotencyKey) === KILL_AT) sim.crash();
    };
    const [flow, begin] = BURSTS[burst](work, stepOptions);
    await begin(await sim.open(source, flow), flow, sim);
    await sim.idle();
    expect(keys.length).toBeGreaterThanOrEqual(KILL_AT);
    await sim.open(source, flow);
    expect(new Set(keys).size).toBe(TOTAL);
    expect(keys.length - TOTAL).toBeLessThanOrEqual(8);
  });
});

test('SIGKILL in the middle of a wake-up repeats at most twice the concurrency', async () => {
  const site = crashSite({ concurrency: 4 });
  const first = await site.start({ hold: ['three'] });
  const on = await first.dispatch('line');
  const ids = names('reader', TOTAL);
  await Promise.all(ids.map((id) => first.dispatch('reader', { on }, { id })));
  await first.kill();
  // It may die before it has said that it is ready.
  await site.start({ dieAt: KILL_AT }).then(({ exited }) => exited, noop);
  const reads = () => site.labels().filter((label) => label === 'read').length;
  expect(reads()).toBeGreaterThan(KILL_AT - 5);
  const last = await site.start();
  await Promise.all(ids.map((id) => last.result(id)));
  expect(reads() - TOTAL).toBeLessThanOrEqual(8);
});

test.each([
  ['no queue', {}],
  ['a queue', { queue: 'q' }],
])('periodic mode starts handlers ahead of the disk, in %s', async (_, options) => {
  const sim = new Simulation({
    durability: 'periodic',
    snapshotInterval: '1h',
    queues: { q: { concurrency: 1 } },
  });
  const loop = workflow('loop')
    .step('count', ({ passes = 0 }) => ({ passes: passes + 1 }), options)
    .repeatUntil('count', ({ passes }) => passes === 100);
  const engine = await sim.open(loop);
  const used = meter(sim);
  expect(await engine.result(await engine.dispatch(loop))).toEqual({ passes: 100 });
  expect(used.commits).toBeLessThan(10);
});
