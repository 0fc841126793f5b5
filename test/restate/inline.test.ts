// A handler that has been quick runs inside its run's invocation. These turn slow there.
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { serveRestate } from 'waitstate/restate';
import { Runner } from '../../src/restate/runner.js';
import { Gate } from '../support/gates.js';
import { eventually, until } from '../support/until.js';
import { deploy, request, sql, startProxy } from './harness/index.js';
import { site } from './support.js';

/** Three workers behind a proxy, which all take the step to be quick. */
async function warmedUp({ isCutOff = false } = {}) {
  const gate = new Gate();
  const { name, client, openInvocations } = site();
  const workers = [];
  let slowOn: number;
  for (const index of [0, 1, 2]) {
    const flow = workflow('flow').step('work', async (state, context) => {
      if (!state.isSlow) return;
      slowOn = index;
      if (isCutOff) await proxy.route(urls.toSpliced(index, 1));
      return gate.handler(state, context);
    });
    workers.push(await serveRestate({ workflows: [flow], name, port: 0 }));
  }
  onTestFinished(() => Promise.all(workers.map((worker) => worker.close({ timeout: 0 }))));
  const urls = workers.map(({ url }) => url);
  const proxy = await startProxy(urls);
  onTestFinished(proxy.close);
  onTestFinished((await deploy(inject('restate'), proxy.url)).remove);
  for (const url of urls) {
    await proxy.route([url]);
    for (let count = 0; count < 3; count++) await client.result(await client.dispatch('flow'));
  }
  await proxy.route(urls);
  const dispatched = client.dispatch('flow', { isSlow: true }, { id: 'run' });
  const context = await gate.reached();
  const openTargets = async () => (await openInvocations()).map(({ target }) => target.split('/').at(-1));
  return { name, gate, client, dispatched, context, openTargets, own: workers[slowOn] };
}

test('it is adopted on its own worker, runs once, and hears a cancel', async () => {
  const { gate, client, dispatched, context, openTargets } = await warmedUp();
  await dispatched;
  await eventually(async () => expect(await openTargets()).toEqual(['adopt']));
  expect(context.signal.aborted).toBe(false);
  await client.cancel('run');
  await eventually(() => expect(context.signal.aborted).toBe(true));
  expect(gate.calls).toHaveLength(1);
});

test('once adopted, it reports its result', async () => {
  const { gate, client, dispatched } = await warmedUp();
  await dispatched;
  gate.open({ done: true });
  expect(await client.result('run')).toMatchObject({ done: true });
  expect(gate.calls).toHaveLength(1);
});

test('if no request reaches its worker any more, it stays where it is, and runs once', async () => {
  const claim = vi.spyOn(Runner.prototype, 'claim');
  onTestFinished(() => claim.mockRestore());
  const { gate, client, dispatched, context, openTargets } = await warmedUp({ isCutOff: true });
  await eventually(() => expect(claim.mock.calls.length).toBeGreaterThan(3));
  await until(client, 'run', 'running');
  expect(await openTargets()).toContain('command');
  expect(context.signal.aborted).toBe(false);
  gate.open({ done: true });
  expect(await client.result(await dispatched)).toMatchObject({ done: true });
  expect(gate.calls).toHaveLength(1);
});

test('if its worker closes, it runs again elsewhere, and spends no attempt', async () => {
  const { gate, client, dispatched, context, own } = await warmedUp();
  await dispatched;
  await own.close({ timeout: 0 });
  expect(context.signal.aborted).toBe(true);
  expect(await gate.reached(2)).toMatchObject({ attempt: 1, idempotencyKey: context.idempotencyKey });
  gate.open();
  await until(client, 'run', 'completed');
});

test.each([
  ['cancel', 'adopt'],
  ['kill', 'adopt'],
  ['cancel', 'command'],
  ['kill', 'command'],
])('to %s the invocation of "%s" that holds it fails that attempt', async (how, holder) => {
  const claim = vi.spyOn(Runner.prototype, 'claim');
  onTestFinished(() => claim.mockRestore());
  const { name, gate, client, dispatched, context, openTargets } = await warmedUp({
    isCutOff: holder === 'command',
  });
  // If its own invocation is stopped, the dispatch gets no answer.
  dispatched.catch(() => {});
  await eventually(() => expect(claim).toHaveBeenCalled());
  await eventually(async () => expect(await openTargets()).toEqual([holder]));
  const server = inject('restate');
  const query = `select id from sys_invocation where target_service_name like '${name}-%'
    and target_handler_name = '${holder}' and status = 'running'`;
  const [{ id }] = await sql(server, query);
  await request('PATCH', `${server.adminUrl}/invocations/${id}/${how}`);
  await eventually(() => expect(context.signal.aborted).toBe(true));
  expect(await gate.reached(2)).toMatchObject({ attempt: 2 });
  gate.open();
  await until(client, 'run', 'completed');
});

test('a slow handler stays with its first invocation until the claim of another is journaled', async () => {
  const runner = new Runner({ concurrency: 1 });
  const task = { id: 'run', nonce: 'run', token: 1 };
  const execution = { task, ending: new Promise(() => {}), start() {} };
  expect(await runner.runInline(execution)).toBe('late');
  expect([runner.claim(task), runner.claim(task)]).toEqual([execution, undefined]);
  expect(await runner.offer(task, 1)).toBeUndefined();
  runner.confirm(task, 'adopter');
  expect(await runner.offer(task, 1)).toEqual({ adopter: 'adopter' });
});
