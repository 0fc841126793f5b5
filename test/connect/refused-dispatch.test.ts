import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { readStore } from '../../src/connect/reader.js';
import { auditStore } from '../../src/store/audit.js';
import { Inbox, requestKey } from '../../src/store/inbox.js';
import { openSharedDatabase } from '../../src/store/open.js';
import { Rows } from '../../src/store/rows.js';
import { runViewOf } from '../../src/ui/run-view.js';
import { waitstate } from '../cli/support.js';
import { countsOf, range } from '../scheduling/support.js';
import { problemsIn } from '../support/audit.js';
import { testEngine } from '../support/engines.js';
import { Simulation } from '../support/simulation.js';
import { codeOf, failure, parked, rejection, until } from '../support/until.js';
import { site, warnings } from './support.js';

const send = vi.fn(({ to }) => ({ sent: to }));
const mail = workflow('mail', { input: z.object({ to: z.string() }) }).step('send', send);
const slow = workflow('slow', { input: z.object({ to: z.string().refine(async () => false) }) });
const small = workflow('small', { limits: { maxStateBytes: 100 } }).step('send', send);
const later = workflow('later').step('send', send);
const waiter = workflow('waiter').waitForWorkflow('on', { ifMissing: 'wait', resultKey: 'got' });

beforeEach(() => void send.mockClear());

async function stopped() {
  const place = await site(mail, slow, small, waiter);
  await place.engine.dispatch(waiter, { on: 'a' }, { id: 'waiter' });
  await parked(place.engine, 'waiter');
  await place.engine.close();
  return { ...place, warned: warnings() };
}

test.each([
  ['a schema', mail, { to: 1 }, 'invalid_input'],
  ['a schema that answers later', slow, { to: 'x' }, 'invalid_input'],
  ['a limit', 'small', { to: 'x'.repeat(200) }, 'limit_exceeded'],
  ['an unknown workflow', later, { to: 'x' }, 'unknown_workflow'],
  ['an unknown version', workflow('mail', { version: 2 }), { to: 'x' }, 'unknown_workflow'],
])('a queued dispatch that is refused for %s leaves a failed run', async (_, flow, input, code) => {
  const { path, connection, reopen, warned } = await stopped();
  const id = await connection.dispatch(flow, input, { id: 'a', tags: { team: 'x' } });
  const heard = rejection(connection.result(id));
  let engine = await reopen();
  expect(await rejection(engine.result(id))).toMatchObject({ code, id });
  expect(await heard).toMatchObject({ code, id });
  const { rootCause } = await failure(engine, 'waiter');
  expect(warned).toEqual([expect.stringContaining(code)]);

  engine = await reopen();
  const run = await engine.status(id);
  expect(run).toMatchObject({ status: 'failed', error: { code }, state: input, tags: { team: 'x' } });
  expect(rootCause).toEqual({ id, message: run.error.message });
  expect((await engine.list({ status: 'failed', tags: { team: 'x' } })).runs).toMatchObject([{ id }]);
  expect((await engine.timeline(id)).map(({ type }) => type)).toEqual(['started', 'failed']);
  expect(await engine.history(id)).toEqual([]);
  expect((await engine.stats()).runs.failed).toBe(2);
  const view = readStore(connection, (source) => runViewOf(source, id, { path, pending: { of: () => [] } }));
  expect(view.advice).toMatchObject([{ verb: 'rerun' }]);
  expect((await waitstate('--store', path, 'explain', 'waiter')).out).toMatch(/rerun a --input JSON/);
  expect(await waitstate('--store', path, 'status', id)).toMatchObject({ code: 0, err: '' });
  expect(await problemsIn(engine)).toEqual([]);
  expect(await engine.prune({ olderThan: 0 })).toEqual({ pruned: 2 });
  expect(await problemsIn(engine)).toEqual([]);
  expect(send).not.toHaveBeenCalled();
});

test('nothing starts such a run but a rerun with an input that fits', async () => {
  const { connection, reopen } = await stopped();
  const id = await connection.dispatch(mail, { to: 1 }, { id: 'a' });
  let engine = await reopen();
  await failure(engine, 'waiter');
  await engine.retry('waiter', { dependencies: true });
  await failure(engine, 'waiter');
  expect(await engine.retryMany({ workflow: 'mail' })).toMatchObject({ changed: 0 });
  expect(await engine.rerunMany({ workflow: 'mail' })).toMatchObject({ changed: 0 });
  for (const client of [engine, connection]) {
    expect(await codeOf(client.retry(id))).toBe('no_history');
    for (const call of ['rerun', 'fork'])
      for (const options of [{}, { from: 'send' }, { patch: { to: 'x' } }])
        expect(await codeOf(client[call](id, options))).toBe('no_history');
    expect(await codeOf(client.dispatch(mail, { to: 'x' }, { id }))).toBe('id_conflict');
    await engine.close();
  }

  engine = await reopen();
  expect(await codeOf(engine.rerun(id, { input: { to: 2 } }))).toBe('invalid_input');
  expect(send).not.toHaveBeenCalled();
  await engine.rerun(id, { input: { to: 'x' }, dependents: true });
  expect((await engine.result('waiter')).got).toEqual({ to: 'x', sent: 'x' });
  expect(await problemsIn(engine)).toEqual([]);
});

test('one whose workflow was unknown is rerun once that is registered, also under an observer', async () => {
  const { path, connection } = await stopped();
  const id = await connection.dispatch(later, { to: 'x' });
  const other = await connection.dispatch(mail, { to: 1 });
  const engine = await testEngine({ path, workflows: [mail, waiter], inspect: () => {} });
  const input = (await engine.status(id)).state;
  expect(await codeOf(engine.rerun(id, { input }))).toBe('unknown_workflow');
  await engine.register(later);
  for (const one of [id, other]) {
    await engine.rerun(one, { input });
    expect(await engine.result(one)).toEqual({ to: 'x', sent: 'x' });
  }
});

test('a refusal that reaches its sender leaves no run', async () => {
  const { connection } = await site(mail);
  expect(await codeOf(connection.dispatch(mail, { to: 1 }, { id: 'a' }))).toBe('invalid_input');
  expect(await connection.status('a')).toBeUndefined();
});

test.each([
  [mail, 1],
  [slow, 'x'],
])('a queued dispatchMany that is refused fails each run whose id is free (%#)', async (flow, to) => {
  const { connection, reopen } = await stopped();
  const good = { workflow: mail, input: { to: 'x' } };
  await connection.dispatchMany([{ ...good, id: 'taken' }]);
  const [, ...ids] = await connection.dispatchMany([
    { ...good, id: 'taken' },
    { ...good, id: 'a' },
    { ...good, id: 'a' },
    { workflow: flow, input: { to } },
    good,
  ]);
  const engine = await reopen();
  const error = { code: 'invalid_input', message: expect.stringContaining('entry 3') };
  for (const id of ids) expect(await rejection(engine.result(id))).toMatchObject(error);
  await failure(engine, 'waiter');
  expect(await engine.result('taken')).toEqual({ to: 'x', sent: 'x' });
  expect(send).toHaveBeenCalledTimes(1);
  expect(await problemsIn(engine)).toEqual([]);
});

/** A store with these requests in its inbox, as senders that could not see each other left them. */
async function queued(...requests: object[]) {
  const sim = new Simulation();
  sim.clock.batchSize = 1;
  await (await sim.open(mail)).close();
  const rows = new Rows(sim.disk.open());
  for (const [place, request] of requests.entries())
    new Inbox(rows).put(requestKey(place + 1, 'sender'), request);
  const written = rows.commit();
  await sim.idle();
  await written;
  return sim;
}

const request = (id, to) => ({ type: 'dispatch', workflow: 'mail', id, input: { values: { to } } });

test('a conflict that only the engine sees leaves the first run as it is', async () => {
  const warned = warnings();
  const many = { type: 'dispatchMany', entries: [request('b', 'y'), request('a', 'y')] };
  const sim = await queued(request('a', 'x'), request('a', 'y'), many);
  const engine = await sim.open(mail);
  await sim.idle();
  expect(await engine.result('a')).toEqual({ to: 'x', sent: 'x' });
  expect(warned).toEqual(Array(2).fill(expect.stringContaining('id_conflict')));
  expect(await codeOf(engine.result('b'))).toBe('id_conflict');
});

test('after a crash at any commit, all runs of a wide one have failed', async () => {
  warnings();
  const entries = range(10).map((n) => request(`${n}`, n === 0 ? 1 : 'x'));
  for (let commits = 1, left = 0; left <= 0; commits++) {
    const sim = await queued({ type: 'dispatchMany', entries });
    left = commits;
    sim.onCommit = () => --left === 0 && sim.crash();
    sim.open(mail).catch(() => {});
    await sim.idle();
    sim.onCommit = () => {};
    expect([...auditStore(sim.disk.open())]).toEqual([]);
    const engine = await sim.open(mail);
    await sim.idle();
    expect(await countsOf(engine, 'mail')).toEqual({ failed: 10 });
    expect(['inbox/', 'batch/', 'entries/'].flatMap((prefix) => sim.keys(prefix))).toEqual([]);
  }
  expect(send).not.toHaveBeenCalled();
});

test("a queued signal does not overtake another sender's dispatch, whose schema answers later", async () => {
  const input = z.object({}).refine(() => new Promise((resolve) => setImmediate(resolve, true)));
  const order = workflow('order', { input }).waitForSignal('paid');
  const { path, engine, reopen } = await site(order);
  await engine.close();
  await waitstate('--store', path, 'dispatch', 'order', '--id', 'a');
  await waitstate('--store', path, 'signal', 'a', 'paid', '--data', '5');
  const reopened = await reopen();
  await until(reopened, 'a', { status: 'completed', state: { paid: 5 } });
});

test('one that is refused to its caller leaves no run, though its place in the inbox was once in a backlog', async () => {
  const { connection, reopen, another } = await stopped();
  for (const to of ['x', 'y', 'z']) await connection.dispatch(mail, { to }, { id: to });
  const engine = await reopen();
  await engine.result('z');
  const newcomer = await another();
  expect(await codeOf(newcomer.dispatch(mail, { to: 1 }, { id: 'a' }))).toBe('invalid_input');
  expect(await engine.status('a')).toBeUndefined();
  expect(await newcomer.result(await newcomer.dispatch(mail, { to: 'x' }, { id: 'a' }))).toMatchObject({
    sent: 'x',
  });
});

test("a slow sender's id is known to be taken, though its row lies before those that were read", async () => {
  const { path, connection } = await stopped();
  for (const to of ['x', 'y', 'z']) await connection.dispatch(mail, { to }, { id: to });
  const database = await openSharedDatabase(path, { readOnly: false });
  onTestFinished(() => database.close());
  const rows = new Rows(database);
  new Inbox(rows).put(requestKey(1, 'slow'), request('a', 'first'));
  await rows.commit();
  // Long after the last look, however slow that was.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 1e6);
  onTestFinished(() => clock.mockRestore());
  expect(await codeOf(connection.dispatch(waiter, { on: 'x' }, { id: 'a' }))).toBe('id_conflict');
});
