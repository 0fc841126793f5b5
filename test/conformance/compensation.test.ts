import { expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { codeOf, failure, listening, parked, until } from '../support/until.js';
import { conformance } from './suite.js';

const noop = () => {};
const broken = () => Promise.reject(new Error('broke'));

/** `undone` lists the step of each undo, and the `last` in the state that it saw. */
function saga(options = {}) {
  const undone = [];
  const compensate = ({ last }, { step }) => void undone.push(`${step} saw ${last}`);
  const flow = workflow('saga', { maxAttempts: 1, backoff: 0, ...options })
    .step('reserve', () => ({ last: 'reserve' }), { compensate })
    .step('plain', () => ({ last: 'plain' }))
    .step('charge', () => ({ last: 'charge' }), { compensate });
  return { flow, undone, compensate };
}

const BOTH = ['charge saw charge', 'reserve saw reserve'];

async function cancelAtGate(client, flow) {
  const { id } = await listening(client, await client.dispatch(flow));
  await client.cancel(id);
  return id;
}

conformance('compensation', (open) => {
  test('a cancel undoes in reverse order, each with the state after its step, then runs onCancel', async () => {
    const { flow, undone } = saga({ onCancel: ({ last }) => void undone.push(`onCancel saw ${last}`) });
    const whole = flow.step('pack', () => ({ last: 'pack' })).waitForApproval();
    const { client } = await open(whole);
    const { id } = await listening(client, await client.dispatch(whole));
    await client.restart();
    await client.cancel(id);
    expect(await codeOf(client.result(id))).toBe('cancelled');
    expect(undone).toEqual([...BOTH, 'onCancel saw pack']);
    expect((await client.status(id)).compensationErrors ?? []).toEqual([]);
  });

  test('a run that completes, or fails without compensateOnFailure, undoes nothing', async () => {
    const onCancel = vi.fn();
    const { flow, undone } = saga({ onCancel });
    const whole = flow.waitForApproval();
    const { client } = await open(whole);
    const { id } = await listening(client, await client.dispatch(whole));
    await client.reject(id);
    await failure(client, id);
    await client.retry(id);
    await client.approve((await listening(client, id)).id);
    await client.result(id);
    expect(undone).toEqual([]);
    expect(onCancel).not.toHaveBeenCalled();
  });

  test.each([
    ['step_failed', (w, compensate) => w.step('ship', broken, { compensate })],
    ['step_timeout', (w, compensate) => w.step('ship', new Gate().handler, { compensate, timeout: 5 })],
    ['step_failed', (w, compensate) => w.parallel({ broken }, { name: 'ship', compensate })],
    ['wait_unsatisfiable', (w) => w.waitForWorkflow({ id: 'ghost' }, { name: 'ship' })],
    ['wait_timeout', (w) => w.waitForSignal('go', { name: 'ship', timeout: 5 })],
  ])(
    'compensateOnFailure undoes all but the step that failed with %s, for good (%#)',
    async (code, build) => {
      const onCancel = vi.fn();
      const { flow, undone, compensate } = saga({ compensateOnFailure: true, onCancel });
      const whole = build(flow, compensate);
      const { client } = await open(whole);
      const id = await client.dispatch(whole);
      expect(await failure(client, id)).toMatchObject({ code, step: 'ship' });
      expect(undone).toEqual(BOTH);
      expect(onCancel).not.toHaveBeenCalled();
      await client.restart();
      expect(await codeOf(client.retry(id))).toBe('compensated');
    },
  );

  test('a failure with nothing to undo can be retried', async () => {
    const work = vi.fn().mockImplementationOnce(broken);
    const flow = workflow('flow', { maxAttempts: 1, compensateOnFailure: true }).step('work', work, {
      compensate: noop,
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await failure(client, id);
    await client.retry(id);
    expect(await client.result(id)).toEqual({});
  });

  test('compensating is unfinished, ignores cancel and pause, and goes on after a restart', async () => {
    const [work, undo] = [vi.fn(), new Gate()];
    const { flow, undone, compensate } = saga({ compensateOnFailure: true });
    const whole = flow
      .step('slow', work, { compensate: undo.handler })
      .step('quick', noop, { compensate })
      .step('ship', broken);
    const link = workflow('link').waitForWorkflow('on');
    const { client } = await open(whole, link);
    const id = await client.dispatch(whole);
    const first = await undo.reached();
    const waiter = await client.dispatch(link, { on: id });
    await client.cancel(id);
    await client.pause(id);
    expect(first.signal.aborted).toBe(false);
    expect(await codeOf(client.retry(id))).toMatch(/^(not_failed|compensated)$/);
    await client.restart();
    const again = await undo.reached(2);
    expect([again.attempt, again.idempotencyKey]).toEqual([1, first.idempotencyKey]);
    expect(first.idempotencyKey).not.toBe(work.mock.calls[0][1].idempotencyKey);
    await until(client, id, 'compensating');
    await parked(client, waiter, { remaining: [id] });
    undo.open();
    expect((await failure(client, waiter)).rootCause).toMatchObject({ id, step: 'ship' });
    expect(undone).toEqual(['quick saw charge', ...BOTH]);
  });

  test('an undo retries like its step; one that gives up is listed, and the rest go on', async () => {
    const hopeless = vi.fn(broken);
    const flaky = vi.fn().mockImplementationOnce(broken);
    const fatal = vi.fn(() => Promise.reject(new NonRetryableError('no use')));
    const { flow, undone } = saga({ onCancel: broken });
    const whole = flow
      .step('stuck', noop, { compensate: new Gate().stubbornHandler, timeout: 20 })
      .step('flaky', noop, { compensate: flaky, maxAttempts: 3 })
      .step('fatal', noop, { compensate: fatal, maxAttempts: 3 })
      .step('hopeless', noop, { compensate: hopeless, maxAttempts: 3 })
      .waitForApproval();
    const { client } = await open(whole);
    const { id } = await until(client, await cancelAtGate(client, whole), 'cancelled');
    await client.restart();
    expect((await client.status(id)).compensationErrors).toMatchObject([
      { step: 'hopeless', code: 'step_failed', message: expect.stringContaining('broke') },
      { step: 'fatal', code: 'step_failed' },
      { step: 'stuck', code: 'step_timeout' },
      { step: 'onCancel', code: 'step_failed' },
    ]);
    expect([hopeless, fatal, flaky].map(({ mock }) => mock.calls.length)).toEqual([3, 1, 2]);
    expect(undone).toEqual(BOTH);
  });

  test.each([
    ['succeeds despite its abort is undone first', (gate) => gate.open({ last: 'ship' }), ['ship saw ship']],
    ['fails after its abort is not undone, nor tried again', (gate) => gate.fail(), []],
  ])('a compensable handler that %s', async (_, end, more) => {
    const gate = new Gate();
    const { flow, undone, compensate } = saga();
    const whole = flow.step('ship', gate.stubbornHandler, { compensate, maxAttempts: 3 });
    const { client, expectAborted } = await open(whole);
    const id = await client.dispatch(whole);
    const { signal } = await gate.reached();
    await client.cancel(id);
    await until(client, id, 'compensating');
    await expectAborted(signal);
    expect(undone).toEqual([]);
    end(gate);
    await until(client, id, 'cancelled');
    expect(undone).toEqual([...more, ...BOTH]);
    expect(gate.calls).toHaveLength(1);
  });

  test('each pass of a loop is undone, with its own state and key', async () => {
    const compensate = vi.fn();
    const flow = workflow('flow')
      .step('book', ({ _n = 0 }) => ({ _n: _n + 1 }), { compensate })
      .repeatUntil('book', ({ _n }) => _n === 12)
      .waitForApproval();
    const { client } = await open(flow);
    await until(client, await cancelAtGate(client, flow), 'cancelled');
    expect(compensate.mock.calls.map(([{ _n }]) => _n)).toEqual([12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1]);
    expect(new Set(compensate.mock.calls.map(([, ctx]) => ctx.idempotencyKey)).size).toBe(12);
  });

  test('forEach, parallel and runWorkflow are each undone once, with their results', async () => {
    const seen = [];
    const compensate = (state, { step }) => void seen.push([step, Object.keys(state).sort()]);
    const flow = workflow('flow')
      .step('list', () => ({ xs: [1, 2] }))
      .forEach('xs', noop, { name: 'items', compensate })
      .parallel({ a: () => ({ a: 1 }), b: () => ({ b: 1 }) }, { compensate })
      .runWorkflow(workflow('empty'), { name: 'child', resultKey: 'c', compensate })
      .waitForApproval();
    const { client } = await open(flow);
    await until(client, await cancelAtGate(client, flow), 'cancelled');
    expect(seen).toEqual([
      ['child', ['a', 'b', 'c', 'results', 'xs']],
      ['parallel', ['a', 'b', 'results', 'xs']],
      ['items', ['results', 'xs']],
    ]);
  });

  test("a cancelled parent's child undoes its own steps, and the unfinished runWorkflow is not undone", async () => {
    const { flow, undone, compensate } = saga();
    const parent = workflow('parent').runWorkflow(flow.waitForApproval(), { compensate });
    const { client } = await open(parent);
    const { id, waitingFor } = await parked(client, await client.dispatch(parent));
    await listening(client, waitingFor[0]);
    await client.cancel(id);
    for (const run of [id, ...waitingFor]) await until(client, run, 'cancelled');
    expect(undone).toEqual(BOTH);
  });

  test('onCancel runs with nothing to undo, and what it returns changes nothing', async () => {
    const onCancel = vi.fn(() => ({ n: 2 }));
    const flow = workflow('flow', { onCancel }).waitForApproval();
    const { client } = await open(flow);
    expect((await until(client, await cancelAtGate(client, flow), 'cancelled')).state).toEqual({});
    expect(onCancel).toHaveBeenCalledTimes(1);
  });

  test('cancelling a paused run undoes its steps', async () => {
    const { flow, undone } = saga();
    const whole = flow.waitForApproval();
    const { client } = await open(whole);
    const { id } = await listening(client, await client.dispatch(whole));
    await client.pause(id);
    await client.cancel(id);
    await until(client, id, 'cancelled');
    expect(undone).toEqual(BOTH);
  });
});
