import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { RunStates } from '../../src/engine/runs/run-states.js';
import { Gate } from '../support/gates.js';
import { codeOf, eventually, failure, listening, rejection, until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';
import { request, sql } from './harness/index.js';
import { site } from './support.js';

/** As an operator would, to the one handler that is running. */
async function stopHandler(name: string, how: 'cancel' | 'kill') {
  const server = inject('restate');
  const query = `select id from sys_invocation where target_service_name like '${name}-%'
    and target_handler_name in ('run', 'runCall') and status = 'running'`;
  const [{ id }] = await sql(server, query);
  await request('PATCH', `${server.adminUrl}/invocations/${id}/${how}`);
}

const TWICE = { maxAttempts: 2, backoff: 0 };
const FLOWS = {
  step: (handler) => workflow('flow').step('work', handler, TWICE),
  call: (handler) =>
    workflow('flow').script('think', (_, run) => run.step('work', (context) => handler({}, context), TWICE)),
};

test.each([
  ['cancel', 'step'],
  ['kill', 'step'],
  ['cancel', 'call'],
  ['kill', 'call'],
])("to %s the invocation of a %s's handler fails that attempt", async (how, kind) => {
  const gate = new Gate();
  const flow = FLOWS[kind](gate.stubbornHandler);
  const { name, client, serve } = site();
  await serve([flow]);
  const id = await client.dispatch(flow);
  for (const attempt of [1, 2]) {
    const context = await gate.reached(attempt);
    expect(context.attempt).toBe(attempt);
    await stopHandler(name, how);
    await eventually(() => expect(context.signal.aborted).toBe(true));
  }
  expect(await failure(client, id)).toMatchObject({
    code: 'step_failed',
    message: expect.stringContaining('killed'),
  });
});

test.each(['cancel', 'kill'])(
  'to %s the handler that a cancelled run waits for lets it be undone',
  async (how) => {
    const gate = new Gate();
    const compensate = vi.fn();
    const flow = workflow('flow')
      .step('first', () => {}, { compensate })
      .step('work', gate.stubbornHandler, { compensate() {} });
    const { name, client, serve } = site();
    await serve([flow]);
    const id = await client.dispatch(flow);
    await gate.reached();
    await client.cancel(id);
    await until(client, id, 'compensating');
    await stopHandler(name, how);
    await until(client, id, 'cancelled');
    expect(compensate).toHaveBeenCalledTimes(1);
  },
);

/** Plants a bug, which every turn that reads the state of a run meets. */
function breakTurns() {
  const bug = vi.spyOn(RunStates.prototype, 'of').mockImplementation(() => {
    throw new TypeError('planted');
  });
  onTestFinished(() => bug.mockRestore());
  return { mend: () => bug.mockRestore(), warnings: gatherWarnings() };
}

test.each(['cancelled', 'completed'])('a run whose turns throw takes calls, and can be %s', async (end) => {
  const gate = new Gate();
  const flow = workflow('flow').waitForApproval().step('work', gate.handler);
  const { client, serve } = site();
  await serve([flow]);
  const { id } = await listening(client, await client.dispatch(flow));
  await client.approve(id);
  await gate.reached();
  const { mend, warnings } = breakTurns();
  gate.open();
  await eventually(() =>
    expect(warnings).toContainEqual(expect.stringMatching(/TURN_FAILED.*"ended": planted/)),
  );
  expect(await rejection(client.pause(id))).toMatchObject({
    code: 'unreachable',
    message: expect.stringContaining('planted'),
  });
  if (end === 'cancelled') await client.cancel(id);
  else mend();
  await until(client, id, end);
});

/** Its one attempt times out, and goes on until the gate is opened. */
async function timedOut() {
  const [gate, probe] = [new Gate(), new Gate()];
  const refunded = [];
  const flow = workflow('flow', { maxAttempts: 1, compensateOnFailure: true }).step(
    'pay',
    (state, context) => (gate.calls.length === 0 ? gate : probe).stubbornHandler(state, context),
    { timeout: 50, compensate: ({ charge }) => void refunded.push(charge) },
  );
  const { name, client, serve } = site();
  const worker = await serve([flow]);
  const { id } = await until(client, await client.dispatch(flow), 'compensating');
  return { name, client, worker, id, gate, probe, refunded };
}

test.each(['cancel', 'restart'])(
  'after a %s, a handler that had timed out runs again with an aborted signal, and is undone',
  async (how) => {
    const { name, client, worker, id, probe, refunded } = await timedOut();
    probe.open({ charge: 'again' });
    await (how === 'restart' ? worker.restart() : stopHandler(name, 'cancel'));
    expect((await until(client, id, 'failed')).compensationErrors).toBeUndefined();
    expect(probe.calls.map(({ signal }) => signal.aborted)).toEqual([true]);
    expect(refunded).toEqual(['again']);
  },
);

test('a handler that outlasts its timeout by 10 s is listed, and its success is kept for compensate', async () => {
  const { client, id, gate, probe, refunded } = await timedOut();
  expect((await until(client, id, 'failed')).compensationErrors).toMatchObject([{ code: 'step_timeout' }]);
  gate.open({ charge: 'late' });
  await eventually(async () =>
    expect((await client.status(id)).compensationErrors[0].message).toContain('Call compensate()'),
  );
  await client.compensate(id);
  await eventually(() => expect(refunded).toEqual(['late']));
  expect(probe.calls).toEqual([]);
});

test('a run that waits to undo a handler with no timeout notices that its invocation was killed', async () => {
  const [gate, probe] = [new Gate(), new Gate()];
  const refunded = [];
  const flow = workflow('flow', { compensateOnFailure: true, maxAttempts: 1 }).parallel(
    {
      pay: (state, context) => (gate.calls.length === 0 ? gate : probe).stubbornHandler(state, context),
      check: () => gate.reached().then(() => Promise.reject(new Error('declined'))),
    },
    { compensate: ({ charge }) => void refunded.push(charge) },
  );
  const { name, client, serve } = site();
  await serve([flow]);
  const { id } = await until(client, await client.dispatch(flow), 'compensating');
  probe.open({ charge: 'again' });
  await stopHandler(name, 'kill');
  expect(await codeOf(client.result(id))).toBe('step_failed');
  expect(refunded).toEqual(['again']);
});
