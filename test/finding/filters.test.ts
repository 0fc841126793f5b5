import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { site } from '../connect/support.js';
import { dispatchMany, HOUR, meter, muteWarnings, names } from '../scheduling/support.js';
import { START } from '../support/manual-clock.js';
import { simulate } from '../support/simulation.js';
import { rejection, until } from '../support/until.js';
import { done, expectSound, flaky, follower, held, idsOf, planner } from './support.js';

const hour = (count: number) => new Date(START + count * HOUR);

test('tags are shown, inherited by children, and found in combination', async () => {
  await using engine = await createTestEngine();
  await engine.dispatch(planner, { items: [{}, {}] }, { id: 'p', tags: { customer: 'c-17', plan: 'pro' } });
  await engine.dispatch(done, {}, { id: 'd', tags: { customer: 'c-17' } });
  await engine.dispatch(done, {}, { id: 'lookalike', tags: { customerc: '-17', customer: 'c-170' } });
  const children = (await engine.result('p')).ids.toReversed();
  await engine.runUntilIdle();

  expect((await engine.list({ parentId: 'p' })).runs).toMatchObject(
    children.map((id) => ({ id, tags: { customer: 'c-17', plan: 'pro' }, waitType: 'signal' })),
  );
  expect(await idsOf(engine, { tags: { customer: 'c-17' }, limit: 1 })).toEqual(['d', ...children, 'p']);
  expect(await idsOf(engine, { tags: { customer: 'c-17', plan: 'pro' } })).toEqual([...children, 'p']);
  expect(await idsOf(engine, { tags: { plan: 'pro' }, status: 'completed' })).toEqual(['p']);
  expect(await idsOf(engine, { tags: { constructor: 'x' } })).toEqual([]);
});

test('dependencies are found both ways, during a wait and after it', async () => {
  const { sim, engine } = await simulate();
  const script = workflow('script').script('main', (_, run) => run.waitForWorkflows('both', ['a', 7]));
  for (const id of ['a', 7, 'other']) await engine.dispatch(held, {}, { id });
  await engine.dispatch(follower, { on: [7, 'a'] }, { id: 'f' });
  await engine.dispatch(script, {}, { id: 's' });
  await engine.dispatch(follower, { on: ['later'] }, { id: 'early' });
  const check = async () => {
    await sim.idle();
    expect(await idsOf(engine, { dependsOn: 7, limit: 1 })).toEqual(['s', 'f']);
    expect(await idsOf(engine, { dependsOn: 'later' })).toEqual(['early']);
    for (const dependencyOf of ['f', 's'])
      expect(await idsOf(engine, { dependencyOf, limit: 1 })).toEqual(['7', 'a']);
    for (const dependencyOf of ['early', 'nobody']) expect(await idsOf(engine, { dependencyOf })).toEqual([]);
    expectSound(sim);
  };
  await check();
  expect(await idsOf(engine, { waitType: 'workflow' })).toEqual(['early', 's', 'f']);
  for (const id of ['a', 7]) await engine.signal(id, 'go');
  await check();
  expect(await idsOf(engine, { waitType: 'workflow' })).toEqual(['early']);
});

describe('waitType', () => {
  test('finds a script by any of its open gates, across a crash', async () => {
    const script = workflow('script').script('main', async (_, run) => {
      await Promise.all([run.waitForSignal('go'), run.waitForApproval('ok'), run.waitForInput('form')]);
    });
    const { sim, engine: first } = await simulate();
    await first.dispatch(script, {}, { id: 's' });
    await sim.idle();
    const engine = await sim.open(script);
    for (const waitType of ['signal', 'approval', 'input', ['approval', 'input']])
      expect((await engine.list({ waitType })).runs).toMatchObject([{ id: 's', waitType: 'signal' }]);
    expect(await idsOf(engine, { waitType: ['decision', 'workflow'] })).toEqual([]);
    await engine.approve('s');
    await sim.idle();
    expect(await idsOf(engine, { waitType: 'approval' })).toEqual([]);
    expect(sim.keys('gate/')).toHaveLength(1);
    await engine.cancel('s');
    expect(sim.keys('gate/')).toEqual([]);
    expectSound(sim);
  });

  test('follows a declared gate through a pause and deploys', async () => {
    muteWarnings();
    const asking = workflow('ask').waitForApproval({ name: 'check' });
    const { sim, engine: first } = await simulate();
    await first.dispatch(asking, {}, { id: 'a' });
    await first.pause('a');
    expect((await first.list({ waitType: 'approval' })).runs).toMatchObject([
      { id: 'a', waitType: 'approval' },
    ]);
    expect(await idsOf(await sim.open(), { waitType: 'approval' })).toEqual([]);
    const engine = await sim.open(workflow('ask').waitForDecision({ name: 'check' }));
    expect(await idsOf(engine, { waitType: 'approval' })).toEqual([]);
    expect(await idsOf(engine, { waitType: 'decision' })).toEqual(['a']);
    expectSound(sim);
  });
});

test('a finish is found at its time, and a retry moves it', async () => {
  const { flow, mend } = flaky();
  const { sim, engine } = await simulate();
  await engine.dispatch(flow, {}, { id: 'Größe-1' });
  await sim.advance(HOUR);
  const failed = { errorCode: 'step_failed', idContains: 'gRÖß', finishedBefore: hour(1) };
  expect((await engine.list(failed)).runs).toMatchObject([{ finishedAt: hour(0) }]);
  expect(await idsOf(engine, { errorCode: ['rejected'] })).toEqual([]);
  mend();
  await engine.retry('Größe-1');
  await sim.advance(HOUR);
  expect(await idsOf(engine, { finishedBefore: hour(1) })).toEqual([]);
  expect((await engine.list({ finishedAfter: hour(1) })).runs).toMatchObject([{ finishedAt: hour(1) }]);
});

test('any mix of filters gives what filtering all runs would, whatever the wall clock did', async () => {
  const { sim, engine } = await simulate();
  const [moves] = fc.sample(fc.array(fc.nat(40), { minLength: 120, maxLength: 120 }), {
    seed: 1,
    numRuns: 1,
  });
  const parked = [];
  for (const [turn, move] of moves.entries()) {
    sim.clock.now = hour(move === 0 ? 90_000 : move < 4 ? move : turn / 3).getTime();
    const ids = names(`${turn}-`, 10);
    const flow = move % 3 === 0 ? held : done;
    await Promise.all(ids.map((id, n) => engine.dispatch(flow, {}, { id, tags: { n: `${n % 4}` } })));
    if (flow === held) parked.push(...ids);
    if (move % 2 === 0 && parked.length > 0) await engine.cancel(parked.splice(move % parked.length, 1)[0]);
    await sim.idle();
  }
  sim.clock.now = hour(3).getTime();
  expect((await engine.prune({ olderThan: 0 })).pruned).toBeGreaterThan(0);
  expectSound(sim);
  const { runs } = await engine.list({ limit: 10_000 });
  const time = fc.nat(42).map(hour);
  const filters = fc.record(
    {
      ...{ createdAfter: time, createdBefore: time, finishedAfter: time, finishedBefore: time },
      status: fc.constantFrom('completed', 'cancelled', 'waiting_for_signal'),
      tags: fc.record({ n: fc.constantFrom('0', '3') }),
      idContains: fc.constantFrom('1', '-7'),
    },
    { requiredKeys: [] },
  );
  let found = 0;
  for (const all of fc.sample(filters, { seed: 2, numRuns: 120 })) {
    const filter = Object.fromEntries(
      fc.sample(fc.shuffledSubarray(Object.entries(all)), { seed: found, numRuns: 1 })[0].slice(0, 3),
    );
    const wanted = runs.filter(
      (run) =>
        !(run.createdAt < filter.createdAfter || run.createdAt >= filter.createdBefore) &&
        (!filter.finishedAfter || run.finishedAt >= filter.finishedAfter) &&
        (!filter.finishedBefore || run.finishedAt < filter.finishedBefore) &&
        run.status === (filter.status ?? run.status) &&
        run.tags.n === (filter.tags ?? run.tags).n &&
        run.id.includes(filter.idContains ?? ''),
    );
    expect(await idsOf(engine, { ...filter, limit: 150 }), JSON.stringify(filter)).toEqual(
      wanted.map(({ id }) => id),
    );
    found += wanted.length + 1;
  }
  expect(found).toBeGreaterThan(10_000);
});

test('the indexes read no unrelated run, and pruning leaves none of their rows', async () => {
  const asking = workflow('ask').waitForApproval();
  const { sim, engine } = await simulate();
  await engine.dispatch(planner, { items: [{}] }, { id: 'p', tags: { a: 'b' } });
  await engine.dispatch(follower, { on: ['p'] }, { id: 'f' });
  await engine.dispatch(asking, {}, { id: 'gate' });
  await sim.advance(HOUR);
  await dispatchMany(engine, held, 600);
  await dispatchMany(engine, done, 600);
  await sim.advance(HOUR);
  await engine.cancel('held300');
  const used = meter(sim);
  for (const [filter, count] of [
    [{ tags: { a: 'b' } }, 2],
    [{ parentId: 'p' }, 1],
    [{ dependsOn: 'p' }, 1],
    [{ dependencyOf: 'f' }, 1],
    [{ waitType: 'approval' }, 1],
    [{ createdBefore: hour(1) }, 4],
    [{ finishedAfter: hour(2) }, 1],
  ]) {
    used.rowsRead = 0;
    expect(await idsOf(engine, filter)).toHaveLength(count);
    // Rows of the indexes count too: a first page for each status.
    expect(used.rowsRead, JSON.stringify(filter)).toBeLessThan(100);
  }
  await engine.cancelMany({ status: 'waiting_for_signal' });
  await engine.prune({ olderThan: 0 });
  expect(sim.keys().filter((key) => !/^(format|head|plan|queue)/.test(key))).toEqual([]);
});

test('a scan lets other work go first, on an engine and on a connection', async () => {
  const { engine, connection } = await site(held);
  await dispatchMany(engine, held, 2500);
  await until(engine, 'held2499', 'waiting_for_signal');
  for (const client of [engine, connection]) {
    let turns = 0;
    let page: unknown;
    const scan = client.list({ idContains: 'HELD0' }).then((found) => (page = found));
    for (; !page; turns++) await new Promise(setImmediate);
    expect((await scan).runs).toMatchObject([{ id: 'held0' }]);
    expect(turns).toBeGreaterThan(1);
  }
  const cutShort = rejection(connection.list({ idContains: 'none' }));
  await connection.close();
  expect((await cutShort).code).toBe('engine_closed');
});

test.each([
  [{ tags: { a: 1 } }, '"tags" must be an object of up to 32 strings'],
  [{ parentId: '' }, '"parentId" must be an id'],
  [{ waitType: 'gate' }, '"waitType" must be one of workflow, signal'],
  [{ createdAfter: '2026-12-01' }, '"createdAfter" must be a valid Date'],
  [{ finishedBefore: new Date(Number.NaN) }, '"finishedBefore" must be a valid Date'],
  [{ tag: { a: 'b' } }, 'unknown option "tag"'],
])('list refuses %o', async (options, message) => {
  const { engine } = await simulate();
  expect(await rejection(engine.list(options))).toMatchObject({
    code: 'invalid_argument',
    message: expect.stringContaining(message),
  });
});

test.each([[{ a: 1 }], [{ '': 'b' }], [['a']], [Object.fromEntries(names('k', 33).map((key) => [key, '']))]])(
  'dispatch refuses bad tags (%#)',
  async (tags) => {
    const { engine } = await simulate();
    expect((await rejection(engine.dispatch(done, {}, { tags }))).message).toContain('option "tags"');
  },
);
