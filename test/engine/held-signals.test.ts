import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { reopenable, testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { listening, until } from '../support/until.js';

const payment = z.object({ cents: z.number().transform((cents) => cents * 2) });
const slowPayment = payment.refine(async () => true);

test.each([
  ['sync', payment, 1],
  ['async', slowPayment, 1],
  ['sync', payment, 40],
  ['async', slowPayment, 40],
])('a %s schema that is deployed later checks held signals (%#)', async (_, schema, misfits) => {
  const flow = (options) =>
    workflow('flow')
      .waitForApproval()
      .waitForSignal('paid', { name: 'one', resultKey: 'one', ...options })
      .waitForSignal('paid', { name: 'two', resultKey: 'two', ...options });
  const reopen = reopenable();
  let engine = await reopen(flow({}));
  const id = await engine.dispatch('flow');
  await Promise.all(Array.from({ length: misfits }, () => engine.signal(id, 'paid', { cents: '100' })));
  await engine.signal(id, 'paid', { cents: 100 });

  engine = await reopen(flow({ schema }));
  await engine.approve(id);
  expect(await listening(engine, id, 'two')).toMatchObject({
    state: { one: { cents: 200 } },
    unconsumedSignals: { paid: misfits },
  });
  expect((await engine.explain(id)).message).toMatch(/does not fit the wait's schema.*"paid"/);
  await engine.signal(id, 'paid', { cents: 5 });
  expect(await engine.result(id)).toEqual({ one: { cents: 200 }, two: { cents: 10 } });
});

test('so it does those that a wait had counted, which keeps its time limit', async () => {
  const flow = (options) => workflow('flow').waitForSignals(['a', 'b'], { timeout: '1 day', ...options });
  const reopen = reopenable();
  let engine = await reopen(flow({}));
  const id = await engine.dispatch('flow');
  await engine.signal(id, 'a', { cents: '1' });
  const { wakeAt } = await until(engine, id, { waitDetails: { matched: ['a'] } });

  engine = await reopen(flow({ schema: payment }));
  await engine.signal(id, 'b', { cents: 2 });
  await until(engine, id, { wakeAt, waitDetails: { matched: ['b'], remaining: ['a'] } });
  await engine.signal(id, 'a', { cents: 3 });
  expect(await engine.result(id)).toEqual({ a: { cents: 6 }, b: { cents: 4 } });
});

test.each(['completed', 'failed', 'cancelled'])('the event %s counts them', async (type) => {
  const gate = new Gate();
  const flow = workflow('flow', { maxAttempts: 1 }).step('last', gate.handler);
  const engine = await testEngine({ workflows: [flow] });
  const listener = vi.fn();
  engine.on(type, listener);
  const id = await engine.dispatch(flow);
  await engine.signal(id, 'stop');
  if (type === 'completed') gate.open();
  else if (type === 'failed') gate.fail();
  else await engine.cancel(id);
  await vi.waitFor(() => expect(listener).toHaveBeenCalled());
  expect(listener.mock.calls[0][0].unconsumedSignals).toEqual({ stop: 1 });
});
