import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { Simulation } from '../support/simulation.js';
import { codeOf, rejection } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

const HOUR = 3_600_000;
const quick = workflow('quick').step('work', () => ({ done: true }));
const held = workflow('held').waitForSignal('go');
const waiter = workflow('waiter').waitForWorkflow('on');
const sleeper = workflow('sleeper').delay('1h');
const queued = workflow('queued').step('work', () => {}, { queue: 'one' });
const WORKFLOWS = [quick, held, waiter, sleeper, queued];

/** Runs `bad` and `good` are made alike. Then a bit of a row flips, and the store is opened again. */
async function damaged(prepare, { row = 'run/bad', options = {}, workflows = WORKFLOWS } = {}) {
  const warnings = gatherWarnings();
  const sim = new Simulation({ queues: { one: {} }, ...options });
  const first = await sim.open(...WORKFLOWS);
  await first.dispatch(held, {}, { id: 'source' });
  for (const id of ['bad', 'good']) await prepare(first, id);
  await sim.idle();
  const bytes = Buffer.from(sim.rows.get(row));
  bytes[bytes.length - 1] ^= 1;
  sim.disk.apply(new Map([[row, bytes]]));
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
