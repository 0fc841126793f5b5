// Each of these holds more than the 32 MiB that Restate allows in a message.
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { codeOf, listening } from '../support/until.js';
import { site } from './support.js';

const MIB = 1024 * 1024;
const range = (length) => Array.from({ length }, (_, index) => index);
const bulk = (mark, mebibytes) => `${mark} `.padEnd(mebibytes * MIB, '.');
const markOf = (text) => Number.parseInt(text, 10);

test('twelve compensable steps that each replace a state of 3 MiB are undone', async () => {
  const gate = new Gate();
  const undone = [];
  const compensate = ({ text }) => undone.push(markOf(text));
  const flow = range(12)
    .reduce((built, n) => built.step(`s${n}`, () => ({ text: bulk(n, 3) }), { compensate }), workflow('flow'))
    .step('last', gate.handler);
  const { client, serve } = site();
  await serve([flow]);
  const id = await client.dispatch(flow);
  await gate.reached();
  expect(await client.dispatch(flow, {}, { id })).toBe(id);
  await client.cancel(id);
  expect(await codeOf(client.result(id))).toBe('cancelled');
  expect(undone).toEqual(range(12).reverse());
});

test('34 signals of 1 MiB are buffered, and then consumed in order', async () => {
  const flow = workflow('flow')
    .waitForApproval()
    .waitForSignal('part', { name: 'part', resultKey: 'text' })
    .step('note', ({ marks, text }) => ({ marks: [...marks, markOf(text)], text: '' }))
    .repeatUntil('part', ({ marks }) => marks.length === 34);
  const { client, serve } = site();
  await serve([flow]);
  const id = await client.dispatch(flow, { marks: [] });
  for (const n of range(34)) await client.signal(id, 'part', bulk(n, 1));
  await client.approve(id);
  expect((await client.result(id)).marks).toEqual(range(34));
});

test('one turn starts twelve children with 3 MiB each, and a wait selects from their results', async () => {
  const child = workflow('child').step('read', ({ text }) => ({ mark: markOf(text) }));
  const flow = workflow('flow')
    .startWorkflows('items', child, { input: (n) => ({ text: bulk(n, 3) }), resultKey: 'ids' })
    .waitForWorkflows('ids', { select: ({ mark }) => mark, resultKey: 'marks' });
  const { client, serve } = site();
  await serve([flow]);
  const { marks } = await client.result(await client.dispatch(flow, { items: range(12) }));
  expect(Object.values(marks)).toEqual(range(12));
});

test("a script's twelve values of 3 MiB are replayed, read as history, and forked", async () => {
  const flow = workflow('flow').script('gather', async (_, run) => {
    const texts = await Promise.all(range(12).map((n) => run.step('read', () => bulk(n, 3))));
    await run.waitForApproval('check');
    return { marks: texts.map(markOf) };
  });
  const { client, serve } = site();
  await serve([flow]);
  const { id } = await listening(client, await client.dispatch(flow));
  const [first] = await client.history(id);
  const [second] = await client.history(id, { cursor: first.cursor });
  const values = [...first.calls, ...second.calls].map(({ value }) => value);
  expect(values.filter((text) => text?.length === 3 * MIB)).toHaveLength(12);
  await client.approve(id);
  expect(await client.result(id)).toEqual({ marks: range(12) });
  const fork = await client.fork(id, { from: { step: 'gather', call: 'check' } });
  await listening(client, fork);
  await client.approve(fork);
  expect(await client.result(fork)).toEqual({ marks: range(12) });
});

test.each([
  ['step', (flow, handler) => flow.step('read', handler)],
  ['call', (flow, handler) => flow.script('gather', (_, run) => run.step('read', handler))],
])('a %s that returns 40 MiB fails its run', async (_, add) => {
  const { client, serve } = site();
  await serve([add(workflow('flow'), () => ({ text: bulk(0, 40) }))]);
  expect(await codeOf(client.result(await client.dispatch('flow')))).toBe('limit_exceeded');
});
