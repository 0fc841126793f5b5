import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Simulation } from '../support/simulation.js';

const select = ({ value }) => value;

/** So that runs go on between the steps of a sweep. */
function withTinyBatches() {
  const sim = new Simulation();
  sim.clock.batchSize = 1;
  return sim;
}

test.each(['retry', 'rerun'])(
  '%s takes a dependent after one that it waits for but did not blame',
  async (call) => {
    let isBroken = true;
    const source = workflow('source')
      .delay('1s')
      .step('read', () => {
        if (isBroken) throw new NonRetryableError('broken');
      });
    const follower = workflow('follower').waitForWorkflows('after');
    const sim = withTinyBatches();
    const engine = await sim.open(source, follower);
    await engine.dispatch(source, {}, { id: 'first' });
    await engine.dispatch(follower, { after: ['first'] }, { id: 'second' });
    await engine.dispatch(follower, { after: ['second'] }, { id: 'third' });
    await engine.dispatch(follower, { after: ['first', 'third'] }, { id: 'last' });
    await sim.advance(1000);

    isBroken = false;
    await engine[call]('first', { dependents: true });
    await sim.advance(1000);
    const events = (await engine.timeline('last')).map(({ type }) => type);
    expect(events.filter((type) => /^(failed|retried|completed)$/.test(type))).toEqual([
      'failed',
      'retried',
      'completed',
    ]);
  },
);

test('a script that two reruns send back at once gets both new results', async () => {
  const source = workflow('source').step('read', ({ n }) => ({ value: n }));
  const both = workflow('both').script('work', async (_, run) => {
    for (let step = 0; step < 5; step++) await run.step('warm up', () => step);
    const a = await run.waitForWorkflow('a', 'a', { select });
    return { a, b: await run.waitForWorkflow('b', 'b', { select }) };
  });
  for (let turns = 0; turns < 12; turns++) {
    const sim = withTinyBatches();
    const engine = await sim.open(source, both);
    for (const id of ['a', 'b']) await engine.dispatch(source, { n: 1 }, { id });
    await engine.result(await engine.dispatch(both, {}, { id: 'both' }));

    const options = { patch: { n: 2 }, dependents: true };
    const first = engine.rerun('b', options);
    for (let left = turns; left > 0; left--) await new Promise(setImmediate);
    await Promise.all([first, engine.rerun('a', options)]);
    await sim.idle();
    expect(await engine.result('both')).toEqual({ a: 2, b: 2 });
  }
});
