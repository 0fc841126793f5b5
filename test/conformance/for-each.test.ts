import { expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { gates } from '../support/gates.js';
import { failure, until } from '../support/until.js';
import { conformance } from './suite.js';

const entry = (index, item, output) => ({ index, item, output });

conformance('forEach', (open) => {
  /** Starts a forEach in which each item waits at its own gate. */
  async function gated(items, options) {
    const gate = gates();
    const flow = workflow('flow').forEach('xs', (x, state, ctx) => gate(x).handler(state, ctx), {
      maxAttempts: 1,
      ...options,
    });
    const { client, expectAborted } = await open(flow);
    const id = await client.dispatch(flow, { xs: [...items] });
    const calls = () => [...items].map((item) => gate(item).calls.length);
    return { client, id, gate, calls, expectAborted, summary: async () => (await client.result(id)).results };
  }

  test('the handler gets the item, the state and its index, in the same run', async () => {
    const flow = workflow('flow').forEach(
      'xs',
      async (x, { _factor }, { index, id, step }) => [x * _factor, index, id, step],
      { resultKey: 'out' },
    );
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { xs: [5, 6], _factor: 2 });
    const state = await client.result(id);
    expect(Object.keys(state)).toEqual(['xs', 'out']);
    expect(state.out.results).toEqual([
      entry(0, 5, [10, 0, id, 'forEach:xs']),
      entry(1, 6, [12, 1, id, 'forEach:xs']),
    ]);
    expect((await client.list()).runs).toHaveLength(1);
  });

  test('an output can be any value, or none', async () => {
    const xs = [undefined, null, 0, '', false, new Date(0)];
    const flow = workflow('flow').forEach('xs', (x) => x);
    const { run } = await open(flow);
    expect((await run(flow, { xs })).results.results).toEqual(xs.map((x, index) => entry(index, x, x)));
  });

  test('results are in item order, and the winner is the first to succeed', async () => {
    const { gate, summary } = await gated('abc', { concurrency: 2 });
    gate('b').open('B');
    await gate('c').reached();
    gate('c').open('C');
    gate('a').open('A');
    expect(await summary()).toEqual({
      total: 3,
      succeeded: 3,
      failed: 0,
      winner: entry(1, 'b', 'B'),
      results: [entry(0, 'a', 'A'), entry(1, 'b', 'B'), entry(2, 'c', 'C')],
      failures: [],
    });
  });

  test('items run at once by default, and no more than concurrency when it is given', async () => {
    const unlimited = await gated('abcd');
    for (const item of 'abcd') await unlimited.gate(item).reached();

    const { client, id, gate, calls } = await gated('abcd', { concurrency: 2 });
    gate('a').open();
    await gate('c').reached();
    await client.status(id);
    expect(calls()).toEqual([1, 1, 1, 0]);
  });

  test('all fails at once: running items are aborted, and the rest never start', async () => {
    const { client, id, gate, calls, expectAborted } = await gated('abc', { concurrency: 2 });
    const { signal } = await gate('a').reached();
    gate('b').fail(new RangeError('b broke'));
    expect(await failure(client, id)).toMatchObject({
      code: 'step_failed',
      step: 'forEach:xs',
      index: 1,
      name: 'RangeError',
      message: 'b broke',
    });
    await expectAborted(signal);
    expect(calls()).toEqual([1, 1, 0]);
  });

  test('any continues at the first success, and lists the failures before it', async () => {
    const { gate, calls, summary, expectAborted } = await gated('abcd', { mode: 'any', concurrency: 2 });
    const { signal } = await gate('b').reached();
    gate('a').fail(new Error('a broke'));
    gate('c').open('C');
    expect(await summary()).toEqual({
      total: 4,
      succeeded: 1,
      failed: 1,
      winner: entry(2, 'c', 'C'),
      results: [entry(2, 'c', 'C')],
      failures: [
        { index: 0, item: 'a', error: expect.objectContaining({ code: 'step_failed', message: 'a broke' }) },
      ],
    });
    await expectAborted(signal);
    expect(calls()).toEqual([1, 1, 1, 0]);
  });

  test('any fails when every item has', async () => {
    const { client, id, gate, calls } = await gated('ab', { mode: 'any', concurrency: 1 });
    for (const item of 'ab') gate(item).fail();
    expect((await failure(client, id)).code).toBe('step_failed');
    expect(calls()).toEqual([1, 1]);
  });

  test.each([2, (state) => state.xs.length - 2])('a quorum of %o continues once met', async (quorum) => {
    const { gate, calls, summary } = await gated('abcd', { mode: 'quorum', quorum, concurrency: 1 });
    gate('a').open('A');
    gate('b').fail();
    gate('c').open('C');
    expect(await summary()).toMatchObject({
      succeeded: 2,
      failed: 1,
      results: [entry(0, 'a', 'A'), entry(2, 'c', 'C')],
    });
    expect(calls()).toEqual([1, 1, 1, 0]);
  });

  test('quorum fails as soon as it is out of reach', async () => {
    const { client, id, gate, calls } = await gated('abc', { mode: 'quorum', quorum: 2, concurrency: 1 });
    for (const item of 'ab') gate(item).fail();
    expect((await failure(client, id)).code).toBe('step_failed');
    expect(calls()).toEqual([1, 1, 0]);
  });

  test('no items satisfy all', async () => {
    const { summary } = await gated('');
    expect(await summary()).toMatchObject({ total: 0, succeeded: 0, failed: 0, results: [], failures: [] });
  });

  test.each([
    ['', { mode: 'any' }, 'wait_unsatisfiable'],
    ['', { mode: 'quorum', quorum: 1 }, 'wait_unsatisfiable'],
    ['ab', { mode: 'quorum', quorum: 3 }, 'wait_unsatisfiable'],
    ['ab', { mode: 'quorum', quorum: () => 0 }, 'invalid_state'],
  ])('items "%s" with %o fail with %s, and none runs', async (items, options, code) => {
    const { client, id, calls } = await gated(items, options);
    expect((await failure(client, id)).code).toBe(code);
    expect(calls()).not.toContain(1);
  });

  test('items retry on their own, each under its own key', async () => {
    const seen = { steady: [], flaky: [] };
    const flow = workflow('flow', { backoff: 0 }).forEach('xs', (x, _, { attempt, idempotencyKey }) => {
      seen[x].push(idempotencyKey);
      if (x === 'flaky' && attempt < 3) throw new Error('not yet');
      return attempt;
    });
    const { run } = await open(flow);
    const { results } = await run(flow, { xs: ['flaky', 'steady'] });
    expect(results).toMatchObject({ failed: 0, results: [{ output: 3 }, { output: 1 }] });
    expect(seen).toEqual({ steady: [expect.any(String)], flaky: Array(3).fill(seen.flaky[0]) });
  });

  test.each([
    ['throws', () => Promise.reject(new Error('boom')), 'step_failed', 2],
    ['is not retryable', () => Promise.reject(new NonRetryableError('no')), 'step_failed', 1],
    ['returns a function', () => ({ callback() {} }), 'invalid_value', 1],
  ])('attempts of an item that %s', async (_, implementation, code, attempts) => {
    const handler = vi.fn(implementation);
    const flow = workflow('flow').forEach('xs', handler, { maxAttempts: 2, backoff: 0 });
    const { client } = await open(flow);
    expect(await failure(client, await client.dispatch(flow, { xs: [1] }))).toMatchObject({ code, index: 0 });
    expect(handler).toHaveBeenCalledTimes(attempts);
  });

  test.each([false, true])(
    'retry runs only the items that did not succeed (restart: %s)',
    async (restart) => {
      const { client, id, gate, calls, summary } = await gated('abc', { concurrency: 1 });
      gate('a').open('A');
      gate('b').fail();
      await failure(client, id);
      if (restart) await client.restart();
      gate('b').shut();
      for (const item of 'bc') gate(item).open();
      await client.retry(id);
      expect(await summary()).toMatchObject({ succeeded: 3, failures: [], winner: entry(0, 'a', 'A') });
      expect(calls()).toEqual([1, 2, 1]);
      const [first, second] = gate('b').calls;
      expect([second.attempt, second.idempotencyKey]).toEqual([1, first.idempotencyKey]);
    },
  );

  test('a restart repeats only the interrupted items, and keeps the winner and the failures', async () => {
    const { client, gate, calls, summary } = await gated('abcd', {
      mode: 'quorum',
      quorum: 3,
      concurrency: 2,
    });
    gate('b').open('B');
    gate('c').fail();
    await gate('d').reached();
    await client.restart();
    for (const item of 'ad') gate(item).open();
    expect(await summary()).toMatchObject({
      succeeded: 3,
      winner: entry(1, 'b', 'B'),
      failures: [{ index: 2 }],
    });
    expect(calls()).toEqual([2, 1, 1, 2]);
  });

  test('the late result of an aborted item does not count for the next forEach', async () => {
    const gate = gates();
    const at = (x, state, ctx) => gate(`${ctx.step} ${x}`).stubbornHandler(state, ctx);
    const flow = workflow('flow')
      .forEach('xs', at, { name: 'first', mode: 'any', resultKey: 'first' })
      .forEach('xs', at, { name: 'second', mode: 'any', resultKey: 'second' });
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { xs: ['a', 'b'] });
    await gate('first b').reached();
    gate('first a').open('in time');
    await gate('second b').reached();
    gate('first b').open('late');
    await client.status(id);
    gate('second a').open('in time');
    const only = { results: [entry(0, 'a', 'in time')] };
    expect(await client.result(id)).toMatchObject({ first: only, second: only });
  });

  test('cancel aborts every running item', async () => {
    const { client, id, gate, calls, expectAborted } = await gated('abc', { concurrency: 2 });
    const running = [await gate('a').reached(), await gate('b').reached()];
    await client.cancel(id);
    await until(client, id, 'cancelled');
    expect(running).toHaveLength(2);
    await expectAborted(...running.map(({ signal }) => signal));
    expect(calls()).toEqual([1, 1, 0]);
  });
});
