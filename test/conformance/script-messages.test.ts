import { expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { z } from 'zod';
import { Gate } from '../support/gates.js';
import { codeOf, eventually, listening, parked, until } from '../support/until.js';
import { conformance } from './suite.js';

const scripted = (script, children = []) => workflow('scripted').script('think', script, { children });

/** The first of these signals, as `[name, data]`. The other waits are aborted. */
async function firstOf(run, ...names: string[]) {
  const race = new AbortController();
  const waits = names.map(async (name) => [name, await run.waitForSignal(name, { signal: race.signal })]);
  try {
    return await Promise.race(waits);
  } finally {
    race.abort();
  }
}

conformance('messages to a script', (open) => {
  test.each([
    ['a step', true],
    ['nothing', false],
  ])('the loser of a race leaves its signal to the next pass, with %s between them', async (_, hasStep) => {
    const busy = new Gate();
    const flow = scripted(async (_, run) => {
      await run.step('busy', (context) => busy.handler({}, context));
      const first = await firstOf(run, 'a', 'b');
      if (hasStep) await run.step('between', () => {});
      return { got: [first, await firstOf(run, 'a', 'b')] };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await busy.reached();
    await client.signal(id, 'a', 1);
    await client.signal(id, 'b', 2);
    busy.open();
    const { state, unconsumedSignals } = await until(client, id, 'completed');
    expect(state.got).toEqual([
      ['a', 1],
      ['b', 2],
    ]);
    expect(unconsumedSignals).toBeUndefined();
  });

  test('signals that came during a pause are given in turn, and the one left over is shown', async () => {
    const flow = scripted(async (_, run) => ({
      got: [await firstOf(run, 'a', 'b'), await firstOf(run, 'a', 'b'), await firstOf(run, 'a', 'b')].join(
        ' ',
      ),
    }));
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.pause(id);
    for (const [data, name] of [...'babb'].entries()) await client.signal(id, name, data);
    await client.restart();
    await client.resume(id);
    expect(await until(client, id, 'completed')).toMatchObject({
      state: { got: 'b,0 a,1 b,2' },
      unconsumedSignals: { b: 1 },
    });
  });

  /** The script begins once it holds these signals, each named `order`, and one named `stop`. */
  async function withHeld(orders: object[], script) {
    const flow = scripted(async (_, run) => {
      await run.waitForSignal('begin');
      return script(run);
    });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    for (const order of orders) await client.signal(id, 'order', order);
    await client.signal(id, 'stop');
    await client.signal(id, 'begin');
    return until(client, id, 'completed');
  }

  test("a signal that one wait's schema turns down goes to another wait that is open", async () => {
    const { state } = await withHeld([{ shop: 'x', cents: 'many' }], async (run) => ({
      got: await Promise.race([
        run.waitForSignal('order', { schema: z.object({ cents: z.number() }) }),
        run.waitForSignal('order', { match: { shop: 'x' } }),
      ]),
    }));
    expect(state.got).toEqual({ shop: 'x', cents: 'many' });
  });

  test('the signal of an aborted wait is not overtaken by a later one', async () => {
    const { state } = await withHeld([{ shop: 'x' }, { shop: 'y' }], async (run) => {
      const race = new AbortController();
      const stop = run.waitForSignal('stop');
      void run.waitForSignal('order', { match: { shop: 'x' }, signal: race.signal });
      const any = run.waitForSignal('order');
      await stop;
      race.abort();
      return { got: [await any, await run.waitForSignal('order')] };
    });
    expect(state.got).toEqual([{ shop: 'x' }, { shop: 'y' }]);
  });

  test('a signal that a schema has accepted is not checked again', async () => {
    const validate = vi
      .fn()
      .mockResolvedValueOnce({ value: 1234 })
      .mockRejectedValue(new Error('it has been used'));
    const schema = { '~standard': { version: 1, vendor: 'test', validate } };
    const flow = scripted(async (_, run) => ({ got: await run.waitForSignal('code', { schema }) }));
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.pause(id);
    await client.signal(id, 'code', '1234');
    await client.restart();
    await client.resume(id);
    expect((await until(client, id, 'completed')).state).toEqual({ got: 1234 });
  });

  test('explain mentions a signal that no wait of the script takes', async () => {
    const flow = scripted(
      async (_, run) => void (await run.waitForSignal('paid', { match: { invoice: 'B' } })),
    );
    const declared = workflow('declared').waitForSignal('paid', { match: { invoice: 'B' } });
    const { client } = await open(flow, declared);
    const notes = [];
    for (const one of [flow, declared]) {
      const { id } = await listening(client, await client.dispatch(one));
      await client.signal(id, 'payed');
      await client.signal(id, 'paid', { invoice: 'A' });
      await until(client, id, { status: 'waiting_for_signal', unconsumedSignals: { payed: 1, paid: 1 } });
      notes.push((await client.explain(id)).message.match(/It holds.*/)?.[0]);
    }
    expect(notes[0]).toContain('"payed"');
    expect(notes[0]).toBe(notes[1]);
  });

  test('explain does not blame a signal that a wait of a paused script has matched', async () => {
    const flow = scripted(async (_, run) => ({ got: await firstOf(run, 'a', 'b') }));
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.pause(id);
    await client.signal(id, 'a');
    await until(client, id, { unconsumedSignals: { a: 1 } });
    expect((await client.explain(id)).message).not.toContain('It holds');
  });
});

conformance('sending a script back', (open) => {
  const checkout = (pay) =>
    scripted(async (_, run) => ({ paid: await run.step('pay', pay), sent: await run.waitForSignal('sent') }));

  test('a cancelled script goes on from the wait that it was at', async () => {
    const pay = vi.fn(() => 'receipt');
    const flow = checkout(pay);
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.cancel(id);
    await until(client, id, 'cancelled');
    await client.restart();
    expect(await codeOf(client.rerun(id, { from: { step: 'think', call: 'never made' } }))).toBe(
      'no_history',
    );
    await client.rerun(id, { from: { step: 'think', call: 'sent' } });
    await client.signal(id, 'sent', 'parcel');
    expect(await client.result(id)).toEqual({ paid: 'receipt', sent: 'parcel' });
    expect(pay).toHaveBeenCalledOnce();
  });

  test('a cancelled script goes on from the step that was running', async () => {
    const pay = vi.fn(() => 'receipt');
    const send = new Gate();
    const flow = scripted(async (_, run) => ({
      paid: await run.step('pay', pay),
      sent: await run.step('send', (context) => send.handler({}, context)),
    }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await send.reached();
    await client.cancel(id);
    await until(client, id, 'cancelled');
    send.open('parcel');
    await client.rerun(id, { from: { step: 'think', call: 'send' } });
    expect(await client.result(id)).toEqual({ paid: 'receipt', sent: 'parcel' });
    expect(pay).toHaveBeenCalledOnce();
  });

  const stuckChildren = {
    'call of a script': (pay, send) => ({
      from: { step: 'think', call: 'send' },
      child: scripted(async (state, run) => ({
        paid: await run.step('pay', pay),
        sent: await run.step('send', (context) => send(state, context)),
      })),
    }),
    'declared step': (pay, send) => ({
      from: 'send',
      child: workflow('declared')
        .step('pay', () => ({ paid: pay() }))
        .step('send', async (state, context) => ({ sent: await send(state, context) })),
    }),
  };

  test.each(Object.keys(stuckChildren))('interrupt frees a child that is stuck in a %s', async (kind) => {
    const [pay, undo, stuck] = [vi.fn(() => 'receipt'), vi.fn(), new Gate()];
    const { child, from } = stuckChildren[kind](
      pay,
      (state, context) => state.by ?? stuck.handler({}, context),
    );
    const parent = workflow('parent', { compensateOnFailure: true })
      .step('reserve', () => {}, { compensate: undo })
      .runWorkflow(child, { resultKey: 'child' });
    const { client } = await open(parent, child);
    const id = await client.dispatch(parent);
    const { id: childId, signal } = await stuck.reached();
    await parked(client, id);
    expect(await codeOf(client.rerun(childId, { from }))).toBe('not_finished');
    expect(await client.rerun(childId, { from, patch: { by: 'post' }, interrupt: true })).toEqual({
      ids: [childId],
    });
    expect((await client.result(id)).child).toEqual({ paid: 'receipt', by: 'post', sent: 'post' });
    await eventually(() => expect(signal.aborted).toBe(true));
    expect(pay).toHaveBeenCalledOnce();
    expect(undo).not.toHaveBeenCalled();
  });

  test('interrupt takes a parked script back past a signal, which it is given again', async () => {
    const flow = scripted(async ({ isChecked }, run) => {
      const order = await run.waitForSignal('order');
      if (!isChecked) await run.waitForApproval('check');
      return { order };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await client.signal(id, 'order', 'tea');
    await until(client, id, { waits: [{ name: 'check' }] });
    await client.rerun(id, {
      from: { step: 'think', call: 'order' },
      patch: { isChecked: true },
      interrupt: true,
    });
    const { state, unconsumedSignals } = await until(client, id, 'completed');
    expect([state.order, unconsumedSignals]).toEqual(['tea', undefined]);
  });

  test('a helper that fails while the script awaits another call is heard later', async () => {
    const other = new Gate();
    const flow = scripted(async (_, run) => {
      const lookUp = async () =>
        await run.step('look up', () => Promise.reject(new NonRetryableError('404')));
      const found = lookUp();
      await run.waitForSignal('go');
      await run.step('other', (context) => other.handler({}, context));
      return { code: await found.catch(({ code }) => code) };
    });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.restart();
    other.open();
    await client.signal(id, 'go');
    expect(await client.result(id)).toEqual({ code: 'step_failed' });
  });
});
