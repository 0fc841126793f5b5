import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { codeOf, parked, rejection } from '../support/until.js';
import { conformance } from './suite.js';

const empty = workflow('empty');

conformance('ids', (open) => {
  test('generated ids are distinct strings that sort by creation, also across a restart', async () => {
    const { client } = await open(empty);
    const ids = [];
    for (let count = 0; count < 20; count++) {
      if (count === 10) await client.restart();
      ids.push(await client.dispatch(empty));
    }
    expect(ids).toEqual(Array(20).fill(expect.any(String)));
    expect([...new Set(ids)].sort()).toEqual(ids);
  });

  test("a new store repeats none of another's ids, for runs or for children", async () => {
    const parent = workflow('parent').startWorkflows('xs', empty);
    const ids = [];
    for (let store = 0; store < 2; store++) {
      const { client } = await open(parent);
      const id = await client.dispatch(parent, { xs: [1] }, { id: 'same' });
      ids.push(await client.dispatch(empty), ...(await client.result(id)).startedWorkflowIds);
      await client.close();
    }
    expect(new Set(ids).size).toBe(4);
  });

  test.each([
    ['punctuation', 'order/7:a.b#c d'],
    ['255 bytes', 'x'.repeat(255)],
    ['255 bytes of wider characters', '€'.repeat(85)],
    ["an object's own vocabulary", 'constructor'],
    ['a leading underscore', '_hidden'],
  ])('a chosen id with %s can be read, waited for and restored', async (_, id) => {
    const waiter = workflow('waiter').waitForWorkflows('ids', { resultKey: 'got' });
    const { client, jobs } = await open(waiter);
    expect(await client.dispatch('job', {}, { id })).toBe(id);
    const waiterId = await client.dispatch(waiter, { ids: [id] });
    await parked(client, waiterId, { remaining: [id] });
    await client.restart();
    await jobs.complete(id);
    expect(Object.entries((await client.result(waiterId)).got)).toEqual([[id, { from: id }]]);
  });

  test('a parent with the longest id can start children', async () => {
    const parent = workflow('parent').startAgents('xs', empty).waitForAgents();
    const { client } = await open(parent);
    const id = await client.dispatch(parent, { xs: [1] }, { id: 'x'.repeat(255) });
    const [childId] = (await client.result(id)).agentWorkflowIds;
    expect(await client.status(childId)).toMatchObject({ status: 'completed', parentId: id });
  });

  test.each([
    ['no text', ''],
    ['256 bytes', 'x'.repeat(256)],
    ['258 bytes in 86 characters', '€'.repeat(86)],
    ['a newline', 'a\nb'],
    ['a NUL', 'a\0b'],
    ['a DEL', 'a\x7fb'],
    ['a fraction', 1.5],
    ['an unsafe integer', 2 ** 53],
    ['an object', { id: 'a' }],
  ])('%s is refused as an id', async (_, id) => {
    const { client } = await open(empty);
    expect(await codeOf(client.dispatch(empty, {}, { id }))).toBe('invalid_id');
    for (const call of ['result', 'cancel', 'retry']) {
      expect(await codeOf(client[call](id)), call).toBe('invalid_id');
    }
    expect((await client.list()).runs).toEqual([]);
  });

  test('an integer stands for its decimal string in every call', async () => {
    const { client, jobs } = await open();
    expect(await client.dispatch('job', {}, { id: 42 })).toBe('42');
    expect(await client.dispatch('job', {}, { id: 0n })).toBe('0');
    expect(await client.status(42)).toMatchObject({ id: '42' });
    await jobs.fail('42');
    await client.retry(42);
    await jobs.complete('42');
    expect(await client.result(42)).toEqual({ from: '42' });
    await client.cancel(0);
    expect(await client.status('0')).toMatchObject({ status: 'cancelled' });
  });

  test('an integer stands for its decimal string in every wait source', async () => {
    const waiter = workflow('waiter')
      .waitForWorkflow('one', { resultKey: 'key' })
      .waitForWorkflow({ id: 7 }, { resultKey: 'literal' })
      .waitForWorkflow(() => 7, { resultKey: 'selector' })
      .waitForWorkflows([7, '7', 7n], { resultKey: 'list' });
    const { jobs, run } = await open(waiter);
    await jobs.start('7');
    await jobs.complete('7');
    const got = { from: '7' };
    expect(await run(waiter, { one: 7 })).toEqual({
      one: 7,
      key: got,
      literal: got,
      selector: got,
      list: { 7: got },
    });
  });

  test('workflow.id() returns the text it is given', () => {
    expect(empty.id('from-a-url')).toBe('from-a-url');
  });

  test('a used id starts nothing and refuses another input, whatever the status', async () => {
    const { client, jobs } = await open();
    const ids = ['running', 'completed', 'failed', 'cancelled'];
    await jobs.start(...ids);
    await jobs.complete('completed', {});
    await jobs.fail('failed');
    await client.cancel('cancelled');
    for (const restart of [false, true]) {
      if (restart) await client.restart();
      for (const id of ids) {
        expect(await client.dispatch('job', undefined, { id })).toBe(id);
        const error = await rejection(client.dispatch('job', { other: 'input' }, { id }));
        expect(error).toMatchObject({
          code: 'id_conflict',
          id,
          message: expect.stringContaining('ifExists'),
        });
        expect(await client.dispatch('job', { other: 'input' }, { id, ifExists: 'ignore' })).toBe(id);
        const { status, state } = await client.status(id);
        expect({ status, state }).toEqual({ status: id, state: {} });
      }
    }
    expect((await client.list()).runs).toHaveLength(4);
  });

  test('concurrent dispatches with one id start one run', async () => {
    const handler = vi.fn();
    const flow = workflow('flow').step('work', handler);
    const { client } = await open(flow);
    const inputs = [1, 2, 1, 2];
    const outcomes = await Promise.all(
      inputs.map((n) => client.dispatch(flow, { n }, { id: 'once' }).catch(({ code }) => code)),
    );
    const { n: winner } = await client.result('once');
    expect(outcomes).toEqual(inputs.map((n) => (n === winner ? 'once' : 'id_conflict')));
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test("another workflow's id is a conflict, while it runs and after", async () => {
    const { client, jobs } = await open(empty);
    await jobs.start('taken');
    const error = await rejection(client.dispatch(empty, {}, { id: 'taken' }));
    expect(error.code).toBe('id_conflict');
    expect(error.message).toMatch(/taken/);
    await jobs.complete('taken');
    await client.restart();
    expect(await codeOf(client.dispatch(empty, {}, { id: 'taken' }))).toBe('id_conflict');
    expect(await codeOf(client.dispatch(empty, {}, { id: 'taken', ifExists: 'ignore' }))).toBe('id_conflict');
  });

  test('inputs are compared in any order of keys, and to any depth', async () => {
    const { client } = await open(empty);
    const inputOf = (order: (list) => unknown[], last = 2) =>
      Object.fromEntries(
        order([
          ['object', Object.fromEntries(order(Object.entries({ a: 1n, b: new Date(1) })))],
          ['map', new Map(order(Object.entries({ a: new URL('https://example.com/'), b: [1, 2] })))],
          ['set', new Set(order([{ n: 1 }, { n: Float32Array.of(last) }]))],
        ]),
      );
    const reversed = (list) => list.toReversed();
    const id = await client.dispatch(empty, inputOf(Array.from));
    await client.restart();
    expect(await client.dispatch(empty, inputOf(reversed), { id })).toBe(id);
    expect(await codeOf(client.dispatch(empty, inputOf(reversed, 3), { id }))).toBe('id_conflict');
  });

  test.each(['at once', 'later'])('inputs are compared before a schema that answers %s', async (when) => {
    let stamp = 0;
    const parse = ({ cents }) => ({ value: { cents: Number(cents), stamp: ++stamp } });
    const validate = when === 'later' ? async (value) => parse(value) : parse;
    const flow = workflow('flow', { input: { '~standard': { version: 1, vendor: 'test', validate } } });
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { cents: '500' }, { id: 'order' });
    expect(await client.dispatch(flow, { cents: '500' }, { id })).toBe(id);
    for (const input of [{ cents: 500 }, await client.result(id)])
      expect(await codeOf(client.dispatch(flow, input, { id }))).toBe('id_conflict');
  });

  test('the input that counts is that of the dispatch, after steps, reruns and a fork', async () => {
    const flow = workflow('flow').step('double', ({ n }) => ({ n: n * 2 }));
    const { client } = await open(flow);
    const check = async (id: string) => {
      const state = await client.result(id);
      expect(await client.dispatch(flow, { n: 1 }, { id })).toBe(id);
      for (const input of [state, { n: 5 }])
        expect(await codeOf(client.dispatch(flow, input, { id }))).toBe('id_conflict');
    };
    const id = await client.dispatch(flow, { n: 1 }, { id: 'order' });
    await check(id);
    await check(await client.fork(id, { patch: { n: 5 } }));
    for (const options of [{ patch: { n: 5 } }, { input: { n: 5 } }]) {
      await client.rerun(id, options);
      await check(id);
    }
  });

  test("a child's id is no dispatch's own", async () => {
    const { client, run } = await open(workflow('parent').startWorkflows('xs', empty));
    const [id] = (await run('parent', { xs: [1] })).startedWorkflowIds;
    await client.result(id);
    expect(await codeOf(client.dispatch(empty, { other: 1 }, { id }))).toBe('id_conflict');
    expect(await client.dispatch(empty, { other: 1 }, { id, ifExists: 'ignore' })).toBe(id);
  });

  test('any other "ifExists" is refused', async () => {
    const { client } = await open(empty);
    expect(await codeOf(client.dispatch(empty, {}, { id: 'a', ifExists: 'replace' }))).toBe(
      'invalid_argument',
    );
  });
});
