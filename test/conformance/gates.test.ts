import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { Gate } from '../support/gates.js';
import { codeOf, failure, listening, parked, rejection, until } from '../support/until.js';
import { conformance } from './suite.js';

const approval = workflow('approval').waitForApproval({ name: 'review' });
const input = workflow('input').waitForInput();
const decision = workflow('decision').waitForDecision();
const drafts = workflow('drafts')
  .waitForApproval({ name: 'first', resultKey: 'first' })
  .waitForApproval({ name: 'second', resultKey: 'second' });

conformance('gates', (open) => {
  test.each([
    ['approval', 'approve', { approval: { by: 'me' } }],
    ['input', 'submitInput', { input: { by: 'me' } }],
    ['decision', 'approve', { decision: { outcome: 'approved', data: { by: 'me' } } }],
    ['decision', 'reject', { decision: { outcome: 'rejected', data: { by: 'me' } } }],
  ])('an %s gate is answered by %s, after a restart', async (kind, call, state) => {
    const { client } = await open(approval, input, decision);
    const { id, waitType } = await listening(client, await client.dispatch(kind));
    expect(waitType).toBe(kind);
    await client.restart();
    await client[call](id, { by: 'me' });
    await client.restart();
    expect(await client.result(id)).toEqual(state);
  });

  test('a rejection fails the run, and a retry reopens the gate', async () => {
    const { client } = await open(approval);
    const { id } = await listening(client, await client.dispatch(approval));
    await client.reject(id, { reason: 'too long' });
    await client.restart();
    const error = { code: 'rejected', step: 'review', data: { reason: 'too long' } };
    expect(await failure(client, id)).toMatchObject(error);
    expect(await rejection(client.result(id))).toMatchObject(error);
    await client.retry(id);
    await listening(client, id);
    await client.approve(id);
    expect(await client.result(id)).toEqual({ approval: undefined });
  });

  test('an answer is not_waiting anywhere but at a gate of its kind, and is not kept', async () => {
    const gate = new Gate();
    const later = workflow('later').step('hold', gate.handler).waitForApproval();
    const signalled = workflow('signalled').waitForSignal('approval');
    const { client } = await open(approval, input, decision, later, signalled);
    for (const [name, calls] of [
      ['approval', ['submitInput']],
      ['decision', ['submitInput']],
      ['input', ['approve', 'reject']],
      ['later', ['approve', 'reject', 'submitInput']],
      ['signalled', ['approve', 'reject', 'submitInput']],
    ]) {
      await client.dispatch(name, {}, { id: name });
      for (const call of calls)
        expect(await codeOf(client[call](name)), `${call} ${name}`).toBe('not_waiting');
    }
    expect(await codeOf(client.approve('ghost'))).toBe('unknown_run');
    gate.open();
    await client.signal('later', 'approval', true);
    await listening(client, 'later');
  });

  test('two approvals at once run the next step once, and the other caller is told', async () => {
    const gate = new Gate();
    const next = vi.fn(gate.handler);
    const flow = workflow('flow').waitForApproval().step('next', next);
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    const calls = await Promise.allSettled([client.approve(id, 0), client.approve(id, 1)]);
    expect(calls.map((call) => call.reason?.code ?? 'approved').sort()).toEqual(['approved', 'not_waiting']);
    gate.open();
    expect(await client.result(id)).toEqual({ approval: calls.findIndex((call) => !call.reason) });
    expect(next).toHaveBeenCalledTimes(1);
    expect(await codeOf(client.approve(id))).toBe('not_waiting');
  });

  test('with step, a double click cannot approve a later draft', async () => {
    const { client } = await open(drafts);
    const { id } = await listening(client, await client.dispatch(drafts));
    expect(await codeOf(client.approve(id, 0, { step: 'second' }))).toBe('not_waiting');
    await client.approve(id, 1, { step: 'first' });
    await listening(client, id, 'second');
    expect(await codeOf(client.approve(id, 1, { step: 'first' }))).toBe('not_waiting');
    await client.approve(id, 2, { step: 'second' });
    expect(await client.result(id)).toEqual({ first: 1, second: 2 });
  });

  test('with an idempotencyKey, a repeat resolves and answers nothing', async () => {
    const { client } = await open(drafts);
    const { id } = await listening(client, await client.dispatch(drafts));
    await client.approve(id, 1, { idempotencyKey: 'a' });
    await client.restart();
    await listening(client, id, 'second');
    await client.approve(id, 1, { idempotencyKey: 'a' });
    await client.approve(id, 2, { idempotencyKey: 'b' });
    await client.approve(id, 2, { idempotencyKey: 'b' });
    expect(await client.result(id)).toEqual({ first: 1, second: 2 });
  });

  test('three children at gates, answered in reverse order, each get their own answer', async () => {
    const parent = workflow('parent').startAgents('xs', input).waitForAgents();
    const { client } = await open(parent);
    const { id, waitingFor } = await parked(client, await client.dispatch(parent, { xs: ['a', 'b', 'c'] }));
    for (const child of waitingFor.toReversed()) {
      const { state } = await listening(client, child);
      await client.submitInput(child, `for ${state.agentTask}`);
      await client.restart();
    }
    const { agentResults } = await client.result(id);
    expect(waitingFor.map((child) => agentResults[child].input)).toEqual(['for a', 'for b', 'for c']);
  });

  test('a schema refuses a bad answer, and the gate stays open', async () => {
    const schema = z.object({ note: z.string().trim() });
    const flow = workflow('flow')
      .waitForInput({ schema })
      .waitForDecision({ name: 'decide', schema })
      .waitForApproval({ name: 'review', schema });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    expect(await codeOf(client.submitInput(id, { note: 1 }))).toBe('invalid_input');
    await client.submitInput(id, { note: ' a ' });
    await listening(client, id, 'decide');
    expect(await codeOf(client.reject(id, 'no'))).toBe('invalid_input');
    await client.reject(id, { note: ' b ' });
    const { state } = await listening(client, id, 'review');
    expect(state).toEqual({ input: { note: 'a' }, decision: { outcome: 'rejected', data: { note: 'b' } } });
    expect(await codeOf(client.approve(id))).toBe('invalid_input');
    await client.reject(id, 'any reason will do');
    expect((await failure(client, id)).data).toBe('any reason will do');
  });

  test('a gate shows its prompt, and a stale gateId cannot answer a later pass', async () => {
    const review = workflow('review')
      .step('draft', ({ pass = 0 }) => ({ pass: pass + 1 }))
      .waitForDecision({ prompt: ({ pass }) => `Publish draft ${pass}?` })
      .repeatUntil('draft', ({ decision }) => decision.outcome === 'approved');
    const { client } = await open(review);
    const id = await client.dispatch(review);
    const first = await until(client, id, { prompt: 'Publish draft 1?' });
    await client.reject(id, undefined, { gateId: first.gateId });
    const second = await until(client, id, { prompt: 'Publish draft 2?' });
    await client.restart();
    expect(await codeOf(client.approve(id, undefined, { gateId: first.gateId }))).toBe('not_waiting');
    await client.approve(id, undefined, { gateId: second.gateId });
    expect(await client.result(id)).toMatchObject({ pass: 2 });
  });

  test('an answer that cannot be stored is refused', async () => {
    const { client } = await open(approval);
    const { id } = await listening(client, await client.dispatch(approval));
    for (const call of ['approve', 'reject'])
      expect(await codeOf(client[call](id, () => {}))).toBe('invalid_value');
    await listening(client, id);
  });

  test('a timeout fails the run, or continues with the key cleared', async () => {
    const strict = workflow('strict').waitForApproval({ timeout: 10 });
    const lenient = workflow('lenient').waitForDecision({ timeout: 10, onTimeout: 'continue' });
    const { client, run } = await open(strict, lenient);
    const id = await client.dispatch(strict);
    expect((await failure(client, id)).code).toBe('wait_timeout');
    expect(await codeOf(client.approve(id))).toBe('not_waiting');
    expect(await run(lenient, { decision: 'stale' })).toEqual({ decision: undefined });
  });
});
