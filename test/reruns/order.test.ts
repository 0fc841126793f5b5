import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Simulation } from '../support/simulation.js';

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
