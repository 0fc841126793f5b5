import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { connect, type Engine, jumpTo, workflow } from 'waitstate';
import { testEngine } from '../support/engines.js';
import { Simulation, simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf } from '../support/until.js';
import { countsOf, dispatchMany, meter, muteWarnings, noop, range, source } from './support.js';

beforeEach(muteWarnings);

/** Many times what the engine takes on between two commits. */
const WIDE = 8000;

const ping = workflow('ping').step('pong', noop);
const crowd = workflow('crowd').waitForWorkflow('on');

async function gather(engine, flow = crowd, count = WIDE) {
  return dispatchMany(engine, flow, count, { on: await engine.dispatch(source, {}, { id: 'source' }) });
}

describe('a call is answered and an unrelated run completes, early on', () => {
  /** Runs `ping` as soon as the burst is under way, and gives the share of the burst's rows written by its end. */
  async function shareBeforePing(sim, engine, begin) {
    let live = engine;
    let pinged: Promise<number> | undefined;
    sim.onOpen = (opened) => {
      live = opened;
    };
    sim.onCommit = () => {
      if (pinged || !live || used.rowsWritten < 100) return;
      pinged = live
        .dispatch(ping)
        .then((id) => live.result(id))
        .then(() => used.rowsWritten);
    };
    const used = meter(sim);
    await begin();
    await sim.idle();
    return pinged ? (await pinged) / used.rowsWritten : 1;
  }
  const EARLY = 0.75;

  test('while waiters wake, and while they are pruned', async () => {
    const { sim, engine } = await simulate({ workflows: [ping] });
    await gather(engine);
    expect(await shareBeforePing(sim, engine, () => engine.signal('source', 'go'))).toBeLessThan(EARLY);
    expect(await countsOf(engine, 'crowd')).toEqual({ completed: WIDE });
    expect(await shareBeforePing(sim, engine, () => engine.prune({ olderThan: 0 }))).toBeLessThan(EARLY);
    expect(await countsOf(engine, 'crowd')).toEqual({});
  });

  test('while children start, and while they are cancelled', async () => {
    const parent = workflow('parent')
      .startWorkflows('xs', source, { inheritState: false })
      .waitForWorkflows('startedWorkflowIds', { mode: 'any', cancelRemaining: true });
    const { sim, engine } = await simulate({ workflows: [ping, parent] });
    expect(
      await shareBeforePing(sim, engine, () => engine.dispatch(parent, { xs: range(WIDE) })),
    ).toBeLessThan(EARLY);
    const [{ id }] = (await engine.list({ workflow: source, limit: 1 })).runs;
    expect(await shareBeforePing(sim, engine, () => engine.signal(id, 'go'))).toBeLessThan(EARLY);
    expect(await countsOf(engine, 'source')).toEqual({ completed: 1, cancelled: WIDE - 1 });
  });

  test('while runs are blocked, and while they are unblocked', async () => {
    const sim = new Simulation();
    await dispatchMany(await sim.open(source), source, WIDE);
    let engine: Engine;
    const deploy = async () => {
      engine = await sim.open(ping);
    };
    expect(await shareBeforePing(sim, undefined, deploy)).toBeLessThan(EARLY);
    expect(await countsOf(engine, 'source')).toEqual({ blocked: WIDE });
    expect(await shareBeforePing(sim, engine, () => engine.register(source))).toBeLessThan(EARLY);
    expect(await countsOf(engine, 'source')).toEqual({ waiting_for_signal: WIDE });
  });

  test('while delays that end at the same time fire', async () => {
    const { sim, engine } = await simulate({ workflows: [ping] });
    await dispatchMany(engine, workflow('nap').delay(1000), WIDE);
    expect(await shareBeforePing(sim, engine, () => sim.advance(1000))).toBeLessThan(EARLY);
    expect(await countsOf(engine, 'nap')).toEqual({ completed: WIDE });
  });
});

test('a timer fires while a wake-up that a crash cut short goes on', async () => {
  const nap = workflow('nap').delay(1000);
  const sim = new Simulation();
  const first = await sim.open(source, crowd, nap);
  await gather(first);
  await first.dispatch(nap, {}, { id: 'nap' });
  await first.signal('source', 'go');
  sim.crash();
  sim.clock.now += 1000;
  const finished = [];
  sim.onOpen = (engine) => engine.on('completed', ({ id }) => finished.push(id));
  const engine = await sim.open(source, crowd, nap);
  expect(finished).toContain('nap');
  expect(finished.length - finished.indexOf('nap')).toBeGreaterThan(WIDE / 4);
  expect(await countsOf(engine, 'crowd')).toEqual({ completed: WIDE });
});

describe("once a dependency's result is in, a call that names one of its many waiters", () => {
  const gated = workflow('gated').waitForWorkflow('on').waitForApproval();

  test.each([1000, 0])('sees that it has heard, with a working set of %i', async (workingSet) => {
    const { engine } = await simulate({ workingSet });
    const on = await engine.dispatch(source);
    const ids = await dispatchMany(engine, gated, 3000, { on });
    const plain = await dispatchMany(engine, crowd, 2, { on });
    void engine.signal(on, 'go');
    await engine.result(on);
    const [status, explanation, timeline, , refusal, result] = await Promise.all([
      engine.status(ids[2999]),
      engine.explain(ids[2998]),
      engine.timeline(plain[0]),
      engine.approve(ids[2997]),
      codeOf(engine.cancel(plain[1])),
      engine.status(ids[1500]),
    ]);
    expect([status.status, result.status]).toEqual(['waiting_for_signal', 'waiting_for_signal']);
    expect([explanation.reason, timeline.at(-1).type, refusal]).toEqual([
      'gate',
      'completed',
      'already_finished',
    ]);
  });

  test('sees that it has heard, from a connection too', async () => {
    const path = tempDirectory();
    const engine = await testEngine({ path });
    const connection = await connect({ path });
    onTestFinished(() => connection.close());
    const ids = await gather(engine, gated, 3000);
    void engine.signal('source', 'go');
    await engine.result('source');
    expect((await connection.status(ids[2999])).waitDetails?.remaining ?? []).toEqual([]);
    await connection.approve(ids[2998]);
  });
});

describe('the whole effect is on disk at the end of', () => {
  test('register', async () => {
    const sim = new Simulation();
    await dispatchMany(await sim.open(source), source, 2000);
    const engine = await sim.open();
    await engine.register(source);
    expect(await countsOf(engine, 'source')).toEqual({ waiting_for_signal: 2000 });
  });

  test('the cancel of a long line of children', async () => {
    const link = workflow('link')
      .step('pick', ({ left }) => (left === 0 ? jumpTo('end') : undefined), { branches: ['end'] })
      .runWorkflow('link', { input: ({ left }) => ({ left: left - 1 }) })
      .waitForApproval({ name: 'end' });
    const { sim, engine } = await simulate({ workflows: [link] });
    const id = await engine.dispatch(link, { left: 1199 });
    await sim.idle();
    await engine.cancel(id);
    expect(await countsOf(engine, 'link')).toEqual({ cancelled: 1200 });
  });

  test('a retry with many dependencies', async () => {
    const { sim, engine } = await simulate();
    const ids = await dispatchMany(engine, workflow('review').waitForApproval({ timeout: 1000 }), 2000);
    await sim.advance(1000);
    const id = await engine.dispatch(workflow('report').waitForWorkflows('ids'), { ids });
    await sim.idle();
    await engine.retry(id, { dependencies: true });
    expect((await engine.stats()).runs).toMatchObject({ failed: 0, waiting_for_signal: 2000 });
  });
});
