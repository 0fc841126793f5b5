import { expect, onTestFinished, test, vi } from 'vitest';
import { connect, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { snapshotOf } from '../../src/store/overlay.js';
import { problemsIn, readCopyOf } from '../support/audit.js';
import { reopenable } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';

const source = workflow('source').step('read', ({ n }) => ({ value: n }));
const follower = workflow('follower').waitForWorkflow('after', { select: ({ value }) => ({ value }) });

async function open(options = {}) {
  const engine = await createTestEngine({ idleTimeout: '30s', ...options });
  onTestFinished(() => engine.close());
  return engine;
}

test('the history of a loop takes as many rows and bytes after 200 passes as after 20', async () => {
  const flow = workflow('loop')
    .step('begin', () => ({ n: 0 }))
    .step('grow', ({ n, bulk }) => ({ n: n + 1, text: `${n}`.padEnd(2000, 'x'), bulk }))
    .repeatUntil('grow', ({ n, passes }) => n === passes);
  const engine = await open();
  const sizeOf = async (passes) => {
    const id = await engine.dispatch(flow, { passes, bulk: 'y'.repeat(50_000) });
    await engine.result(id);
    const range = { from: `part/${id}\0`, to: `part/${id}\u0001`, reverse: false, limit: 10_000 };
    const rows = await readCopyOf(engine, (database) => snapshotOf(database).scan(range));
    return rows
      .filter(({ key }) => !key.includes('timeline'))
      .map(({ value }) => Math.round(value.length / 1000));
  };
  const few = await sizeOf(20);
  expect(await sizeOf(200)).toEqual(few);
  expect(few.filter((kilobytes) => kilobytes >= 50)).toHaveLength(1);
});

test('any step of a long workflow with jumps can be gone back to, and pruning leaves no row behind', async () => {
  const seen = new Map();
  let flow = workflow('long');
  for (let index = 0; index < 80; index++)
    flow = flow.step(`s${index}`, (state) => {
      seen.set(index, state);
      const many = Array.from({ length: index % 9 }, (_, key) => [
        `k${key}`,
        `${state.count} `.repeat(index % 40),
      ]);
      return { ...Object.fromEntries(many), count: state.count + 1 };
    });
  flow = flow.repeatUntil('s20', ({ count }) => count > 150);
  const engine = await open();
  const id = await engine.dispatch(flow, { count: 0 });
  for (const index of [79, 50, 20, 19, 0]) {
    await engine.result(id);
    const entered = seen.get(index);
    await Promise.all([engine.rerun(id, { from: `s${index}` }), engine.pause(id)]);
    const fork = await engine.fork(id, { from: `s${index}` });
    await engine.cancel(fork).catch(() => {});
    expect((await engine.history(id)).at(-1)).toMatchObject({ step: `s${index}` });
    expect((await engine.status(id)).state).toEqual(entered);
    await engine.resume(id);
  }
  await engine.result(id);
  expect(await problemsIn(engine)).toEqual([]);
  await engine.prune({ olderThan: 0 });
  await engine.runUntilIdle();
  expect(await problemsIn(engine)).toEqual([]);
});

test('a wide rerun is finished after a crash, and each dependent runs once', async () => {
  const handler = vi.fn();
  const counted = follower.step('count', handler);
  const engine = await open({ workflows: [source, counted], workingSet: 10 });
  await engine.dispatch(source, { n: 1 }, { id: 'root' });
  const ids = await Promise.all(
    Array.from({ length: 1500 }, () => engine.dispatch(counted, { after: 'root' })),
  );
  await engine.runUntilIdle();
  handler.mockClear();
  const begun = new Promise((resolve) => engine.on('retried', resolve));
  const call = engine.rerun('root', { patch: { n: 2 }, dependents: true }).catch(({ code }) => code);
  await begun;
  await engine.crash();
  expect(await call).toBe('engine_closed');
  await engine.runUntilIdle();
  expect(handler.mock.calls.map(([{ value }]) => value)).toEqual(ids.map(() => 2));
  expect(await problemsIn(engine)).toEqual([]);
});

test('a dependent that is running has its handler aborted, and one that was cancelled stays so', async () => {
  const gate = new Gate();
  const busy = follower.step('work', gate.handler);
  const engine = await open({ workflows: [source, busy] });
  await engine.dispatch(source, { n: 1 }, { id: 'root' });
  for (const id of ['running', 'cancelled']) await engine.dispatch(busy, { after: 'root' }, { id });
  await gate.reached(2);
  await engine.cancel('cancelled');
  expect((await engine.rerun('root', { patch: { n: 2 }, dependents: true })).ids).toEqual([
    'root',
    'running',
  ]);
  expect(gate.calls.slice(0, 2).map(({ signal }) => signal.aborted)).toEqual([true, true]);
  gate.open();
  expect(await engine.result('running')).toMatchObject({ value: 2 });
});

test('a paused script whose wait was decided waits again for a run that has been rerun since', async () => {
  const gate = new Gate();
  const slow = workflow('slow').step('work', gate.handler);
  const script = workflow('script').script('s', (_, run) => run.waitForWorkflow('slow', 'slow'));
  const engine = await open({ workflows: [slow, script] });
  await engine.dispatch(slow, {}, { id: 'slow' });
  const id = await engine.dispatch(script);
  await engine.runUntilIdle({ held: ['work'] });
  await engine.pause(id);
  gate.open({ from: 'old' });
  await engine.runUntilIdle();
  gate.shut();
  await engine.rerun('slow');
  await engine.resume(id);
  await engine.runUntilIdle({ held: ['work'] });
  gate.open({ from: 'new' });
  expect(await engine.result(id)).toEqual({ from: 'new' });
});

test('the whole call is refused if a dependent needs a pruned run, has gone through its wait again, or has no code', async () => {
  const both = workflow('both').waitForWorkflows('ids', { resultKey: '_got' });
  const looping = workflow('looping')
    .step('next', ({ left }) => ({ after: left[0], left: left.slice(1) }))
    .waitForWorkflow('after', { resultKey: '_got' })
    .repeatUntil('next', ({ left }) => left.length === 0);
  const engine = await open({ workflows: [source, both, looping, follower] });
  await engine.result(await engine.dispatch(source, { n: 0 }, { id: 'old' }));
  await engine.advance('2d');
  for (const id of ['a', 'b', 'c', 'd']) await engine.dispatch(source, { n: 1 }, { id });
  await engine.dispatch(both, { ids: ['a', 'old'] });
  await engine.dispatch(looping, { left: ['b', 'c'] });
  await engine.dispatch(follower, { after: 'd' });
  await engine.runUntilIdle();
  await engine.prune({ olderThan: '1d' });
  await engine.crash({ workflows: [source, both, looping] });
  const options = { patch: { n: 2 }, dependents: true };
  expect(await rejection(engine.rerun('a', options))).toMatchObject({ code: 'unknown_run', id: 'old' });
  expect(await codeOf(engine.rerun('b', options))).toBe('no_history');
  expect(await codeOf(engine.rerun('d', options))).toBe('unknown_workflow');
  expect((await engine.stats()).runs.completed).toBe(7);
  expect((await engine.rerun('c', options)).ids).toHaveLength(2);
});

test('a rerun after a deploy runs the new code, at the step that a default name has passed to', async () => {
  const charge = vi.fn();
  const engine = await open({
    workflows: [
      workflow('order')
        .step('charge', charge)
        .delay('1m')
        .step('ship', () => ({ by: 'old' })),
    ],
  });
  const id = await engine.dispatch('order');
  await engine.advance('1m');
  const next = workflow('order')
    .delay('5m')
    .step('charge', charge)
    .delay('1m')
    .step('ship', () => ({ by: 'new' }));
  for (let pass = 0; pass < 2; pass++) await engine.crash({ workflows: [next] });
  expect(await codeOf(engine.rerun(id, { from: 'delay' }))).toBe('no_history');
  await engine.rerun(id, { from: 'delay#2' });
  await engine.advance('1m');
  expect(await engine.result(id)).toEqual({ by: 'new' });
  expect(charge).toHaveBeenCalledTimes(1);
});

test('input replaces all of the state, what a child inherited too, also with no steps', async () => {
  const empty = workflow('empty');
  const parent = workflow('parent').startWorkflows('items', empty, { resultKey: 'ids' });
  const engine = await open({ workflows: [parent] });
  const { ids } = await engine.result(await engine.dispatch(parent, { items: [1, 2], shared: true }));
  await engine.rerun(ids[0], { input: { only: 1 } });
  expect(await engine.result(ids[0])).toEqual({ only: 1 });
  expect(await engine.result(ids[1])).toMatchObject({ shared: true });
  expect(await problemsIn(engine)).toEqual([]);
});

test('with no engine, a connection checks and queues a rerun, and result waits for the new one', async () => {
  const path = tempDirectory();
  const reopen = reopenable({ path });
  const first = await reopen(source, follower);
  await first.dispatch(source, { n: 1 }, { id: 'root' });
  await first.result(await first.dispatch(follower, { after: 'root' }, { id: 'next' }));
  await first.close();
  await using connection = await connect({ path });
  expect(await codeOf(connection.rerun('root', { from: 'typo' }))).toBe('no_history');
  expect(await codeOf(connection.fork('root', { from: 'typo' }))).toBe('no_history');
  expect(await connection.rerun('root', { patch: { n: 2 }, dependents: true })).toEqual({
    ids: ['root', 'next'],
  });
  const results = Promise.all([
    connection.result('next'),
    connection.result(await connection.fork('root', { patch: { n: 3 } })),
  ]);
  await reopen(source, follower);
  expect(await results).toMatchObject([{ value: 2 }, { value: 3 }]);
});

test('a wait that has heard of a completion, and finds the run sent back already, waits for the new result', async () => {
  const gate = new Gate();
  const slow = workflow('slow').step('work', gate.handler);
  const engine = await open({ workflows: [slow, follower], workingSet: 10 });
  await engine.dispatch(slow, {}, { id: 'slow' });
  const ids = await Promise.all(
    Array.from({ length: 2000 }, () => engine.dispatch(follower, { after: 'slow' })),
  );
  gate.open({ value: 'old' });
  await engine.result('slow');
  gate.shut();
  await engine.rerun('slow');
  await engine.runUntilIdle({ held: ['work'] });
  expect((await engine.stats()).runs.waiting_for_workflows).toBeGreaterThan(0);
  gate.open({ value: 'new' });
  const values = await Promise.all(ids.map(async (id) => (await engine.result(id)).value));
  expect(new Set(values)).toEqual(new Set(['old', 'new']));
});

test.each([false, true])(
  'rerunMany runs each match once, and a report on all of them once (crash: %s)',
  async (crashes) => {
    const ran = [];
    const day = workflow('day')
      .waitForWorkflows('before', { resultKey: '_before' })
      .step('load', ({ _before, n }, { id }) => ({
        value: n + (Object.values(_before)[0]?.value ?? 0),
        count: ran.push(id),
      }));
    const report = workflow('report')
      .waitForWorkflows('days', { resultKey: '_days', select: ({ value }) => value })
      .step('add', ({ _days }, { id }) => ({
        total: Object.values(_days).reduce((a, b) => a + b),
        count: ran.push(id),
      }));
    const engine = await open({ workflows: [day, report] });
    const days = Array.from({ length: 600 }, (_, index) => `day-${index}`);
    await Promise.all(
      days.map((id, index) =>
        engine.dispatch(day, { n: 1, before: index % 3 === 0 ? [] : [days[index - 1]] }, { id }),
      ),
    );
    await engine.result(await engine.dispatch(report, { days }, { id: 'report' }));
    ran.length = 0;
    const options = { patch: { n: 2 }, dependents: true };
    const result = { matched: 600, changed: 600, alsoChanged: 1, skipped: 0, refusals: [] };
    expect(await engine.rerunMany({ workflow: day }, { ...options, dryRun: true })).toEqual(result);
    const begun = new Promise((resolve) => engine.on('retried', resolve));
    const call = engine.rerunMany({ workflow: day }, options).catch(({ code }) => code);
    if (crashes) await begun.then(() => engine.crash());
    expect(await call).toEqual(crashes ? 'engine_closed' : result);
    await engine.runUntilIdle();
    expect(await engine.result('report')).toMatchObject({ total: 200 * (2 + 4 + 6) });
    expect(new Set(ran).size).toBe(601);
    // A crash may repeat the handlers that it interrupts.
    expect(crashes ? ran.filter((id) => id === 'report') : ran).toHaveLength(crashes ? 1 : 601);
    expect(await problemsIn(engine)).toEqual([]);
  },
);

test('a rerun starts the deadline afresh', async () => {
  const engine = await open();
  const id = await engine.dispatch(workflow('limited', { deadline: '1h' }).waitForSignal('go'));
  await engine.advance('1h');
  expect(await engine.status(id)).toMatchObject({ status: 'failed' });
  await engine.rerun(id);
  await engine.advance('59m');
  expect(await engine.status(id)).toMatchObject({ status: 'waiting_for_signal' });
  await engine.advance('1m');
  expect(await engine.status(id)).toMatchObject({ status: 'failed', error: { code: 'deadline_exceeded' } });
});
