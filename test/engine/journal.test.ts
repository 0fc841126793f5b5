import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { internals } from '../../src/engine/internals.js';
import { packRun } from '../../src/store/run-packing.js';
import { Store } from '../../src/store/store.js';
import { recording } from '../otel/support.js';
import { simulate } from '../support/simulation.js';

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
