import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, type EngineOptions, openEngine, workflow } from 'waitstate';
import { PendingCalls } from '../../src/client/pending-calls.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, eventually } from '../support/until.js';

type Limits = Pick<EngineOptions, 'maxPendingCalls' | 'maxPendingBytes'>;

const held = workflow<{ text?: string }>('held').waitForSignal('go');
const range = (length: number) => Array.from({ length }, (_, index) => index);
const outcomes = (calls: Promise<unknown>[]) =>
  Promise.all(calls.map((call) => call.then(() => 'ok').catch(({ code }) => code)));
const [OK, FULL] = ['ok', 'limit_exceeded'];
const text = 'x'.repeat(3000);

const clients = {
  'an engine': (limits: Limits) => testEngine({ workflows: [held], path: tempDirectory(), ...limits }),
  async 'a connection'(limits: Limits) {
    const path = tempDirectory();
    await testEngine({ path, workflows: [held] });
    const connection = await connect({ path, ...limits });
    onTestFinished(() => connection.close());
    return connection;
  },
};

describe.each(Object.entries(clients))('%s', (_, open) => {
  test('refuses the calls past its count at once, keeps the others, and then has room again', async () => {
    const client = await open({ maxPendingCalls: 3 });
    for (const round of ['a', 'b']) {
      const calls = range(5).map((index) => client.dispatch(held, {}, { id: round + index }));
      expect(await Promise.race(calls).catch(({ message }) => message)).toContain('maxPendingCalls (3)');
      expect(await outcomes(calls)).toEqual([OK, OK, OK, FULL, FULL]);
    }
    expect((await client.list()).runs.map(({ id }) => id)).toEqual(['b2', 'b1', 'b0', 'a2', 'a1', 'a0']);
  });

  test.each([
    ['dispatch', (client) => client.dispatch(held, { text })],
    ['dispatchMany', (client) => client.dispatchMany([{ workflow: held, input: { text } }])],
    ['signal', (client) => client.signal('a', 'note', text)],
    ['fork', (client) => client.fork('a', { patch: { text } })],
    ['rerunMany', (client) => client.rerunMany({ workflow: 'none' }, { patch: { text } })],
  ])('counts the bytes of %s, and still takes calls that have none', async (_, call) => {
    const client = await open({ maxPendingBytes: 10_000 });
    await client.dispatch(held, {}, { id: 'a' });
    for (const _ of range(2)) {
      const calls = [...range(4).map(() => call(client)), client.list()];
      expect(await outcomes(calls)).toEqual([OK, OK, OK, FULL, OK]);
    }
  });

  test('takes one call that is larger than the limit, and others beside it', async () => {
    const client = await open({ maxPendingBytes: 1000 });
    const calls = [client.dispatch(held, { text }), client.dispatch(held, { text: 'x' })];
    expect(await outcomes(calls)).toEqual([OK, OK]);
  });

  test('counts results apart, so that their runs can still be ended', async () => {
    const client = await open({ maxPendingCalls: 2 });
    for (const _ of range(2)) {
      const id = await client.dispatch(held);
      const results = outcomes(range(3).map(() => client.result(id)));
      await client.signal(id, 'go');
      expect(await results).toEqual([OK, OK, FULL]);
    }
  });

  test('has room again after calls that fail', async () => {
    const client = await open({ maxPendingCalls: 1 });
    const id = await client.dispatch(held);
    for (const _ of range(2)) {
      expect(await codeOf(client.cancel('absent'))).toBe('unknown_run');
      expect(await codeOf(client.result(id, { timeout: 1 }))).toBe('timeout');
      expect(await codeOf(client.result(id, { signal: AbortSignal.abort() }))).toBe('aborted');
    }
  });
});

test('a call that waits for its schema keeps its place, and is not refused later', async () => {
  const answers: (() => void)[] = [];
  const validate = (value: unknown) => new Promise((resolve) => answers.push(() => resolve({ value })));
  const input = { '~standard': { version: 1, vendor: 'test', validate } } as never;
  const checked = workflow('checked', { input });
  const engine = await testEngine({ path: tempDirectory(), workflows: [checked], maxPendingCalls: 2 });
  const calls = range(2).map(() => engine.dispatch('checked'));
  await eventually(() => expect(answers).toHaveLength(2));
  expect(await codeOf(engine.dispatch('checked'))).toBe(FULL);
  for (const answer of answers) answer();
  expect(await outcomes(calls)).toEqual([OK, OK]);
});

test('by default there is room for 120,000 calls, and for 128 MiB', () => {
  const roomFor = (sizeBytes: number) => {
    const calls = new PendingCalls();
    let count = 0;
    expect(() => {
      for (; count < 1_000_000; count++) calls.admit(sizeBytes);
    }).toThrow(/raise the limit/);
    return count;
  };
  expect([roomFor(100), roomFor(1024 * 1024)]).toEqual([120_000, 128]);
});

test('a limit must be a count', async () => {
  const path = tempDirectory();
  expect(await codeOf(openEngine({ path, maxPendingCalls: 0 }))).toBe('invalid_argument');
  expect(await codeOf(connect({ path, maxPendingBytes: -1 }))).toBe('invalid_argument');
});
