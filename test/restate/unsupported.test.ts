import { expect, inject, test } from 'vitest';
import { workflow } from 'waitstate';
import { connectRestate, serveRestate } from 'waitstate/restate';
import { codeOf, rejection } from '../support/until.js';
import { site } from './support.js';

const noop = () => {};
const queue = 'mail';
const queued = workflow('queued').step('work', noop, { queue });
const refusal = (what) => ({ code: 'unsupported', message: expect.stringContaining(what) });

test.each([
  ['a step', queued],
  ['a forEach', workflow('queued').forEach('xs', noop, { queue })],
  ['a parallel step', workflow('queued').parallel({ noop }, { queue })],
  ['a child', workflow('parent').runWorkflow(queued)],
])('a queue on %s is refused at the start, and by register', async (_, flow) => {
  expect(await rejection(serveRestate({ workflows: [flow], port: 0 }))).toMatchObject(refusal('queue'));
  const { client, serve } = site();
  const worker = await serve([]);
  expect(await rejection(worker.register(flow))).toMatchObject(refusal('queue'));
  for (const name of ['queued', 'parent'])
    expect(await codeOf(client.dispatch(name))).toBe('unknown_workflow');
});

test('a priority is refused, and starts nothing', async () => {
  const { client, serve } = site();
  await serve([workflow('flow')]);
  const error = await rejection(client.dispatch('flow', {}, { id: 'run', priority: 1 }));
  expect(error).toMatchObject(refusal('priority'));
  expect(await client.status('run')).toBeUndefined();
});

test.each([
  ['queues', { mail: { concurrency: 1 } }],
  ['retention', '1 day'],
  ['durability', 'periodic'],
  ['maxRecoveries', 3],
  ['inspect', noop],
  ['path', 'store'],
  ['schedules', {}],
  ['snapshotInterval', '1s'],
  ['whenLocked', 'wait'],
  ['shared', true],
  ['workingSet', 1],
  ['workingSetBytes', 1],
  ['tracing', {}],
])("the embedded engine's option %s is refused", async (option, value) => {
  const error = await rejection(serveRestate({ workflows: [], port: 0, [option]: value }));
  expect(error).toMatchObject(refusal(option));
});

test('emit fails its handler, awaited or not', async () => {
  const { client, serve } = site();
  await serve([workflow('flow').step('speak', (_, { emit }) => void emit('hello'))]);
  const id = await client.dispatch('flow');
  expect(await rejection(client.result(id))).toMatchObject(refusal('ctx.emit()'));
});

test('tags, the filters that need an index, and calls on many runs are refused', async () => {
  const { client } = site();
  expect(await rejection(client.dispatch('flow', {}, { tags: { a: 'b' } }))).toMatchObject(refusal('"tags"'));
  expect(await rejection(client.list({ parentId: 'run' }))).toMatchObject(refusal('"parentId"'));
  expect(await rejection(client.cancel('run', { descendants: true }))).toMatchObject(
    refusal('"descendants"'),
  );
  for (const call of ['retryMany', 'rerunMany', 'cancelMany'])
    expect(await rejection(client[call]({ status: 'failed' }))).toMatchObject(refusal(`${call}()`));
});

test('dependents and the calls on queues are refused', async () => {
  const { client } = site();
  for (const call of ['retry', 'rerun'])
    expect(await rejection(client[call]('run', { dependents: true }))).toMatchObject(refusal('"dependents"'));
  for (const call of ['pauseQueue', 'resumeQueue'])
    expect(await rejection(client[call](queue))).toMatchObject(refusal(`${call}()`));
});

test('list without adminUrl says what it needs', async () => {
  const { name, serve } = site();
  await serve([]);
  const client = connectRestate({ url: inject('restate').url, name });
  expect(await rejection(client.list())).toMatchObject(refusal('adminUrl'));
});

test("the embedded engine's other calls are refused", async () => {
  const { client } = site();
  for (const call of ['backup', 'prune', 'snapshot', 'stats', 'register', 'close'])
    expect(await rejection(client[call]())).toMatchObject(refusal(`${call}()`));
  expect(() => client.on('completed', noop)).toThrow(expect.objectContaining(refusal('on()')));
});
