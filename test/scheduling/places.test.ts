import { describe, expect, test } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { HOUR, names, queueLab, range } from './support.js';

/** Workflows whose runs start `count` handlers one after another, each with the run's `tenant` as its key. */
const SHAPES = {
  script: (work, queue) =>
    workflow('flow').script('all', async (state, run) => {
      for (const _ of range(state.count))
        await run.step('work', (ctx) => work(state, ctx), { queue, queueKey: state.tenant });
    }),
  loop: (work, queue, isKeyed) =>
    workflow('flow')
      .step('work', async (state, ctx) => ({ done: (state.done ?? 0) + 1, ...(await work(state, ctx)) }), {
        queue,
        queueKey: isKeyed ? ({ tenant }) => tenant : undefined,
      })
      .repeatUntil('work', ({ done, count }) => done === count),
};

/** `['a', 'a', 'b']` gives `'a2 b1'`. */
function streaks(order: string[]): string {
  return (order.join('').match(/(.)\1*/g) ?? []).map((one) => `${one[0]}${one.length}`).join(' ');
}

describe.each(Object.keys(SHAPES))('a %s', (shape) => {
  async function setUp(queue, options = {}, isKeyed = false) {
    const lab = await queueLab({ ...options, queues: { a: queue } }, (work) => [
      SHAPES[shape](work, 'a', isKeyed),
    ]);
    await lab.engine.pauseQueue('a');
    async function go() {
      await lab.engine.resumeQueue('a');
      await lab.sim.advance(HOUR);
      return streaks(lab.order());
    }
    return Object.assign(lab, { go });
  }

  describe.each([1000, 0])('with a working set of %i', (workingSet) => {
    test.each([
      ['a queue', { concurrency: 1 }, {}],
      ["the engine's slots", {}, { concurrency: 1 }],
      ['a rate limit', { rateLimit: { limit: 1, per: '1s' } }, {}],
    ])('keeps its place in %s for 100 handlers', async (_, queue, options) => {
      const { start, go } = await setUp(queue, { ...options, workingSet });
      await start('flow', 'x', { count: 130 });
      await start('flow', 'yz', { count: 3 });
      expect(await go()).toBe('x100 y3 z3 x30');
    });
  });

  test('keeps its place across a crash', async () => {
    const lab = await setUp({ rateLimit: { limit: 1, per: '1s' } });
    await lab.start('flow', 'x', { count: 101 });
    await lab.start('flow', 'y', { count: 1 });
    await lab.engine.resumeQueue('a');
    await lab.sim.advance(9500);
    await lab.restart();
    expect(await lab.go()).toBe('x100 y1 x1');
  });

  test.each([{ concurrency: 1 }, { concurrency: 1, perKey: { concurrency: 1 } }])(
    'keeps its place within its key, while keys take turns under %j',
    async (queue) => {
      const { start, go, order } = await setUp(queue, {}, true);
      await start('flow', 'ab', { count: 2, tenant: 'one' });
      await start('flow', 'xy', { count: 2, tenant: 'two' });
      await go();
      expect(order().join('')).toBe('axaxbyby');
    },
  );

  test('gives way to a higher priority, and then goes on', async () => {
    const { start, go, engine, sim } = await setUp({ rateLimit: { limit: 1, per: '1s' } });
    await start('flow', 'xy', { count: 4 });
    await engine.resumeQueue('a');
    await sim.advance(1500);
    await start('flow', 'u', { count: 2, priority: 1 });
    expect(await go()).toBe('x2 u2 x2 y4');
  });

  test('starts no more once its queue is paused', async () => {
    const { start, engine, sim, release, order, go } = await setUp({ concurrency: 1 });
    await start('flow', 'x', { count: 3, hold: true });
    await start('flow', 'y', { count: 1 });
    await engine.resumeQueue('a');
    await sim.idle();
    await engine.pauseQueue('a');
    await release('x');
    expect(order()).toEqual(['x']);
    expect(await go()).toBe('x3 y1');
  });

  test('loses its place at a backoff, which may hold the queue', async () => {
    const { start, engine, sim, fail, release, order, go } = await setUp({ concurrency: 1 });
    await start('flow', 'x', { count: 1, hold: true });
    await start('flow', 'yz', { count: 2, hold: true });
    await engine.resumeQueue('a');
    await sim.idle();
    await fail('x', new RetryAfterError('later', '1s', { holdQueue: true }));
    expect(order()).toEqual(['x']);
    await sim.advance(2000);
    await release('y', 'z');
    expect(await go()).toBe('x1 y2 z2 x1');
  });
});

test('a run that parks goes to the back', async () => {
  const lab = await queueLab({ concurrency: 1 }, (work) => [
    workflow('flow').step('one', work).step('two', work).waitForSignal('go').step('three', work),
  ]);
  await lab.start('flow', 'x');
  await lab.start('free', 'hy', { hold: true });
  await lab.engine.signal('x', 'go');
  await lab.release('h', 'y');
  expect(streaks(lab.order())).toBe('x2 h1 y1 x1');
});

test('a backlog of scripts finishes as it goes, and each is replayed once at most', async () => {
  const used = { passes: 0, calls: 0, callsAtFirstEnd: 0 };
  const flow = workflow('flow').script('all', async (_, run) => {
    used.passes++;
    for (const _ of range(10)) await run.step('work', () => ++used.calls, { queue: 'a' });
    used.callsAtFirstEnd ||= used.calls;
  });
  const lab = await queueLab({ workingSet: 10, queues: { a: { concurrency: 5 } } }, () => [flow]);
  await lab.start('flow', names('run', 100));
  expect(used.calls).toBe(1000);
  expect(used.callsAtFirstEnd).toBeLessThanOrEqual(55);
  expect(used.passes).toBeLessThanOrEqual(200);
});
