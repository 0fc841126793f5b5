import { expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { z } from 'zod';
import { cliSite } from '../cli/support.js';
import { site, testConnection } from '../connect/support.js';
import { upgradedCopyOf } from '../format/engine.js';
import { range } from '../scheduling/support.js';
import { testEngine } from '../support/engines.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';

const charge = workflow('charge');
const parsed = workflow('parsed', { input: z.object({ cents: z.number().transform(async (n) => n + 1) }) });
const entry = (id, cents, more = {}) => ({ workflow: charge, id, input: { cents }, ...more });
const IGNORE = { ifExists: 'ignore' } as const;

const CLIENTS = {
  'an engine': async () => {
    const { engine } = await site(charge, parsed);
    return { client: engine, settled: async () => engine };
  },
  'a connection': async () => {
    const { engine, connection } = await site(charge, parsed);
    return { client: connection, settled: async () => engine };
  },
  'a connection with no engine': async () => {
    const { engine, connection, reopen } = await site(charge, parsed);
    await engine.close();
    return { client: connection, settled: reopen };
  },
  'the test engine': async () => {
    const engine = await createTestEngine({ workflows: [charge, parsed] });
    onTestFinished(() => engine.close());
    return { client: engine, settled: async () => engine };
  },
};

test.each(Object.keys(CLIENTS))('on %s, a taken id refuses another input, in any call', async (name) => {
  const { client, settled } = await CLIENTS[name]();
  const pay = (cents, more = {}) => client.dispatch(charge, { cents }, { id: 'a', ...more });
  const together = [pay(500), codeOf(pay(900)), pay(500), pay(900, IGNORE)];
  expect(await Promise.all(together)).toEqual(['a', 'id_conflict', 'a', 'a']);
  expect(await codeOf(pay(900))).toBe('id_conflict');

  for (const last of [entry('a', 900), entry('b', 2)]) {
    const error = await rejection(client.dispatchMany([entry('b', 1), last]));
    expect(error).toMatchObject({ code: 'id_conflict', index: 1, id: last.id });
  }
  const entries = [
    entry('b', 3),
    entry('b', 3),
    entry('b', 4, IGNORE),
    entry('a', 500),
    entry('a', 9, IGNORE),
  ];
  expect(await client.dispatchMany(entries)).toEqual(['b', 'b', 'b', 'a', 'a']);
  expect(await codeOf(client.dispatch(charge, { cents: 4 }, { id: 'b' }))).toBe('id_conflict');

  const checked = entry('c', 1, { workflow: parsed });
  await client.dispatchMany([checked, checked]);
  await client.dispatchMany([checked]);
  expect(await codeOf(client.dispatch(parsed, { cents: 2 }, { id: 'c' }))).toBe('id_conflict');

  const engine = await settled();
  const results = await Promise.all(['a', 'b', 'c'].map((id) => engine.result(id)));
  expect(results).toEqual([{ cents: 500 }, { cents: 3 }, { cents: 2 }]);
});

test('with no engine, the ids that runs and other connections have are taken, and a pruned one is free', async () => {
  const { engine, connection, another, reopen } = await site(charge);
  await engine.result(await engine.dispatch(charge, { cents: 1 }, { id: 'stored' }));
  await engine.close();
  const other = await another();
  await connection.dispatchMany([entry('own', 1)]);
  const generated = await other.dispatch(charge, { cents: 1 });
  const ids = ['stored', 'own', generated];
  for (const id of ids)
    for (const client of [connection, other]) {
      expect(await codeOf(client.dispatch(charge, { cents: 2 }, { id }))).toBe('id_conflict');
      await client.dispatch(charge, { cents: 1 }, { id });
    }

  const next = await reopen();
  await Promise.all(ids.map((id) => next.result(id)));
  expect(await next.prune({ olderThan: 0 })).toEqual({ pruned: 3 });
  await next.close();
  await (await another()).dispatchMany([entry('own', 2)]);
  expect(await codeOf(connection.dispatchMany([entry('own', 1)]))).toBe('id_conflict');
  expect(await connection.dispatchMany(ids.map((id) => entry(id, 2)))).toEqual(ids);
});

test.each(range(12))('of a wide call and a dispatch %i commits later, one gets the id', async (delay) => {
  const sim = new Simulation();
  sim.clock.batchSize = 1;
  const engine = await sim.open(charge);
  const outcomeOf = (call) => call.then(() => 'started').catch(({ code }) => code);
  let single: Promise<string>;
  let left = delay;
  sim.onCommit = () => {
    if (left-- === 0) single = outcomeOf(engine.dispatch(charge, { cents: 900 }, { id: 'last' }));
  };
  const entries = [entry('last', 500, IGNORE), ...range(40).map((n) => entry(n, n)), entry('last', 500)];
  const many = outcomeOf(engine.dispatchMany(entries));
  await sim.idle();
  const { cents } = await engine.result('last');
  expect([await many, await single]).toEqual(
    cents === 500 ? ['started', 'id_conflict'] : ['id_conflict', 'started'],
  );
});

test("a codec's instances are compared by what it stores", async () => {
  class Money {
    constructor(readonly parts: object) {}
  }
  const test = (value) => value instanceof Money;
  const codecs = [{ name: 'Money', test, encode: ({ parts }) => parts, decode: (parts) => new Money(parts) }];
  const path = tempDirectory();
  const engine = await testEngine({ path, codecs, workflows: [charge] });
  const connection = await connect({ path, codecs });
  onTestFinished(() => connection.close());
  const id = await engine.dispatch(charge, { price: new Money({ cents: 5, unit: 'EUR' }) });
  await connection.dispatch(charge, { price: new Money({ unit: 'EUR', cents: 5 }) }, { id });
  for (const price of [new Money({ cents: 9, unit: 'EUR' }), { cents: 5, unit: 'EUR' }])
    expect(await codeOf(connection.dispatch(charge, { price }, { id }))).toBe('id_conflict');
});

test('a tick leaves a run that has its id alone, and its own run has an input like any other', async () => {
  const schedule = { workflow: charge, cron: '0 0 * * *', id: ({ date }) => date };
  const engine = await createTestEngine({
    now: new Date('2030-01-01T12:00:00Z'),
    workflows: [charge],
    schedules: { daily: { ...schedule, input: () => ({ cents: 1 }) } },
  });
  onTestFinished(() => engine.close());
  await engine.dispatchMany([entry('2030-01-02', 2)]);
  await engine.advance('2d');
  expect(await engine.result('2030-01-02')).toEqual({ cents: 2 });
  expect(await codeOf(engine.dispatchMany([entry('2030-01-03', 2)]))).toBe('id_conflict');
  await engine.dispatchMany([entry('2030-01-03', 1)]);
});

test.each([1, 2])('a run from a store of format %i never conflicts', async (format) => {
  const connection = await testConnection(await upgradedCopyOf(format, tempDirectory()));
  const { runs } = await connection.list({ limit: 1000 });
  const entries = runs.map(({ id, workflow }) => ({ id, workflow, input: { other: true } }));
  expect(await connection.dispatchMany(entries)).toEqual(runs.map(({ id }) => id));
});

test.each([true, false])('the command has --if-exists (with an engine: %s)', async (isLive) => {
  const { cli, engine } = await cliSite(charge);
  if (!isLive) await engine.close();
  const pay = (cents, ...more) => cli('dispatch', 'charge', '--id=a', `--input={"cents":${cents}}`, ...more);
  expect(await pay(500)).toMatchObject({ code: 0, out: 'a\n' });
  expect(await pay(900)).toMatchObject({
    code: 1,
    out: '',
    err: expect.stringContaining('--if-exists ignore'),
  });
  expect(await pay(900, '--if-exists', 'ignore')).toMatchObject({ code: 0, out: 'a\n' });
  expect((await pay(900, '--if-exists', 'replace')).err).toContain('ignore');
  const runs = JSON.stringify([entry('a', 900, { workflow: 'charge', ...IGNORE })]);
  expect(await cli('dispatch-many', '--runs', runs)).toMatchObject({ code: 0, out: 'a\n' });
});
