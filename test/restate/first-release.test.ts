import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { workflow } from 'waitstate';
import { buildCommit, buildPath, FIRST_RELEASE } from '../../bench/harness/build.js';
import { codeOf, failure, listening, parked, until } from '../support/until.js';
import { site } from './support.js';

const LARGE = 'x'.repeat(200_000);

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
  buildCommit(FIRST_RELEASE);
  const load = (file) => import(join(buildPath(FIRST_RELEASE), 'src', file));
  const [first, firstRestate] = [await load('index.js'), await load('restate/index.js')];
  const { name, client, serve } = site();
  const undone = [];
  const old = await serve(
    flowsOf(first.workflow, { isMended: false, undone }),
    {},
    firstRestate.serveRestate,
  );
  const oldClient = firstRestate.connectRestate({ ...inject('restate'), name });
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
  // Its client goes on working, too.
  await oldClient.signal(caller.waitingFor[0], 'go', 1);
  expect(await oldClient.result(caller.id)).toEqual({ child: { heard: 1 } });
  await until(oldClient, caller.id, 'completed');
});
