import { beforeEach, describe, expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { Gate } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { codeOf, failure, until } from '../support/until.js';

const noop = () => {};
const flow = (options) => workflow('flow', options);
const at = { name: 'here' };

beforeEach(() => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(noop);
  return () => warnings.mockRestore();
});

/** A store in which `run` of this definition has got as far as it can. */
async function stored(definition) {
  const sim = new Simulation();
  const engine = await sim.open(definition);
  await engine.dispatch(definition, {}, { id: 'run' });
  await sim.idle();
  return { sim, engine };
}

const child = workflow('child').delay('10s');

describe.each([
  ['signal wait', (w) => w.waitForSignal('go', at), (engine) => engine.signal('run', 'go')],
  ['gate', (w) => w.waitForApproval(at), (engine) => engine.approve('run')],
  ['delay', (w) => w.delay('10s', at), (_, sim) => sim.advance(10_000)],
  ['runWorkflow', (w) => w.runWorkflow(child, at), (_, sim) => sim.advance(10_000)],
])('a run parked at a %s', (_, build, wake) => {
  test('skips a step inserted behind it, and runs one inserted ahead', async () => {
    const { sim } = await stored(build(flow()));
    const edited = build(flow().step('behind', () => ({ behind: true }))).step('ahead', () => ({
      ahead: true,
    }));
    const engine = await sim.open(edited);
    await wake(engine, sim);
    expect(await engine.result('run')).toEqual({ ahead: true });
  });

  test.each([
    ['is gone', flow().step('other', noop)],
    ['changed kind', flow().step('here', noop)],
  ])('is blocked if that step %s, and goes on when it is back', async (_, broken) => {
    const { sim } = await stored(build(flow()));
    const engine = await sim.open(broken, child);
    await sim.advance(60_000);
    expect((await until(engine, 'run', 'blocked')).blockedReason).toContain('here');
    await engine.register(build(flow()));
    await wake(engine, sim);
    await engine.result('run');
  });
});

test('an approval that became an input gate is not answered by approve', async () => {
  const { sim } = await stored(flow().waitForApproval(at));
  const engine = await sim.open(flow().waitForInput(at));
  expect(await codeOf(engine.approve('run'))).toBe('not_waiting');
});

test('a delay keeps the time it was given, and ends once its code is back if that has passed', async () => {
  const { sim } = await stored(flow().delay('10s', at));
  const engine = await sim.open();
  await sim.advance(60_000);
  await engine.register(flow().delay('2 days', at));
  await sim.advance(0);
  expect((await engine.status('run')).status).toBe('completed');
});

test('a blocked run keeps signals, but refuses those it cannot check, and answers', async () => {
  const definition = flow().waitForSignal('plain').waitForSignal('checked', { schema: z.number() });
  const { sim } = await stored(definition);
  const engine = await sim.open();
  await engine.signal('run', 'plain', 1);
  expect(await codeOf(engine.signal('run', 'checked', 2))).toBe('unknown_workflow');
  expect(await codeOf(engine.approve('run'))).toBe('not_waiting');
  await engine.register(definition);
  await engine.signal('run', 'checked', 3);
  expect(await engine.result('run')).toEqual({ plain: 1, checked: 3 });
});

test('a paused run that was blocked is still paused when its code is back', async () => {
  const definition = flow().delay('10s').step('after', noop);
  const { sim, engine } = await stored(definition);
  await engine.pause('run');
  await until(await sim.open(), 'run', 'blocked');
  const next = await sim.open(definition);
  await sim.advance(60_000);
  await until(next, 'run', { status: 'paused', step: 'after' });
});

test('parallel branches are known by name, so reordering them repeats and mixes up nothing', async () => {
  const quick = vi.fn(() => ({ quick: true }));
  const { sim } = await stored(flow().parallel({ quick, slow: new Gate().handler }));
  const engine = await sim.open(flow().parallel({ slow: () => ({ slow: true }), quick }));
  expect(await engine.result('run')).toEqual({ quick: true, slow: true });
  expect(quick).toHaveBeenCalledTimes(1);
});

describe('a parallel branch that a deploy renames', () => {
  const paying = (name, pay) => flow({ maxAttempts: 1 }).parallel({ kept: noop, [name]: pay }, at);
  const pay = () => ({ paid: true });

  test.each(['open', 'register'])('blocks a run that has yet to finish it, at %s', async (how) => {
    const { sim, engine: first } = await stored(paying('pay', new Gate().handler));
    if (how === 'register') await first.register(paying('charge', pay));
    let engine = how === 'register' ? first : await sim.open(paying('charge', pay));
    expect(await engine.status('run')).toMatchObject({
      status: 'blocked',
      blockedReason: expect.stringContaining('no branch "pay"'),
    });
    engine = await sim.open(paying('charge', pay));
    expect((await engine.status('run')).status).toBe('blocked');
    engine = await sim.open(paying('pay', pay));
    expect(await engine.result('run')).toEqual({ paid: true });
  });

  test('does not hold up a run that has finished it', async () => {
    const charge = vi.fn();
    const { sim } = await stored(flow().parallel({ pay, slow: new Gate().handler }));
    const engine = await sim.open(flow().parallel({ charge, slow: noop }));
    expect(await engine.result('run')).toEqual({ paid: true });
    expect(charge).not.toHaveBeenCalled();
  });

  test('is not passed over by a retry', async () => {
    const { sim } = await stored(paying('pay', () => Promise.reject(new Error('Declined'))));
    const engine = await sim.open(paying('charge', pay));
    await engine.retry('run');
    expect(await failure(engine, 'run')).toMatchObject({ code: 'unknown_step', branch: 'pay' });
    await engine.rerun('run');
    expect(await engine.result('run')).toEqual({ paid: true });
  });
});

test('a loop keeps its count of passes when a step is inserted into it', async () => {
  const pass = vi.fn();
  const looping = (w) => w.delay('10s').repeatWhile('pass', () => true, { maxIterations: 4 });
  const { sim } = await stored(looping(flow().step('pass', pass)));
  await sim.advance(25_000);
  const engine = await sim.open(looping(flow().step('pass', pass).step('inserted', noop)));
  await sim.advance(100_000);
  expect((await failure(engine, 'run')).code).toBe('limit_exceeded');
  expect(pass).toHaveBeenCalledTimes(4);
});

describe('undos', () => {
  const saga = (first, second) =>
    flow()
      .step('first', noop, { compensate: first })
      .step('second', noop, { compensate: second })
      .waitForApproval();

  test('run the code of the day; one that is gone is listed, and the rest go on', async () => {
    const [old, edited] = [vi.fn(), vi.fn()];
    const { sim } = await stored(saga(old, old));
    const engine = await sim.open(saga(edited, undefined));
    await engine.cancel('run');
    expect((await until(engine, 'run', 'cancelled')).compensationErrors).toMatchObject([{ step: 'second' }]);
    expect([old.mock.calls.length, edited.mock.calls.length]).toEqual([0, 1]);
  });

  test('are listed when a run without its code is cancelled', async () => {
    const { sim } = await stored(saga(noop, noop));
    const engine = await sim.open();
    await engine.cancel('run');
    const { compensationErrors } = await until(engine, 'run', 'cancelled');
    expect(compensationErrors.map(({ step }) => step)).toEqual(['second', 'first']);
  });

  test('that were under way wait for their code to come back', async () => {
    const { sim, engine } = await stored(saga(noop, new Gate().handler));
    await engine.cancel('run');
    const next = await sim.open();
    await until(next, 'run', 'blocked');
    const undo = vi.fn();
    await next.register(saga(undo, undo));
    await until(next, 'run', 'cancelled');
    expect(undo.mock.calls.map(([, { step }]) => step)).toEqual(['second', 'first']);
  });
});

test('a signal that was sent before its step had a schema replaces no private key', async () => {
  const guarded = (options) =>
    flow()
      .step('set', () => ({ _limit: 1 }))
      .delay('10s')
      .waitForSignal('go', options)
      .step('show', ({ _limit }) => ({ limit: _limit }));
  const { sim, engine } = await stored(guarded({}));
  await engine.signal('run', 'go', { _limit: 999, ok: true });
  const next = await sim.open(guarded({ schema: z.object({ ok: z.boolean() }) }));
  await sim.advance(10_000);
  expect(await next.result('run')).toEqual({ ok: true, limit: 1 });
});
