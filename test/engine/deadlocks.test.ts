import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { Store } from '../../src/store/store.js';
import { testEngine } from '../support/engines.js';
import { defineJobs } from '../support/jobs.js';
import { Simulation } from '../support/simulation.js';
import { failure, rejection } from '../support/until.js';

const waiting = (name, options, ofWorkflow) =>
  workflow(name, ofWorkflow).waitForWorkflows('_ids', { name: 'wait', ifMissing: 'wait', ...options });

const waiters = [
  waiting('all'),
  waiting('any', { mode: 'any' }),
  waiting('two', { mode: 'quorum', quorum: 2 }),
  waiting('settled', { mode: 'settled', resultKey: 'got' }),
  waiting('timed', { timeout: '1h', onTimeout: 'continue' }),
  waiting('due', {}, { deadline: '1h' }),
];

async function setUp(...more) {
  const { job, jobsOn } = defineJobs();
  const sim = new Simulation({ workingSet: 1 });
  const lab = {
    sim,
    async reopen() {
      lab.engine = await sim.open(job, ...waiters, ...more);
      lab.jobs = jobsOn(lab.engine);
    },
    /** Each of `ids` is one character. */
    wait: (id, name, ids) => lab.engine.dispatch(name, { _ids: [...ids] }, { id }),
    /** Gives detection its time, and then each run's error code, or else its status. */
    async outcomes() {
      await sim.advance(1500);
      const { runs } = await lab.engine.list();
      return Object.fromEntries(runs.map(({ id, status, error }) => [id, error?.code ?? status]));
    },
    cycleOf: async (id) => (await failure(lab.engine, id)).cycle,
  };
  await lab.reopen();
  return lab;
}

const PARKED = 'waiting_for_workflows';
const LET_DOWN = 'wait_unsatisfiable';

test('on a real clock, a run that waits for itself fails with deadlock', async () => {
  const engine = await testEngine({ workflows: waiters });
  await engine.dispatch('all', { _ids: ['A'] }, { id: 'A' });
  expect(await rejection(engine.result('A'))).toMatchObject({ code: 'deadlock', step: 'wait', cycle: ['A'] });
});

test("the cycle's most recently parked run fails, not a later one that merely waits for the cycle", async () => {
  const { engine, wait, outcomes, cycleOf } = await setUp();
  await wait('B', 'all', 'C');
  await wait('C', 'all', 'A');
  await wait('A', 'all', 'B');
  await wait('D', 'all', 'A');
  expect(await outcomes()).toEqual({ A: 'deadlock', B: LET_DOWN, C: LET_DOWN, D: LET_DOWN });
  expect(await cycleOf('A')).toEqual([...'ABC']);
  expect((await failure(engine, 'B')).rootCause.id).toBe('A');
});

test('what counts is when a run parked, not when it was dispatched', async () => {
  const { engine, wait, outcomes } = await setUp(
    workflow('late').waitForSignal('go').waitForWorkflows('_ids'),
  );
  await wait('A', 'late', 'B');
  await wait('B', 'all', 'A');
  expect(await outcomes()).toEqual({ A: 'waiting_for_signal', B: PARKED });
  await engine.signal('A', 'go');
  expect(await outcomes()).toEqual({ A: 'deadlock', B: LET_DOWN });
});

test.each([
  ['completes', (lab) => lab.jobs.complete('C'), { A: 'completed', B: 'completed', C: 'completed' }],
  ['fails', (lab) => lab.jobs.fail('C'), { A: LET_DOWN, B: 'deadlock', C: 'step_failed' }],
  ['is cancelled', (lab) => lab.engine.cancel('C'), { A: LET_DOWN, B: 'deadlock', C: 'cancelled' }],
])('any(B, C) with B waiting back is no deadlock until C %s', async (_, end, after) => {
  const lab = await setUp();
  await lab.wait('A', 'any', 'BC');
  await lab.wait('B', 'all', 'A');
  expect(await lab.outcomes()).toEqual({ A: PARKED, B: PARKED });
  await lab.jobs.start('C');
  await lab.reopen();
  expect(await lab.outcomes()).toEqual({ A: PARKED, B: PARKED, C: 'running' });
  await end(lab);
  expect(await lab.outcomes()).toEqual(after);
});

test('a quorum that needs the cycle is a deadlock while other dependencies still run', async () => {
  const { jobs, wait, outcomes } = await setUp();
  await jobs.start('C');
  await wait('B', 'all', 'A');
  await wait('A', 'two', 'BC');
  expect(await outcomes()).toEqual({ A: 'deadlock', B: LET_DOWN, C: 'running' });
});

test('a settled wait goes on once the other run of its cycle has been failed', async () => {
  const { wait, outcomes } = await setUp();
  await wait('A', 'settled', 'B');
  await wait('B', 'settled', 'A');
  expect(await outcomes()).toEqual({ A: 'completed', B: 'deadlock' });
});

test('a cycle that a timeout will break is left alone; a deadline hides nothing', async () => {
  const { sim, wait, outcomes } = await setUp();
  await wait('A', 'timed', 'B');
  await wait('B', 'all', 'A');
  await wait('C', 'due', 'C');
  expect(await outcomes()).toEqual({ A: PARKED, B: PARKED, C: 'deadlock' });
  await sim.advance(3_600_000);
  expect(await outcomes()).toMatchObject({ A: 'completed', B: 'completed' });
});

test('a paused run counts as able to complete, until it is resumed', async () => {
  const { engine, wait, outcomes } = await setUp();
  await wait('A', 'all', 'B');
  await engine.pause('A');
  await wait('B', 'all', 'A');
  expect(await outcomes()).toEqual({ A: 'paused', B: PARKED });
  await engine.resume('A');
  expect(Object.values(await outcomes()).sort()).toEqual(['deadlock', LET_DOWN]);
});

test('a blocked run counts as able to complete, until its code is back', async ({ onTestFinished }) => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const lab = await setUp();
  const gone = waiting('gone');
  await lab.wait('A', gone, 'B');
  await lab.reopen();
  await lab.wait('B', 'all', 'A');
  expect(await lab.outcomes()).toEqual({ A: 'blocked', B: PARKED });
  await lab.engine.register(gone);
  expect(Object.values(await lab.outcomes()).sort()).toEqual(['deadlock', LET_DOWN]);
});

test.each(['a crash', 'a close'])(
  'a deadlock that %s kept from being noticed is found after it',
  async (end) => {
    const lab = await setUp();
    await lab.wait('A', 'all', 'B');
    await lab.wait('B', 'all', 'A');
    if (end === 'a close') await lab.engine.close();
    await lab.reopen();
    expect(await lab.outcomes()).toEqual({ A: LET_DOWN, B: 'deadlock' });
  },
);

test.each([false, true])(
  'a deadlock that is only in the journal is found; with a snapshot between, as by a prune: %s',
  async (hasSnapshot) => {
    const lab = await setUp();
    Object.assign(lab.sim.options, { snapshotInterval: 1000 });
    await lab.engine.close();
    await lab.reopen();
    await lab.wait('A', 'all', 'B');
    await lab.wait('B', 'all', 'A');
    lab.sim.crash();
    expect(lab.sim.keys('run/')).toEqual([]);
    if (hasSnapshot) lab.sim.disk.apply(new Store(lab.sim.disk.open()).takeSnapshot());
    await lab.reopen();
    expect(await lab.outcomes()).toEqual({ A: LET_DOWN, B: 'deadlock' });
  },
);

test('a retry that closes the cycle again is a deadlock again', async () => {
  const { engine, wait, outcomes } = await setUp();
  await wait('A', 'all', 'B');
  await wait('B', 'all', 'A');
  await outcomes();
  await engine.retry('A', { dependencies: true });
  expect(Object.values(await outcomes()).sort()).toEqual(['deadlock', LET_DOWN]);
});

test('a child that waits for the parent that runs it is a deadlock', async () => {
  const parent = workflow('parent').runWorkflow('all', { input: () => ({ _ids: ['P'] }) });
  const { engine, outcomes, cycleOf } = await setUp(parent);
  await engine.dispatch(parent, {}, { id: 'P' });
  const { P, ...others } = await outcomes();
  const [child] = Object.keys(others);
  expect([P, await cycleOf(child)]).toEqual([LET_DOWN, [child, 'P']]);
});

test('a long ring is found, and a long chain is left alone', async () => {
  const { engine, sim, cycleOf } = await setUp();
  const ids = Array.from({ length: 300 }, (_, index) => `${index}`);
  const dispatch = (id) => engine.dispatch('all', { _ids: [(Number(id) + 1) % ids.length] }, { id });
  await Promise.all(ids.slice(1).map(dispatch));
  await sim.advance(1500);
  expect((await engine.list({ status: 'failed' })).runs).toEqual([]);
  await dispatch('0');
  await sim.advance(1500);
  expect(await cycleOf('0')).toEqual(ids);
});

test('a deploy in the middle of a search blocks the cycle, which is found when its code is back', async () => {
  const { sim, engine, wait, outcomes } = await setUp();
  await wait('a', 'all', 'b');
  await wait('b', 'all', 'a');
  // This pushes the other two out of memory.
  await wait('c', 'any', 'z');
  await sim.idle();
  vi.spyOn(sim.rows, 'get').mockImplementationOnce((key) => {
    engine.register(workflow('all').step('other', () => {}));
    return sim.rows.get(key);
  });
  expect(await outcomes()).toEqual({ a: 'blocked', b: 'blocked', c: 'waiting_for_workflows' });
  await engine.register(waiters[0]);
  expect(await outcomes()).toMatchObject({ a: 'wait_unsatisfiable', b: 'deadlock' });
});
