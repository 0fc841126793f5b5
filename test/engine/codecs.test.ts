import { expect, test } from 'vitest';
import { connect, openEngine, workflow } from 'waitstate';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { failure, listening, rejection, until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

class Money {
  constructor(
    readonly cents: bigint,
    readonly source?: unknown,
  ) {}
}

const money = {
  name: 'Money',
  test: (value) => value instanceof Money,
  encode: ({ cents, source }) => [cents, source],
  decode: ([cents, source]) => new Money(cents, source),
};
const codecs = [money];
const price = new Money(5n, new Money(1n, new URL('https://example.com/')));
const shown = { $codec: 'Money', value: [7n, undefined] };

const doubled = ({ cents }: Money) => new Money(cents * 2n);
const order = workflow('order')
  .waitForSignal('go')
  .step('bill', ({ price }) => ({ total: doubled(price) }));

async function parkedOrder() {
  const path = tempDirectory();
  const engine = await testEngine({ path, codecs });
  await listening(engine, await engine.dispatch(order, { price: new Money(7n) }, { id: 'order' }));
  await engine.close();
  return path;
}

test('instances reach handlers, items, selectors, children, undos, schemas and callers', async () => {
  const seen = [];
  const see = (value) => void seen.push(value);
  const schema = {
    '~standard': { version: 1, vendor: 'test', validate: (value) => see(value) ?? { value } },
  };
  const child = workflow('child').step('read', ({ price, item }) => see(price) ?? { total: doubled(item) });
  const flow = workflow('flow', { compensateOnFailure: true })
    .step('keep', () => {}, { compensate: ({ price }) => see(price) })
    .forEach('prices', (item) => see(item) ?? item)
    .delay(({ results }) => see(results.results[0].output) ?? 0)
    .startWorkflows('prices', child)
    .waitForWorkflows('startedWorkflowIds')
    .waitForSignal('paid', { schema, resultKey: 'paid' })
    .waitForApproval();
  const engine = await testEngine({ codecs, workingSet: 0 });
  const id = await engine.dispatch(flow, { price, prices: [price], padding: 'x'.repeat(5000) });
  await listening(engine, id);
  await engine.signal(id, 'paid', price);
  expect((await listening(engine, id, 'waitForApproval')).state).toMatchObject({
    paid: price,
    total: doubled(price),
  });
  await engine.reject(id, price);
  expect((await rejection(engine.result(id))).data).toStrictEqual(price);
  expect(seen).toStrictEqual(Array(5).fill(price));
});

test('an engine without the codec blocks the run, shows the value, and resumes it when the codec is back', async () => {
  const warnings = gatherWarnings();
  const path = await parkedOrder();
  const without = await testEngine({ path, workflows: [order] });
  expect((await without.list()).runs).toMatchObject([
    { status: 'blocked', blockedReason: expect.stringContaining('codec "Money"') },
  ]);
  expect(warnings).toEqual([expect.stringMatching(/^WAITSTATE_BLOCKED.*"Money"/)]);
  expect((await without.status('order')).state).toStrictEqual({ price: shown });
  await without.signal('order', 'go');
  await without.close();
  const engine = await testEngine({ path, workflows: [order], codecs });
  expect((await engine.result('order')).total).toStrictEqual(new Money(14n));
});

test('a connection reads and sends them with the codec, and reads their parts without it', async () => {
  const path = await parkedOrder();
  await using plain = await connect({ path });
  await using knowing = await connect({ path, codecs });
  expect((await plain.status('order')).state).toStrictEqual({ price: shown });
  expect((await knowing.status('order')).state).toStrictEqual({ price: new Money(7n) });
  expect(await rejection(plain.signal('order', 'go', { price }))).toMatchObject({
    code: 'invalid_value',
    message: expect.stringContaining('"codecs"'),
  });
  await knowing.signal('order', 'go', { price });
  await testEngine({ path, workflows: [order], codecs });
  expect(await knowing.result('order')).toStrictEqual({ price, total: new Money(10n) });
});

test('a run that is sent a value whose codec the engine lacks is blocked before any handler sees it', async () => {
  const path = tempDirectory();
  const engine = await testEngine({ path, workflows: [order] });
  await using connection = await connect({ path, codecs });
  const id = await engine.dispatch(order);
  await connection.signal(id, 'go', { price });
  await until(engine, id, { status: 'blocked', step: 'bill' });
  await until(engine, await connection.dispatch(order, { price }), 'blocked');
});

test('plain data that looks like an encoded value stays plain', async () => {
  const engine = await testEngine({ codecs });
  expect(await engine.result(await engine.dispatch(workflow('echo'), { shown }))).toStrictEqual({ shown });
});

test('a codec that throws, or never ends, harms only its run or its call', async () => {
  const path = await parkedOrder();
  const fail = () => JSON.parse('{');
  const broken = [
    { ...money, encode: fail, decode: fail },
    { name: 'Endless', test: (value) => value instanceof RegExp, encode: () => /again/, decode: fail },
  ];
  const engine = await testEngine({
    path,
    workflows: [
      workflow('order', { maxAttempts: 1 })
        .waitForSignal('go')
        .step('bill', () => {}),
    ],
    codecs: broken,
  });
  expect((await rejection(engine.dispatch('order', { price }))).code).toBe('invalid_value');
  expect((await rejection(engine.dispatch('order', { pattern: /x/ }))).code).toBe('limit_exceeded');
  await engine.signal('order', 'go');
  expect((await failure(engine, 'order')).message).toContain('The codec "Money" could not decode');
  expect((await engine.status('order')).state).toStrictEqual({ price: shown });
});

test.each([[money], [[money, money]], [[{ ...money, name: 'URL' }]], [[{ ...money, decode: 1 }]], [[null]]])(
  'wrong codecs are refused (%#)',
  async (wrong) => {
    const { code, message } = await rejection(openEngine({ path: tempDirectory(), codecs: wrong }));
    expect([code, message]).toEqual(['invalid_argument', expect.stringContaining('codecs')]);
  },
);
