import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { launch } from '../crash/processes.js';
import { testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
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
  return { engine, id, outcome };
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

/** Cancels a parked script that has paid, under a release that does something first. */
async function cancelledAfterDeploy(first: (run) => Promise<unknown>, log: string[]) {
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
  await engine.crash({ workflows: [release(first)] });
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
