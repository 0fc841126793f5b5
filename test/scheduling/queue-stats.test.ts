import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { reopenable } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { START } from '../support/manual-clock.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, eventually, until } from '../support/until.js';
import { muteWarnings, names, noop, queueLab, range } from './support.js';

beforeEach(muteWarnings);

const EMPTY = { running: 0, queued: 0, oldestQueuedAt: undefined, isPaused: false, heldUntil: undefined };

describe.each([1000, 0])("a queue's stats, with a working set of %i,", (workingSet) => {
  const setUp = () => queueLab({ queues: { a: { concurrency: 2 } }, workingSet });

  test('are there for every declared queue, and for no other', async () => {
    const lab = await setUp();
    await lab.start('free', '1', { hold: true });
    expect((await lab.engine.stats()).queues).toEqual({ a: EMPTY, b: EMPTY });
    lab.settings.queues = { b: {}, constructor: {} };
    await lab.restart(lab.flows.slice(1));
    expect(Object.entries((await lab.engine.stats()).queues).sort()).toEqual([
      ['b', EMPTY],
      ['constructor', EMPTY],
    ]);
  });

  test('follow the backlog through a restart, a cancel and a pause, down to nothing', async () => {
    const lab = await setUp();
    for (const id of '123456') {
      await lab.start('a', id, { hold: true, priority: id === '6' ? 9 : 0 });
      await lab.sim.advance(1000);
    }
    const backlog = (queued, since) => ({
      ...EMPTY,
      running: 2,
      queued,
      oldestQueuedAt: new Date(START + since),
    });
    expect(await lab.stats()).toEqual(backlog(4, 2000));
    await lab.engine.cancel('3');
    expect(await lab.stats()).toEqual(backlog(3, 3000));
    await lab.engine.pause('4');
    expect(await lab.stats()).toEqual(backlog(2, 4000));
    await lab.engine.cancel('6');
    await lab.restart();
    expect(await lab.stats()).toEqual(backlog(1, 4000));
    await lab.release(...'125');
    expect(await lab.stats()).toEqual(EMPTY);
  });

  test('count a backlog of any length, over all keys', async () => {
    const { start, work, stats } = await setUp();
    const ask = workflow('ask').step('work', work, { queue: 'a', queueKey: ({ tenant }) => tenant });
    for (const tenant of 'xy') await start(ask, names(tenant, 600), { tenant, hold: true });
    expect(await stats()).toMatchObject({ running: 2, queued: 1198 });
  });

  test("count branches, undos and the items that a forEach's window has room for", async () => {
    const { engine, start, stats } = await setUp();
    const queue = 'a';
    await start(workflow('saga').step('book', noop, { queue, compensate: noop }).waitForApproval(), ['saga']);
    await start('a', '12', { hold: true });
    await start(workflow('items').forEach('xs', noop, { queue, concurrency: 5 }), ['items'], {
      xs: range(50),
    });
    expect((await stats()).queued).toBe(5);
    await start(workflow('branches').parallel({ left: noop, right: noop }, { queue }), ['branches']);
    expect((await stats()).queued).toBe(7);
    await engine.cancel('saga');
    expect((await stats()).queued).toBe(8);
    await engine.cancel('items');
    expect(await stats()).toMatchObject({ running: 2, queued: 3 });
  });

  test('leave out a handler that is in its backoff', async () => {
    const { start, fail, stats } = await setUp();
    await start('a', '1', { hold: true });
    await fail('1', new Error('Once.'));
    expect(await stats()).toEqual(EMPTY);
  });
});

describe('from a connection', () => {
  /** The run `first` is in its handler, and `second` waits behind it. */
  async function setUp(options = { queues: { a: { concurrency: 1 } } }, stepOptions = { queue: 'a' }) {
    const path = tempDirectory();
    const gate = new Gate();
    const ask = workflow('ask').step('call', gate.handler, stepOptions);
    const open = reopenable({ path, ...options });
    const engine = await open(ask);
    const connection = await connect({ path });
    onTestFinished(() => connection.close());
    for (const id of ['first', 'second']) await engine.dispatch(ask, {}, { id });
    await gate.reached();
    await engine.snapshot();
    return { engine, connection, gate, reopen: () => open(ask) };
  }

  test.each([
    ['its queue', undefined, undefined],
    ['a slot', { concurrency: 1 }, {}],
    ['its key', { queues: { a: { perKey: { concurrency: 1 } } } }, { queue: 'a', queueKey: () => 'x' }],
  ])('a run that waits for %s is running, and explained as queued', async (_, options, stepOptions) => {
    const { engine, connection } = await setUp(options, stepOptions);
    for (const client of [engine, connection]) {
      expect((await client.status('second')).status).toBe('running');
      expect((await client.explain('first')).reason).toBe('running');
      expect((await client.explain('second')).reason).toBe('queued');
    }
    await engine.close({ timeout: 0 });
    expect((await connection.explain('second')).reason).toBe('no_engine');
  });

  test("a queue's stats are those that the engine gives", async () => {
    const { engine, connection } = await setUp({ queues: { a: { concurrency: 1 }, unused: {} } });
    const { queues } = await connection.stats();
    expect(queues).toEqual({
      a: { ...EMPTY, running: 1, queued: 1, oldestQueuedAt: expect.any(Date) },
      unused: EMPTY,
    });
    expect(queues).toEqual((await engine.stats()).queues);
  });

  test('a queue is paused and resumed, and a name that the engine lacks is refused', async () => {
    const { engine, connection, gate } = await setUp();
    for (const _ of [1, 2]) await connection.pauseQueue('a');
    gate.open();
    await until(connection, 'first', 'completed');
    expect((await connection.stats()).queues.a).toMatchObject({ running: 0, queued: 1, isPaused: true });
    for (const _ of [1, 2]) await connection.resumeQueue('a');
    await until(engine, 'second', 'completed');
    expect(await codeOf(connection.pauseQueue('typo'))).toBe('invalid_argument');
    expect(await codeOf(connection.resumeQueue('typo'))).toBe('invalid_argument');
  });

  test('a pause sent with no engine applies before the next one starts a handler', async () => {
    const { engine, connection, gate, reopen } = await setUp();
    await engine.close({ timeout: 0 });
    await connection.pauseQueue('a');
    expect(await codeOf(connection.pauseQueue('typo'))).toBe('invalid_argument');
    gate.open();
    const next = await reopen();
    await eventually(async () =>
      expect((await next.stats()).queues.a).toMatchObject({ isPaused: true, queued: 2 }),
    );
    expect(gate.calls).toHaveLength(1);
    await next.close();
    await connection.resumeQueue('a');
    await until(await reopen(), 'second', 'completed');
  });
});
