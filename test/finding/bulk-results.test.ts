import { beforeEach, describe, expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { site } from '../connect/support.js';
import { dispatchMany, muteWarnings, names } from '../scheduling/support.js';
import { Simulation, simulate } from '../support/simulation.js';
import { until } from '../support/until.js';
import { crashAt, done, expectSound, flaky, follower, held, idsOf, planner, tally } from './support.js';

beforeEach(muteWarnings);

const tags = { batch: '7' };
const dependents = true;

/** The call's result, once its dry run has given the same. */
async function told(client, call: string, filter: object, options = {}) {
  const forecast = await client[call](filter, { ...options, dryRun: true });
  const result = await client[call](filter, options);
  expect(forecast).toEqual(result);
  return result;
}

const day = workflow('day').step('convert', ({ rate }) => ({ dollars: rate }));
const plain = workflow('plain').waitForWorkflow('of', { resultKey: 'day' });
/** It can go back to its last pass only. */
const looping = workflow('looping')
  .step('pick', ({ days, at = 0 }) => ({ of: days[at], at: at + 1 }))
  .waitForWorkflow('of', { resultKey: 'day' })
  .step('add', ({ day, total = 0 }) => ({ total: total + day.dollars }))
  .repeatUntil('pick', ({ days, at }) => at === days.length);

function shop() {
  const charges: number[] = [];
  const charge = workflow('charge').step('work', ({ cents }) => void charges.push(cents));
  const order = workflow('order')
    .step('check', () => {})
    .runWorkflow(charge, { name: 'pay' })
    .step('work', () => {});
  return { charges, charge, order };
}

describe('the result of a bulk call', () => {
  test('names each match that is skipped, with what the single call would say', async () => {
    await using engine = await createTestEngine();
    const { flow, mend } = flaky();
    const undone = workflow('undone', { compensateOnFailure: true })
      .step('book', () => {}, { compensate: () => {} })
      .step('pay', () => Promise.reject(new NonRetryableError('No')));
    for (const one of [done, held, flow, undone]) await engine.dispatch(one, {}, { id: one.name, tags });
    await engine.runUntilIdle();
    mend();
    const skipped = (...pairs: string[]) =>
      pairs.map((pair) => ({ id: pair.split(' ')[0], code: pair.split(' ')[1] }));
    expect(await told(engine, 'retryMany', { tags })).toEqual(
      tally(4, 1, { refusals: skipped('undone compensated', 'done not_failed', 'held not_failed') }),
    );
    await engine.runUntilIdle();
    expect(await told(engine, 'rerunMany', { tags }, { from: 'work' })).toEqual(
      tally(4, 2, { refusals: skipped('undone compensated', 'held not_finished') }),
    );
    await engine.runUntilIdle();
    expect(await told(engine, 'cancelMany', { tags })).toEqual(
      tally(4, 1, {
        refusals: skipped('done already_finished', 'flaky already_finished', 'undone already_finished'),
      }),
    );
  });

  test('lists the first 100 and counts all', async () => {
    const { sim, engine } = await simulate();
    const ids = await dispatchMany(engine, done, 130);
    await sim.idle();
    expect(await told(engine, 'rerunMany', { workflow: done }, { from: 'typo' })).toEqual(
      tally(130, 0, { refusals: ids.slice(0, 100).map((id) => ({ id, code: 'no_history' })) }),
    );
  });

  test('names a match whose schema refuses the input', async () => {
    const { sim, engine } = await simulate();
    const validate = async (value) => (value.n > 0 ? { value } : { issues: [{ message: 'Too small' }] });
    const input = { '~standard': { version: 1, vendor: 'test', validate } };
    await engine.dispatch(
      workflow('strict', { input }).step('work', () => {}),
      { n: 1 },
      { id: 's', tags },
    );
    await sim.idle();
    expect(await told(engine, 'rerunMany', { tags }, { input: { n: 0 } })).toEqual(
      tally(1, 0, { refusals: [{ id: 's', code: 'invalid_input' }] }),
    );
  });

  test.each(['engine', 'connection'])('counts the runs that its options reach (%s)', async (name) => {
    const { flow } = flaky();
    const place = await site(flow, follower, planner, day, plain);
    const { engine } = place;
    await engine.dispatch(flow, {}, { id: 'top' });
    for (const [id, on] of Object.entries({ upper: 'top', middle: 'upper', lower: 'middle' }))
      await until(engine, await engine.dispatch(follower, { on: [on] }, { id }), 'failed');
    for (const [options, alsoChanged] of [
      [{ dependents }, 1],
      [{ dependencies: true }, 2],
      [{ dependencies: true, dependents }, 3],
    ] as const) {
      expect(await told(place[name], 'retryMany', { idContains: 'middle' }, options)).toEqual(
        tally(1, 1, { alsoChanged }),
      );
      for (const id of ['top', 'upper', 'middle', 'lower']) await until(engine, id, 'failed');
    }

    await engine.result(await engine.dispatch(planner, { items: [{}, {}, {}] }, { id: 'p' }));
    expect(await told(place[name], 'cancelMany', { workflow: planner }, { descendants: true })).toEqual(
      tally(1, 0, { alsoChanged: 3, refusals: [{ id: 'p', code: 'already_finished' }] }),
    );

    for (const id of ['d1', 'd2']) await engine.dispatch(day, { rate: 1 }, { id });
    await engine.result(await engine.dispatch(plain, { of: 'd2' }));
    await engine.result(await engine.dispatch(looping, { days: ['d1', 'd2'] }));
    expect(await told(place[name], 'rerunMany', { workflow: day }, { dependents })).toEqual(
      tally(2, 1, { alsoChanged: 2, refusals: [{ id: 'd1', code: 'no_history' }] }),
    );
  });

  test('counts a descendant once, also if it goes with its parent or matches', async () => {
    const { sim, engine } = await simulate();
    const top = workflow('top').runWorkflow(workflow('middle').runWorkflow(held));
    await engine.dispatch(top);
    await sim.idle();
    const filter = { status: 'waiting_for_workflows' };
    expect(await told(engine, 'cancelMany', filter, { descendants: true })).toEqual(
      tally(2, 2, { alsoChanged: 1 }),
    );
  });
});

describe('a match is skipped', () => {
  test('if a dependent cannot go back, however far down, and no other is', async () => {
    const { sim, engine } = await simulate();
    const days = names('d', 5);
    for (const id of days) await engine.dispatch(day, { rate: 9 }, { id });
    const relay = plain.step('pass on', ({ day }) => ({ dollars: day.dollars }));
    await engine.dispatch(relay, { of: 'd0' }, { id: 'relay' });
    await engine.dispatch(looping, { days: ['relay', 'd1', 'd2', 'd3'] }, { id: 'report' });
    await sim.idle();
    const refusals = ['d0', 'd1', 'd2'].map((id) => ({ id, code: 'no_history' }));
    expect(await told(engine, 'rerunMany', { workflow: day }, { patch: { rate: 1 }, dependents })).toEqual(
      tally(5, 2, { alsoChanged: 1, refusals }),
    );
    await sim.idle();
    const dollars = await Promise.all(
      [...days, 'relay'].map(async (id) => (await engine.result(id)).dollars),
    );
    expect(dollars).toEqual([9, 9, 9, 1, 1, 9]);
    expect(await engine.result('report')).toMatchObject({ total: 28 });
  });

  test('if a dependent has been undone, unless that one matches and starts again', async () => {
    const { sim, engine } = await simulate();
    const saga = workflow('saga', { compensateOnFailure: true })
      .step('book', () => {}, { compensate: () => {} })
      .waitForWorkflow('of', { resultKey: 'day' })
      .step('check', ({ day }) => (day.dollars > 1 ? Promise.reject(new NonRetryableError('No')) : {}));
    await engine.dispatch(day, { rate: 9 }, { id: 'd', tags });
    await engine.dispatch(saga, { of: 'd' }, { id: 'saga', tags });
    await sim.idle();
    const options = { patch: { rate: 1 }, dependents };
    expect(await told(engine, 'rerunMany', { workflow: day }, options)).toEqual(
      tally(1, 0, { refusals: [{ id: 'd', code: 'compensated' }] }),
    );
    expect(await told(engine, 'rerunMany', { tags }, options)).toEqual(tally(2, 2));
    expect(await engine.result('saga')).toMatchObject({ day: { dollars: 1 } });
  });

  test('if a dependent is damaged', async () => {
    const { sim, engine: first } = await simulate();
    for (const id of ['d1', 'd2']) await first.dispatch(day, { rate: 9 }, { id });
    await first.dispatch(plain, { of: 'd1' }, { id: 'bad' });
    await sim.idle();
    sim.disk.apply(new Map([['run/bad', sim.rows.get('run/bad').slice(1)]]));
    expect(
      await told(await sim.open(day, plain), 'rerunMany', { idContains: 'd', workflow: day }, { dependents }),
    ).toEqual(tally(2, 1, { refusals: [{ id: 'd1', code: 'store_corrupt' }] }));
  });

  test.each([
    ['dependents', 'flaky'],
    ['dependencies', 'follower'],
  ])('if one of its %s cannot be retried', async (option, name) => {
    const { flow } = flaky();
    const { sim, engine: first } = await simulate();
    await first.dispatch(flow, {}, { id: 'flaky' });
    await first.dispatch(follower, { on: ['flaky'] }, { id: 'follower' });
    await sim.idle();
    const engine = await sim.open(name === 'flaky' ? flow : follower);
    expect(await told(engine, 'retryMany', { workflow: name }, { [option]: true })).toEqual(
      tally(1, 0, { refusals: [{ id: name, code: 'unknown_workflow' }] }),
    );
  });
});

test('a dependent that becomes unfit during the call is listed', async () => {
  const sim = new Simulation();
  sim.clock.batchSize = 2;
  const engine = await sim.open(day);
  const saga = workflow('saga')
    .step('book', () => {}, { compensate: () => {} })
    .waitForWorkflow('of')
    .step('pay', () => Promise.reject(new NonRetryableError('No')));
  for (const id of names('d', 40)) await engine.dispatch(day, { rate: 9 }, { id });
  await engine.dispatch(saga, { of: 'd39' }, { id: 'saga' });
  await sim.idle();
  engine.on('retried', ({ id }) => id === 'd0' && engine.compensate('saga'));
  expect(await engine.rerunMany({ workflow: day }, { dependents })).toEqual(
    tally(40, 40, { refusals: [{ id: 'saga', code: 'compensated' }] }),
  );
  expectSound(sim);
});

describe('rerunMany of parents and their children', () => {
  test.each([{}, { dependents }, { input: { cents: 1 } }])(
    'charges each order once (%o)',
    async (options) => {
      const { charges, order } = shop();
      const { sim, engine } = await simulate();
      for (const cents of [1, 2, 3]) await engine.dispatch(order, { cents }, { tags });
      // The children that one call has replaced match the next.
      for (const call of [1, 2, 3]) {
        await sim.idle();
        charges.length = 0;
        const children = (await idsOf(engine, { workflow: 'charge' })).reverse();
        expect(await told(engine, 'rerunMany', { tags }, options)).toEqual(
          tally(3 + 3 * call, 3, { refusals: children.map((id) => ({ id, code: 'replaced' })) }),
        );
        await sim.idle();
        expect(charges).toHaveLength(3);
      }
      expect(await engine.rerunMany({ workflow: 'charge' })).toMatchObject({ changed: 3, skipped: 9 });
      await sim.idle();
      expect(charges).toHaveLength(6);
      expectSound(sim);
    },
  );

  /** How many charges the call leads to, for one run of the workflow. */
  async function chargesAfter(build, filter: object, options = {}) {
    const parts = shop();
    const { sim, engine } = await simulate({ workflows: [parts.charge] });
    await engine.dispatch(day, { rate: 1 }, { id: 'rates', tags });
    await engine.dispatch(build(parts), { cents: 1, of: 'rates', items: [{ cents: 1 }] }, { tags });
    await sim.idle();
    const counts = [];
    for (const _ of [1, 2]) {
      parts.charges.length = 0;
      await told(engine, 'rerunMany', filter, options);
      await sim.idle();
      counts.push(parts.charges.length);
    }
    expectSound(sim);
    return counts;
  }

  test('reruns a child whose parent goes back to a later step', async () => {
    expect(await chargesAfter(({ order }) => order, { tags }, { from: 'work' })).toEqual([1, 1]);
  });

  test('leaves a grandchild', async () => {
    expect(await chargesAfter(({ order }) => workflow('top').runWorkflow(order), { tags })).toEqual([1, 1]);
  });

  test('leaves children that nothing waits for', async () => {
    const build = ({ charge }) => workflow('top').startWorkflows('items', charge);
    expect(await chargesAfter(build, { tags })).toEqual([1, 1]);
  });

  test("leaves a script's child", async () => {
    const build = ({ charge }) =>
      workflow('top').script('body', async (_, run) => void (await run.runWorkflow('pay', charge, {})));
    expect(await chargesAfter(build, { tags }, { dependents })).toEqual([1, 1]);
  });

  test('leaves the later child of a parent that goes back as a dependent', async () => {
    const build = ({ charge }) =>
      workflow('top')
        .step('check', () => {})
        .runWorkflow(charge, { name: 'deposit' })
        .runWorkflow(charge, { name: 'rest' });
    expect(await chargesAfter(build, { workflow: 'charge' }, { dependents })).toEqual([2, 2]);
  });

  test('leaves a child that also depends on a match', async () => {
    const build = ({ charges }) =>
      workflow('top').runWorkflow(plain.step('work', () => void charges.push(1)));
    expect(await chargesAfter(build, { tags }, { dependents })).toEqual([1, 1]);
  });

  test('leaves a child that is only a dependent, if its parent is one too', async () => {
    const build = ({ charges }) =>
      workflow('top')
        .waitForWorkflow('of')
        .runWorkflow(plain.step('work', () => void charges.push(1)));
    expect(await chargesAfter(build, { workflow: day }, { dependents })).toEqual([1, 1]);
  });

  test('takes such a child along if another run has used its result', async () => {
    const { sim, engine } = await simulate();
    await engine.dispatch(day, { rate: 9 }, { id: 'rates', tags });
    await engine.dispatch(workflow('top').runWorkflow(plain), { of: 'rates' }, { id: 'top', tags });
    await sim.idle();
    const [child] = await idsOf(engine, { parentId: 'top' });
    await engine.dispatch(plain, { of: child }, { id: 'outsider' });
    await sim.idle();
    await told(engine, 'rerunMany', { tags }, { patch: { rate: 1 }, dependents });
    await sim.idle();
    expect(await engine.result('outsider')).toMatchObject({ day: { day: { dollars: 1 } } });
  });

  test('reruns the child of a parent that is skipped', async () => {
    const build = ({ charge }) => workflow('top').runWorkflow(charge).waitForSignal('go');
    expect(await chargesAfter(build, { tags })).toEqual([1, 1]);
  });
});

describe('after a crash at any commit', () => {
  async function mixedRuns() {
    const { charge, order } = shop();
    const workflows = [order, charge, day, plain, looping];
    const sim = new Simulation();
    sim.clock.batchSize = 2;
    const engine = await sim.open(...workflows);
    for (const id of ['o1', 'o2', 'o3']) await engine.dispatch(order, { cents: 1 }, { id, tags });
    for (const id of ['d1', 'd2']) await engine.dispatch(day, { rate: 9 }, { id, tags });
    await engine.dispatch(looping, { days: ['d1', 'd2'] }, { id: 'report' });
    await sim.idle();
    const all = await idsOf(engine);
    const sentBack = async () => {
      const next = await sim.open(...workflows);
      expect([...sim.keys('sweep/'), ...sim.keys('match/')]).toEqual([]);
      const timelines = await Promise.all(all.map((id) => next.timeline(id)));
      return all
        .flatMap((id, at) => timelines[at].flatMap(({ type }) => (type === 'retried' ? id : [])))
        .sort();
    };
    return { sim, sentBack, call: () => engine.rerunMany({ tags }, { dependents }) };
  }
  const expected = ['d2', 'o1', 'o2', 'o3', 'report'];

  test('the same runs go back, once each', async () => {
    let commit = 2;
    for (; ; commit++) {
      const { sim, call, sentBack } = await mixedRuns();
      const hasCrashed = await crashAt(sim, commit, call);
      expect(await sentBack()).toEqual(expected);
      if (!hasCrashed) break;
    }
    expect(commit).toBeGreaterThan(4);
  });

  test('a call that format 2 stored is finished', async () => {
    let commit = 2;
    for (; ; commit++) {
      const { sim, call, sentBack } = await mixedRuns();
      const hasCrashed = await crashAt(sim, commit, call);
      for (const key of sim.keys('sweep/')) {
        const { isPlanned, alsoChanged, refusals, ...intent } = decodeRow(key, sim.rows.get(key)) as Record<
          string,
          unknown
        >;
        sim.disk.apply(new Map([[key, encodeRow(key, intent)]]));
      }
      const newLists = sim.keys('match/').filter((key) => /^match\/\w+[*-]/.test(key));
      sim.disk.apply(new Map(newLists.map((key) => [key, undefined])));
      expect(await sentBack()).toEqual(expected);
      if (!hasCrashed) break;
    }
  });
});
