// What scripts meet only on a cluster. The conformance suite has the rest.
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { eventually, failure, listening, until } from '../support/until.js';
import { site } from './support.js';

const scripted = (script) => workflow('flow').script('think', script);

test('a long loop runs each of its steps once, in order', async () => {
  const ran = [];
  const flow = scripted(async (_, run) => {
    let sum = 0;
    for (let n = 0; n < 200; n++) sum += await run.step('add', () => ran.push(n));
    return { sum };
  });
  const { client, serve } = site();
  await serve([flow]);
  expect(await client.result(await client.dispatch(flow))).toEqual({ sum: 20_100 });
  expect(ran).toEqual([...Array(200).keys()]);
});

test('a step that was quick and turns slow runs once, and hears a cancel', async () => {
  const gate = new Gate();
  const flow = scripted(async (_, run) => {
    for (let n = 0; ; n++) await run.step('ask', (context) => (n < 6 ? n : gate.handler({}, context)));
  });
  const { client, serve } = site();
  await serve([flow]);
  const id = await client.dispatch(flow);
  const { signal } = await gate.reached();
  await client.cancel(id);
  await eventually(() => expect(signal.aborted).toBe(true));
  await until(client, id, 'cancelled');
  expect(gate.calls).toHaveLength(1);
});

test('a parked script holds no invocation, and meets the code of a new deployment', async () => {
  const saying = (said) =>
    scripted(async (_, run) => {
      const first = await run.step('first', () => said);
      await run.waitForSignal('go');
      return { first, last: await run.step('last', () => said) };
    });
  const { client, serve, openInvocations } = site();
  const old = await serve([saying('old')]);
  const { id } = await listening(client, await client.dispatch('flow'));
  await eventually(async () => expect(await openInvocations()).toEqual([]));
  await old.retire();
  await serve([saying('new')]);
  await client.signal(id, 'go');
  expect(await client.result(id)).toEqual({ first: 'old', last: 'new' });
});

test('a call that changes its kind blocks the run, with the reason', async () => {
  const after = (first) =>
    scripted(async (_, run) => {
      await first(run);
      await run.waitForSignal('go');
    });
  const { client, serve } = site();
  const worker = await serve([after((run) => run.step('first', () => {}))]);
  const { id } = await listening(client, await client.dispatch('flow'));
  await worker.restart([after((run) => run.delay('first', 1))]);
  await client.signal(id, 'go');
  await until(client, id, { status: 'blocked', blockedReason: expect.stringContaining('"first"') });
});

test('a script may await a short timer of its own between its calls', async () => {
  const ran = [];
  const flow = scripted(async (_, run) => {
    for (const n of [1, 2, 3]) {
      await setTimeout(20);
      await run.step('note', () => ran.push(n));
    }
  });
  const { client, serve } = site();
  await serve([flow]);
  await client.result(await client.dispatch(flow));
  expect(ran).toEqual([1, 2, 3]);
});

test.each([
  ['queue', (run) => run.step('ask', () => {}, { queue: 'model' })],
  ['ctx.emit()', (run) => run.step('ask', ({ emit }) => emit('hello'))],
  ['something other than its calls', () => new Promise(() => {})],
])('%s fails a script as unsupported', async (what, body) => {
  const { client, serve } = site();
  await serve([scripted((_, run) => body(run))]);
  expect(await failure(client, await client.dispatch('flow'))).toMatchObject({
    code: 'unsupported',
    message: expect.stringContaining(what),
  });
});

test('a script whose call has another name in each replay fails, and says why', async () => {
  const { client, serve } = site();
  let replays = 0;
  await serve([scripted((_, run) => run.step(`call-${replays++}`, () => {}))]);
  await expect(client.result(await client.dispatch('flow'))).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringContaining('named its next call differently'),
  });
});
