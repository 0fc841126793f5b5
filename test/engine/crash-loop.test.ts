import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { launch } from '../crash/processes.js';
import { DURABILITIES, testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { failure, until } from '../support/until.js';

test('a step that kills its process fails with crash_loop, spares its neighbour, and can be retried', async () => {
  const path = tempDirectory();
  const lives = [];
  for (let life = 0; life < 4; life++)
    lives.push(await launch('../engine/fatal-step.ts', { path, life }).exited);
  expect(lives.map(({ signal, code, output }) => [signal ?? code, output])).toEqual([
    ['SIGKILL', ''],
    ['SIGKILL', ''],
    ['SIGKILL', expect.stringContaining('Crashes keep interrupting 2 runs.')],
    [0, ''],
  ]);
  const engine = await testEngine({
    path,
    workflows: [workflow('fatal').step('work', () => ({ fixed: true }))],
  });
  expect(await failure(engine, 'fatal')).toMatchObject({ code: 'crash_loop', step: 'work' });
  await until(engine, 'neighbour', 'completed');
  await engine.retry('fatal');
  expect(await engine.result('fatal')).toEqual({ fixed: true });
});

test.each(DURABILITIES)('only crashes in a row at one step count (%s)', async (durability) => {
  const [first, second] = [new Gate(), new Gate()];
  const flow = workflow('flow').step('first', first.handler).step('second', second.handler);
  const sim = new Simulation({ durability, maxRecoveries: 3 });
  await (await sim.open(flow)).dispatch(flow, {}, { id: 'run' });
  await sim.idle();
  for (const _ of [1, 2]) await sim.open(flow);
  first.open();
  await sim.idle();
  for (const _ of [1, 2]) await sim.open(flow);
  expect([first.calls.length, second.calls.length]).toEqual([3, 3]);
  expect(await failure(await sim.open(flow), 'run')).toMatchObject({ code: 'crash_loop', step: 'second' });
  expect(second.calls).toHaveLength(3);
});

test('a close is no crash, and a crash does not count against a parked run', async () => {
  const gate = new Gate();
  const flows = [
    workflow('flow').step('work', gate.handler),
    workflow('link').waitForWorkflow({ id: 'busy' }),
    workflow('later', { backoff: '2 days' }).step('work', () => JSON.parse('{')),
  ];
  const sim = new Simulation({ maxRecoveries: 1 });
  let engine = await sim.open(...flows);
  await engine.dispatch('flow', {}, { id: 'busy' });
  await engine.dispatch('link', {}, { id: 'link' });
  await engine.dispatch('later', {}, { id: 'later' });
  for (const _ of [1, 2]) {
    await engine.close({ timeout: 0 });
    engine = await sim.open(...flows);
  }
  gate.open();
  await until(engine, 'link', 'completed');
  expect((await (await sim.open(...flows)).status('later')).error).toBeUndefined();
});

test('a listener added as soon as the engine is open hears of the runs that failed as it opened', async () => {
  const flows = [
    workflow('crashing').step('work', new Gate().handler),
    workflow('overdue').waitForSignal('go', { timeout: '1s' }),
    workflow('deadlocked').waitForWorkflow({ id: 'deadlocked' }),
  ];
  const sim = new Simulation({ maxRecoveries: 1 });
  const engine = await sim.open(...flows);
  for (const flow of flows) await engine.dispatch(flow, {}, { id: flow.name });
  await sim.idle();
  sim.crash();
  await sim.advance(2000);
  const heard = [];
  sim.onOpen = (opened) => opened.on('failed', ({ error }) => heard.push(error.code));
  await sim.open(...flows);
  expect(heard.sort()).toEqual(['crash_loop', 'deadlock', 'wait_timeout']);
});
