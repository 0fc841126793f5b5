import { describe, expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { names } from '../scheduling/support.js';
import { Simulation } from '../support/simulation.js';
import { expectSound, idsOf, tally } from './support.js';

/** Runs of three workflows, each of which adds its `n` to the values of the runs in `on`. */
async function graph(runs: Record<string, [workflow: string, ...on: string[]]>, broken: string[] = []) {
  const world = { ran: [], broken: new Set(broken), failures: 0 };
  const add = (n, got, id) => {
    world.ran.push(id);
    if (world.broken.has(id)) throw new NonRetryableError('Not yet');
    return { value: Object.values<number>(got).reduce((a, b) => a + b, n) };
  };
  const select = ({ value }) => value;
  const declared = (name) =>
    workflow(name)
      .waitForWorkflows('on', { resultKey: '_got', select })
      .step('add', ({ n, _got }, { id }) => add(n, _got, id));
  const script = workflow('script').script('body', async ({ n, on }, run) => {
    const got = await run.waitForWorkflows('all', on, { select });
    return run.step('add', ({ id }) => add(n, got, id));
  });
  const workflows = [declared('match'), declared('other'), script];
  const sim = new Simulation();
  // So that a small graph takes many commits.
  sim.clock.batchSize = 8;
  const engine = await sim.open(...workflows);
  await engine.dispatchMany(
    Object.entries(runs).map(([id, [name, ...on]]) => ({ workflow: name, id, input: { n: 1, on } })),
  );
  await sim.idle();
  world.ran = [];
  world.broken.clear();
  engine.on('failed', () => world.failures++);
  return { sim, engine, world, workflows };
}

/** Newest first, so that the order of creation is of no help. */
function chain(length: number, workflowOf: (index: number) => string) {
  const link = (index) => [`r${index}`, [workflowOf(index), ...(index > 0 ? [`r${index - 1}`] : [])]];
  return Object.fromEntries(Array.from({ length }, (_, index) => link(index)).reverse());
}

const everyThird = (index) => (index % 3 === 0 ? 'match' : 'other');
const dependents = true;

describe('rerunMany with dependents', () => {
  test.each([
    ['match', 'add'],
    ['script', { step: 'body', call: 'add' }],
  ])('a %s that is also a dependent goes back to its wait, with the patch', async (name, from) => {
    const { sim, engine, world } = await graph(chain(3, () => name));
    const result = await engine.rerunMany({ workflow: name }, { from, patch: { n: 10 }, dependents });
    expect(result).toEqual(tally(3, 3));
    await sim.idle();
    expect(await engine.result('r2')).toMatchObject({ value: 30 });
    expect(world.ran).toEqual(['r0', 'r1', 'r2']);
    expectSound(sim);
  });

  test('a match that rests on another through runs that do not match runs once', async () => {
    const { sim, engine, world } = await graph(chain(60, everyThird));
    await engine.rerunMany({ workflow: 'match' }, { patch: { n: 10 }, dependents });
    await sim.idle();
    expect(await engine.result('r59')).toMatchObject({ value: 20 * 10 + 40 });
    expect(world.ran).toHaveLength(60);
  });

  test('a match that lacks the step still goes back as a dependent', async () => {
    const { sim, engine, world } = await graph({ r0: ['match'], r1: ['script', 'r0'], r2: ['match', 'r1'] });
    const options = { from: 'add', patch: { n: 10 }, dependents };
    expect(await engine.rerunMany({ idContains: 'r' }, options)).toMatchObject({
      matched: 3,
      changed: 2,
      skipped: 1,
    });
    await sim.idle();
    expect(await engine.result('r2')).toMatchObject({ value: 21 });
    expect(world.ran).toEqual(['r0', 'r1', 'r2']);
  });
});

describe('retryMany with dependents', () => {
  test.each([
    [{ workflow: 'match' }, 60],
    [{ status: 'failed' }, 61],
  ])('retries a report on many failed runs once, after them all (%o)', async (filter, count) => {
    const days = names('day', 60);
    const runs = Object.fromEntries(days.map((id) => [id, ['match']]));
    const { sim, engine, world } = await graph({ report: ['other', ...days], ...runs }, days);
    expect(await engine.retryMany(filter, { dependents })).toEqual(
      tally(count, count, { alsoChanged: 61 - count }),
    );
    await sim.idle();
    expect(await engine.result('report')).toMatchObject({ value: 61 });
    expect(world.failures).toBe(0);
  });

  test('does not read a report that failed for want of many runs once for each', async () => {
    const days = names('day', 200);
    const first = await graph(Object.fromEntries(days.map((id) => [id, ['match']])), days);
    const { sim, world, workflows } = first;
    await first.engine.dispatch('other', { n: 1, on: days }, { id: 'report' });
    await sim.idle();
    await first.engine.close();
    const engine = await sim.open(...workflows);
    engine.on('failed', () => world.failures++);
    const read = vi.spyOn(sim.rows, 'get');
    await engine.retryMany({ workflow: 'match' }, { dependents });
    await sim.idle();
    const reads = read.mock.calls.filter(([key]) => key === 'run/report').length;
    expect(reads).toBeGreaterThan(0);
    expect(reads).toBeLessThan(20);
    expect(await engine.result('report')).toMatchObject({ value: 201 });
    expect(world.failures).toBe(1);
  });

  test('counts the matches that are downstream of others', async () => {
    const { sim, engine, world } = await graph(chain(7, everyThird), ['r0']);
    expect(await engine.retryMany({ workflow: 'match' }, { dependents })).toEqual(
      tally(3, 3, { alsoChanged: 4 }),
    );
    await sim.idle();
    expect(await engine.result('r6')).toMatchObject({ value: 7 });
    expect(world.failures).toBe(0);
  });

  test('with `dependencies` too, reaches what else has failed because of those', async () => {
    const runs = { a: ['match', 'root'], b: ['other', 'root'], root: ['other'], apart: ['other'] };
    const { sim, engine } = await graph(runs, ['root', 'apart']);
    await engine.retryMany({ workflow: 'match' }, { dependents, dependencies: true });
    await sim.idle();
    expect(await idsOf(engine, { status: 'failed' })).toEqual(['apart']);
  });

  test('leaves the dependents of a match that it passes over', async () => {
    const { sim, workflows } = await graph({ a: ['match'], b: ['other', 'a'] }, ['a']);
    const engine = await sim.open(...workflows.slice(1));
    const before = await engine.timeline('b');
    expect(await engine.retryMany({ workflow: 'match' }, { dependents })).toMatchObject({
      matched: 1,
      changed: 0,
      skipped: 1,
    });
    await sim.idle();
    expect(await engine.timeline('b')).toEqual(before);
  });
});

test.each([
  ['rerunMany', [], { from: 'add', patch: { n: 10 } }, 20 * 10 + 40],
  ['retryMany', ['r0'], {}, 60],
])('%s with dependents is finished after a crash', async (call, broken, options, value) => {
  const outcomes = new Set();
  for (const retriedCount of [1, 25, 59]) {
    const { sim, engine, workflows } = await graph(chain(60, everyThird), broken);
    let count = 0;
    engine.on('retried', () => ++count === retriedCount && sim.crash());
    engine[call]({ workflow: 'match' }, { ...options, dependents }).catch(() => {});
    await sim.idle();
    expectSound(sim);
    outcomes.add(sim.keys('match/').length > 0);
    const next = await sim.open(...workflows);
    expect(await next.result('r59')).toMatchObject({ value });
    expect(sim.keys('match/')).toEqual([]);
  }
  expect(outcomes).toContain(true);
});
