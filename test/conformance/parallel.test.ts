import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { eventually, failure, until } from '../support/until.js';
import { conformance } from './suite.js';

/** Resolves once what a handler has just returned is stored. */
async function saved(client, id, handler) {
  await eventually(() => expect(handler).toHaveResolved());
  await new Promise(setImmediate);
  await client.status(id);
}

conformance('parallel', (open) => {
  test('branches run at once on the same state, and patches merge in written order', async () => {
    const gate = new Gate();
    const second = vi.fn(async ({ n }) => ({ last: 'second', second: n }));
    const flow = workflow('flow').parallel({ first: gate.handler, second, silent() {} });
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { n: 1 });
    const { idempotencyKey, step } = await gate.reached();
    await saved(client, id, second);
    expect((await client.status(id)).state).toEqual({ n: 1 });
    gate.open({ last: 'first', n: 2 });
    expect(await client.result(id)).toEqual({ n: 2, last: 'second', second: 1 });
    expect(step).toBe('parallel');
    expect(second.mock.calls[0][1].idempotencyKey).not.toBe(idempotencyKey);
  });

  test('a finished branch does not run again after a restart or a retry', async () => {
    const gate = new Gate();
    const quick = vi.fn(async () => ({ quick: true }));
    const flow = workflow('flow').parallel({ slow: gate.handler, quick }, { maxAttempts: 1 });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await gate.reached();
    await saved(client, id, quick);
    await client.restart();
    await gate.reached(2);
    gate.fail();
    await failure(client, id);
    gate.shut();
    await client.retry(id);
    gate.open({ slow: true });
    expect(await client.result(id)).toEqual({ slow: true, quick: true });
    expect(quick).toHaveBeenCalledTimes(1);
    expect(new Set(gate.calls.map((ctx) => ctx.idempotencyKey)).size).toBe(1);
  });

  test('branches retry on their own', async () => {
    const steady = vi.fn();
    const flaky = (_, { attempt }) => (attempt < 3 ? JSON.parse('{') : { attempt });
    const flow = workflow('flow', { backoff: 0 }).parallel({ steady, flaky });
    const { run } = await open(flow);
    expect(await run(flow)).toEqual({ attempt: 3 });
    expect(steady).toHaveBeenCalledTimes(1);
  });

  test('the first branch to give up fails the step by name, and aborts the rest', async () => {
    const [rates, stock] = [new Gate(), new Gate()];
    const flow = workflow('flow', { maxAttempts: 1 }).parallel({
      rates: rates.handler,
      stock: stock.handler,
    });
    const { client, expectAborted } = await open(flow);
    const id = await client.dispatch(flow);
    const { signal } = await rates.reached();
    stock.fail(new Error('none left'));
    expect(await failure(client, id)).toMatchObject({
      code: 'step_failed',
      branch: 'stock',
      message: 'none left',
    });
    await expectAborted(signal);
  });

  test.each([[7], [{ run() {} }]])('a branch that returns %o fails the run', async (patch) => {
    const flow = workflow('flow', { backoff: 0 }).parallel({ good: () => ({ n: 1 }), bad: () => patch });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect((await failure(client, id)).code).toBe('invalid_value');
    expect((await client.status(id)).state).toEqual({});
  });

  test('a cancel aborts every branch', async () => {
    const gate = new Gate();
    const flow = workflow('flow').parallel({ a: gate.handler, b: gate.handler });
    const { client, expectAborted } = await open(flow);
    const id = await client.dispatch(flow);
    await gate.reached(2);
    await client.cancel(id);
    await until(client, id, 'cancelled');
    expect(gate.calls).toHaveLength(2);
    await expectAborted(...gate.calls.map(({ signal }) => signal));
  });
});
