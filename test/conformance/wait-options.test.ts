import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { failure, parked, until } from '../support/until.js';
import { conformance } from './suite.js';

const waiting = (options) => workflow('waiter').waitForWorkflows('ids', { name: 'wait', ...options });
const link = workflow('link').waitForWorkflow('on');

conformance('settled waits', (open) => {
  test('go on once all have finished, and say how each did', async () => {
    const waiter = waiting({ mode: 'settled', resultKey: 'got' });
    const { client, jobs } = await open(waiter);
    await jobs.start('done', 'broke', 'dropped');
    const id = await client.dispatch(waiter, { ids: ['done', 'broke', 'dropped', 'ghost'] });
    await jobs.fail('broke');
    await client.cancel('dropped');
    await client.restart();
    const waitDetails = {
      matched: [],
      remaining: ['done'],
      failed: ['broke', 'dropped'],
      missing: ['ghost'],
    };
    expect((await parked(client, id, waitDetails)).waitMode).toBe('settled');
    await jobs.complete('done', { n: 1, _secret: 1 });
    expect((await client.result(id)).got).toEqual({
      done: { status: 'completed', state: { n: 1 } },
      broke: { status: 'failed', error: (await client.status('broke')).error },
      dropped: { status: 'cancelled' },
      ghost: { status: 'missing' },
    });
  });

  test('take an empty list, and a single id', async () => {
    const many = waiting({ mode: 'settled', resultKey: 'got' });
    const one = workflow('one').waitForWorkflow({ id: 'ghost' }, { mode: 'settled', resultKey: 'got' });
    const { run } = await open(many, one);
    expect((await run(many, { ids: [] })).got).toEqual({});
    expect(await run(one)).toEqual({ got: { status: 'missing' } });
  });

  test('count a retried dependency as unfinished again', async () => {
    const waiter = waiting({ mode: 'settled', resultKey: 'got' });
    const { client, jobs } = await open(waiter);
    await jobs.start('a', 'b');
    const id = await client.dispatch(waiter, { ids: ['a', 'b'] });
    await jobs.fail('a');
    await client.retry('a');
    await jobs.complete('b');
    await parked(client, id, { remaining: ['a'] });
    await jobs.complete('a');
    expect((await client.result(id)).got.a.status).toBe('completed');
  });

  test('a settled forEach runs every item and does not fail', async () => {
    const flow = workflow('flow', { maxAttempts: 1 }).forEach('xs', (x) => JSON.parse(x), {
      mode: 'settled',
      concurrency: 1,
    });
    const { run } = await open(flow);
    expect((await run(flow, { xs: ['{', '1', '{'] })).results).toMatchObject({ succeeded: 1, failed: 2 });
    expect((await run(flow, { xs: ['{'] })).results).toMatchObject({ succeeded: 0, failed: 1 });
  });
});

conformance('wait timeouts', (open) => {
  test('fail the run, leave its dependencies be, and start afresh on retry', async () => {
    const waiter = waiting({ timeout: 10, cancelRemaining: true });
    const { client, jobs } = await open(waiter);
    await jobs.start('a');
    const id = await client.dispatch(waiter, { ids: ['a'] });
    expect(await failure(client, id)).toMatchObject({ code: 'wait_timeout', step: 'wait' });
    await jobs.complete('a');
    await until(client, id, 'failed');
    await client.retry(id);
    expect(await client.result(id)).toMatchObject({ from: 'a' });
  });

  test.each([
    [{ resultKey: 'got' }, { got: { a: { from: 'a' } } }],
    [{}, { from: 'a' }],
    [{ mode: 'quorum', quorum: 2, resultKey: 'got' }, { got: { a: { from: 'a' } } }],
    [{ mode: 'settled', resultKey: 'got' }, { got: { a: { status: 'completed', state: { from: 'a' } } } }],
  ])('continue with the results so far (%j)', async (options, results) => {
    const waiter = waiting({ ...options, timeout: 10, onTimeout: 'continue' });
    const { jobs, run } = await open(waiter);
    await jobs.start('a', 'b');
    await jobs.complete('a');
    expect(await run(waiter, { ids: ['a', 'b'] })).toEqual({ ids: ['a', 'b'], ...results });
    await jobs.complete('b');
  });

  test('a single wait that continues clears its key', async () => {
    const flow = workflow('flow').waitForWorkflow('on', {
      resultKey: 'got',
      timeout: 10,
      onTimeout: 'continue',
    });
    const { jobs, run } = await open(flow);
    await jobs.start('a');
    expect(await run(flow, { on: 'a', got: 'stale' })).toEqual({ on: 'a', got: undefined });
  });

  test('the deadline stays the same across a restart, and does not hide a failure', async () => {
    const waiter = waiting({ timeout: '2 days', onTimeout: 'continue' });
    const { client, jobs } = await open(waiter);
    await jobs.start('a');
    const { id, wakeAt } = await parked(client, await client.dispatch(waiter, { ids: ['a'] }));
    expect(wakeAt).toBeInstanceOf(Date);
    await client.restart();
    expect((await parked(client, id)).wakeAt).toEqual(wakeAt);
    await jobs.fail('a');
    expect((await failure(client, id)).code).toBe('wait_unsatisfiable');
    expect((await client.status(id)).wakeAt).toBeUndefined();
  });
});

conformance('cancelRemaining', (open) => {
  test('cancels the losers, except one that another run waits for', async () => {
    const waiter = waiting({ mode: 'any', cancelRemaining: true });
    const { client, jobs } = await open(waiter, link);
    await jobs.start('winner', 'loser', 'wanted');
    const other = await parked(client, await client.dispatch(link, { on: 'wanted' }));
    const { id } = await parked(
      client,
      await client.dispatch(waiter, { ids: ['winner', 'loser', 'wanted'] }),
    );
    await client.restart();
    await jobs.complete('winner');
    await client.result(id);
    await until(client, 'loser', 'cancelled');
    await jobs.complete('wanted');
    await client.result(other.id);
  });

  test('two runs that cancel each other as they fail both undo their steps', async () => {
    const undone = [];
    const rival = workflow<{ on: string[] }>('rival', { compensateOnFailure: true }).script(
      'race',
      async ({ on }, run) => {
        await run.step('pay', ({ id }) => id, { compensate: (id) => void undone.push(id) });
        await run.waitForWorkflows('first', on, { mode: 'any', ifMissing: 'wait', cancelRemaining: true });
        throw new Error('lost');
      },
    );
    const { client, jobs } = await open(rival);
    await jobs.start('winner');
    await client.dispatch(rival, { on: ['winner', 'b'] }, { id: 'a' });
    await client.dispatch(rival, { on: ['winner', 'a'] }, { id: 'b' });
    for (const id of ['a', 'b']) await parked(client, id);
    await jobs.complete('winner');
    await Promise.allSettled(['a', 'b'].map((id) => client.result(id)));
    expect(undone.sort()).toEqual(['a', 'b']);
  });

  test("aborts a loser's handler, also when the run goes on without parking", async () => {
    const waiter = waiting({ mode: 'any', cancelRemaining: true });
    const { client, jobs, run, expectAborted } = await open(waiter);
    await jobs.start('winner', 'loser');
    const { signal } = await jobs.gate('loser').reached();
    await jobs.complete('winner');
    await run(waiter, { ids: ['winner', 'loser'] });
    await until(client, 'loser', 'cancelled');
    await expectAborted(signal);
  });

  test('cancels when a timeout continues', async () => {
    const waiter = waiting({ timeout: 10, onTimeout: 'continue', cancelRemaining: true });
    const { client, jobs, run } = await open(waiter);
    await jobs.start('slow');
    await run(waiter, { ids: ['slow'] });
    await until(client, 'slow', 'cancelled');
  });

  test('cancels nothing when the run fails or is cancelled', async () => {
    const waiter = waiting({ cancelRemaining: true });
    const { client, jobs } = await open(waiter);
    await jobs.start('broke', 'open');
    await jobs.fail('broke');
    await failure(client, await client.dispatch(waiter, { ids: ['broke', 'open'] }));
    await client.cancel((await parked(client, await client.dispatch(waiter, { ids: ['open'] }))).id);
    await jobs.complete('open');
  });
});

conformance("ifMissing: 'wait'", (open) => {
  const waiter = waiting({ ifMissing: 'wait' });

  test('waits for runs that are dispatched later', async () => {
    const empty = workflow('empty');
    const { client, jobs } = await open(waiter, empty);
    const id = await client.dispatch(waiter, { ids: ['a', 'b'] });
    await parked(client, id, { remaining: ['a', 'b'], missing: [] });
    await client.restart();
    await client.dispatch(empty, { n: 1 }, { id: 'b' });
    await jobs.start('a');
    await parked(client, id, { matched: ['b'], remaining: ['a'] });
    await jobs.complete('a');
    expect(await client.result(id)).toMatchObject({ from: 'a', n: 1 });
  });

  test('fails if the late run does', async () => {
    const { client, jobs } = await open(waiter);
    const { id } = await parked(client, await client.dispatch(waiter, { ids: ['a'] }));
    await jobs.start('a');
    await jobs.fail('a');
    expect((await failure(client, id)).dependencies).toEqual([{ id: 'a', status: 'failed' }]);
  });
});
