import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { failure, parked, until } from '../support/until.js';
import { conformance } from './suite.js';

const running = (options) => workflow('parent').runWorkflow('job', options);

async function childOf(client, id) {
  const { waitingFor } = await parked(client, id);
  expect(waitingFor).toHaveLength(1);
  return waitingFor[0];
}

conformance('runWorkflow', (open) => {
  test('starts one child from the public state, once, and merges its result', async () => {
    const parent = running();
    const { client, jobs } = await open(parent);
    const id = await client.dispatch(parent, { n: 1, _secret: 1 });
    const child = await childOf(client, id);
    await client.restart();
    expect((await client.status(id)).step).toBe('runWorkflow:job');
    const { runs } = await client.list({ workflow: 'job' });
    expect(runs).toMatchObject([{ id: child, parentId: id }]);
    await jobs.complete(child, { m: 2 });
    expect(await client.result(id)).toEqual({ n: 1, m: 2 });
  });

  test('a child sees no private key, or else just what input builds', async () => {
    const child = workflow('child').step('look', (state) => ({ saw: Object.keys(state) }));
    const parent = workflow('parent')
      .runWorkflow(child, { resultKey: 'a' })
      .runWorkflow(child, { resultKey: 'b', input: ({ _secret }) => ({ given: _secret }) });
    const { run } = await open(parent);
    expect(await run(parent, { n: 1, _secret: 7 })).toEqual({
      n: 1,
      a: { n: 1, saw: ['n'] },
      b: { given: 7, saw: ['given'] },
    });
  });

  test("a child's failure fails the parent, and a retry keeps the same child", async () => {
    const parent = running();
    const { client, jobs } = await open(parent);
    const id = await client.dispatch(parent);
    const child = await childOf(client, id);
    await jobs.fail(child);
    expect(await failure(client, id)).toMatchObject({ code: 'wait_unsatisfiable', rootCause: { id: child } });
    await client.restart();
    await client.retry(id, { dependencies: true });
    expect(await childOf(client, id)).toBe(child);
    await jobs.complete(child);
    expect(await client.result(id)).toEqual({ from: child });
  });

  test('cancelling the parent cancels the whole line below it, and waiters see that', async () => {
    const top = workflow('top').runWorkflow(running());
    const link = workflow('link').waitForWorkflow('on');
    const { client, jobs, expectAborted } = await open(top, link);
    const id = await client.dispatch(top);
    const leaf = await childOf(client, await childOf(client, id));
    const waiter = await client.dispatch(link, { on: leaf });
    await jobs.gate(leaf).reached();
    await client.restart();
    const { signal } = await jobs.gate(leaf).reached(2);
    await client.cancel(id);
    expect((await failure(client, waiter)).dependencies).toEqual([{ id: leaf, status: 'cancelled' }]);
    expect((await client.list({ status: 'cancelled' })).runs).toHaveLength(3);
    await expectAborted(signal);
  });

  test.each([
    [{}, 'failed', 'running'],
    [{ onTimeout: 'continue' }, 'completed', 'running'],
    [{ onTimeout: 'continue', cancelRemaining: true }, 'completed', 'cancelled'],
  ])('after a timeout with %j the parent is %s and the child %s', async (options, ofParent, ofChild) => {
    const parent = running({ timeout: 10, ...options });
    const { client } = await open(parent);
    await until(client, await client.dispatch(parent), ofParent);
    await until(client, (await client.list({ workflow: 'job' })).runs[0].id, ofChild);
  });

  test('a child that is not registered, or a bad input, fails the parent and starts nothing', async () => {
    const unknown = workflow('unknown').runWorkflow('nobody');
    const bad = running({ input: () => ({ run() {} }) });
    const { client } = await open(unknown, bad);
    expect((await failure(client, await client.dispatch(unknown))).code).toBe('unknown_workflow');
    expect((await failure(client, await client.dispatch(bad))).code).toBe('invalid_value');
    expect((await client.list()).runs).toHaveLength(2);
  });

  test('a sibling that finishes after its parent failed does no harm', async () => {
    const parent = workflow('parent').startAgents('xs', 'job').waitForAgents();
    const { client, jobs } = await open(parent);
    const { id, waitingFor } = await parked(client, await client.dispatch(parent, { xs: [1, 2] }));
    await jobs.fail(waitingFor[0]);
    const before = await until(client, id, 'failed');
    await jobs.complete(waitingFor[1]);
    await client.restart();
    expect(await client.status(id)).toEqual(before);
  });
});
