import { expect, inject, test } from 'vitest';
import { workflow } from 'waitstate';
import { connectRestate } from 'waitstate/restate';
import { codeOf, listening, rejection, until } from '../support/until.js';
import { site } from './support.js';

class Money {
  constructor(readonly cents: bigint) {}
}

const codecs = [
  {
    name: 'Money',
    test: (value) => value instanceof Money,
    encode: ({ cents }) => cents,
    decode: (cents) => new Money(cents),
  },
];
const price = new Money(5n);
const doubled = (money: Money) => new Money(money instanceof Money ? money.cents * 2n : -1n);
const bill = workflow('bill').step('double', ({ price }) => ({ total: doubled(price) }));
const order = workflow('order')
  .waitForSignal('go')
  .step('double', ({ price }) => ({ total: doubled(price) }));

function siteWithCodecs() {
  const { name, client: plain, serve } = site();
  return { serve, plain, client: connectRestate({ ...inject('restate'), name, codecs }) };
}

test('instances reach handlers, items, selectors, children, undos and callers', async () => {
  const seen = [];
  const see = (value) => void seen.push(value);
  const flow = workflow('flow', { compensateOnFailure: true })
    .step('keep', () => {}, { compensate: ({ price }) => see(price) })
    .forEach('prices', (item) => see(item) ?? item)
    .runWorkflow(bill, { select: ({ total }) => ({ total: doubled(total) }) })
    .waitForSignal('paid', { resultKey: 'paid' })
    .waitForApproval({ prompt: ({ paid }) => doubled(paid) });
  const { client, serve } = siteWithCodecs();
  await serve([flow], { codecs });
  const id = await client.dispatch(flow, { price, prices: [price] });
  await client.signal(id, 'paid', price);
  const { state, prompt } = await listening(client, id, 'waitForApproval');
  expect([state.paid, state.total, prompt]).toStrictEqual([price, new Money(20n), new Money(10n)]);
  await client.reject(id, price);
  expect((await rejection(client.result(id))).data).toStrictEqual(price);
  expect(seen).toStrictEqual([price, price]);
});

test("instances survive a script's replay, and go into its history, a rerun and a fork", async () => {
  const flow = workflow('flow').script(
    'shop',
    async ({ price }, run) => {
      const quoted = await run.step('quote', () => doubled(price));
      const tip = await run.waitForInput('tip');
      const { total } = await run.runWorkflow('bill', bill, { price: quoted });
      return { totals: [doubled(tip), doubled(total)] };
    },
    { children: [bill] },
  );
  const { client, serve } = siteWithCodecs();
  await serve([flow], { codecs });
  const totalsOf = async (id) => {
    await listening(client, id);
    await client.submitInput(id, new Money(1n));
    return (await client.result(id)).totals;
  };
  const id = await client.dispatch(flow, { price });
  expect(await totalsOf(id)).toStrictEqual([new Money(2n), new Money(40n)]);
  expect((await client.history(id))[0].calls[0].value).toStrictEqual(new Money(10n));
  const fork = await client.fork(id, { patch: { price: new Money(1n) } });
  expect(await totalsOf(fork)).toStrictEqual([new Money(2n), new Money(8n)]);
  await client.rerun(id, { patch: { price: new Money(2n) } });
  expect(await totalsOf(id)).toStrictEqual([new Money(2n), new Money(16n)]);
});

test('a client without the codec reads its parts, and cannot send an instance', async () => {
  const { client, plain, serve } = siteWithCodecs();
  await serve([bill], { codecs });
  const id = await client.dispatch(bill, { price });
  expect((await plain.result(id)).total).toStrictEqual({ $codec: 'Money', value: 10n });
  expect(await codeOf(plain.dispatch(bill, { price }))).toBe('invalid_value');
});

test('a worker without the codec blocks the run, which goes on when the codec is back', async () => {
  const { client, serve } = siteWithCodecs();
  const without = await serve([order]);
  const id = await client.dispatch(order, { price });
  await client.signal(id, 'go');
  await until(client, id, { status: 'blocked', blockedReason: expect.stringContaining('codec "Money"') });
  await without.retire();
  await serve([order], { codecs });
  expect((await client.result(id)).total).toStrictEqual(new Money(10n));
});
