import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { conformance } from './suite.js';

const range = (length) => Array.from({ length }, (_, index) => index);
const outputs = ({ results }) => results.results.map(({ output }) => output);

conformance('copies of the state', (open) => {
  async function resultOf(flow, input) {
    const { client } = await open(flow);
    return client.result(await client.dispatch(flow, input));
  }

  test.each([
    [3, 10],
    [3, 10_000],
    [100, 50_000],
  ])('none of %i items sees what another did to %i rows', async (count, size) => {
    const flow = workflow('flow').forEach('xs', (_, { rows, byName }) => [rows.pop(), ++byName.get('a').n]);
    const input = {
      xs: range(count),
      rows: range(size),
      byName: new Map([['a', { n: 0, rows: range(size) }]]),
    };
    expect(outputs(await resultOf(flow, input))).toEqual(Array(count).fill([size - 1, 1]));
  });

  test('nor what it did to a state of many keys', async () => {
    const flow = workflow('flow').forEach('xs', (_, state) => [++state.k1, ++state.k2.n]);
    const keys = Object.fromEntries(range(2000).map((n) => [`k${n}`, n === 2 ? { n } : n]));
    expect(outputs(await resultOf(flow, { ...keys, xs: range(3) }))).toEqual(Array(3).fill([2, 3]));
  });

  test('a retry sees its item and the state afresh', async () => {
    const flow = workflow('flow', { backoff: 0 }).forEach('xs', (item, { rows }, { attempt }) => {
      const popped = [item.pop(), rows.pop()];
      if (attempt === 1) throw new Error('Again.');
      return popped;
    });
    expect(outputs(await resultOf(flow, { xs: [range(5000)], rows: range(5000) }))).toEqual([[4999, 4999]]);
  });

  test('a branch does not see what another did', async () => {
    const pop = (key) => (state) => ({ [key]: state.rows.pop() });
    const flow = workflow('flow').parallel({ a: pop('a'), b: pop('b') });
    expect(await resultOf(flow, { rows: range(10_000) })).toMatchObject({ a: 9999, b: 9999 });
  });

  test.each([3, 100])('the inputs of %i children are made from a copy each', async (count) => {
    const input = (x, { rows }) => ({ last: (x === 50 ? structuredClone(rows) : rows).pop() });
    const flow = workflow('flow').startWorkflows('xs', workflow('child'), { input, resultKey: 'ids' });
    const { client } = await open(flow);
    const { ids } = await client.result(
      await client.dispatch(flow, { xs: range(count), rows: range(50_000) }),
    );
    const children = await Promise.all(ids.map((id) => client.result(id)));
    expect(children.map(({ last }) => last)).toEqual(Array(count).fill(49_999));
  });

  test.each([5, 100])('one of %i items can log, serialize, return and clone a large value', async (count) => {
    const [rows, set] = [range(50_000), new Set(range(50_000))];
    const uses = [
      (state) => inspect(state).includes('49900 more items'),
      (state) => JSON.stringify(state.rows),
      (state) => ({ rows: state.rows, set: state.set }),
      (state) => structuredClone(state).rows.length,
    ];
    const flow = workflow('flow', { maxAttempts: 1 }).forEach('xs', (x, state) => uses[x]?.(state));
    const [isShown, json, returned, length] = outputs(await resultOf(flow, { xs: range(count), rows, set }));
    expect([isShown, json, returned.rows, [...returned.set], length]).toEqual([
      true,
      JSON.stringify(rows),
      rows,
      rows,
      50_000,
    ]);
  });
});
