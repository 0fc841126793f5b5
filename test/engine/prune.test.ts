import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { defineJobs } from '../support/jobs.js';
import { simulate } from '../support/simulation.js';
import { codeOf, failure, parked, until } from '../support/until.js';

const HOUR = 3_600_000;
const empty = workflow('empty');
const link = workflow('link').waitForWorkflow('on');
const idsIn = async (engine) => (await engine.list({ limit: 1000 })).runs.map(({ id }) => id).sort();

async function setUp(workflows = [], options = {}) {
  const { job, jobsOn } = defineJobs();
  const all = [job, empty, link, ...workflows];
  const { sim, engine } = await simulate({ ...options, workflows: all });
  /** Prunes what finished over an hour ago, and gives the ids that are left. */
  const left = async (on = engine) => {
    await on.prune({ olderThan: '1h' });
    return idsIn(on);
  };
  return { sim, engine, jobs: jobsOn(engine), left, reopen: () => sim.open(...all) };
}

describe('prune', () => {
  test('deletes completed, failed and cancelled runs, and no unfinished one', async () => {
    const { sim, engine, jobs, reopen } = await setUp();
    await jobs.start('done', 'broke', 'dropped', 'open');
    await jobs.complete('done');
    await jobs.fail('broke');
    await engine.cancel('dropped');
    await parked(engine, await engine.dispatch(link, { on: 'open' }, { id: 'parked' }));
    await sim.advance(2 * HOUR);
    expect(await engine.prune({ olderThan: '1h' })).toEqual({ pruned: 3 });
    expect(await engine.status('done')).toBeUndefined();
    expect(await codeOf(engine.result('done'))).toBe('unknown_run');
    expect(await codeOf(engine.retry('broke'))).toBe('unknown_run');
    expect(await idsIn(await reopen())).toEqual(['open', 'parked']);
  });

  test('counts age from the finish, not from the dispatch', async () => {
    const { sim, jobs, left } = await setUp();
    await jobs.start('slow', 'quick');
    await jobs.complete('quick');
    await sim.advance(2 * HOUR);
    await jobs.complete('slow');
    await sim.advance(HOUR - 1);
    expect(await left()).toEqual(['slow']);
    await sim.advance(2);
    expect(await left()).toEqual([]);
  });

  test.each([[undefined], [{}], [{ olderThan: 'long ago' }], [{ olderThan: -1 }], [{ before: 0 }]])(
    'refuses %j and deletes nothing',
    async (options) => {
      const { engine } = await setUp();
      await engine.result(await engine.dispatch(empty, {}, { id: 'a' }));
      expect(await codeOf(engine.prune(options))).toBe('invalid_argument');
      expect(await idsIn(engine)).toEqual(['a']);
    },
  );

  test('keeps what a parked run waits for, also after a crash, until that run goes on', async () => {
    const waiter = workflow('waiter').waitForWorkflows('ids', { resultKey: 'got' });
    const { sim, engine, jobs, left, reopen } = await setUp([waiter]);
    await jobs.start('early', 'late');
    await jobs.complete('early');
    await parked(engine, await engine.dispatch(waiter, { ids: ['early', 'late'] }, { id: 'waiter' }));
    await sim.advance(2 * HOUR);
    expect(await left()).toEqual(['early', 'late', 'waiter']);
    const next = await reopen();
    expect(await left(next)).toEqual(['early', 'late', 'waiter']);
    jobs.gate('late').open({});
    expect((await next.result('waiter')).got).toEqual({ early: { from: 'early' }, late: {} });
    expect(await left(next)).toEqual(['late', 'waiter']);
  });

  test.each([1, 40])('keeps the %i results that a failed script needs for its retry', async (count) => {
    const early = Array.from({ length: count }, (_, index) => `early${index}`);
    const script = workflow('script').script('think', async (_, run) => {
      await run.waitForWorkflows('first', ['used']);
      return { got: Object.keys(await run.waitForWorkflows('second', [...early, 'late'])) };
    });
    const { sim, engine, jobs, left, reopen } = await setUp([script]);
    for (const id of ['used', ...early]) await engine.dispatch(empty, {}, { id });
    await jobs.start('late');
    await parked(engine, await engine.dispatch(script, {}, { id: 'script' }));
    await sim.advance(2 * HOUR);
    await jobs.fail('late');
    await failure(engine, 'script');
    const next = await reopen();
    expect(await left(next)).toEqual([...early, 'late', 'script'].sort());
    await next.retry('script', { dependencies: true });
    jobs.gate('late').open({});
    expect(await next.result('script')).toEqual({ got: [...early, 'late'] });
    expect(await left(next)).toEqual(['late', 'script']);
  });

  test('keeps what a later step names literally, but not an id that lies in state', async () => {
    const gate = new Gate();
    const flow = workflow('flow')
      .step('hold', gate.handler)
      .waitForWorkflow({ id: 'named' })
      .waitForWorkflow('on');
    const { sim, engine, left } = await setUp([flow]);
    for (const id of ['named', 'lying']) await engine.dispatch(empty, {}, { id });
    await engine.dispatch(flow, { on: 'lying' }, { id: 'flow' });
    await sim.advance(2 * HOUR);
    expect(await left()).toEqual(['flow', 'named']);
    gate.open();
    expect((await failure(engine, 'flow')).dependencies).toEqual([{ id: 'lying', status: 'missing' }]);
  });

  test.each([
    ['is unfinished', () => {}, 3],
    ['failed', (gate) => gate.fail(), 3],
    ['completed', (gate) => gate.open(), 1],
    ['was cancelled', (_, engine) => engine.cancel('parent'), 1],
  ])('old children of a kept parent that %s', async (_, finish, count) => {
    const gate = new Gate();
    const parent = workflow('parent', { maxAttempts: 1 })
      .startWorkflows('xs', empty)
      .step('hold', gate.handler);
    const { sim, engine, left } = await setUp([parent]);
    await engine.dispatch(parent, { xs: [1, 2] }, { id: 'parent' });
    await sim.advance(2 * HOUR);
    await finish(gate, engine);
    await sim.idle();
    expect(await left()).toHaveLength(count);
  });

  test('a child outlives its pruned parent with the state it inherited', async () => {
    const parent = workflow('parent').startWorkflows('xs', 'job');
    const { sim, engine, jobs, left, reopen } = await setUp([parent]);
    const { startedWorkflowIds } = await engine.result(
      await engine.dispatch(parent, { xs: [1, 2], topic: 't' }),
    );
    const [first, second] = startedWorkflowIds;
    await jobs.complete(first);
    await sim.advance(2 * HOUR);
    expect(await left()).toEqual([second]);
    const next = await reopen();
    jobs.gate(second).open();
    expect(await next.result(second)).toEqual({ topic: 't', item: 2, startItemIndex: 1 });
  });

  test('a sibling that finishes after its failed parent was pruned does no harm', async () => {
    const parent = workflow('parent').startAgents('xs', 'job').waitForAgents();
    const { sim, engine, jobs, left } = await setUp([parent]);
    const { id, waitingFor } = await parked(engine, await engine.dispatch(parent, { xs: [1, 2] }));
    await jobs.fail(waitingFor[0]);
    await failure(engine, id);
    await sim.advance(2 * HOUR);
    expect(await left()).toEqual([waitingFor[1]]);
    await jobs.complete(waitingFor[1]);
    expect(await engine.status(id)).toBeUndefined();
  });

  describe('a chain of failed runs', () => {
    async function failedChain() {
      const lab = await setUp();
      await lab.jobs.start('0');
      for (const id of [1, 2, 3]) await lab.engine.dispatch(link, { on: id - 1 }, { id });
      await lab.jobs.fail('0');
      await failure(lab.engine, '3');
      await lab.sim.advance(2 * HOUR);
      return lab;
    }

    test('goes as a whole once all of it is old', async () => {
      const { engine } = await failedChain();
      expect(await engine.prune({ olderThan: '1h' })).toEqual({ pruned: 4 });
    });

    test('stays as a whole for a recent failure at its end, which can still be retried', async () => {
      const { engine, jobs, left } = await failedChain();
      await failure(engine, await engine.dispatch(link, { on: 3 }, { id: 4 }));
      expect(await left()).toEqual(['0', '1', '2', '3', '4']);
      await engine.retry(4, { dependencies: true });
      await jobs.complete('0');
      expect(await engine.result(4)).toMatchObject({ from: '0' });
    });

    test('stays only upstream of the link that an unfinished run waits for', async () => {
      const { engine, jobs, left } = await failedChain();
      await jobs.start('open');
      const either = workflow('either').waitForWorkflows('ids', { mode: 'any' });
      await parked(engine, await engine.dispatch(either, { ids: [1, 'open'] }, { id: 'either' }));
      expect(await left()).toEqual(['0', '1', 'either', 'open']);
      await engine.cancel('either');
      expect(await left()).toEqual(['either', 'open']);
    });
  });

  test('a pruned id can be dispatched again, with new keys and child ids, and by another workflow', async () => {
    const flow = workflow('flow')
      .step('key', (_, ctx) => ({ key: ctx.idempotencyKey }))
      .startWorkflows('xs', 'job');
    const { sim, engine, left } = await setUp([flow]);
    const live = async () => {
      const result = await engine.result(await engine.dispatch(flow, { xs: [1] }, { id: 'nightly' }));
      await sim.advance(2 * HOUR);
      expect(await left()).not.toContain('nightly');
      return result;
    };
    const [first, second] = [await live(), await live()];
    expect(second.key).not.toBe(first.key);
    expect(await left()).toEqual([...first.startedWorkflowIds, ...second.startedWorkflowIds].sort());
    expect(await left()).toHaveLength(2);
    expect(await engine.result(await engine.dispatch(empty, {}, { id: 'nightly' }))).toEqual({});
  });

  test("a new run under a pruned parent's id does not hold the old children", async () => {
    const parent = workflow('parent').startWorkflows('xs', 'job');
    const { sim, engine, jobs, left } = await setUp([parent]);
    const { startedWorkflowIds } = await engine.result(
      await engine.dispatch(parent, { xs: [1] }, { id: 'p' }),
    );
    await sim.advance(2 * HOUR);
    await left();
    await jobs.start('p');
    await jobs.complete(startedWorkflowIds[0]);
    await sim.advance(2 * HOUR);
    expect(await left()).toEqual(['p']);
  });

  test('leaves no rows behind once everything is pruned', async () => {
    const refuse = (x) => (x === 2 ? JSON.parse('{') : x);
    const flows = [
      workflow('bulky').step('grow', () => ({ text: 'x'.repeat(100_000) })),
      workflow('chatty', { maxAttempts: 70, backoff: 0 }).step('work', () => JSON.parse('{')),
      workflow('items', { maxAttempts: 1 }).forEach('xs', refuse, { concurrency: 1 }),
      workflow('held items').forEach('xs', (x) => (x === 2 ? new Promise(() => {}) : x)),
      workflow('team').startAgents('xs', empty, { groupKey: 'g' }).waitForAgentGroup('g'),
      workflow('literal').waitForWorkflows(['bulky', 'chatty', 'ghost']),
      workflow('stuck').waitForWorkflows(['bulky', 'held items']),
      workflow('backing off', { backoff: '2 days' }).step('work', () => JSON.parse('{')),
    ];
    const { sim, engine, left } = await setUp(flows);
    const before = sim.keys();
    for (const flow of flows) await engine.dispatch(flow, { xs: [1, 2, 3], topic: 't' }, { id: flow.name });
    await sim.idle();
    for (const id of ['stuck', 'held items', 'backing off']) await engine.cancel(id);
    await sim.advance(2 * HOUR);
    expect(await left()).toEqual([]);
    expect(sim.keys()).toEqual(before);
  });

  test('goes through thousands of runs on a real store', async () => {
    const engine = await testEngine();
    const parent = workflow('parent').startAgents('xs', empty).waitForAgents();
    await engine.result(await engine.dispatch(parent, { xs: Array(4500).fill(0) }));
    expect(await engine.prune({ olderThan: 0 })).toEqual({ pruned: 4501 });
    expect(await idsIn(engine)).toEqual([]);
  });
});

describe('retention', () => {
  test('is off by default', async () => {
    const { sim, engine } = await setUp();
    await engine.dispatch(empty, {}, { id: 'a' });
    await sim.advance(24 * 400 * HOUR);
    await until(engine, 'a', 'completed');
  });

  test('prunes by itself, never early, and never what is held', async () => {
    const both = workflow('both').waitForWorkflows(['held', 'open']);
    const { sim, engine, jobs } = await setUp([both], { retention: '1h' });
    await jobs.start('open');
    for (const id of ['held', 'free']) await engine.dispatch(empty, {}, { id });
    await engine.dispatch(both, {}, { id: 'both' });
    await sim.advance(HOUR - 1);
    expect(await idsIn(engine)).toContain('free');
    await sim.advance(HOUR);
    expect(await idsIn(engine)).toEqual(['both', 'held', 'open']);
    await jobs.complete('open');
    await sim.advance(2 * HOUR);
    expect(await idsIn(engine)).toEqual([]);
  });

  test('catches up at open', async () => {
    const { sim, engine, reopen } = await setUp([], { retention: '1h' });
    await engine.result(await engine.dispatch(empty));
    sim.crash();
    await sim.advance(2 * HOUR);
    expect(await idsIn(await reopen())).toEqual([]);
  });
});
