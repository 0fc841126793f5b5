import { beforeEach, describe, expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { z } from 'zod';
import { decodeRow } from '../../src/store/codec.js';
import { readRun } from '../../src/store/run-changes.js';
import { Simulation } from '../support/simulation.js';

const noop = () => {};
const forever = () => new Promise<void>(noop);

beforeEach(() => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(noop);
  return () => warnings.mockRestore();
});

describe('a wait that was decided, then blocked while its failed dependency was retried', () => {
  const done = workflow('done');
  const broken = workflow('flaky').step('call', () => Promise.reject(new NonRetryableError('it broke')));
  const mended = workflow('flaky').step('call', noop);
  const others = Array.from({ length: 40 }, (_, index) => `done${index}`);

  async function statusAfterwards(mode, phase) {
    const waiter = workflow('waiter').waitForWorkflows(['flaky', ...others], { mode, resultKey: 'results' });
    const sim = new Simulation();
    // A busy engine takes a snapshot between a wait's decision and what follows from it.
    const environment = sim.clock.environment.bind(sim.clock);
    sim.clock.environment = () => ({ ...environment(), startSlice: () => () => true });
    sim.clock.batchSize = 4;
    let engine = await sim.open(waiter, broken, done);
    await engine.dispatch(broken, {}, { id: 'flaky' });
    await Promise.all(others.map((id) => engine.dispatch(done, {}, { id })));
    await sim.idle();
    const phaseOnDisk = () => readRun('run', decodeRow('run/run', sim.rows.get('run/run'))).phase;
    sim.onCommit = () => phaseOnDisk() === 'counting' || sim.crash();
    void engine.dispatch(waiter, {}, { id: 'run' });
    await sim.idle();
    expect(phaseOnDisk()).toBe(phase);

    sim.onCommit = noop;
    engine = await sim.open(mended);
    await engine.retry('flaky');
    await engine.result('flaky');
    await engine.register(waiter);
    await sim.idle();
    return engine.status('run');
  }

  test('still names that failure as its cause', async () => {
    expect((await statusAfterwards('all', 'unmet')).error).toMatchObject({
      code: 'wait_unsatisfiable',
      dependencies: [{ id: 'flaky', status: 'failed' }],
      rootCause: { id: 'flaky', step: 'call', message: expect.stringContaining('it broke') },
    });
  });

  test('still has an entry for it, if it settles', async () => {
    const { results } = (await statusAfterwards('settled', 'met')).state;
    expect(Object.keys(results)).toEqual(['flaky', ...others]);
    expect(results.flaky).toMatchObject({ status: 'failed', error: { code: 'step_failed' } });
  });
});

test('a cancel lists the undo of a step that a deploy removed, also if no other step has one', async () => {
  const sim = new Simulation();
  const before = workflow('order').step('charge', noop, { compensate: noop }).waitForSignal('shipped');
  await (await sim.open(before)).dispatch(before, {}, { id: 'run' });
  await sim.advance(0);
  const engine = await sim.open(workflow('order').waitForSignal('shipped'));
  await engine.cancel('run');
  expect(await engine.status('run')).toMatchObject({
    status: 'cancelled',
    compensationErrors: [{ code: 'unknown_step', step: 'charge' }],
  });
});

describe('a handler that was cut short is run again, and undone', () => {
  async function charging(options = {}) {
    const sim = new Simulation(options);
    const refund = vi.fn();
    const charge = vi.fn().mockImplementationOnce(forever);
    const order = workflow('order', { deadline: '1m', compensateOnFailure: true }).step('charge', charge, {
      compensate: refund,
    });
    const engine = await sim.open(order);
    await engine.dispatch(order, {}, { id: 'run' });
    await sim.idle();
    return { sim, engine, order, calls: () => [charge.mock.calls.length, refund.mock.calls.length] };
  }

  test('by a cancel, if its run was paused at the crash', async () => {
    const { sim, engine, order, calls } = await charging();
    await engine.pause('run');
    await (await sim.open(order)).cancel('run');
    await sim.advance(0);
    expect(calls()).toEqual([2, 1]);
  });

  test('by a cancel, if its run was blocked and left memory in between', async () => {
    const { sim, order, calls } = await charging({ workingSet: 0 });
    const engine = await sim.open();
    expect((await engine.status('run')).status).toBe('blocked');
    await engine.pause('run');
    await engine.register(order);
    await engine.cancel('run');
    await sim.advance(0);
    expect(calls()).toEqual([2, 1]);
  });

  test.each([
    ['a crash', (sim) => sim.crash()],
    ['a close', (_, engine) => engine.close({ timeout: 0 })],
  ])('by a deadline that passed after %s', async (_, end) => {
    const { sim, engine: first, order, calls } = await charging();
    await end(sim, first);
    await sim.advance(61_000);
    const engine = await sim.open(order);
    expect((await engine.status('run')).error.code).toBe('deadline_exceeded');
    expect(calls()).toEqual([2, 1]);
  });

  test('unless it has been given up on for crashing the process', async () => {
    const { sim, order, calls } = await charging({ maxRecoveries: 1 });
    const engine = await sim.open(order);
    expect((await engine.status('run')).error.code).toBe('crash_loop');
    expect(calls()).toEqual([1, 0]);
  });
});

describe('the items of a forEach with an undo, when its run is cancelled after a restart', () => {
  function booking(book, options = {}) {
    const undo = vi.fn();
    const trip = workflow('trip').forEach('seats', book, { compensate: undo, ...options });
    return {
      trip,
      undone: () => undo.mock.calls.map(([{ results }]) => results.results.map(({ item }) => item)),
    };
  }

  test('are all undone if a crash cut them short, though some are only queued since', async () => {
    const sim = new Simulation({ queues: { desk: { concurrency: 2 } } });
    const book = vi.fn().mockImplementationOnce(forever).mockImplementationOnce(forever);
    const { trip, undone } = booking(book, { queue: 'desk', concurrency: 2 });
    const first = await sim.open(trip);
    await first.dispatch(trip, { seats: ['a', 'b', 'c'] }, { id: 'run' });
    await sim.idle();
    await first.pauseQueue('desk');
    const engine = await sim.open(trip);
    await sim.idle();
    await engine.cancel('run');
    await engine.resumeQueue('desk');
    await sim.advance(0);
    expect(undone()).toEqual([['a', 'b']]);
  });

  test('are not run for the sake of an undo if their next attempt had not begun', async () => {
    const sim = new Simulation();
    const book = vi.fn().mockRejectedValueOnce(new Error('busy'));
    const { trip, undone } = booking(book, { maxAttempts: 2, backoff: '1s' });
    const first = await sim.open(trip);
    await first.dispatch(trip, { seats: ['a'] }, { id: 'run' });
    await sim.advance(0);
    await first.pause('run');
    await sim.advance(2000);
    await (await sim.open(trip)).cancel('run');
    await sim.advance(0);
    expect([book.mock.calls.length, undone()]).toEqual([1, []]);
  });
});

test('a close refuses a signal that is waiting for the replay of its script', async () => {
  const sim = new Simulation({ workingSet: 0 });
  const prepare = vi.fn();
  const order = workflow('order').script('main', async (_, run) => {
    await prepare();
    await run.waitForSignal('paid', { schema: z.number() });
  });
  const engine = await sim.open(order);
  await engine.dispatch(order, {}, { id: 'run' });
  await vi.waitFor(async () => expect((await engine.status('run')).status).toBe('waiting_for_signal'));
  await sim.idle();
  prepare.mockImplementation(forever);
  const refused = vi.fn();
  engine.signal('run', 'paid', 1).then(refused, refused);
  await vi.waitFor(() => expect(prepare).toHaveBeenCalledTimes(2));
  await engine.close({ timeout: 0 });
  await sim.idle();
  expect(refused.mock.calls).toMatchObject([[{ code: 'engine_closed' }]]);
});
