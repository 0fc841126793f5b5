import { describe, expect, onTestFinished, test } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { START } from '../support/manual-clock.js';
import { codeOf } from '../support/until.js';
import { HOUR, noop, queueLab } from './support.js';

const holdFor = (when) => new RetryAfterError('Too many requests.', when, { holdQueue: true });
const one = { queues: { a: { concurrency: 1 } } };

describe.each([{}, { workingSet: 0 }, { durability: 'periodic' }])('with %j', (options) => {
  test('a paused queue lets its running handler finish, and starts no other until it is resumed', async () => {
    const { engine, sim, start, release, order } = await queueLab({ ...one, ...options });
    await start('a', '1', { hold: true });
    await start('a', '2');
    await engine.pauseQueue('a');
    await start('a', '3', { priority: 1 });
    await release('1');
    await start('b', ['other']);
    await start('free', ['free']);
    await sim.advance(HOUR);
    expect(order()).toEqual(['1', 'other', 'free']);
    expect((await engine.status('1')).status).toBe('completed');
    await engine.resumeQueue('a');
    await sim.idle();
    expect(order().slice(3)).toEqual([...'32']);
  });

  test.each([
    ['a duration', '10s'],
    ['a date', new Date(START + 10_000)],
  ])('holdQueue with %s holds the whole queue until then, and no other', async (_, when) => {
    const { sim, start, fail, times, stats } = await queueLab({ ...one, ...options });
    await start('a', '1', { hold: true });
    await start('a', '2');
    await fail('1', holdFor(when));
    await start('a', '3', { priority: 9 });
    await start('b', ['other']);
    expect(await stats()).toMatchObject({ running: 0, isPaused: false, heldUntil: new Date(START + 10_000) });
    await sim.advance(HOUR);
    expect(times()).toEqual({ 1: 10_000, 2: 10_000, 3: 10_000, other: 0 });
    expect((await stats()).heldUntil).toBeUndefined();
  });
});

describe('pauseQueue and resumeQueue', () => {
  test('are safe to repeat, and last across restarts', async () => {
    const lab = await queueLab();
    for (const call of ['resumeQueue', 'pauseQueue', 'pauseQueue']) await lab.engine[call]('a');
    await lab.restart();
    await lab.start('a', '1');
    expect([lab.order(), (await lab.stats()).isPaused]).toEqual([[], true]);
    await lab.engine.resumeQueue('a');
    await lab.sim.idle();
    await lab.restart();
    await lab.start('a', '2');
    expect([lab.order(), (await lab.stats()).isPaused]).toEqual([[...'12'], false]);
  });

  test.each(['typo', 'constructor', '', 7, undefined])('refuse the name %o', async (name) => {
    const { engine } = await queueLab();
    expect(await codeOf(engine.pauseQueue(name))).toBe('invalid_argument');
    expect(await codeOf(engine.resumeQueue(name))).toBe('invalid_argument');
  });

  test('work on the test engine, for which a paused queue is idle', async () => {
    const ask = workflow('ask').step('call', noop, { queue: 'a' });
    const engine = await createTestEngine({ workflows: [ask], queues: { a: {} } });
    onTestFinished(() => engine.close());
    await engine.pauseQueue('a');
    const id = await engine.dispatch(ask);
    await engine.crash();
    await engine.advance('1h');
    expect((await engine.stats()).queues.a).toMatchObject({ running: 0, queued: 1, isPaused: true });
    await engine.resumeQueue('a');
    await engine.runUntilIdle();
    expect((await engine.status(id)).status).toBe('completed');
  });
});

describe('a paused queue', () => {
  test('holds the rest of a forEach, a next attempt and an undo', async () => {
    const { engine, sim, start, fail, release, work, order } = await queueLab();
    const queue = 'a';
    const saga = workflow('saga').step('book', noop, { queue, compensate: work }).waitForApproval();
    const items = workflow('items').forEach('xs', (_x, state, ctx) => work(state, ctx), {
      queue,
      concurrency: 1,
    });
    await start(saga, ['undo']);
    await start(items, ['item'], { xs: [1, 2], hold: true });
    await start('a', ['attempt'], { hold: true });
    await engine.pauseQueue('a');
    await engine.cancel('undo');
    await release('item');
    await fail('attempt', new Error('Once.'));
    await sim.advance(HOUR);
    expect(order()).toEqual(['item', 'attempt']);
    await engine.resumeQueue('a');
    await sim.idle();
    expect(order().slice(2).sort()).toEqual(['attempt', 'item', 'undo']);
  });

  test('does not start again a handler that a crash interrupted', async () => {
    const lab = await queueLab();
    await lab.start('a', '1', { hold: true });
    await lab.engine.pauseQueue('a');
    await lab.restart();
    expect(lab.order()).toEqual(['1']);
    await lab.engine.resumeQueue('a');
    await lab.sim.idle();
    expect(lab.order()).toEqual([...'11']);
  });

  test('stops neither a cancel nor a deadline, and undoes no pause of a run', async () => {
    const { engine, sim, start, work, order, stats } = await queueLab({ workingSet: 0 });
    await engine.pauseQueue('a');
    await start(workflow('hasty', { deadline: '1s' }).step('work', work, { queue: 'a' }), ['hasty']);
    await start('a', ['cancelled', 'paused', 'plain']);
    await engine.cancel('cancelled');
    await engine.pause('paused');
    await sim.advance(1000);
    expect((await engine.stats()).runs).toMatchObject({ failed: 1, cancelled: 1, paused: 1, running: 1 });
    await engine.resumeQueue('a');
    await sim.idle();
    expect([order(), (await stats()).queued]).toEqual([['plain'], 0]);
  });
});

describe('a hold', () => {
  test('outlasts a restart, and the cancel of the run that asked for it', async () => {
    const lab = await queueLab();
    await lab.start('a', '1', { hold: true });
    await lab.fail('1', holdFor('10s'));
    await lab.engine.cancel('1');
    await lab.restart();
    await lab.start('a', '2');
    expect((await lab.stats()).heldUntil).toEqual(new Date(START + 10_000));
    await lab.sim.advance(HOUR);
    expect(lab.times()).toEqual({ 1: 0, 2: 10_000 });
  });

  test('is made longer by a later one, and never shorter', async () => {
    const { sim, start, fail, times } = await queueLab();
    await start('a', '123', { hold: true });
    for (const [id, when] of Object.entries({ 1: '10s', 2: '20s', 3: '5s' })) await fail(id, holdFor(when));
    await sim.advance(HOUR);
    expect(times()).toEqual({ 1: 20_000, 2: 20_000, 3: 20_000 });
  });

  test('does not end a pause when it runs out', async () => {
    const { engine, sim, start, fail, order } = await queueLab();
    await start('a', '1', { hold: true });
    await fail('1', holdFor('10s'));
    await engine.pauseQueue('a');
    await sim.advance(HOUR);
    expect(order()).toEqual(['1']);
  });

  const refuse = () => Promise.reject(holdFor('10s'));
  const once = { queue: 'a', maxAttempts: 1 };
  test.each([
    ['a step', workflow('flow').step('work', refuse, once)],
    ['an item', workflow('flow').forEach('xs', refuse, once)],
    ['a branch', workflow('flow').parallel({ only: refuse }, once)],
    [
      'an undo',
      workflow('flow', { compensateOnFailure: true })
        .step('book', noop, { ...once, compensate: refuse })
        .step('fail', () => JSON.parse('{'), { maxAttempts: 1 }),
    ],
  ])('may come from the last attempt of %s', async (_, flow) => {
    const { sim, start, times } = await queueLab();
    await start(flow, ['refused'], { xs: [1] });
    await start('a', ['next']);
    await sim.advance(HOUR);
    expect(times()).toEqual({ next: 10_000 });
  });

  test('from a step with a key holds only that key, also after a restart', async () => {
    const lab = await queueLab({}, (work) => [
      workflow('ask').step('work', work, { queue: 'a', queueKey: ({ tenant }) => tenant }),
    ]);
    await lab.start('ask', ['x1'], { tenant: 'x', hold: true });
    await lab.fail('x1', holdFor('10s'));
    expect((await lab.stats()).heldUntil).toBeUndefined();
    await lab.restart();
    await lab.start('ask', ['x2'], { tenant: 'x' });
    await lab.start('ask', ['y1'], { tenant: 'y' });
    await lab.start('a', ['keyless']);
    await lab.sim.advance(HOUR);
    expect(lab.times()).toEqual({ x1: 10_000, x2: 10_000, y1: 0, keyless: 0 });
  });

  test('from a step without a key holds every key', async () => {
    const { sim, start, fail, work, times } = await queueLab();
    await start('a', ['keyless'], { hold: true });
    await fail('keyless', holdFor('10s'));
    await start(workflow('ask').step('work', work, { queue: 'a', queueKey: () => 'x' }), ['keyed']);
    await sim.advance(HOUR);
    expect(times()).toEqual({ keyless: 10_000, keyed: 10_000 });
  });

  test.each([
    ['it is not asked for', 'a', new RetryAfterError('Too many requests.', '10s')],
    ['the step has no queue', 'free', holdFor('10s')],
  ])('is not made when %s: the handler alone is delayed', async (_, flow, error) => {
    const { sim, start, fail, times } = await queueLab();
    await start(flow, '1', { hold: true });
    await fail('1', error);
    await start(flow, '2');
    await sim.advance(HOUR);
    expect(times()).toEqual({ 1: 10_000, 2: 0 });
  });
});
