import { beforeEach, describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { HOUR, muteWarnings, names, noop, queueLab, range } from './support.js';

beforeEach(muteWarnings);

describe.each([
  ['a queue', 'a', { queues: { a: { concurrency: 1 } } }],
  ['a queue, with no working set', 'a', { queues: { a: { concurrency: 1 } }, workingSet: 0 }],
  ['a rate limit', 'a', { queues: { a: { rateLimit: { limit: 1, per: '1s' } } } }],
  ["the engine's slots", 'free', { concurrency: 1 }],
])('after a restart, in %s', (_, name, options) => {
  const stepOptions = name === 'free' ? {} : { queue: name };

  /** A lab whose one place is taken, and a way to get the order in which the rest start after a restart. */
  async function setUp(flowsOf?) {
    const lab = await queueLab(options, flowsOf);
    async function orderAfterRestart() {
      lab.sim.crash();
      await lab.release('hog');
      await lab.restart();
      await lab.sim.advance(HOUR);
      return lab.order().filter((id) => id !== 'hog');
    }
    return { lab, orderAfterRestart, fill: () => lab.start(name, ['hog'], { hold: true }) };
  }

  test.each(['taken', 'free'])('the urgent run is first, with the place %s at open', async (place) => {
    const { lab, fill, orderAfterRestart } = await setUp();
    await fill();
    await lab.start(name, '1234');
    await lab.start(name, ['urgent'], { priority: 9 });
    if (place === 'free') {
      await Promise.all([lab.engine.close(), lab.sim.idle().then(() => lab.release('hog'))]);
      lab.sim.clock.now += HOUR;
    }
    expect(await orderAfterRestart()).toEqual(['urgent', ...'1234']);
  });

  test('equals go in the order that they reached the step, not that of their dispatch', async () => {
    const { lab, fill, orderAfterRestart } = await setUp((work) => [
      workflow('late').waitForSignal('go').step('work', work, stepOptions),
    ]);
    await fill();
    await lab.start('late', '1234');
    for (const id of '3142') await lab.engine.signal(id, 'go');
    await lab.restart();
    await lab.start(name, '5');
    expect(await orderAfterRestart()).toEqual([...'31425']);
  });

  test('a long backlog is in order, whatever numbers its priorities are', async () => {
    const { lab, fill, orderAfterRestart } = await setUp();
    const priorities = [0, -1, 10, 0.5, -Number.MAX_VALUE, 9, -0, 1e300, -0.25, Number.MIN_VALUE, -10];
    const runs = range(550).map((index) => ({ id: `run${index}`, priority: priorities[index % 11] }));
    await fill();
    await Promise.all(runs.map((run) => lab.engine.dispatch(name, {}, run)));
    const expected = runs.toSorted((x, y) => y.priority - x.priority).map(({ id }) => id);
    expect(await orderAfterRestart()).toEqual(expected);
  });

  test('items and undos have the priority of their run', async () => {
    const { lab, fill, orderAfterRestart } = await setUp((work) => [
      workflow('items').forEach('xs', (_item, state, ctx) => work(state, ctx), stepOptions),
      workflow('undo')
        .step('book', noop, { ...stepOptions, compensate: work })
        .waitForApproval(),
    ]);
    await lab.start('undo', ['undo'], { priority: 1 });
    await lab.sim.advance(1000);
    await fill();
    await lab.start(name, ['plain']);
    await lab.engine.cancel('undo');
    await lab.start('items', ['item'], { xs: [1], priority: 2 });
    expect(await orderAfterRestart()).toEqual(['item', 'undo', 'plain']);
  });

  test('a run that was cancelled or paused while queued is passed over', async () => {
    const { lab, fill, orderAfterRestart } = await setUp();
    await fill();
    await lab.start(name, '1234');
    await lab.engine.cancel('1');
    await lab.engine.pause('3');
    expect(await orderAfterRestart()).toEqual([...'24']);
    await lab.engine.resume('3');
    await lab.sim.idle();
    expect(lab.order().at(-1)).toBe('3');
  });
});

describe("between queues that wait for the engine's slots", () => {
  /** Queues each batch behind a handler that has the only slot, and gives the order in which they start. */
  async function orderOf(batches, { restarts = false } = {}) {
    const lab = await queueLab({ concurrency: 1 });
    await lab.start('free', ['hog'], { hold: true });
    for (const [flow, ids, priority] of batches) await lab.start(flow, ids, { priority });
    if (restarts) await lab.restart();
    await lab.release('hog');
    return lab.order().filter((id) => id !== 'hog');
  }

  test.each([false, true])('equals go in the order of arrival (restart: %s)', async (restarts) => {
    const batches = [
      ['b', names('first', 100)],
      ['a', names('second', 3)],
      ['free', names('third', 2)],
      ['b', names('fourth', 2)],
    ];
    expect(await orderOf(batches, { restarts })).toEqual(batches.flatMap(([, ids]) => ids));
  });

  test.each([
    ['a', 'b'],
    ['a', 'free'],
    ['free', 'b'],
  ])('after 256 in a row from %s, %s goes ahead of the rest', async (long, short) => {
    const [many, few] = [names('long', 600), names('short', 20)];
    const order = await orderOf([
      [long, many],
      [short, few],
    ]);
    // Whether the handler that had the slot counts as one of them is left open.
    const first = order.indexOf('short0');
    expect([255, 256]).toContain(first);
    expect(few.map((id) => order.indexOf(id) - first)).toEqual(range(20));
    expect(order.filter((id) => id.startsWith('long'))).toEqual(many);
  });

  test('two backlogs take turns', async () => {
    const order = await orderOf([
      ['a', names('one', 600)],
      ['b', names('two', 600)],
    ]);
    const late = order.slice(600, 1000).map((id) => id.slice(0, 3));
    expect(late.filter((name, index) => name === late[index - 1])).toEqual([]);
  });

  test('a backlog of higher priority gives no turns, however long', async () => {
    const order = await orderOf([
      ['b', ['low']],
      ['a', names('high', 400), 1],
    ]);
    expect(order.indexOf('low')).toBe(400);
  });
});

test('within one queue a long backlog gives no turns to another workflow', async () => {
  const lab = await queueLab({ queues: { a: { concurrency: 1 } } });
  await lab.start('a', ['hog'], { hold: true });
  await lab.start('a', names('early', 400));
  await lab.start(workflow('other').step('work', lab.work, { queue: 'a' }), ['late']);
  await lab.release('hog');
  expect(lab.order()).toEqual(['hog', ...names('early', 400), 'late']);
});

describe('a deploy, with runs queued', () => {
  async function setUp() {
    const lab = await queueLab({ queues: { a: { rateLimit: { limit: 1, per: '1h' } } } });
    await lab.start('a', '1234');
    expect(lab.order()).toEqual(['1']);
    return lab;
  }

  test('moves them, in order, to the queue that their step now names', async () => {
    const lab = await setUp();
    await lab.restart([workflow('a').step('work', lab.work, { queue: 'b' })]);
    expect(lab.order()).toEqual([...'1234']);
  });

  test('lets them go when their queue is no more', async () => {
    const lab = await setUp();
    lab.settings.queues = {};
    await lab.restart([workflow('a').step('work', lab.work)]);
    expect(lab.order()).toEqual([...'1234']);
  });

  test('blocks them if it lacks their code, and they hold up nothing until it is back', async () => {
    const lab = await setUp();
    const other = workflow('other').step('work', lab.work, { queue: 'a' });
    await lab.restart([other]);
    await lab.start(other, ['other']);
    await lab.sim.advance(HOUR);
    expect(lab.order()).toEqual(['1', 'other']);
    expect((await lab.engine.stats()).runs.blocked).toBe(3);
    await lab.engine.register(lab.flows[0]);
    await lab.sim.advance(3 * HOUR);
    expect(lab.order()).toEqual(['1', 'other', ...'234']);
  });
});
