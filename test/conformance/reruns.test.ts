import { expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { z } from 'zod';
import { Gate } from '../support/gates.js';
import { codeOf, failure, listening, parked, rejection, until } from '../support/until.js';
import { conformance } from './suite.js';

const broken = () => {
  throw new NonRetryableError('broken');
};

/** Handlers that note each of their runs as `<id> <step>`. */
function logger() {
  const log = [];
  const keys = [];
  const logged = (handler) => (state, context) => {
    log.push(`${context.id} ${context.step}`);
    keys.push(context.idempotencyKey);
    return handler(state);
  };
  return { log, keys, logged };
}

const source = workflow('source').step('read', ({ n }) => (n < 0 ? broken() : { value: n }));

conformance('history, reruns and forks', (open, testWith, has) => {
  test('history gives the last visit to each step, with the public keys that it wrote', async () => {
    const flow = workflow('loop')
      .step('begin', () => ({ n: 0, fixed: 'same', _secret: 1 }))
      .step(
        'add',
        ({ n, fixed }, { attempt }) =>
          attempt === 1 ? Promise.reject(new Error('again')) : { n: n + 1, fixed },
        { backoff: 0 },
      )
      .repeatUntil('add', ({ n }) => n === 3, { name: 'enough' })
      .waitForApproval({ name: 'review' });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.restart();
    const ended = { startedAt: expect.any(Date), endedAt: expect.any(Date) };
    expect(await client.history(id)).toEqual([
      { step: 'begin', ...ended, attempts: 1, patch: { n: 0, fixed: 'same' } },
      { step: 'add', ...ended, attempts: 2, patch: { n: 3, fixed: 'same' } },
      { step: 'enough', ...ended, attempts: 1, patch: {} },
      { step: 'review', ...ended, endedAt: undefined, attempts: 1, patch: {} },
    ]);
    expect(await codeOf(client.history('nobody'))).toBe('unknown_run');
  });

  test('a rerun goes on from the state on entering the step, with a patch and new keys', async () => {
    const { log, keys, logged } = logger();
    const flow = workflow('load')
      .step(
        'one',
        logged(() => ({ text: 'x'.repeat(5000), n: 1 })),
      )
      .step(
        'two',
        logged(({ n, factor = 2 }) => ({ text: 'y'.repeat(5000), n: n * factor, late: true })),
      )
      .step(
        'three',
        logged(({ text, n }) => ({ first: text[0], n: n + 1 })),
      );
    const { client } = await open(flow);
    await client.result(await client.dispatch(flow, {}, { id: 'r' }));
    await client.restart();
    expect(await client.rerun('r', { from: 'two', patch: { factor: 10 } })).toEqual({ ids: ['r'] });
    expect(await client.result('r')).toMatchObject({ n: 11, first: 'y', factor: 10 });
    expect(log).toEqual(['r one', 'r two', 'r three', 'r two', 'r three']);
    expect(new Set(keys).size).toBe(5);
    expect((await client.timeline('r')).filter(({ type }) => type === 'retried')).toMatchObject([
      { step: 'two' },
    ]);
    await client.rerun('r');
    expect(await client.result('r')).toEqual({ text: 'y'.repeat(5000), n: 3, late: true, first: 'y' });
  });

  testWith(
    'dependents',
    'a cancelled run runs again under its id, and those that failed for want of it follow',
    async () => {
      const load = workflow('load').waitForSignal('data');
      const report = workflow('report').waitForWorkflow({ id: 'load' }, { resultKey: 'load' });
      const { client } = await open(load, report);
      await client.dispatch(load, {}, { id: 'load' });
      await parked(client, await client.dispatch(report, {}, { id: 'report' }));
      await client.cancel('load');
      await failure(client, 'report');
      expect(await client.rerun('load', { dependents: true, dryRun: true })).toEqual({
        ids: ['load', 'report'],
      });
      await until(client, 'load', 'cancelled');
      expect(await client.rerun('load', { dependents: true })).toEqual({ ids: ['load', 'report'] });
      await client.restart();
      await client.signal('load', 'data', { rows: 3 });
      expect(await client.result('report')).toEqual({ load: { rows: 3 } });
    },
  );

  testWith(
    'dependents',
    'in a diamond each dependent runs once from its wait, and no other run does',
    async () => {
      const { log, logged } = logger();
      const sum = workflow('sum')
        .step(
          'before',
          logged(() => {}),
        )
        .waitForWorkflows('from', { resultKey: '_found' })
        .step(
          'add',
          logged(({ _found }) => ({
            value: Object.values(_found).reduce((total, { value }) => total + value, 0),
          })),
        );
      const { client } = await open(source, sum);
      await client.dispatch(source, { n: 1 }, { id: 'root' });
      await client.dispatch(source, { n: 100 }, { id: 'other' });
      for (const [id, from] of [
        ['left', ['root']],
        ['right', ['root', 'other']],
        ['join', ['left', 'right', 'root']],
        ['aside', ['other']],
      ])
        await client.result(await client.dispatch(sum, { from }, { id }));
      log.length = 0;
      const { ids } = await client.rerun('root', { patch: { n: 2 }, dependents: true });
      expect([ids[0], ids.slice(1, 3).sort(), ids[3]]).toEqual(['root', ['left', 'right'], 'join']);
      expect((await client.result('join')).value).toBe(106);
      expect(log.sort()).toEqual(['join add', 'left add', 'right add']);
    },
  );

  testWith(
    'dependents',
    'a dependent waits for the same winners, and decides afresh only if one fails',
    async () => {
      const first = workflow('first').waitForWorkflows(['a', 'b'], {
        mode: 'any',
        resultKey: 'won',
        select: ({ value }) => value,
      });
      const { client } = await open(source, first);
      for (const [id, n] of [
        ['a', 1],
        ['b', 2],
      ])
        await client.result(await client.dispatch(source, { n }, { id }));
      const id = await client.dispatch(first);
      expect(await client.result(id)).toEqual({ won: { a: 1 } });
      expect((await client.rerun('b', { dependents: true })).ids).toEqual(['b']);
      await client.result('b');
      for (const n of [10, 20]) {
        await client.rerun('a', { patch: { n }, dependents: true });
        expect(await client.result(id)).toEqual({ won: { a: n } });
      }
      await client.rerun('a', { patch: { n: -1 }, dependents: true });
      expect(await client.result(id)).toEqual({ won: { b: 2 } });
    },
  );

  testWith(
    'dependents',
    'a parent keeps the child that is rerun, and its later children are new',
    async () => {
      const idle = workflow('idle').waitForSignal('never');
      const parent = workflow('parent').runWorkflow(source, { resultKey: 'read' }).runWorkflow(idle);
      const { client } = await open(parent);
      const id = await client.dispatch(parent, { n: 1 });
      const before = await until(client, id, { status: 'waiting_for_workflows', step: 'runWorkflow:idle' });
      const [child] = (await client.list({ workflow: source })).runs;
      expect((await client.rerun(child.id, { patch: { n: 5 }, dependents: true })).ids).toEqual([
        child.id,
        id,
      ]);
      const after = await until(client, id, {
        status: 'waiting_for_workflows',
        step: 'runWorkflow:idle',
        state: { read: { value: 5 } },
      });
      await until(client, before.waitingFor[0], 'cancelled');
      expect(after.waitingFor).not.toEqual(before.waitingFor);
      expect((await client.list({ workflow: source })).runs).toHaveLength(1);
    },
  );

  test('a run that is still parked on it counts it as unfinished again', async () => {
    const gate = new Gate();
    const slow = workflow('slow').step('work', gate.handler);
    const both = workflow('both').waitForWorkflows(['a', 'b'], { resultKey: 'got' });
    const { client, jobs } = await open(slow, both);
    gate.open({ from: 'old' });
    await client.result(await client.dispatch(slow, {}, { id: 'a' }));
    await jobs.start('b');
    const { id } = await parked(client, await client.dispatch(both), { matched: ['a'] });
    gate.shut();
    expect((await client.rerun('a')).ids).toEqual(['a']);
    await jobs.complete('b');
    await parked(client, id, { matched: ['b'], remaining: ['a'] });
    gate.open({ from: 'new' });
    expect(await client.result(id)).toEqual({ got: { a: { from: 'new' }, b: { from: 'b' } } });
  });

  test('signals are put back, and gates ask again and take the same key', async () => {
    const flow = workflow('asks')
      .waitForSignal('n', { name: 'one', resultKey: 'one' })
      .waitForSignal('n', { name: 'two', resultKey: 'two' })
      .waitForInput();
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    for (const n of [1, 2, 3]) await client.signal(id, 'n', n);
    for (const [from, input] of [
      ['two', 'a'],
      ['one', 'b'],
      [undefined, 'c'],
    ]) {
      await until(client, id, { waitType: 'input' });
      await client.submitInput(id, input, { idempotencyKey: 'form' });
      expect(await client.result(id)).toEqual({ one: 1, two: 2, input });
      await client.rerun(id, { from });
    }
  });

  test('a script keeps its calls before the one that is named, and their chunks', async () => {
    let version = 1;
    const flow = workflow('agent').script('think', async (_, run) => {
      const said = [];
      for (const turn of [1, 2, 3])
        said.push(
          await run.step('model', async ({ emit }) =>
            (has('streams') ? emit(`${turn}v${version}`) : Promise.resolve()).then(
              () => `${turn}v${version}`,
            ),
          ),
        );
      return { said };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await client.result(id);
    for (const [occurrence, said] of [
      [2, ['1v1', '2v2', '3v2']],
      [3, ['1v1', '2v2', '3v3']],
    ]) {
      version++;
      await client.rerun(id, { from: { step: 'think', call: 'model', occurrence } });
      expect(await client.result(id)).toEqual({ said });
      if (!has('streams')) continue;
      const chunks = [];
      for await (const { data } of client.stream(id)) chunks.push(data);
      expect(chunks).toEqual(said);
    }
    const [{ calls, cursor }] = await client.history(id, { limit: 2 });
    expect(calls).toMatchObject([
      { name: 'model', occurrence: 1, method: 'step', value: '1v1' },
      { value: '2v2' },
    ]);
    expect(await client.history(id, { cursor })).toMatchObject([
      { step: 'think', calls: [{ value: '3v3' }] },
    ]);
    version++;
    const fork = await client.fork(id, { from: { step: 'think', call: 'model', occurrence: 2 } });
    expect(await client.result(fork)).toEqual({ said: ['1v1', '2v4', '3v4'] });
    expect(await codeOf(client.rerun(id, { from: { step: 'think', call: 'model', occurrence: 4 } }))).toBe(
      'no_history',
    );
  });

  testWith('dependents', 'a dependent script goes back to the call that used the result', async () => {
    const [before, after] = [vi.fn(), vi.fn()];
    const flow = workflow('agent').script(
      'think',
      async (_, run) => {
        await run.step('before', before);
        const { value } = await run.runWorkflow('read', source, { n: 1 });
        await run.step('after', after);
        return { value };
      },
      { children: [source] },
    );
    const { client, run } = await open(flow);
    await run(flow);
    const [child] = (await client.list({ workflow: source })).runs;
    for (const n of [2, 3]) {
      await client.rerun(child.id, { patch: { n }, dependents: true });
      expect(await client.result(child.parentId)).toEqual({ value: n });
    }
    expect([before.mock.calls.length, after.mock.calls.length]).toEqual([1, 3]);
  });

  test('a fork starts from a step of a run that is untouched, with copies of its signals', async () => {
    const flow = workflow('draft')
      .step('write', () => ({ tone: 'dry' }))
      .waitForSignal('topic', { name: 'topic' })
      .waitForApproval();
    const { client } = await open(flow);
    const tagged = has('tags') ? { tags: { team: 'docs' } } : {};
    const id = await client.dispatch(flow, {}, tagged);
    await client.signal(id, 'topic', { topic: 'tea' });
    const before = await until(client, id, { waitType: 'approval' });
    for (let pass = 0; pass < 2; pass++)
      expect(await client.fork(id, { from: 'topic', patch: { tone: 'warm' }, id: 'warm' })).toBe('warm');
    await client.restart();
    await until(client, 'warm', {
      waitType: 'approval',
      forkedFrom: id,
      ...tagged,
      state: { tone: 'warm', topic: 'tea' },
    });
    expect(await client.status(id)).toEqual(before);
    expect(await codeOf(client.fork('warm', { from: 'topic', id }))).toBe('id_conflict');
  });

  test('a rerun that cannot be done is refused, and changes nothing', async () => {
    const flow = workflow('flow', { input: z.object({ n: z.number() }) })
      .step('one', ({ n }) => (n < 0 ? broken() : {}))
      .waitForSignal('go', { name: 'two' });
    const { client } = await open(flow);
    expect(await codeOf(client.rerun('nobody'))).toBe('unknown_run');
    expect(await codeOf(client.rerun(await client.dispatch(flow, { n: 1 })))).toBe('not_finished');
    const id = await client.dispatch(flow, { n: -1 });
    const before = await until(client, id, 'failed');
    for (const [options, code] of [
      [{ from: 'two' }, 'no_history'],
      [{ from: 'typo' }, 'no_history'],
      [{ from: { step: 'one', call: 'model' } }, 'no_history'],
      [{ from: 'one', input: { n: 1 } }, 'invalid_argument'],
      [{ dependants: true }, 'invalid_argument'],
      [{ patch: { f() {} } }, 'invalid_value'],
      [{ input: { n: 'text' } }, 'invalid_input'],
    ])
      expect(await codeOf(client.rerun(id, options))).toBe(code);
    expect(await client.status(id)).toEqual(before);
    expect(await client.rerun(id, { input: { n: 2 }, idempotencyKey: 'once' })).toEqual({ ids: [id] });
    expect(await client.rerun(id, { input: { n: 3 }, idempotencyKey: 'once' })).toEqual({ ids: [] });
    await until(client, id, { step: 'two', state: { n: 2 } });
  });

  test('history: false keeps no replaced value, so only input can start such a run again', async () => {
    const flow = workflow('secret', { history: false })
      .step('one', () => ({ token: 'first' }))
      .step('two', () => ({ token: 'second' }))
      .step('three', () => ({ done: true }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { token: 'given' });
    await client.result(id);
    expect((await client.history(id)).map(({ patch }) => patch)).toEqual([
      {},
      { token: 'second' },
      { done: true },
    ]);
    expect(await codeOf(client.rerun(id, { from: 'two' }))).toBe('no_history');
    for (const options of [{ from: 'three' }, { input: {} }]) {
      await client.rerun(id, options);
      expect(await client.result(id)).toEqual({ token: 'second', done: true });
    }
  });

  test('compensate undoes a failed run, which can then go back only to its first step', async () => {
    const compensate = vi.fn();
    const saga = workflow('saga')
      .waitForWorkflow({ id: 'root' }, { name: 'order' })
      .step('book', () => {}, { compensate })
      .step('pay', ({ value }) => (value === 1 ? broken() : {}));
    const { client } = await open(source, saga);
    expect(await codeOf(client.compensate(await client.dispatch(source, { n: 1 }, { id: 'root' })))).toBe(
      'not_failed',
    );
    const id = await client.dispatch(saga);
    const error = await failure(client, id);
    await client.restart();
    for (let pass = 0; pass < 2; pass++) await client.compensate(id);
    expect(await failure(client, id)).toEqual(error);
    expect(compensate).toHaveBeenCalledTimes(1);
    expect(await codeOf(client.retry(id))).toBe('compensated');
    expect(await codeOf(client.rerun(id, { from: 'pay' }))).toBe('compensated');
    if (has('dependents'))
      expect(await rejection(client.rerun('root', { patch: { n: 2 }, dependents: true }))).toMatchObject({
        code: 'compensated',
        id,
      });
    expect(await client.result('root')).toMatchObject({ value: 1 });
    await client.rerun('root', { patch: { n: 2 } });
    await client.rerun(id);
    expect(await client.result(id)).toMatchObject({ value: 2 });
  });

  test('a rerun undoes nothing, and keeps the undos of the steps that it takes back', async () => {
    const undone = [];
    const saga = workflow('saga')
      .step('book', () => {}, { compensate: ({ seat }) => undone.push(seat) })
      .waitForApproval();
    const { client } = await open(saga);
    const { id } = await listening(client, await client.dispatch(saga, { seat: '1A' }));
    await client.approve(id);
    await client.rerun(id, { patch: { seat: '2B' } });
    await listening(client, id);
    expect(undone).toEqual([]);
    await client.cancel(id);
    await until(client, id, 'cancelled');
    expect(undone).toEqual(['2B', '1A']);
  });

  testWith(
    'dependents',
    'a retry with dependents retries what failed because of the run, and nothing else',
    async () => {
      const follower = workflow('follower').waitForWorkflow('after', { resultKey: '_before' });
      const script = workflow('script').script(
        'wait',
        async ({ after }, run) => void (await run.waitForWorkflow('before', after)),
      );
      const { client, jobs } = await open(follower, script);
      await jobs.start('root', 'other');
      for (const [flow, id, after] of [
        [follower, 'b', 'root'],
        [script, 'c', 'b'],
        [follower, 'd', 'c'],
        [follower, 'aside', 'other'],
      ])
        await client.dispatch(flow, { after }, { id });
      await Promise.all([jobs.fail('root'), jobs.fail('other')]);
      await failure(client, 'd');
      await client.retry('root', { dependents: true });
      await jobs.complete('root');
      await until(client, 'c', 'completed');
      await client.result('d');
      await until(client, 'aside', 'failed');
    },
  );

  test.each(['cancelled', 'failed'])(
    'cancelWithParent takes along the children of a %s parent, unless another run waits for one',
    async (end) => {
      const idle = workflow('idle').waitForSignal('go');
      const planner = workflow('planner')
        .startWorkflows('items', idle, { cancelWithParent: true, resultKey: 'bound', name: 'bind' })
        .startWorkflows('items', idle, { resultKey: 'free' })
        .waitForApproval()
        .waitForWorkflows('bound');
      const follower = workflow('follower').waitForWorkflow('after');
      const { client } = await open(planner, follower);
      const { id, state } = await listening(client, await client.dispatch(planner, { items: [1, 2] }));
      await parked(client, await client.dispatch(follower, { after: state.bound[1] }));
      await (end === 'failed' ? client.reject(id) : client.cancel(id));
      await until(client, state.bound[0], 'cancelled');
      for (const other of [state.bound[1], ...state.free]) await listening(client, other);
      if (end === 'failed') expect((await rejection(client.retry(id))).message).toContain('rerun');
      await client.rerun(id, { from: 'bind' });
      expect((await listening(client, id)).state.bound).not.toEqual(state.bound);
    },
  );

  test("cancelWithParent takes along the children that a script's calls started", async () => {
    const idle = workflow('idle').waitForSignal('go');
    const script = async (_, run) => {
      const bound = await run.startWorkflows('bound', idle, [{}, {}], { cancelWithParent: true });
      await run.waitForApproval('check', {
        prompt: { bound, free: await run.startWorkflow('free', idle, {}) },
      });
    };
    const planner = workflow('planner').script('plan', script, { children: [idle] });
    const { client } = await open(planner);
    const { id, prompt } = await listening(client, await client.dispatch(planner));
    await client.cancel(id);
    for (const child of prompt.bound) await until(client, child, 'cancelled');
    await listening(client, prompt.free);
  });

  test('waitDetails gives the key of a group, and the value that a signal must hold', async () => {
    const order = workflow('order').waitForSignal('paid', { correlationKey: 'orderId' });
    const batch = workflow('batch')
      .startWorkflows('items', order, { groupKey: 'orders' })
      .waitForWorkflowGroup('orders');
    const { client } = await open(batch);
    const { waitingFor } = await parked(client, await client.dispatch(batch, { items: [{ orderId: 7 }] }), {
      groupKey: 'orders',
    });
    expect((await listening(client, waitingFor[0])).waitDetails.correlation).toEqual({
      key: 'orderId',
      value: 7,
    });
  });
});
