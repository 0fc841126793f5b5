import { expect, test, vi } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { codeOf, eventually, failure, until } from '../support/until.js';
import { conformance } from './suite.js';

const FAR = new Date('2200-01-01T00:00:00Z');

conformance('delays', (open) => {
  test('a run goes on after a duration, a computed one, or a date that has passed', async () => {
    const flow = workflow('flow')
      .delay(5)
      .delay(({ pause }) => pause)
      .delay(() => new Date(0))
      .step('after', () => ({ woke: true }));
    const { run } = await open(flow);
    expect(await run(flow, { pause: '5ms' })).toEqual({ pause: '5ms', woke: true });
  });

  test('a long delay sleeps across a restart, is read once, and can be cancelled', async () => {
    const select = vi.fn(({ at }) => at);
    const flow = workflow('flow').delay(select, { name: 'nap' });
    const { client } = await open(flow);
    const sleeping = { status: 'sleeping', step: 'nap', wakeAt: FAR };
    const { id } = await until(client, await client.dispatch(flow, { at: FAR }), sleeping);
    await client.restart();
    expect(await client.status(id)).toMatchObject(sleeping);
    expect((await client.list({ status: 'sleeping' })).runs).toMatchObject([sleeping]);
    await client.cancel(id);
    expect(await codeOf(client.result(id))).toBe('cancelled');
    expect(select).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['30', 'has no unit'],
    ['-30', 'has no unit'],
    ['6M', 'minutes or months'],
  ])('a computed %j fails the run, in a selector and in a script', async (time, reason) => {
    const flows = [
      workflow('selector').delay(({ time }) => time),
      workflow('delay').script('body', ({ time }, ctx) => ctx.delay('nap', time)),
      workflow('wait').script('body', ({ time }, ctx) => ctx.waitForSignal('go', { timeout: time })),
      workflow('step').script('body', ({ time }, ctx) => ctx.step('a', () => {}, { backoff: time })),
    ];
    const { client } = await open(...flows);
    for (const flow of flows)
      expect((await failure(client, await client.dispatch(flow, { time }))).message).toContain(reason);
  });

  test('a computed delay that is no time fails the run', async () => {
    const flow = workflow('flow').delay(({ at }) => (at === 'invalid date' ? new Date(Number.NaN) : at));
    const { client } = await open(flow);
    for (const at of [undefined, 'soon', Number.NaN, 'invalid date', {}])
      expect((await failure(client, await client.dispatch(flow, { at }))).code, String(at)).toBe(
        'invalid_state',
      );
  });
});

conformance('step timeouts', (open) => {
  test('abort each attempt, retry, and fail with step_timeout even if the handler never returns', async () => {
    const gate = new Gate();
    const flow = workflow('flow').step('work', gate.stubbornHandler, {
      timeout: 5,
      maxAttempts: 2,
      backoff: 0,
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await failure(client, id)).toMatchObject({ code: 'step_timeout', step: 'work' });
    expect(gate.calls.map(({ attempt, signal }) => [attempt, signal.reason?.name])).toEqual([
      [1, 'TimeoutError'],
      [2, 'TimeoutError'],
    ]);
    gate.open({ late: true });
    await client.restart();
    expect((await until(client, id, 'failed')).state).toEqual({});
  });

  test('apply to each item and each branch', async () => {
    const never = () => new Promise(() => {});
    const options = { timeout: 5, maxAttempts: 1 };
    const flows = [
      workflow('items').forEach('xs', never, options),
      workflow('branches').parallel({ never }, options),
    ];
    const { client } = await open(...flows);
    for (const flow of flows)
      expect((await failure(client, await client.dispatch(flow, { xs: [1] }))).code).toBe('step_timeout');
  });
});

conformance('deadlines', (open) => {
  test.each([
    ['a handler', (w) => w.step('stuck', () => new Promise(() => {}))],
    ['a backoff', (w) => w.step('stuck', () => JSON.parse('{'), { backoff: '2 days' })],
    ['a wait', (w) => w.waitForWorkflow({ id: 'later' }, { name: 'stuck', ifMissing: 'wait' })],
    ['a signal', (w) => w.waitForSignal('go', { name: 'stuck', timeout: '2 days', onTimeout: 'continue' })],
    ['a gate', (w) => w.waitForApproval({ name: 'stuck' })],
    ['a delay', (w) => w.delay('2 days', { name: 'stuck' })],
  ])('fail a run that is held up by %s', async (_, build) => {
    const flow = build(workflow('flow', { deadline: 15 }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await failure(client, id)).toMatchObject({ code: 'deadline_exceeded', step: 'stuck' });
  });

  test('count from the dispatch, and stay the same across a restart', async () => {
    const flow = workflow('flow', { deadline: '1h' }).waitForSignal('go');
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await client.restart();
    const { createdAt, deadlineAt } = await client.status(id);
    expect(deadlineAt - createdAt).toBe(3_600_000);
  });
});

conformance('RetryAfterError', (open) => {
  test('replaces the backoff, and spends an attempt', async () => {
    const busy = vi.fn(() => Promise.reject(new RetryAfterError('slow down', 1)));
    const flows = [
      workflow('step', { backoff: '2 days' }).step('call', busy),
      workflow('items', { backoff: '2 days' }).forEach('xs', busy),
    ];
    const { client } = await open(...flows);
    for (const flow of flows) {
      const error = await failure(client, await client.dispatch(flow, { xs: [1] }));
      expect(error).toMatchObject({ code: 'step_failed', message: expect.stringContaining('slow down') });
    }
    expect(busy).toHaveBeenCalledTimes(6);
  });

  test('sets a time that survives a restart', async () => {
    const busy = vi.fn(() => Promise.reject(new RetryAfterError('slow down', FAR)));
    const flow = workflow('flow', { backoff: 0 }).step('call', busy);
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await eventually(async () => expect((await client.status(id)).wakeAt).toEqual(FAR));
    await client.restart();
    expect((await client.status(id)).wakeAt).toEqual(FAR);
    expect(busy).toHaveBeenCalledTimes(1);
  });
});
