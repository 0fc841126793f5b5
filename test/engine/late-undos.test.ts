import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { launch } from '../crash/processes.js';
import { testEngine } from '../support/engines.js';
import { Gate, gates } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';
import { open } from '../testing/support.js';

const SAGA = { maxAttempts: 1, compensateOnFailure: true };
const held = { held: ['pay'] };

/** The ways to declare a handler called `pay`, whose undo is given what it returned. */
const KINDS = [
  ['a step', (flow, handler, options) => flow.step('pay', handler, options)],
  [
    "a script's step",
    (flow, handler, options) =>
      flow.script('script', (state, run) => run.step('pay', (ctx) => handler(state, ctx), options)),
  ],
  ['a branch', (flow, handler, options) => flow.parallel({ handler }, { name: 'pay', ...options })],
  [
    'an item',
    (flow, handler, { compensate, ...options }) =>
      flow
        .step('list', () => ({ items: [1] }))
        .forEach('items', (_, state, ctx) => handler(state, ctx), {
          ...options,
          name: 'pay',
          compensate: ({ results }) => compensate(results.winner.output),
        }),
  ],
] as const;

async function timingOut(add, handler) {
  const refunded = [];
  const compensate = ({ charge }) => void refunded.push(charge);
  const flow = add(workflow('order', SAGA), handler, { compensate, timeout: '5s' });
  const { engine } = await open();
  const id = await engine.dispatch(flow);
  const outcome = async () => {
    await engine.runUntilIdle(held);
    const { status, compensationErrors = [] } = await engine.status(id);
    return { status, listed: compensationErrors.map(({ code }) => code), refunded };
  };
  return { engine, id, flow, outcome };
}

test.each(KINDS)('undoing waits 10 s past the timeout of %s, and keeps a later success', async (_, add) => {
  const payment = new Gate();
  const { engine, id, outcome } = await timingOut(add, payment.stubbornHandler);
  await engine.advance(14_999, held);
  expect(await outcome()).toEqual({ status: 'compensating', listed: [], refunded: [] });
  await engine.advance(1, held);
  expect(await outcome()).toEqual({ status: 'failed', listed: ['step_timeout'], refunded: [] });
  payment.open({ charge: 'late' });
  expect(await outcome()).toEqual({ status: 'failed', listed: ['step_timeout'], refunded: [] });
  await engine.crash();
  await engine.compensate(id);
  expect(await outcome()).toEqual({ status: 'failed', listed: [], refunded: ['late'] });
  expect(payment.calls).toHaveLength(1);
});

test.each(KINDS)('%s that was listed leaves the list when it fails', async (_, add) => {
  const payment = new Gate();
  const { engine, outcome } = await timingOut(add, payment.stubbornHandler);
  await engine.advance('15s', held);
  payment.fail();
  expect(await outcome()).toEqual({ status: 'failed', listed: [], refunded: [] });
});

test.each(KINDS)('%s that a crash cuts short after its timeout is asked again, aborted', async (_, add) => {
  const calls = [];
  const { engine, outcome } = await timingOut(add, (_state, { idempotencyKey, signal }) =>
    calls.push([idempotencyKey, signal.aborted]) === 1 ? new Promise(() => {}) : { charge: 'found' },
  );
  await engine.advance('6s', held);
  await engine.crash();
  expect(await outcome()).toEqual({ status: 'failed', listed: [], refunded: ['found'] });
  const [[key]] = calls;
  expect(calls).toEqual([
    [key, false],
    [key, true],
  ]);
});

test.each(KINDS)(
  '%s that was running when its code went is listed, and undone when that is back',
  async (_, add) => {
    let calls = 0;
    const { engine, id, flow, outcome } = await timingOut(add, () =>
      ++calls === 1 ? new Promise(() => {}) : { charge: 'found' },
    );
    await engine.runUntilIdle(held);
    await engine.crash({ workflows: [] });
    await engine.cancel(id);
    expect(await outcome()).toEqual({ status: 'cancelled', listed: ['unknown_step'], refunded: [] });
    await engine.register(flow);
    await engine.compensate(id);
    expect(await outcome()).toEqual({ status: 'cancelled', listed: [], refunded: ['found'] });
  },
);

test('the items of a list that a deploy has changed are listed, and never taken for those of the new list', async () => {
  const log = [];
  const pay = (item, _state, { signal }) => {
    log.push(item);
    return item === 'a' || signal.aborted ? item : new Promise(() => {});
  };
  const compensate = ({ results }) => void log.push(results.results.map(({ item }) => item));
  const release = (key) => workflow('order').forEach(key, pay, { name: 'pay', compensate });
  const { engine } = await open();
  const id = await engine.dispatch(release('old'), { old: ['a', 'b'], new: ['x', 'y'] });
  await engine.runUntilIdle(held);
  await engine.crash({ workflows: [release('new')] });
  await engine.cancel(id);
  await engine.runUntilIdle();
  expect((await engine.status(id)).compensationErrors).toContainEqual(
    expect.objectContaining({ code: 'unknown_step' }),
  );
  await engine.crash({ workflows: [release('old')] });
  await engine.compensate(id);
  await engine.runUntilIdle();
  expect(log).toEqual(['a', 'b', 'b', ['a', 'b']]);
});

test('a step that a crash cut short is not asked again with the `args` that a deploy has given its key', async () => {
  const asked = [];
  const release = (customers: string[]) =>
    workflow('order').script('script', async (_, run) => {
      for (const args of customers)
        await run.step('pay', () => new Promise(() => asked.push(args)), { args, compensate() {} });
    });
  const { engine } = await open();
  const id = await engine.dispatch(release(['Ada', 'Bob']));
  await engine.runUntilIdle(held);
  await engine.crash({ workflows: [release(['Bob', 'Ada'])] });
  await engine.cancel(id);
  await engine.runUntilIdle(held);
  expect(asked).toEqual(['Ada']);
  expect(await engine.status(id)).toMatchObject({
    status: 'cancelled',
    compensationErrors: [{ call: 'pay' }],
  });
});

test('an item that a crash cut short is undone, though another fails before it can start again', async () => {
  const seen = [];
  let hasCrashed = false;
  const pay = (item) => {
    if (!hasCrashed) return new Promise(() => {});
    if (item === 'a') throw new Error('declined');
    return item;
  };
  const compensate = ({ results }) => void seen.push(results.results.map(({ output }) => output));
  const release = (concurrency) =>
    workflow('order', SAGA).forEach('items', pay, { name: 'pay', concurrency, compensate });
  const { engine } = await open();
  await engine.dispatch(release(2), { items: ['a', 'b'] });
  await engine.runUntilIdle(held);
  hasCrashed = true;
  await engine.crash({ workflows: [release(1)] });
  await engine.runUntilIdle();
  expect(seen).toEqual([['b']]);
});

/** Cancels a parked script that has paid, under a release that does something first. */
async function cancelledAfterDeploy(
  first: (run) => Promise<unknown>,
  log: string[],
  woken?: () => Promise<unknown>,
) {
  const release = (before) =>
    workflow('order', { maxAttempts: 1 }).script('script', async (_, run) => {
      await before(run);
      await run.step('charge', () => void log.push('charge'), { compensate: () => void log.push('refund') });
      await run.step('after', () => {});
      await run.waitForApproval('ship');
    });
  const original = release(() => {});
  const { engine } = await open();
  const id = await engine.dispatch(original);
  await engine.runUntilIdle();
  // Only a script that has parked in the last minute is woken by the next open.
  await engine.advance(woken ? 0 : '1h');
  await engine.crash({ workflows: [release(first)] });
  await woken?.();
  await engine.cancel(id);
  const listed = async () => {
    await engine.runUntilIdle();
    const { status, compensationErrors = [] } = await engine.status(id);
    expect(status).toBe('cancelled');
    return compensationErrors;
  };
  return { engine, id, original, listed };
}

test('a cancel makes the step that a deploy has put above a charge, and refunds', async () => {
  const log = [];
  const { listed } = await cancelledAfterDeploy((run) => run.step('log', () => void log.push('log')), log);
  expect(await listed()).toEqual([]);
  expect(log).toEqual(['charge', 'log', 'refund']);
});

test('a cancel does not make the step that it cut short, to look for an undo that a deploy has removed', async () => {
  const shipping = new Gate();
  const release = (charges: boolean) =>
    workflow('order').script('script', async (_, run) => {
      if (charges) await run.step('charge', () => {}, { compensate() {} });
      await run.step('ship', (ctx) => shipping.handler({}, ctx));
    });
  const { engine } = await open();
  const id = await engine.dispatch(release(true));
  await shipping.reached();
  await engine.crash({ workflows: [release(false)] });
  await shipping.reached(2);
  await engine.cancel(id);
  await engine.runUntilIdle({ held: ['ship'] });
  expect(await engine.status(id)).toMatchObject({
    status: 'cancelled',
    compensationErrors: [{ call: 'charge' }],
  });
  expect(shipping.calls).toHaveLength(2);
});

test('a cancel that cuts short the step that a deploy has put above a charge makes it again', async () => {
  const log = [];
  const logging = new Gate();
  const first = (run) => run.step('log', (ctx) => logging.handler({}, ctx));
  const { listed } = await cancelledAfterDeploy(first, log, () => logging.reached());
  await logging.reached(2);
  logging.open();
  expect(await listed()).toEqual([]);
  expect(log).toEqual(['charge', 'refund']);
});

test('an undo behind a new wait is listed, and compensate reaches it under the old code', async () => {
  const log = [];
  const { engine, id, original, listed } = await cancelledAfterDeploy((run) => run.waitForSignal('go'), log);
  expect(await listed()).toMatchObject([{ code: 'unknown_step', step: 'script', call: 'charge' }]);
  await engine.crash({ workflows: [original] });
  await engine.compensate(id);
  expect(await listed()).toEqual([]);
  expect(log).toEqual(['charge', 'refund']);
});

test('an undo behind a new step that fails is listed, and compensate makes that step again', async () => {
  const log = [];
  const logging = new Gate();
  logging.fail();
  const first = (run) => run.step('log', (ctx) => logging.handler({}, ctx));
  const { engine, id, listed } = await cancelledAfterDeploy(first, log);
  expect(await listed()).toMatchObject([{ step: 'script', call: 'charge' }]);
  logging.shut();
  logging.open();
  await engine.compensate(id);
  expect(await listed()).toEqual([]);
  expect(log).toEqual(['charge', 'refund']);
});

test('a script that kills the process on a replay for an undo is listed with crash_loop', async () => {
  const path = tempDirectory();
  const lives = [];
  for (let life = 0; life < 5; life++) lives.push(await launch('../engine/fatal-undo.ts', { path }).exited);
  expect(lives.map(({ signal, output }) => signal ?? output.trim())).toEqual([
    'parked',
    'SIGKILL',
    'SIGKILL',
    'SIGKILL',
    'released',
  ]);
  const engine = await testEngine({ path });
  expect(await engine.status('order')).toMatchObject({
    status: 'cancelled',
    compensationErrors: [
      { code: 'crash_loop', step: 'script', call: 'second' },
      { code: 'crash_loop', step: 'script', call: 'first' },
    ],
  });
});

test('items that a close took back before they began are not run to settle them', async () => {
  const gate = gates();
  const started = [];
  const work = (item, _, ctx) => {
    started.push(ctx.signal.aborted ? `${item} to settle it` : item);
    return ctx.signal.aborted ? undefined : gate(item).handler(item, ctx);
  };
  const flow = workflow('flow').forEach('items', work, { concurrency: 3, queue: 'line', compensate() {} });
  const sim = new Simulation({ queues: { line: {} } });
  const engine = await sim.open(flow);
  await engine.dispatch(flow, { items: ['a', 'b', 'c', 'd', 'e'] }, { id: 'run' });
  await sim.idle();
  // The next commit holds the claims of the last two.
  const closed = new Promise((resolve) => {
    sim.onCommit = () => {
      sim.onCommit = () => {};
      resolve(Promise.all([engine.pauseQueue('line'), engine.close({ timeout: 0 })]));
    };
  });
  for (const item of ['b', 'c']) gate(item).open();
  await closed;
  const next = await sim.open(flow);
  await next.cancel('run');
  await next.resumeQueue('line');
  await until(next, 'run', 'cancelled');
  expect(started).toEqual(['a', 'b', 'c', 'a to settle it']);
});
