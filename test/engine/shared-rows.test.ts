// Rows that several calls or runs share, at the sizes where their form changes.
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { Simulation } from '../support/simulation.js';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const source = workflow('source').waitForApproval();
const waiter = workflow('waiter').waitForWorkflows('on', { ifMissing: 'wait', resultKey: 'got' });
const leftIn = (sim: Simulation) => sim.keys().filter((key) => /^(run|part|value|dependents?)\//.test(key));

async function reopened(sim: Simulation, ...workflows) {
  await sim.idle();
  sim.crash();
  expect([...auditStore(sim.disk.open())]).toEqual([]);
  return sim.open(...workflows);
}

test.each([15, 16, 17, 18])('%i waiters wake after a crash, and a prune leaves no row', async (count) => {
  const sim = new Simulation();
  const ids = range(count).map((index) => `w${index}`);
  let engine = await sim.open(source, waiter);
  for (const id of ids.slice(0, 15)) await engine.dispatch(waiter, { on: ['source'] }, { id });
  engine = await reopened(sim, source, waiter);
  await engine.dispatch(source, {}, { id: 'source' });
  for (const id of ids.slice(15)) await engine.dispatch(waiter, { on: ['source'] }, { id });
  engine = await reopened(sim, source, waiter);
  expect((await engine.list({ dependsOn: 'source' })).runs.map(({ id }) => id)).toEqual(ids.toReversed());
  await engine.approve('source');
  for (const id of ids) expect(Object.keys((await engine.result(id)).got)).toEqual(['source']);
  await engine.prune({ olderThan: 0 });
  await reopened(sim);
  expect(leftIn(sim)).toEqual([]);
});

test.each([31, 32, 33])('a wait for %i runs ends after a crash, and again after a rerun', async (count) => {
  const sim = new Simulation();
  const on = range(count).map((index) => `s${index}`);
  const twice = workflow('twice')
    .waitForWorkflows('on', { ifMissing: 'wait', resultKey: 'first', name: 'first' })
    .waitForWorkflows('on', { resultKey: 'second', name: 'second' });
  let engine = await sim.open(source, twice);
  await engine.dispatch(twice, { on }, { id: 'twice' });
  for (const id of on) await engine.dispatch(source, {}, { id });
  for (const id of on.slice(1)) await engine.approve(id);
  engine = await reopened(sim, source, twice);
  await engine.approve('s0');
  const result = await engine.result('twice');
  expect([Object.keys(result.first), Object.keys(result.second)]).toEqual([on, on]);
  await engine.rerun('twice', { from: 'first' });
  engine = await reopened(sim, source, twice);
  expect(await engine.result('twice')).toEqual(result);
  await engine.prune({ olderThan: 0 });
  await reopened(sim);
  expect(leftIn(sim)).toEqual([]);
});

test.each([15, 16, 17, 33])(
  '%i small and large outputs are replayed, and go with their run',
  async (count) => {
    const sim = new Simulation();
    const outputOf = (index: number) => String(index).repeat(index % 2 ? 300 : 1);
    let made = 0;
    const agent = workflow('agent').script('think', async (_, run) => {
      const outputs = [];
      for (const index of range(count)) {
        const call = () => {
          made++;
          return outputOf(index);
        };
        outputs.push(await run.step('model', call));
        if (index === 7) await run.waitForApproval('halfway');
      }
      await run.waitForApproval('last');
      return { outputs };
    });
    let engine = await sim.open(agent);
    await engine.dispatch(agent, {}, { id: 'agent' });
    for (const pass of [1, 2]) {
      for (const _ of range(2)) {
        engine = await reopened(sim, agent);
        await engine.approve('agent');
      }
      expect(await engine.result('agent')).toEqual({ outputs: range(count).map(outputOf) });
      expect(made).toBe(pass * count);
      if (pass === 1) await engine.rerun('agent', { from: 'think' });
    }
    await engine.prune({ olderThan: 0 });
    await reopened(sim);
    expect(leftIn(sim)).toEqual([]);
  },
);
