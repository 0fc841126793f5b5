import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { codeOf, listening, rejection, until } from '../support/until.js';
import { conformance } from './suite.js';

const schemaOf = (validate) => ({ '~standard': { version: 1, vendor: 'test', validate } }) as const;
const SOON = { timeout: 1, onTimeout: 'continue' } as const;
const LATE = { timeout: '1 day', onTimeout: 'continue' } as const;

conformance('options in the place of data', (open) => {
  const release = workflow('release').waitForApproval({ name: 'legal' }).waitForApproval({ name: 'launch' });

  test('are refused, with both ways to write the call', async () => {
    const { client } = await open(release);
    const id = await client.dispatch(release);
    const { gateId } = await listening(client, id, 'legal');
    for (const call of ['approve', 'reject', 'submitInput'])
      for (const data of [{ step: 'legal' }, { gateId }, { step: 'legal', idempotencyKey: 'click' }])
        expect(await codeOf(client[call](id, data))).toBe('invalid_argument');
    expect(await codeOf(client.signal(id, 'paid', { idempotencyKey: 'event' }))).toBe('invalid_argument');
    const { message } = await rejection(client.approve(id, { step: 'legal' }));
    expect(message).toContain('approve(id, undefined, { step })');
    expect(message).toContain('approve(id, { step }, {})');
    expect(await client.status(id)).toMatchObject({ step: 'legal', gateId });
  });

  test('are data if options follow, or beside another key', async () => {
    const { client } = await open(release);
    const id = await client.dispatch(release);
    await listening(client, id, 'legal');
    await client.approve(id, { step: 'one' }, {});
    expect((await listening(client, id, 'launch')).state).toEqual({ approval: { step: 'one' } });
    await client.approve(id, { step: 'two', by: 'the board' });
    expect(await client.result(id)).toEqual({ approval: { step: 'two', by: 'the board' } });
  });
});

conformance('idempotency keys', (open) => {
  test('count within the name of a signal, and apart from answers and reruns', async () => {
    const flow = workflow('flow').waitForSignals(['authorized', 'captured']).waitForApproval();
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    const options = { idempotencyKey: 'payment-1' };
    await client.signal(id, 'authorized', 1, options);
    await client.restart();
    await client.signal(id, 'authorized', 'again', options);
    await client.signal(id, 'captured', 2, options);
    await until(client, id, { waitType: 'approval' });
    await client.approve(id, 3, options);
    expect(await client.result(id)).toEqual({ authorized: 1, captured: 2, approval: 3 });
    expect((await client.status(id)).unconsumedSignals).toBeUndefined();
    expect(await client.rerun(id, options)).toEqual({ ids: [id] });
    expect(await client.rerun(id, options)).toEqual({ ids: [] });
  });
});

conformance('unconsumed signals', (open) => {
  test('show in status and explain, also once the run has finished', async () => {
    const gate = new Gate();
    const flow = workflow('flow').waitForSignal('paid').step('last', gate.handler);
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await client.signal(id, 'paid');
    await gate.reached();
    for (const name of ['paid', 'constructor', 'paid']) await client.signal(id, name);
    const held = [
      ['paid', 2],
      ['constructor', 1],
    ];
    expect(Object.entries((await client.status(id)).unconsumedSignals)).toEqual(held);
    expect((await client.explain(id)).message).toContain('not yet consumed: "paid", "constructor"');
    gate.open();
    await client.result(id);
    await client.restart();
    expect(Object.entries((await client.status(id)).unconsumedSignals)).toEqual(held);
    expect((await client.explain(id)).message).toContain('never consumed: "paid", "constructor"');
  });

  test("a failed run names them in a sentence apart from its handler's error", async () => {
    const flow = workflow('flow', { maxAttempts: 1 })
      .waitForSignal('go')
      .step('work', () => Promise.reject(new Error('declined')));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    for (const name of ['paid', 'go']) await client.signal(id, name);
    await until(client, id, 'failed');
    expect((await client.explain(id)).message).toContain('declined. It holds signals');
  });

  test('a script that holds a misspelt one says so', async () => {
    const flow = workflow('flow').script('main', (_, run) => run.waitForSignal('paid', { match: { n: 1 } }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await listening(client, id);
    await client.signal(id, 'payed');
    await client.signal(id, 'paid', { n: 2 });
    const { message } = await client.explain(id);
    expect(message).toContain('that this wait does not take: "payed"');
    expect(message).toMatch(/does not fit [^:]*: "paid"/);
  });
});

conformance('schemas of messages', (open) => {
  test('a thenable counts as a promise', async () => {
    const schema = schemaOf((value) => ({
      // biome-ignore lint/suspicious/noThenProperty: that is the point
      then: (resolve) => resolve(value === 1 ? { value: 'one' } : { issues: [{ message: 'not 1' }] }),
    }));
    const flow = workflow('flow').waitForSignal('n', { schema }).waitForInput({ schema });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await codeOf(client.signal(id, 'n', 2))).toBe('invalid_input');
    await client.signal(id, 'n', 1);
    await until(client, id, { waitType: 'input' });
    expect(await codeOf(client.submitInput(id, 2))).toBe('invalid_input');
    await client.submitInput(id, 1);
    expect(await client.result(id)).toEqual({ n: 'one', input: 'one' });
  });

  test.each(['before', 'after'])('a script checks a signal once, if it comes %s its wait', async (when) => {
    const validate = vi.fn(async (value) => ({ value: value + 1 }));
    const flow = workflow('flow').script('main', async (_, run) => {
      await run.waitForApproval('first');
      return { n: await run.waitForSignal('n', { schema: schemaOf(validate) }) };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await listening(client, id);
    if (when === 'before') await client.signal(id, 'n', 1);
    await client.approve(id);
    if (when === 'after') {
      await until(client, id, { waitType: 'signal' });
      await client.pause(id);
      await client.signal(id, 'n', 1);
      await client.restart();
      await client.resume(id);
    }
    expect(await client.result(id)).toEqual({ n: 2 });
    expect(validate).toHaveBeenCalledTimes(1);
  });
});

conformance('a timeout that continues', (open) => {
  test('differs from a message without data', async () => {
    const waits = (options) =>
      workflow(`waits ${options.timeout}`)
        .waitForSignal('keyed', { resultKey: 'keyed', ...options })
        .waitForSignal('bare', options)
        .waitForApproval(options)
        .waitForInput(options)
        .script('main', async (_, run) => ({
          called: [await run.waitForSignal('call', options), await run.waitForApproval('ok', options)],
        }));
    const [soon, late] = [waits(SOON), waits(LATE)];
    const { client, run } = await open(soon, late);
    expect(await run(soon)).toEqual({ called: [undefined, undefined] });

    const id = await client.dispatch(late);
    for (const name of ['keyed', 'bare', 'call']) await client.signal(id, name);
    await until(client, id, { waitType: 'approval' });
    await client.approve(id);
    await until(client, id, { waitType: 'input' });
    await client.submitInput(id);
    await until(client, id, { step: 'main', waitType: 'approval' });
    await client.approve(id);
    const all = { keyed: true, bare: true, approval: true, input: true, called: [true, true] };
    expect(await client.result(id)).toEqual(all);
  });

  /** Each pass notes what it sees. The signals are all there before the first. */
  const ledger = (passes: number, book = (_state) => ({})) =>
    workflow('ledger')
      .waitForApproval()
      .waitForSignal('paid', { name: 'wait', ...SOON })
      .step('book', (state) => ({ seen: [...(state.seen ?? []), [state.cents, state.note]], ...book(state) }))
      .repeatUntil('wait', ({ seen }) => seen.length === passes);

  async function booked(flow, input, ...signals) {
    const { client } = await open(flow);
    const id = await client.dispatch(flow, input);
    for (const data of signals) await client.signal(id, 'paid', data);
    await until(client, id, { waitType: 'approval' });
    await client.approve(id);
    return { client, id, seen: (await client.result(id)).seen };
  }

  test('puts back what earlier passes of the wait replaced, also after a rerun or in a fork', async () => {
    const { client, id, seen } = await booked(
      ledger(3),
      { note: 'none' },
      { cents: 100 },
      { cents: 50, note: 'tip' },
    );
    expect(seen).toEqual([
      [100, 'none'],
      [50, 'tip'],
      [undefined, 'none'],
    ]);
    await client.restart();
    expect((await client.result(await client.fork(id, { from: 'wait' }))).seen).toEqual(seen);
    await client.rerun(id, { from: 'wait' });
    expect((await client.result(id)).seen).toEqual(seen);
  });

  test('leaves a key that a later step has written, even with the same value', async () => {
    const flow = ledger(3, ({ seen }) => (seen ? {} : { note: 'tip' }));
    const { seen } = await booked(flow, {}, { cents: 100, note: 'tip' });
    expect(seen).toEqual([
      [100, 'tip'],
      [undefined, 'tip'],
      [undefined, 'tip'],
    ]);
  });

  test('takes back what either of two waits merged, but not what came in this pass', async () => {
    const book = ({ cents = 0, total = 0 }) => ({ total: total + cents });
    const flow = workflow('flow')
      .waitForApproval()
      .waitForSignal('card', { name: 'card', ...SOON })
      .waitForSignal('cash', SOON)
      .step('book', (state) => ({ ...book(state), seen: [...(state.seen ?? []), state.cents] }))
      .repeatUntil('card', ({ seen }) => seen.length === 4);
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    for (const [name, cents] of [
      ['card', 100],
      ['cash', 50],
      ['card', 70],
    ])
      await client.signal(id, name, { cents });
    await until(client, id, { waitType: 'approval' });
    await client.approve(id);
    expect((await client.result(id)).seen).toEqual([50, 70, undefined, undefined]);
  });

  test('takes back the result that a wait for a run merged', async () => {
    const flow = workflow('flow')
      .waitForWorkflow('on', { name: 'wait', ifMissing: 'wait', ...SOON })
      .step('book', ({ seen = [], cents }) => ({ seen: [...seen, cents], on: 'never' }))
      .repeatUntil('wait', ({ seen }) => seen.length === 2);
    const payment = workflow('payment').step('pay', () => ({ cents: 100 }));
    const { client, run } = await open(flow, payment);
    const on = await client.dispatch(payment);
    await client.result(on);
    expect((await run(flow, { on })).seen).toEqual([100, undefined]);
  });
});
