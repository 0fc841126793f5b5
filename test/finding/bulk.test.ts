import { beforeEach, describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { Inbox, requestKey } from '../../src/store/inbox.js';
import { Rows } from '../../src/store/rows.js';
import { inboxOf, site } from '../connect/support.js';
import { countsOf, dispatchMany, muteWarnings, names, queueLab } from '../scheduling/support.js';
import { Simulation, simulate } from '../support/simulation.js';
import { rejection, until } from '../support/until.js';
import { crashAt, done, expectSound, flaky, follower, held, idsOf, planner, tally } from './support.js';

beforeEach(muteWarnings);

test('retryMany counts what matches, and retries what has failed', async () => {
  const { flow, mend, world } = flaky();
  await using engine = await createTestEngine();
  const tags = { night: '1' };
  for (const id of ['a', 'b']) await engine.dispatch(flow, {}, { id, tags });
  await engine.dispatch(flow, {}, { id: 'other' });
  await engine.dispatch(done, {}, { tags });
  await engine.runUntilIdle();
  mend();
  expect(await engine.retryMany({ tags }, { dryRun: true })).toMatchObject({
    matched: 3,
    changed: 2,
    skipped: 1,
  });
  expect(await engine.retryMany({ tags })).toMatchObject({ matched: 3, changed: 2, skipped: 1 });
  await engine.runUntilIdle();
  expect(world.attempts).toEqual(['a', 'b']);
  expect(await engine.retryMany({ tags, status: 'failed' })).toEqual(tally(0, 0));
});

test('a run is retried after those that it waits for, and `dependencies` is passed on', async () => {
  const { flow, mend } = flaky();
  const { sim, engine } = await simulate();
  for (const name of ['x', 'y']) {
    await engine.dispatch(follower, { on: [`${name}2`] }, { id: `${name}1` });
    await engine.dispatch(follower, { on: [`${name}3`] }, { id: `${name}2` });
    await engine.dispatch(flow, {}, { id: `${name}3` });
  }
  await sim.idle();
  mend();
  expect(await engine.retryMany({ idContains: 'x' })).toEqual(tally(3, 3));
  expect(await engine.retryMany({ idContains: 'y1' }, { dependencies: true })).toEqual(
    tally(1, 1, { alsoChanged: 2 }),
  );
  await sim.idle();
  expect(await idsOf(engine, { status: 'completed' })).toHaveLength(6);
});

test('runs whose code is gone are passed over', async () => {
  const { sim, engine: first } = await simulate();
  await dispatchMany(first, flaky().flow, 3);
  await sim.idle();
  const engine = await sim.open();
  expect(await engine.retryMany({ status: 'failed' })).toMatchObject({ matched: 3, changed: 0, skipped: 3 });
  expectSound(sim);
});

test('cancelMany cancels a waiter, which would otherwise fail, and counts a child that goes with its parent', async () => {
  const { sim, engine } = await simulate();
  const tags = { a: 'b' };
  await engine.dispatch(follower, { on: ['late'] }, { tags });
  await engine.dispatch(held, {}, { id: 'late', tags });
  await engine.dispatch(workflow('outer').runWorkflow(held), {}, { tags });
  await sim.idle();
  expect(await engine.cancelMany({ tags })).toEqual(tally(4, 4));
  expect(await idsOf(engine, { status: 'cancelled' })).toHaveLength(4);
  expect(await engine.cancelMany({ tags })).toMatchObject({ matched: 4, changed: 0, skipped: 4 });
});

test('`descendants` is passed on, also for a run that has finished', async () => {
  const { sim, engine } = await simulate();
  await engine.dispatch(planner, { items: [{}, {}] });
  await sim.idle();
  expect(await engine.cancelMany({ workflow: planner }, { descendants: true })).toMatchObject({
    matched: 1,
    changed: 0,
    skipped: 1,
  });
  expect(await countsOf(engine, 'held')).toEqual({ cancelled: 2 });
});

test('cancelling a full queue starts none of its handlers', async () => {
  const lab = await queueLab({ queues: { a: { concurrency: 2 } } });
  await lab.start('a', names('r', 600), { hold: true });
  expect(await lab.engine.cancelMany({ workflow: 'a' })).toEqual(tally(600, 600));
  expect(lab.order()).toEqual(['r0', 'r1']);
  expectSound(lab.sim);
});

test('it applies to the runs that matched at the call, and other calls are answered meanwhile', async () => {
  const twice = workflow('twice').waitForSignal('go').delay('1h');
  const { sim, engine } = await simulate();
  await engine.dispatch(twice, {}, { id: 'leaves' });
  await engine.dispatch(held, {}, { id: 'joins' });
  await engine.pause('joins');
  await dispatchMany(engine, held, 3200);
  await sim.idle();
  let result: unknown;
  const call = engine.cancelMany({ status: 'waiting_for_signal' }).then((counts) => (result = counts));
  await engine.dispatch(held, {}, { id: 'new' });
  await Promise.all([engine.signal('leaves', 'go'), engine.resume('joins')]);
  expect(result).toBeUndefined();
  expect(await call).toEqual(tally(3201, 3201));
  expect(await idsOf(engine, { status: ['waiting_for_signal', 'sleeping'] })).toEqual(['new', 'joins']);
});

describe('after a crash at any commit', () => {
  // They fail again, so one that was retried twice would show.
  async function failedRuns() {
    const { flow } = flaky();
    const sim = new Simulation();
    sim.clock.batchSize = 2;
    const engine = await sim.open(flow);
    const ids = await dispatchMany(engine, flow, 12);
    await sim.idle();
    const retriesAfterRestart = async () => {
      const next = await sim.open(flow);
      const timelines = await Promise.all(ids.map((id) => next.timeline(id)));
      expect([...sim.keys('sweep/'), ...sim.keys('match/'), ...sim.keys('inbox/')]).toEqual([]);
      return new Set(timelines.map((events) => events.filter(({ type }) => type === 'retried').length));
    };
    return { sim, engine, flow, retriesAfterRestart };
  }

  test('all runs are retried once, or none is', async () => {
    let commit = 1;
    for (; ; commit++) {
      const { sim, engine, retriesAfterRestart } = await failedRuns();
      const hasCrashed = await crashAt(sim, commit, () => engine.retryMany({ status: 'failed' }));
      // The first commit is the one whose runs are matched.
      expect(await retriesAfterRestart()).toEqual(new Set([commit === 1 ? 0 : 1]));
      if (!hasCrashed) break;
    }
    expect(commit).toBeGreaterThan(4);
  });

  test("another process's call is applied once, and answered", async () => {
    let commit = 1;
    for (; ; commit++) {
      const { sim, flow, retriesAfterRestart } = await failedRuns();
      const rows = new Rows(sim.disk.open());
      const key = requestKey(1, 'sender');
      new Inbox(rows).put(key, {
        type: 'retryMany',
        filter: { status: ['failed'] },
        dryRun: false,
        options: {},
      });
      await rows.commit();
      const hasCrashed = await crashAt(sim, commit, () => sim.open(flow));
      expect(await retriesAfterRestart()).toEqual(new Set([1]));
      expect(new Inbox(rows).replyTo(key).result).toEqual(tally(12, 12));
      if (!hasCrashed) break;
    }
    expect(commit).toBeGreaterThan(4);
  });
});

test('a crash while runs are being matched changes none, and a close leaves the rest to the next engine', async () => {
  const { sim, engine: first } = await simulate();
  await dispatchMany(first, held, 3200);
  await sim.idle();
  expect(await crashAt(sim, 1, () => first.cancelMany({ workflow: held }))).toBe(true);
  const engine = await sim.open(held);
  expect(await countsOf(engine, 'held')).toEqual({ waiting_for_signal: 3200 });
  expect(sim.keys('match/')).toEqual([]);

  const call = rejection(engine.cancelMany({ workflow: held }));
  await new Promise((resolve) => engine.on('cancelled', resolve));
  await engine.close();
  expect(await call).toMatchObject({
    code: 'engine_closed',
    message: expect.stringContaining('next engine'),
  });
  expect(await countsOf(await sim.open(held), 'held')).toEqual({ cancelled: 3200 });
});

test('a connection gets the counts, and with no engine queues the call', async () => {
  const { flow, mend } = flaky();
  const { engine, connection, reopen } = await site(flow, held);
  await dispatchMany(engine, held, 3);
  await until(engine, await engine.dispatch(flow, {}, { id: 'f' }), 'failed');
  const filter = { workflow: held, createdAfter: new Date(0) };
  expect(await connection.cancelMany(filter, { dryRun: true })).toEqual(tally(3, 3));
  expect(await connection.cancelMany(filter)).toEqual(tally(3, 3));
  expect(inboxOf(connection)).toEqual({ requests: 0, replies: 0 });

  await engine.close();
  mend();
  expect(await connection.retryMany({ status: 'failed' })).toEqual(tally(1, 0, { skipped: 0, queued: true }));
  const result = connection.result('f');
  await reopen();
  expect(await result).toEqual({});
});

test.each([
  [undefined, 'the filter must be an object'],
  [{}, 'the filter is empty'],
  [{ status: 'failed', tags: {} }, '"tags" is empty'],
  [{ tags: { customer: undefined } }, '"tags" must be'],
  [{ idContains: '' }, '"idContains" is empty'],
  [{ status: 'failed', limit: 5 }, 'cannot have "limit"'],
  [{ status: 'failed', cursor: '1' }, 'cannot have "cursor"'],
  [{ status: 'failed', workflow: undefined }, '"workflow" is undefined'],
  [{ status: 'failed', dryRun: true }, 'unknown option "dryRun"'],
])('the filter %o is refused', async (filter, message) => {
  const { engine } = await simulate();
  for (const call of ['retryMany', 'cancelMany'])
    expect(await rejection(engine[call](filter))).toMatchObject({
      code: 'invalid_argument',
      message: expect.stringContaining(message),
    });
});

test('retryMany retries a script after a run that it waits for, though that failed later than its wait', async () => {
  const { flow, mend } = flaky();
  let work = () => JSON.parse('{');
  const late = workflow('late')
    .waitForSignal('go')
    .step('work', () => work());
  const script = workflow('script').script('think', async (_, run) => ({
    got: Object.keys(await run.waitForWorkflows('both', ['a', 'b'], { ifMissing: 'wait' })),
  }));
  const { sim, engine } = await simulate({ workflows: [flow, late, script] });
  await engine.dispatch(script, {}, { id: 'script' });
  await engine.dispatch(flow, {}, { id: 'a' });
  await engine.dispatch(late, {}, { id: 'b' });
  await until(engine, 'script', 'failed');
  await engine.signal('b', 'go');
  await sim.advance(60_000);
  mend();
  work = () => ({});
  const retried = [];
  engine.on('retried', ({ id }) => retried.push(id));
  expect(await engine.retryMany({ status: 'failed' })).toEqual(tally(3, 3));
  expect(await engine.result('script')).toEqual({ got: ['a', 'b'] });
  expect(retried).toEqual(['a', 'b', 'script']);
});
