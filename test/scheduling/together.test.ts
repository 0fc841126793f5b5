// Where the scheduler's parts meet.
import { describe, expect, test } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { site } from '../connect/support.js';
import { testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { Simulation, simulate } from '../support/simulation.js';
import { codeOf, eventually } from '../support/until.js';
import { countsOf, dispatchMany, HOUR, noop, queueLab, range, source, wallClock } from './support.js';

const forever = () => new Promise<void>(noop);

test('a wider engine starts all the items that a narrower one left waiting', async () => {
  const options = { concurrency: 10 };
  const sim = new Simulation(options);
  const flow = workflow('list').forEach('items', forever, { concurrency: 100 });
  await (await sim.open(flow)).dispatch(flow, { items: range(200) });
  options.concurrency = 1000;
  expect((await (await sim.open(flow)).stats()).handlers).toEqual({ running: 100, waiting: 0 });
});

test('large runs that share a queue are not read again for each item', async () => {
  const sim = new Simulation({ queues: { one: { concurrency: 1 } }, workingSet: 0 });
  const flow = workflow('list').forEach('items', noop, { queue: 'one', concurrency: 1 });
  const engine = await sim.open(flow);
  let loads = 0;
  const get = sim.rows.get.bind(sim.rows);
  sim.rows.get = (key) => {
    if (key.includes('\0bulk') && ++loads) sim.clock.now += 50;
    return get(key);
  };
  const ids = await dispatchMany(engine, flow, 4, { items: range(200) });
  await sim.idle();
  expect(await countsOf(engine, 'list')).toEqual({ completed: ids.length });
  expect(loads).toBeLessThan(40);
});

test('text that siblings inherit counts once against the work in flight', async () => {
  const { sim, engine } = await simulate({ workingSetBytes: 1_000_000 });
  const parent = workflow('parent').startWorkflows('items', workflow('child').step('work', forever));
  await engine.dispatch(parent, { items: range(100), document: { text: 'x'.repeat(200_000) } });
  await sim.idle();
  expect((await engine.stats()).handlers).toEqual({ running: 100, waiting: 0 });
});

test("a small job does not wait behind another key's large states", async () => {
  const lab = await queueLab({ workingSetBytes: 200_000, concurrency: 10 }, (work) => [
    workflow('keyed').step('work', work, { queue: 'a', queueKey: ({ tenant }) => tenant }),
  ]);
  await lab.engine.pauseQueue('a');
  await lab.start('keyed', ['big1', 'big2', 'big3'], {
    tenant: 'big',
    hold: true,
    text: 'x'.repeat(150_000),
  });
  await lab.start('keyed', ['small1', 'small2', 'small3'], { tenant: 'small' });
  await lab.engine.resumeQueue('a');
  await lab.sim.idle();
  expect(lab.order()).toEqual(['big1', 'small1', 'small2', 'small3']);
});

describe('while a wide wake-up has yet to reach a run that another waits for', () => {
  const waiter = workflow('waiter').waitForWorkflow('on');

  async function setUp() {
    const { sim, engine } = await simulate();
    await engine.dispatch(source, {}, { id: 'source' });
    await dispatchMany(engine, waiter, 3000, { on: 'source' });
    const timed = workflow('timed').waitForWorkflow('on', { timeout: 600 });
    // Waiters are reached in the order of their ids.
    await engine.dispatch(timed, { on: 'waiter999' }, { id: 'second' });
    await engine.signal('source', 'go');
    return { sim, engine };
  }
  const expectUnderWay = async (engine) =>
    expect((await countsOf(engine, 'waiter')).waiting_for_workflows).toBeGreaterThan(500);

  test('that one does not time out', async () => {
    const { sim, engine } = await setUp();
    sim.clock.jump(1000);
    await engine.result('second');
    await expectUnderWay(engine);
  });

  test.each(['status', 'result'])('its %s is up to date', async (call) => {
    const { engine } = await setUp();
    expect(await engine[call]('second')).toMatchObject(
      call === 'status' ? { status: 'completed' } : { on: 'source' },
    );
    await expectUnderWay(engine);
  });
});

test('a new timer does not wait for a backlog of overdue ones', async () => {
  const { sim, engine } = await simulate();
  await dispatchMany(engine, workflow('sleeper').delay(HOUR), 5000);
  sim.clock.jump(2 * HOUR);
  const id = await engine.dispatch(workflow('nap').delay(10));
  sim.clock.jump(10);
  await engine.result(id);
  expect((await countsOf(engine, 'sleeper')).sleeping).toBeGreaterThan(1000);
});

test("a key's hold that began by a clock which was ahead ends in its time", async () => {
  const setClock = wallClock();
  const flow = workflow('ask').step(
    'call',
    ({ isRefused }) =>
      isRefused ? Promise.reject(new RetryAfterError('Busy.', 50, { holdQueue: true })) : {},
    { queue: 'a', queueKey: () => 'tenant', maxAttempts: 1 },
  );
  const engine = await testEngine({ queues: { a: {} } });
  setClock(365 * 24 * HOUR);
  expect(await codeOf(engine.result(await engine.dispatch(flow, { isRefused: true })))).toBe('step_failed');
  setClock(0);
  expect(await engine.result(await engine.dispatch(flow), { timeout: '30s' })).toEqual({});
});

test('a cancel that was sent with no engine comes before the handler of a dispatch sent before it', async () => {
  const gate = new Gate();
  const flow = workflow('job').step('work', gate.handler);
  const { engine, connection, reopen } = await site(flow);
  await engine.close();
  const ids = await dispatchMany(connection, flow, 600);
  await Promise.all(ids.map((id) => connection.cancel(id)));
  const next = await reopen();
  await eventually(async () => expect(await countsOf(next, 'job')).toEqual({ cancelled: 600 }));
  expect(gate.calls).toEqual([]);
});

test("a connection's signal does not wait for its prune", async () => {
  const { engine, connection } = await site(source);
  await dispatchMany(engine, workflow('done'), 6000);
  const id = await engine.dispatch(source);
  const order = [];
  const note = (name: string) => () => order.push(name);
  await Promise.all([
    connection.prune({ olderThan: 0 }).then(note('prune')),
    connection.signal(id, 'go').then(note('signal')),
  ]);
  expect(order).toEqual(['signal', 'prune']);
});

test('a deploy moves a queued undo to the queue that its step now names', async () => {
  const saga = (queue: string) =>
    workflow('saga').step('act', noop, { queue, compensate: noop }).waitForInput();
  const lab = await queueLab({}, () => [saga('a')]);
  await lab.start('saga', ['run']);
  await lab.engine.pauseQueue('a');
  await lab.engine.cancel('run');
  await lab.restart([saga('b')]);
  expect((await lab.engine.status('run')).status).toBe('cancelled');
});

test('an interrupted task is as old in its queue as it was before', async () => {
  const lab = await queueLab({ queues: { a: { concurrency: 1 } } });
  await lab.start('a', '123', { hold: true });
  await lab.engine.pauseQueue('a');
  const { oldestQueuedAt } = await lab.stats();
  await lab.sim.advance(HOUR);
  await lab.restart();
  expect(await lab.stats()).toMatchObject({ queued: 3, oldestQueuedAt });
});
