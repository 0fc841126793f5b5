// Each earlier release is built from git, and writes the state that this one then reads.
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { workflow } from 'waitstate';
import { buildCommit, buildPath } from '../../bench/harness/build.js';
import { codeOf, eventually, failure, listening, parked, until } from '../support/until.js';
import { site } from './support.js';

const FIRST_RELEASE = 'c14ceda';
const SECOND_RELEASE = '073c7d6';
const LARGE = 'x'.repeat(200_000);

/** Deploys a worker of that release, with the workflows that `define` makes with its builder. */
async function onRelease(commit: string, define) {
  buildCommit(commit);
  const load = (file) => import(join(buildPath(commit), 'src', file));
  const [core, restate] = [await load('index.js'), await load('restate/index.js')];
  const { name, client, serve } = site();
  const old = await serve(define(core.workflow), {}, restate.serveRestate);
  return { client, serve, old, oldClient: restate.connectRestate({ ...inject('restate'), name }) };
}

function flowsOf(workflow, { isMended, undone }) {
  const listener = workflow('listener').waitForSignal('go', { resultKey: 'heard' });
  return [
    listener,
    workflow('saga')
      .step('book', () => ({ text: LARGE }), { compensate: ({ text }) => undone.push(text.length) })
      .waitForApproval()
      .waitForSignal('early', { resultKey: 'early' }),
    workflow('quorum')
      .startWorkflows('items', listener, { groupKey: 'voters', inheritState: false })
      .waitForWorkflowGroup('voters', { mode: 'quorum', quorum: 2, resultKey: 'votes' }),
    workflow('caller').runWorkflow(listener, { resultKey: 'child' }),
    workflow('sleeper')
      .delay('4s')
      .step('wake', () => ({ isMended })),
    workflow('flaky').step('work', () => (isMended ? { isMended } : Promise.reject(new Error('no'))), {
      maxAttempts: 1,
    }),
  ];
}

test("runs that the first release's worker parked finish on this one", { timeout: 300_000 }, async () => {
  const undone = [];
  const { client, serve, old, oldClient } = await onRelease(FIRST_RELEASE, (workflow) =>
    flowsOf(workflow, { isMended: false, undone }),
  );
  for (const id of ['approved', 'cancelled'])
    await listening(oldClient, await oldClient.dispatch('saga', {}, { id }));
  await oldClient.signal('approved', 'early', LARGE);
  const quorum = await parked(oldClient, await oldClient.dispatch('quorum', { items: [{}, {}, {}] }));
  await oldClient.signal(quorum.waitingFor[0], 'go', 'old');
  await parked(oldClient, quorum.id, { matched: [quorum.waitingFor[0]] });
  const caller = await parked(oldClient, await oldClient.dispatch('caller'));
  await failure(oldClient, await oldClient.dispatch('flaky', {}, { id: 'flaky' }));
  await until(oldClient, await oldClient.dispatch('sleeper', {}, { id: 'sleeper' }), 'sleeping');
  await oldClient.pause('sleeper');
  const before = await oldClient.status('approved');
  await old.retire();

  await serve(flowsOf(workflow, { isMended: true, undone }));
  expect(await client.status('approved')).toMatchObject(before);
  expect((await client.list()).runs).toHaveLength(10);
  await client.approve('approved', 'yes');
  expect(await client.result('approved')).toEqual({ text: LARGE, approval: 'yes', early: LARGE });
  await client.cancel('cancelled');
  expect(await codeOf(client.result('cancelled'))).toBe('cancelled');
  expect(undone).toEqual([LARGE.length]);
  await client.signal(quorum.waitingFor[2], 'go', 'new');
  expect(Object.values((await client.result(quorum.id)).votes)).toMatchObject([
    { heard: 'old' },
    { heard: 'new' },
  ]);
  await client.retry('flaky');
  await client.resume('sleeper');
  for (const id of ['flaky', 'sleeper']) expect(await client.result(id)).toEqual({ isMended: true });
  // It kept no history, so only new input can send such a run back.
  expect(await codeOf(client.rerun('approved', { from: 'book' }))).toBe('no_history');
  await client.rerun('approved', { input: {} });
  await listening(client, 'approved');
  await client.signal(caller.waitingFor[0], 'go', 1);
  expect(await client.result(caller.id)).toEqual({ child: { heard: 1 } });
});

function laterFlowsOf(workflow, { isMended, undone, made }) {
  const shared = flowsOf(workflow, { isMended, undone });
  const [listener] = shared;
  const note = (name) => () => made.push(name) && name;
  return [
    ...shared,
    workflow('waiter')
      .waitForWorkflows('ids', { select: ({ heard }) => heard, resultKey: 'got' })
      .step('after', () => {}),
    workflow('twice')
      .waitForWorkflows('ids', { name: 'first', mode: 'any', resultKey: 'won' })
      .waitForInput({ prompt: 'More?', resultKey: 'more' })
      .waitForWorkflows('ids', { name: 'second', resultKey: 'got' }),
    workflow('napper').delay(({ until }) => until),
    workflow('agent').script(
      'think',
      async ({ ids }, run) => {
        await run.step('plan', note('plan'), { compensate: (value) => undone.push(value) });
        const first = await run.waitForWorkflow('first', ids[0]);
        const [all, any, child, signal, answer] = await Promise.all([
          run.waitForWorkflows('all', ids, { select: ({ heard }) => heard }),
          run.waitForWorkflows('any', ids.slice(1), { mode: 'any' }),
          run.runWorkflow('child', listener, {}),
          run.waitForSignal('hint'),
          run.waitForApproval('check'),
        ]);
        return { first, all, any, child, signal, answer, last: await run.step('sum', note('sum')) };
      },
      { children: [listener] },
    ),
    workflow('reader').script('read', async ({ ids }, run) => ({
      got: await run.waitForWorkflows('all', ids),
    })),
  ];
}

async function viewOf(client, id: string) {
  const calls = ['status', 'timeline', 'history', 'explain'];
  return Object.fromEntries(await Promise.all(calls.map(async (call) => [call, await client[call](id)])));
}

test("runs that the second release's worker left read the same, and go on", {
  timeout: 300_000,
}, async () => {
  const [undone, made] = [[], []];
  const { client, serve, old, oldClient } = await onRelease(SECOND_RELEASE, (workflow) =>
    laterFlowsOf(workflow, { isMended: false, undone, made }),
  );
  const start = (name, id, input = {}) => oldClient.dispatch(name, input, { id });
  const hear = (via, ids) => Promise.all(ids.map((id) => via.signal(id, 'go', id.slice(0, 3))));
  const few = ['a', 'b', 'c'];
  // Their list is a shard by itself, and their copies fill all the others.
  const many = Array.from({ length: 140 }, (_, index) => `${100 + index}`.padEnd(250, '.'));
  await Promise.all([...few, ...many].map((id) => start('listener', id)));
  await hear(oldClient, ['a', ...many.slice(3)]);
  await Promise.all(['a', ...many.slice(3)].map((id) => oldClient.result(id)));

  await parked(oldClient, await start('waiter', 'narrow', { ids: few }), { matched: ['a'] });
  await parked(oldClient, await start('waiter', 'wide', { ids: many }), { remaining: many.slice(0, 3) });
  await oldClient.result(await start('waiter', 'done', { ids: ['a'] }));
  await listening(oldClient, await start('twice', 'twice', { ids: few }));
  await parked(oldClient, await start('waiter', 'early', { ids: ['a', 'narrow'] }), { matched: ['a'] });
  await oldClient.pause('early');
  await failure(oldClient, await start('flaky', 'flaky'));
  await failure(oldClient, await start('waiter', 'stranded', { ids: ['a', 'flaky'] }));
  await failure(oldClient, await start('reader', 'reader', { ids: ['a', 'flaky'] }));
  await listening(oldClient, await start('saga', 'saga'));
  await oldClient.signal('saga', 'early', LARGE);
  await listening(oldClient, await start('saga', 'cancelled'));
  await oldClient.cancel('cancelled');
  await until(oldClient, 'cancelled', 'cancelled');
  await until(oldClient, await start('napper', 'asleep', { until: new Date('2100-01-01') }), 'sleeping');
  const waits = ['all', 'any', 'child', 'hint', 'check'].map((name) => expect.objectContaining({ name }));
  const children = {};
  for (const id of ['agent', 'quitter']) {
    await start('agent', id, { ids: few });
    const status = await eventually(async () => {
      const status = await oldClient.status(id);
      expect(status.waits).toEqual(expect.arrayContaining(waits));
      return status;
    });
    children[id] = status.waits.find(({ name }) => name === 'child').waitingFor[0];
    await listening(oldClient, children[id]);
  }
  const ids =
    'a b narrow wide done twice early flaky stranded reader saga cancelled asleep agent quitter'.split(' ');
  const before = await Promise.all(ids.map((id) => viewOf(oldClient, id)));
  // It now goes on to name the signals that a run holds.
  const { explain } = before[ids.indexOf('saga')];
  explain.message += ' It holds signals that it has not yet consumed: "early".';
  const listed = await oldClient.list({ limit: 200 });
  // Its timer is on its way when the workers change.
  await until(oldClient, await start('sleeper', 'sleeper'), 'sleeping');
  await old.retire();

  await serve(laterFlowsOf(workflow, { isMended: true, undone, made }));
  expect((await client.list({ limit: 200 })).runs.slice(1)).toEqual(listed.runs);
  for (const [index, id] of ids.entries()) expect(await viewOf(client, id), id).toMatchObject(before[index]);
  // A message that changes nothing makes a run save what has been converted.
  for (const id of ['narrow', 'wide', 'twice', 'saga', 'asleep', 'agent']) {
    await client.resume(id);
    expect(await viewOf(client, id), id).toMatchObject(before[ids.indexOf(id)]);
  }
  expect(await client.result('sleeper')).toEqual({ isMended: true });
  expect((await client.result('done')).got).toEqual({ a: 'a' });

  await client.cancel('quitter');
  expect(await codeOf(client.result(children.quitter))).toBe('cancelled');
  await until(client, 'quitter', 'cancelled');
  expect(undone).toEqual([LARGE.length, 'plan']);

  await hear(client, ['c']);
  await parked(client, 'narrow', { remaining: ['b'] });
  await parked(client, 'agent', { remaining: ['b'] });
  await hear(client, ['b', ...many.slice(0, 3)]);
  const heard = { a: 'a', b: 'b', c: 'c' };
  expect((await client.result('narrow')).got).toEqual(heard);
  expect((await client.result('wide')).got).toEqual(
    Object.fromEntries(many.map((id) => [id, id.slice(0, 3)])),
  );
  await client.resume('early');
  expect((await client.result('early')).got).toMatchObject({ a: 'a' });

  await client.signal(children.agent, 'go', 'kid');
  await client.signal('agent', 'hint', 'left');
  await client.approve('agent', 'yes');
  expect(await client.result('agent')).toMatchObject({
    all: heard,
    any: { c: { heard: 'c' } },
    child: { heard: 'kid' },
    signal: 'left',
    answer: 'yes',
  });
  expect(made).toEqual(['plan', 'plan', 'sum']);

  await client.submitInput('twice', 'no', { gateId: before[ids.indexOf('twice')].status.gateId });
  const twice = await client.result('twice');
  expect([Object.keys(twice.won), Object.keys(twice.got)]).toEqual([['a'], few]);
  await client.approve('saga', 'yes');
  expect(await client.result('saga')).toEqual({ text: LARGE, approval: 'yes', early: LARGE });

  await client.retry('stranded', { dependencies: true });
  await until(client, 'stranded', 'completed');
  await client.retry('reader');
  expect((await client.result('reader')).got.flaky).toEqual({ isMended: true });
  await client.rerun('done', { input: { ids: ['b'] } });
  expect((await client.result('done')).got).toEqual({ b: 'b' });
  await client.rerun('twice', { from: 'first' });
  expect(Object.keys((await listening(client, 'twice')).state.won)).toEqual(['a']);
});
