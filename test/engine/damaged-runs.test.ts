import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { dependencyGraphOf } from '../../src/charts/dependency-graph.js';
import { Store } from '../../src/store/store.js';
import { Simulation } from '../support/simulation.js';
import { codeOf, rejection } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

const HOUR = 3_600_000;
const quick = workflow('quick').step('work', () => ({ done: true }));
const held = workflow('held').waitForSignal('go');
const waiter = workflow('waiter').waitForWorkflow('on');
const sleeper = workflow('sleeper').delay('1h');
const queued = workflow('queued').step('work', () => {}, { queue: 'one' });
const parent = workflow('parent').startWorkflows('items', quick);
const WORKFLOWS = [quick, held, waiter, sleeper, queued, parent];

/** Flips a bit of the first row whose key has the prefix. */
function spoil(sim: Simulation, prefix: string) {
  const [key] = sim.keys(prefix);
  const bytes = Buffer.from(sim.rows.get(key));
  bytes[bytes.length - 1] ^= 1;
  sim.disk.apply(new Map([[key, bytes]]));
}

/** Runs `bad` and `good` are made alike. Then a bit of a row flips, and the store is opened again. */
async function damaged(prepare, { row = 'run/bad', options = {}, workflows = WORKFLOWS } = {}) {
  const warnings = gatherWarnings();
  const sim = new Simulation({ queues: { one: {} }, ...options });
  const first = await sim.open(...WORKFLOWS);
  await first.dispatch(held, {}, { id: 'source' });
  for (const id of ['bad', 'good']) await prepare(first, id);
  await sim.idle();
  spoil(sim, row);
  const engine = await sim.open(...workflows);
  const reports = () => warnings.filter((one) => one.startsWith('WAITSTATE_DAMAGED'));
  return { sim, engine, reports };
}

const finish =
  (input = {}) =>
  async (engine, id) =>
    engine.result(await engine.dispatch(quick, input, { id }));
const REPORT = [expect.stringMatching(/Run "bad" is damaged.*waitstate salvage/)];

test('list names a damaged run beside the rest, and calls that name it are refused', async () => {
  const { engine, reports } = await damaged(finish());
  expect(await engine.list({ workflow: quick })).toMatchObject({ runs: [{ id: 'good' }], damaged: ['bad'] });
  for (const call of ['status', 'result', 'explain', 'timeline', 'cancel', 'retry', 'pause'])
    expect(await rejection(engine[call]('bad')), call).toMatchObject({ code: 'store_corrupt', id: 'bad' });
  expect(await codeOf(engine.dispatch(quick, {}, { id: 'bad' }))).toBe('store_corrupt');
  expect(await finish()(engine, 'new')).toEqual({ done: true });
  expect(reports()).toEqual(REPORT);
});

test('retention prunes the rest', async () => {
  const { sim, engine, reports } = await damaged(finish(), { options: { retention: '1h' } });
  await sim.advance(2 * HOUR);
  expect(await engine.list({ workflow: quick })).toMatchObject({ runs: [], damaged: ['bad'] });
  expect(reports()).toEqual(REPORT);
});

test.each([
  ['a wake-up', (engine, id) => engine.dispatch(waiter, { on: 'source' }, { id })],
  ['a timer', (engine, id) => engine.dispatch(sleeper, {}, { id })],
  ['a queue', (engine, id) => engine.pauseQueue('one').then(() => engine.dispatch(queued, {}, { id }))],
])('%s passes over it', async (_, prepare) => {
  const { sim, engine, reports } = await damaged(prepare);
  await engine.signal('source', 'go');
  await engine.resumeQueue('one');
  await sim.advance(2 * HOUR);
  expect((await engine.list({ status: 'completed' })).runs.map(({ id }) => id)).toEqual(['good', 'source']);
  expect(reports()).toEqual(REPORT);
});

test('a deploy passes over it', async () => {
  const { engine, reports } = await damaged((first, id) => first.dispatch(sleeper, {}, { id }), {
    workflows: [held],
  });
  expect((await engine.list({ status: 'blocked' })).runs).toMatchObject([{ id: 'good' }]);
  expect(reports()).toEqual(REPORT);
});

test.each(['run/bad', 'part/bad\0bulk'])('a wait that needs its row %j fails, and says why', async (row) => {
  const { engine } = await damaged(finish({ text: 'x'.repeat(2000) }), { row });
  const { code, message } = await rejection(engine.result(await engine.dispatch(waiter, { on: 'bad' })));
  expect([code, message]).toEqual(['store_corrupt', REPORT[0]]);
  expect(await codeOf(engine.result('bad'))).toBe('store_corrupt');
  expect(await engine.result(await engine.dispatch(waiter, { on: 'good' }))).toMatchObject({ done: true });
});

const fanOut = (engine, id) => engine.dispatch(parent, { items: [1, 2], text: 'x'.repeat(20_000) }, { id });

test('the state that children share harms only those children, and is pruned with them', async () => {
  const { sim, engine } = await damaged(fanOut, { row: 'inherited/' });
  const { runs } = await engine.list({ workflow: quick });
  expect(runs).toHaveLength(4);
  for (const { id, parentId } of runs) {
    if (parentId === 'good') expect(await engine.result(id)).toMatchObject({ done: true });
    else expect(await rejection(engine.status(id))).toMatchObject({ code: 'store_corrupt', id });
  }
  await engine.prune({ olderThan: 0 });
  expect(sim.keys('inherited/')).toEqual([]);
});

test('a fan-out that goes on with that state damaged starts every child, and each fails', async () => {
  gatherWarnings();
  const sim = new Simulation();
  const first = await sim.open(parent);
  sim.onCommit = () => sim.keys('inherited/').length > 0 && sim.crash();
  void first.dispatch(parent, { items: Array(1500).fill(0), text: 'shared' });
  await sim.idle();
  sim.onCommit = () => {};
  expect(sim.keys('input/')).not.toEqual([]);
  spoil(sim, 'inherited/');
  const engine = await sim.open(parent);
  const { completed, failed } = (await engine.stats()).workflows.find(({ name }) => name === 'quick').runs;
  expect([completed + failed, failed > 0]).toEqual([1500, true]);
});

test('a bad count of heirs harms no run', async () => {
  const { engine, reports } = await damaged(fanOut, { row: 'heirs/' });
  await engine.prune({ olderThan: 0 });
  expect((await engine.list()).runs).toMatchObject([{ id: 'source' }]);
  expect(reports()).toEqual([expect.stringContaining('heirs/')]);
});

test.each(['mail/bad', 'receipt/bad'])('a finished run with a bad row %j is pruned', async (row) => {
  const prepare = async (engine, id) => {
    await engine.dispatch(held, {}, { id });
    await engine.signal(id, 'unused', 1, { idempotencyKey: 'once' });
    await engine.signal(id, 'go');
  };
  const { sim, engine } = await damaged(prepare, { row });
  await engine.prune({ olderThan: 0 });
  expect(sim.keys().filter((key) => /bad|good/.test(key))).toEqual([]);
});

test('a bad envelope fails the run that reads its mail', async () => {
  const late = workflow('held').delay('1h').waitForSignal('go');
  const prepare = async (engine, id) => {
    await engine.register(late);
    await engine.signal(await engine.dispatch(late, {}, { id }), 'go');
  };
  const { sim, engine } = await damaged(prepare, { row: 'mail/bad', workflows: [late] });
  await sim.advance(2 * HOUR);
  expect(await codeOf(engine.result('bad'))).toBe('store_corrupt');
  expect(await engine.result('good')).toEqual({});
});

test.each([
  ['dependents/', ['good', 'bad'], (engine, id) => engine.dispatch(waiter, { on: 'source' }, { id })],
  ['timer/', ['good', 'bad'], (engine, id) => engine.dispatch(sleeper, {}, { id })],
  ['status/completed/', ['good', 'bad'], finish()],
])('a bad entry under %j is warned of, and every run goes on', async (row, completed, prepare) => {
  const { sim, engine, reports } = await damaged(prepare, { row });
  await engine.signal('source', 'go');
  await sim.advance(2 * HOUR);
  const { runs } = await engine.list({ status: 'completed' });
  expect(runs.map(({ id }) => id)).toEqual([...completed, 'source']);
  await engine.prune({ olderThan: 0 });
  expect(reports()).toEqual([expect.stringContaining(row)]);
});

test('a run that waits for it still has a status, an explanation and a graph', async () => {
  const both = workflow('both').waitForWorkflows('on');
  const prepare = async (engine, id) => {
    await engine.dispatch(held, {}, { id });
    if (id === 'good') await engine.dispatch(both, { on: ['bad', 'good'] }, { id: 'both' });
  };
  const { sim, engine } = await damaged(prepare, { workflows: [held, both] });
  expect((await engine.status('both')).waitDetails).toMatchObject({ damaged: ['bad'], remaining: ['good'] });
  expect((await engine.explain('both')).causes).toMatchObject([
    { id: 'bad', reason: 'blocked', damaged: true, message: REPORT[0] },
    { id: 'good', reason: 'signal' },
  ]);
  const store = new Store(sim.disk.open());
  const { nodes } = dependencyGraphOf({ store, peek: (id) => store.runs.get(id) }, 'both');
  expect(nodes).toMatchObject([{ id: 'both' }, { id: 'bad', wait: 'damaged' }, { id: 'good' }]);
});

test('so has one whose dependency has a bad part', async () => {
  const listening = workflow('listening').script('listen', (_, run) => run.waitForSignal('go'));
  const prepare = async (engine, id) =>
    engine.dispatch(waiter, { on: await engine.dispatch(listening, {}, { id }) }, { id: `for ${id}` });
  const workflows = [...WORKFLOWS, listening];
  const { engine } = await damaged(prepare, { row: 'part/bad\0openCall', workflows });
  expect((await engine.explain('for bad')).causes).toMatchObject([{ id: 'bad', damaged: true }]);
  expect(await codeOf(engine.explain('bad'))).toBe('store_corrupt');
});
