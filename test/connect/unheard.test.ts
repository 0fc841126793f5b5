import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { waitstate } from '../cli/support.js';
import { problemsIn } from '../support/audit.js';
import { testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { codeOf, failure, listening } from '../support/until.js';
import { inboxOf, site, warnings } from './support.js';

const payment = workflow('payment').waitForSignal('paid', { schema: z.number() });
const review = workflow('review').waitForApproval({ schema: z.string() });

async function stopped(flow) {
  const place = await site(flow);
  await listening(place.engine, await place.engine.dispatch(flow, {}, { id: 'a', tags: { team: 'x' } }));
  await place.engine.close();
  warnings();
  return place;
}

describe('a queued command that the next engine refuses', () => {
  test.each([
    ['signal', payment, (connection) => connection.signal('a', 'paid', 'all'), 'invalid_input'],
    ['approve', review, (connection) => connection.approve('a', 1), 'invalid_input'],
    ['signal', payment, (connection) => connection.signal('a', 'paid', 'x'.repeat(2000)), 'limit_exceeded'],
  ])('shows in the timeline and the explanation: %s, case %#', async (call, flow, send, code) => {
    const { path, connection } = await stopped(flow);
    await send(connection);
    const engine = await testEngine({ path, workflows: [flow], limits: { maxStateBytes: 1000 } });
    const last = { type: 'refused', signal: call, error: { code } };
    for (const client of [engine, connection]) {
      expect((await client.timeline('a')).at(-1)).toMatchObject(last);
      expect((await client.explain('a')).message).toMatch(new RegExp(`${call}\\(\\).* refused .* ${code}`));
    }
    const { out } = await waitstate('--store', path, 'timeline', 'a', '--json');
    expect(JSON.parse(out).at(-1)).toMatchObject(last);
  });

  test('a fork leaves a failed run under the id that it gave', async () => {
    const { path, connection } = await stopped(review);
    const id = await connection.fork('a');
    const engine = await testEngine({ path, workflows: [] });
    expect(await codeOf(engine.result(id))).toBe('unknown_workflow');
    expect(await engine.status(id)).toMatchObject({ workflow: 'review', tags: { team: 'x' } });
    expect((await engine.timeline('a')).at(-1)).toMatchObject({ type: 'refused', signal: 'fork' });
    expect(await problemsIn(engine)).toEqual([]);
  });

  test('so does a fork of a run that never came about', async () => {
    const { connection, reopen } = await stopped(review);
    await connection.dispatchMany([{ workflow: review, id: 'b' }]);
    const id = await connection.fork('mistyped');
    const engine = await reopen();
    expect((await failure(engine, id)).code).toBe('unknown_run');
    expect(await problemsIn(engine)).toEqual([]);
  });
});

describe("a connection's close, beside an owner", () => {
  /** A workflow whose schema answers when the gate opens. */
  function checked() {
    const gate = new Gate();
    const validate = (value) => gate.stubbornHandler(value, value);
    const input = { '~standard': { version: 1, vendor: 'test', validate } };
    return { flow: workflow('mail', { input }), gate };
  }

  test('waits to hear that a command is refused', async () => {
    const { flow, gate } = checked();
    const { connection } = await site(flow);
    const outcome = codeOf(connection.dispatch(flow, {}));
    const closed = connection.close();
    await gate.reached();
    gate.open({ issues: [{ message: 'No' }] });
    await closed;
    expect(await outcome).toBe('invalid_input');
  });

  test('leaves the command to the next owner if this one ends', async () => {
    const { flow, gate } = checked();
    const { connection, engine, another } = await site(flow);
    const outcome = connection.dispatch(flow, {}, { id: 'a' });
    await gate.reached();
    await Promise.all([connection.close(), engine.close()]);
    expect(await outcome).toBe('a');
    expect(inboxOf(await another()).requests).toBe(1);
  });

  test('does not wait for ever, and claims no success', async () => {
    const { flow, gate } = checked();
    const { connection } = await site(flow);
    const outcome = codeOf(connection.dispatch(flow, {}));
    await gate.reached();
    vi.useFakeTimers({ toFake: ['setTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const closed = connection.close();
    await new Promise(setImmediate);
    await vi.advanceTimersByTimeAsync(10_000);
    await closed;
    expect(await outcome).toBe('timeout');
  });
});
