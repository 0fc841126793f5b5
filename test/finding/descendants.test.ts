import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { site } from '../connect/support.js';
import { countsOf, queueLab, range } from '../scheduling/support.js';
import { Simulation, simulate } from '../support/simulation.js';
import { codeOf } from '../support/until.js';
import { crashAt, expectSound, follower, held, idsOf, planner } from './support.js';

const items = (count: number) => range(count).map(() => ({}));
const descendants = true;
const top = workflow('top').startWorkflows('teams', planner, { input: (count) => ({ items: items(count) }) });

test('it reaches through finished runs, and spares the rest', async () => {
  const { sim, engine } = await simulate();
  await engine.dispatch(top, { teams: [2, 3] }, { id: 'root' });
  await engine.dispatch(planner, { items: items(1) });
  await sim.idle();
  expect(await codeOf(engine.cancel('root'))).toBe('already_finished');
  await engine.cancel('root', { descendants });
  expect(await countsOf(engine, 'held')).toEqual({ cancelled: 5, waiting_for_signal: 1 });
  expect((await engine.status('root')).status).toBe('completed');
  expect(await codeOf(engine.cancel('nobody', { descendants }))).toBe('unknown_run');
  expect(await codeOf(engine.cancel('root', { descendant: true }))).toBe('invalid_argument');
});

test('a child that waits for its sibling is cancelled, and an outsider that does so fails', async () => {
  const { sim, engine } = await simulate();
  const listening = workflow('listening').waitForSignal('on', { resultKey: 'on' }).waitForWorkflows('on');
  await engine.dispatch(
    workflow('pair').startWorkflows('items', listening, { resultKey: 'ids' }),
    { items: items(2) },
    { id: 'root' },
  );
  const [older, newer] = (await engine.result('root')).ids;
  await engine.signal(older, 'on', [newer]);
  await engine.dispatch(follower, { on: [newer] }, { id: 'outsider' });
  await sim.idle();
  expect(await idsOf(engine, { dependsOn: newer })).toEqual(['outsider', older]);
  await engine.cancel('root', { descendants });
  expect(await countsOf(engine, 'listening')).toEqual({ cancelled: 2 });
  expect((await engine.status('outsider')).status).toBe('failed');
});

test('queued children start no handler', async () => {
  const lab = await queueLab({ queues: { a: { concurrency: 2 } } });
  const parent = workflow('parent').startWorkflows('items', lab.flows[0], { input: () => ({ hold: true }) });
  await lab.engine.dispatch(parent, { items: items(600) }, { id: 'root' });
  await lab.sim.idle();
  await lab.engine.cancel('root', { descendants });
  expect(lab.order()).toHaveLength(2);
  expect(await countsOf(lab.engine, 'a')).toEqual({ cancelled: 600 });
});

test('it gets the children of fan-outs that are still starting, through a crash at any commit', async () => {
  let commit = 1;
  for (; ; commit++) {
    const sim = new Simulation();
    sim.clock.batchSize = 2;
    const first = await sim.open(top);
    await first.dispatch(top, { teams: Array(12).fill(5) }, { id: 'root' });
    await new Promise((resolve) => first.on('started', ({ workflow: name }) => name === 'held' && resolve()));
    void first.cancel('root', { descendants });
    const hasBegun = () =>
      sim.keys('sweep/').some((key) => Buffer.from(sim.rows.get(key)).includes('cancelTree'));
    await new Promise((resolve) => Object.assign(sim, { onCommit: () => hasBegun() && resolve() }));
    expect(sim.keys('input/').length).toBeGreaterThan(0);
    const hasCrashed = await crashAt(sim, commit, () => {});
    const engine = await sim.open(top);
    const left = await idsOf(engine, { status: ['running', 'waiting_for_signal'] });
    expect(left).toEqual([]);
    expect(await idsOf(engine, { parentId: 'root' })).toHaveLength(12);
    expectSound(sim);
    if (!hasCrashed) break;
  }
  expect(commit).toBeGreaterThan(4);
});

test('a connection waits for all of them, and queues the call with no engine', async () => {
  const { engine, connection, reopen } = await site(planner, held);
  for (const id of ['a', 'b'])
    await engine.result(await engine.dispatch(planner, { items: items(id === 'a' ? 600 : 2) }, { id }));
  await connection.cancel('a', { descendants });
  expect(await countsOf(connection, 'held')).toEqual({ cancelled: 600, waiting_for_signal: 2 });
  await engine.close();
  await connection.cancel('b', { descendants });
  expect(await countsOf(await reopen(), 'held')).toEqual({ cancelled: 602 });
});
