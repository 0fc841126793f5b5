import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { codeOf, eventually, failure, parked, rejection, until } from '../support/until.js';
import { conformance } from './suite.js';

const empty = workflow('empty');
const link = workflow('link').waitForWorkflow('on');

conformance('dispatch and status', (open) => {
  test('dispatch by name takes the highest version; by definition, that version', async () => {
    const [v2, v10, v1] = [2, 10, undefined].map((version) =>
      workflow('flow', version && { version }).step('say', () => ({ said: version ?? 1 })),
    );
    const { client } = await open(v2, v10, v1);
    for (const [target, version] of [
      ['flow', 10],
      [v1, 1],
      [v2, 2],
    ]) {
      const run = await until(client, await client.dispatch(target), 'completed');
      expect(run).toMatchObject({ version, state: { said: version } });
    }
  });

  test('status follows a run from step to step', async () => {
    const gate = new Gate();
    const flow = workflow('flow')
      .step('first', () => ({ n: 2 }))
      .step('second', gate.handler);
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { given: 1 });
    const running = await until(client, id, { step: 'second' });
    const common = { id, workflow: 'flow', version: 1, updatedAt: expect.any(Date) };
    expect(running).toEqual({
      ...common,
      status: 'running',
      step: 'second',
      state: { given: 1, n: 2 },
      createdAt: expect.any(Date),
    });
    gate.open({ n: 3 });
    const completed = await until(client, id, 'completed');
    expect(completed).toEqual({
      ...common,
      status: 'completed',
      state: { given: 1, n: 3 },
      createdAt: running.createdAt,
      finishedAt: completed.updatedAt,
    });
    expect(completed.updatedAt.getTime()).toBeGreaterThanOrEqual(running.updatedAt.getTime());
  });

  test('an unknown id has no status, and other calls reject', async () => {
    const { client } = await open();
    expect(await client.status('ghost')).toBeUndefined();
    for (const call of ['result', 'cancel', 'retry']) {
      const error = await rejection(client[call]('ghost'));
      expect(error, call).toMatchObject({ code: 'unknown_run', message: expect.stringContaining('ghost') });
    }
  });
});

conformance('result', (open) => {
  test('every caller gets it, before the run completes or after', async () => {
    const { client, jobs } = await open();
    await jobs.start('a');
    const early = [client.result('a'), client.result('a', { timeout: '90 days' })];
    await jobs.complete('a');
    expect(await Promise.all([...early, client.result('a')])).toEqual(Array(3).fill({ from: 'a' }));
  });

  test('a pending call rejects when the run fails or is cancelled', async () => {
    const { client, jobs } = await open();
    await jobs.start('a', 'b');
    const codes = Promise.all(['a', 'b'].map((id) => codeOf(client.result(id))));
    await jobs.fail('a');
    await client.cancel('b');
    expect(await codes).toEqual(['step_failed', 'cancelled']);
  });

  test('a timeout or a signal ends only that call', async () => {
    const { client, jobs } = await open();
    await jobs.start('a');
    const patient = client.result('a');
    const controller = new AbortController();
    const aborted = codeOf(client.result('a', { signal: controller.signal }));
    expect(await codeOf(client.result('a', { timeout: '1ms' }))).toBe('timeout');
    controller.abort();
    expect(await aborted).toBe('aborted');
    expect(await codeOf(client.result('a', { signal: controller.signal }))).toBe('aborted');
    await jobs.complete('a');
    expect(await patient).toEqual({ from: 'a' });
  });
});

conformance('list', (open) => {
  const idsIn = ({ runs }) => runs.map((run) => run.id);

  test('is newest first whatever the ids, without state, and filters', async () => {
    const { client, jobs } = await open(link);
    await jobs.start('m', 'z', 'a');
    await parked(client, await client.dispatch(link, { on: 'a' }, { id: 'k' }));
    await jobs.fail('z');
    await jobs.complete('m');
    for (const restart of [false, true]) {
      if (restart) await client.restart();
      const page = await client.list();
      expect(idsIn(page)).toEqual(['k', 'a', 'z', 'm']);
      expect(page.cursor).toBeUndefined();
      expect(page.runs.filter((run) => 'state' in run)).toEqual([]);
      expect(page.runs[2]).toMatchObject({
        workflow: 'job',
        status: 'failed',
        error: { message: 'z broke' },
      });
      for (const [filter, ids] of [
        [{ status: 'running' }, ['a']],
        [{ status: 'waiting_for_workflows' }, ['k']],
        [{ status: ['completed', 'failed'] }, ['z', 'm']],
        [{ workflow: 'job' }, ['a', 'z', 'm']],
        [{ workflow: link }, ['k']],
        [{ workflow: 'link', status: 'completed' }, []],
        [{ workflow: 'nobody' }, []],
      ]) {
        expect(idsIn(await client.list(filter))).toEqual(ids);
      }
    }
  });

  test('pages skip and repeat nothing while runs are added', async () => {
    const { client, jobs } = await open(empty);
    for (const id of 'abcdef') {
      await jobs.start(id);
      await client.dispatch(empty);
    }
    const pages = [];
    let cursor: string | undefined;
    do {
      const page = await client.list({ workflow: 'job', limit: 2, cursor });
      pages.push(idsIn(page).join(''));
      cursor = page.cursor;
      await jobs.start(`new ${pages.length}`);
    } while (cursor !== undefined);
    expect(pages).toEqual(['fe', 'dc', 'ba']);
  });

  test('a page holds 100 runs by default, also of runs created together', async () => {
    const parent = workflow('parent').startWorkflows('xs', empty);
    const { client, run } = await open(parent);
    const { startedWorkflowIds } = await run(parent, { xs: Array(130).fill(0) });
    const first = await client.list({ workflow: empty });
    const second = await client.list({ workflow: empty, cursor: first.cursor });
    expect(first.runs).toHaveLength(100);
    expect([...idsIn(first), ...idsIn(second)].sort()).toEqual(startedWorkflowIds.toSorted());
  });
});

conformance('cancel', (open) => {
  test.each(['open', 'fail'])('aborts the handler and discards its late outcome (%s)', async (late) => {
    const gate = new Gate();
    const later = vi.fn();
    const flow = workflow('flow', { backoff: 0 }).step('work', gate.stubbornHandler).step('later', later);
    const { client, run } = await open(flow, empty);
    const id = await client.dispatch(flow, { n: 1 });
    const { signal } = await gate.reached();
    await client.cancel(id);
    await eventually(() => expect(signal.aborted).toBe(true));
    gate[late]({ n: 2 });
    await run(empty);
    expect(await client.status(id)).toMatchObject({ status: 'cancelled', state: { n: 1 } });
    expect(await codeOf(client.result(id))).toBe('cancelled');
    expect(gate.calls).toHaveLength(1);
    expect(later).not.toHaveBeenCalled();
  });

  test('of a waiter leaves its dependency and the other waiters alone', async () => {
    const { client, jobs } = await open(link);
    await jobs.start('a');
    const kept = await client.dispatch(link, { on: 'a' });
    const dropped = await client.dispatch(link, { on: 'a' });
    await parked(client, dropped);
    await client.cancel(dropped);
    await jobs.complete('a');
    expect(await client.result(kept)).toEqual({ on: 'a', from: 'a' });
    expect((await until(client, dropped, 'cancelled')).state).toEqual({ on: 'a' });
  });

  test('of a finished run rejects, and changes nothing', async () => {
    const { client, jobs } = await open();
    await jobs.start('completed', 'failed', 'cancelled');
    await jobs.complete('completed');
    await jobs.fail('failed');
    await client.cancel('cancelled');
    for (const id of ['completed', 'failed', 'cancelled']) {
      expect(await codeOf(client.cancel(id))).toBe('already_finished');
      expect((await client.status(id)).status).toBe(id);
    }
  });
});

conformance('retry', (open) => {
  test.each([false, true])('re-enters the failed step with fresh attempts (restart: %s)', async (restart) => {
    const first = vi.fn(() => ({ _token: 't' }));
    const seen = [];
    const flow = workflow('flow', { maxAttempts: 2, backoff: 0 })
      .step('first', first)
      .step('flaky', ({ _token }, { attempt, idempotencyKey }) => {
        if (seen.push([attempt, idempotencyKey]) < 4) throw new Error('not yet');
        return { token: _token };
      });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await failure(client, id);
    if (restart) await client.restart();
    await client.retry(id);
    expect(await client.result(id)).toEqual({ token: 't' });
    expect((await client.status(id)).error).toBeUndefined();
    expect(seen).toEqual([1, 2, 1, 2].map((attempt) => [attempt, seen[0][1]]));
    expect(first).toHaveBeenCalledTimes(1);
  });

  test('of a run that has not failed rejects', async () => {
    const { client, jobs } = await open();
    await jobs.start('running', 'completed', 'cancelled');
    await jobs.complete('completed');
    await client.cancel('cancelled');
    for (const id of ['running', 'completed', 'cancelled']) {
      expect(await codeOf(client.retry(id))).toBe('not_failed');
      expect((await client.status(id)).status).toBe(id);
    }
  });

  test('of a waiter alone fails again, until its dependency is put right', async () => {
    const { client, jobs } = await open(link);
    const id = await client.dispatch(link, { on: 'a' });
    expect((await failure(client, id)).dependencies).toEqual([{ id: 'a', status: 'missing' }]);
    await jobs.start('a');
    await jobs.fail('a');
    await client.retry(id);
    expect((await failure(client, id)).dependencies).toEqual([{ id: 'a', status: 'failed' }]);
    await client.retry('a');
    await client.retry(id);
    await jobs.complete('a');
    expect(await client.result(id)).toEqual({ on: 'a', from: 'a' });
  });

  test.each([false, true])(
    'with dependencies goes upstream only, once each (restart: %s)',
    async (restart) => {
      const join = workflow('join').waitForWorkflows(['left', 'right']);
      const { client, jobs } = await open(link, join);
      await jobs.start('root');
      for (const id of ['left', 'right', 'aside']) await client.dispatch(link, { on: 'root' }, { id });
      const id = await client.dispatch(join);
      await parked(client, id);
      await jobs.fail('root');
      for (const failed of ['left', 'right', 'aside', id]) await failure(client, failed);
      if (restart) await client.restart();
      await client.retry(id, { dependencies: true });
      await jobs.complete('root');
      expect(await client.result(id)).toEqual({ on: 'root', from: 'root' });
      expect(jobs.gate('root').calls).toHaveLength(2);
      expect(await client.status('aside')).toMatchObject({ status: 'failed' });
    },
  );

  test('with dependencies keeps the same children, and retries those that failed later too', async () => {
    const parent = workflow('parent').startAgents('xs', 'job').waitForAgents();
    const { client, jobs } = await open(parent);
    const id = await client.dispatch(parent, { xs: [1, 2, 3] });
    const children = (await parked(client, id)).waitingFor;
    await jobs.complete(children[0]);
    await jobs.fail(children[1]);
    await failure(client, id);
    await jobs.fail(children[2]);
    await client.retry(id, { dependencies: true });
    for (const child of children.slice(1)) await jobs.complete(child);
    expect((await client.result(id)).agentWorkflowIds).toEqual(children);
    expect(children.map((child) => jobs.gate(child).calls.length)).toEqual([1, 2, 2]);
    expect((await client.list({ workflow: 'job' })).runs).toHaveLength(3);
  });

  test.each(['last', 'followed'])(
    "with dependencies retries those that failed after a script's %s wait did, and none of a wait that it caught",
    async (place) => {
      const script = workflow('script').script('think', async (_, run) => {
        await run.waitForWorkflows('found', ['spare']).catch(() => {});
        try {
          return { found: await run.waitForWorkflows('found', ['a', 'b']) };
        } finally {
          if (place === 'followed') await run.waitForWorkflows('tidy', ['done']);
        }
      });
      const { client, jobs } = await open(script);
      await jobs.start('spare', 'a', 'b', 'done');
      await jobs.complete('done');
      for (const id of ['spare', 'a']) await jobs.fail(id);
      const id = await client.dispatch(script);
      expect((await failure(client, id)).dependencies).toEqual([{ id: 'a', status: 'failed' }]);
      await jobs.fail('b');
      await client.restart();
      await client.retry(id, { dependencies: true });
      expect((await client.status('b')).status).not.toBe('failed');
      for (const job of ['a', 'b']) await jobs.complete(job);
      expect(await client.result(id)).toEqual({ found: { a: { from: 'a' }, b: { from: 'b' } } });
      expect((await client.status('spare')).status).toBe('failed');
    },
  );

  test('with dependencies does not revive a cancelled run', async () => {
    const { client, jobs } = await open(link);
    await jobs.start('a');
    await client.cancel('a');
    const id = await client.dispatch(link, { on: 'a' });
    await failure(client, id);
    await client.retry(id, { dependencies: true });
    expect((await failure(client, id)).dependencies).toEqual([{ id: 'a', status: 'cancelled' }]);
  });
});
