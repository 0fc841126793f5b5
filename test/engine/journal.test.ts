import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { internals } from '../../src/engine/internals.js';
import { decodeRow } from '../../src/store/codec.js';
import { packRun } from '../../src/store/run-packing.js';
import { Store } from '../../src/store/store.js';
import { recording } from '../otel/support.js';
import { Simulation, simulate } from '../support/simulation.js';

const child = workflow('child').waitForSignal('go', { timeout: '1h' });
const flow = workflow<{ left: number; items: number[] }>('flow', { deadline: '1d' })
  .step('count', ({ left }) => ({ left: left - 1 }), { compensate() {} })
  .repeatUntil('count', ({ left }) => left === 0)
  .forEach('items', (item) => item, { resultKey: 'done' })
  .waitForSignal('first')
  .script('talk', async (_, run) => {
    await run.step('say', () => 1);
    await run.waitForSignal('second');
    await run.runWorkflow('help', child);
  });

test('the journal alone gives each record as the engine has it', async () => {
  const { sim, engine } = await simulate({
    workflows: [flow, child],
    snapshotInterval: 1000,
    tracing: recording().tracing,
  });
  await engine.dispatch(flow, { left: 30, items: [1, 2] }, { id: 'a', tags: { plan: 'paid' }, priority: 2 });
  const moves = [
    () => engine.signal('a', 'first', { by: 'hand' }),
    () => engine.pause('a'),
    () => engine.resume('a'),
    () => engine.signal('a', 'second'),
    () => engine.rerun('a', { from: 'talk', interrupt: true }),
  ];
  for (const move of moves) {
    await move();
    await sim.advance(7);
    await engine.snapshot();
    expect(sim.keys('run/')).toEqual([]);
    const saved = new Store(sim.disk.open());
    for (const { record } of internals.get(engine).runs.all())
      expect(packRun(saved.runs.require(record.id))).toEqual(packRun(record));
  }
});

test.each([1, 15, 16, 17, 100])("a run's row stays short, and has all of its %i changes", async (count) => {
  const waiting = workflow('waiting').waitForSignal('go');
  const { sim, engine } = await simulate({ workflows: [waiting], snapshotInterval: 1000 });
  await engine.dispatch(waiting, {}, { id: 'a' });
  for (let turn = 0; turn < count; turn++) await engine[turn % 2 ? 'resume' : 'pause']('a');
  const timeline = await engine.timeline('a');
  await engine.close();
  expect(decodeRow('run/a', sim.rows.get('run/a'))).toHaveLength(1 + (count % 16));
  expect(timeline).toHaveLength(2 + count);
  expect(await (await sim.open(waiting)).timeline('a')).toEqual(timeline);
});

test.each([-0, '\ufeffmark', 'half \ud800', { __keys__: 1 }])(
  '%o survives among ordinary patches',
  async (odd) => {
    const steps = workflow('steps')
      .step('first', () => ({ first: 1 }))
      .step('odd', () => ({ odd }))
      .step('last', () => ({ first: 2, last: 3 }));
    const reader = workflow('reader').waitForWorkflows(['a'], { resultKey: 'results' });
    const { sim, engine } = await simulate({ workflows: [steps, reader], snapshotInterval: 1000 });
    await engine.dispatch(steps, {}, { id: 'a' });
    await engine.result(await engine.dispatch(reader, {}, { id: 'b' }));
    sim.crash();
    const next = await sim.open(steps, reader);
    const a = { first: 2, odd, last: 3 };
    expect([await next.result('a'), await next.result('b')]).toEqual([a, { results: { a } }]);
  },
);

test('the first pause after a burst takes its snapshot, and a few changes stay in the journal', async () => {
  const waiting = workflow('waiting').waitForSignal('go');
  const sim = new Simulation({ snapshotInterval: 1000 });
  sim.clock.batchSize = 8;
  const engine = await sim.open(waiting);
  for (let count = 0; count < 130; count++) await engine.dispatch(waiting);
  await sim.advance(99);
  await engine.dispatch(waiting);
  await sim.advance(99);
  expect(sim.keys('run/')).toEqual([]);
  await sim.advance(200);
  expect(sim.keys('run/')).toHaveLength(131);
  expect(sim.keys('journal/')).toEqual([]);
  await engine.dispatch(waiting);
  await sim.advance(60_000);
  expect(sim.keys('run/')).toHaveLength(131);
});

test.each([1, 10, 30])('%i scripts that call in step share each commit', async (count) => {
  const agent = workflow('agent').script('think', async (_, run) => {
    for (let turn = 0; turn < 20; turn++) await run.step('model', () => setImmediate(turn));
  });
  const { sim, engine } = await simulate({ workflows: [agent], snapshotInterval: 1000 });
  let commits = 0;
  sim.onCommit = () => commits++;
  await Promise.all(Array.from({ length: count }, async () => engine.result(await engine.dispatch(agent))));
  expect(commits).toBeLessThanOrEqual(22);
});

test('a short chain of waiters finishes in one commit, though every slice is over at once', async () => {
  const [first, next] = [workflow('first').waitForSignal('go'), workflow('next').waitForWorkflow('after')];
  const sim = new Simulation({ snapshotInterval: 1000 });
  const environment = sim.clock.environment.bind(sim.clock);
  sim.clock.environment = () => ({ ...environment(), startSlice: () => () => true });
  const engine = await sim.open(first, next);
  await engine.dispatch(first, {}, { id: 'a' });
  await engine.dispatch(next, { after: 'a' }, { id: 'b' });
  await engine.dispatch(next, { after: 'b' }, { id: 'c' });
  await engine.signal('a', 'go');
  expect(new Store(sim.disk.open()).runs.require('c').status).toBe('completed');
});
