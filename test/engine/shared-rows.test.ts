// Rows that several calls or runs share, at the sizes where their form changes.
import { describe, expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { RunStates } from '../../src/engine/runs/run-states.js';
import { auditStore } from '../../src/store/audit.js';
import { crashAt } from '../finding/support.js';
import { Simulation } from '../support/simulation.js';
import { codeOf } from '../support/until.js';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const source = workflow('source').waitForApproval();
const waiter = workflow('waiter').waitForWorkflows('on', { ifMissing: 'wait', resultKey: 'got' });
const leftIn = (sim: Simulation) =>
  sim.keys().filter((key) => /^(run|part|value|deleted|sweep|dependents?)\//.test(key));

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

test('large results that a crowd takes stay in memory only while there is room', async () => {
  const large = workflow('large').step('make', () => ({ text: 'x'.repeat(100_000), n: 1 }));
  const taker = workflow('taker').waitForWorkflows('on', { resultKey: 'got', select: ({ n }) => n });
  const readsOfOneMore = async (count: number) => {
    const sim = new Simulation({ workingSetBytes: 1_000_000 });
    const first = await sim.open(large, taker);
    const on = await Promise.all(range(count).map(() => first.dispatch(large)));
    await sim.idle();
    await first.close();
    const engine = await sim.open(large, taker);
    for (const _ of range(17)) await engine.result(await engine.dispatch(taker, { on }));
    const read = vi.spyOn(sim.rows, 'get');
    const kept = vi.spyOn(RunStates.prototype, 'of');
    await engine.result(await engine.dispatch(taker, { on }));
    const keptIds = kept.mock.calls.map(([run]) => run.record.id).filter((id) => on.includes(id));
    kept.mockRestore();
    return {
      reads: read.mock.calls.filter(([key]) => key.includes('\0bulk')).length,
      kept: new Set(keptIds).size,
    };
  };
  expect(await readsOfOneMore(2)).toEqual({ reads: 0, kept: 2 });
  expect((await readsOfOneMore(30)).kept).toBeLessThan(8);
});

describe('scripts that ran together', () => {
  const talker = workflow<{ turns: number }>('talker').script('talk', async ({ turns }, run) => {
    for (const turn of range(turns)) await run.step('model', () => `${turn}`.padEnd(1000));
    return { turns };
  });

  async function afterTalks(count: number, turns: number, batchSize = 16) {
    const sim = new Simulation({ snapshotInterval: 1000 });
    sim.clock.batchSize = batchSize;
    const engine = await sim.open(talker);
    const ids = range(count).map((index) => `t${index}`);
    await Promise.all(ids.map((id) => engine.dispatch(talker, { turns }, { id })));
    await Promise.all(ids.map((id) => engine.result(id)));
    await engine.close();
    return { sim, ids, engine: await sim.open(talker) };
  }

  test.each([
    [12, 400],
    [300, 10],
  ])('are pruned without writing their outputs again: %i of %i calls', async (count, turns) => {
    const { sim, engine } = await afterTalks(count, turns, 64);
    let writtenBytes = 0;
    sim.onCommit = (writes) => {
      for (const [key, row] of writes) if (key.startsWith('value/')) writtenBytes += row?.length ?? 0;
    };
    expect(await engine.prune({ olderThan: 0 })).toEqual({ pruned: count });
    await engine.close();
    expect(leftIn(sim)).toEqual([]);
    expect(writtenBytes).toBe(0);
  });

  test('leave no output of a pruned one in the rows that the others keep', async () => {
    const teller = workflow<{ word: string }>('teller').script('tell', async ({ word }, run) => {
      for (const _ of range(5)) await run.step('say', () => `said ${word}`.padEnd(1000));
      if (word === 'kept') await run.waitForApproval('hold');
    });
    const sim = new Simulation();
    const engine = await sim.open(teller);
    await Promise.all(['gone', 'kept'].map((word) => engine.dispatch(teller, { word }, { id: word })));
    await engine.result('gone');
    await sim.idle();
    const rowsWith = (word: string) =>
      sim.keys('value/').filter((key) => Buffer.from(sim.disk.rows.get(key)).includes(`said ${word}`));
    const shared = rowsWith('gone');
    expect(shared).toEqual(rowsWith('kept'));
    expect(await engine.prune({ olderThan: 0 })).toEqual({ pruned: 1 });
    expect([rowsWith('gone'), rowsWith('kept')]).toEqual([[], shared]);
    await reopened(sim, teller);
  });

  test('lose the outputs that a loop has left behind, with no prune', async () => {
    const looper = workflow<{ left: number }>('looper')
      .script('talk', async ({ left }, run) => {
        for (const _ of range(20)) await run.step('model', () => 'x'.repeat(1000));
        return { left: left - 1 };
      })
      .repeatUntil('talk', ({ left }) => left === 0, { maxIterations: Infinity });
    const sim = new Simulation({ snapshotInterval: 1000 });
    sim.clock.batchSize = 4;
    const engine = await sim.open(looper);
    await engine.result(await engine.dispatch(looper, { left: 100 }));
    await sim.idle();
    expect(sim.keys('value/').length).toBeLessThan(400);
    const next = await reopened(sim, looper);
    await sim.idle();
    await next.snapshot();
    expect(sim.keys('value/')).toHaveLength(20);
  });

  test.each(['prune', 'close'])('lose an earlier pass to a %s, in a snapshot', async (call) => {
    const echo = workflow<{ pass: number }>('echo')
      .script('talk', async ({ pass }, run) => {
        await run.step('say', () => `pass ${pass}`.padEnd(1000));
        await run.waitForSignal('again');
        return { pass: pass + 1 };
      })
      .repeatUntil('talk', () => false);
    const sim = new Simulation({ snapshotInterval: 1000 });
    const first = await sim.open(echo);
    const id = await first.dispatch(echo, { pass: 1 });
    await sim.idle();
    await first.close();
    const engine = await sim.open(echo);
    await engine.signal(id, 'again');
    await sim.idle();
    await engine.snapshot();
    const passes = () =>
      sim.keys('value/').map((key) => /pass \d/.exec(`${Buffer.from(sim.rows.get(key))}`)[0]);
    expect(passes()).toEqual(['pass 1', 'pass 2']);
    // Otherwise a salvage that stops at a damaged entry of the journal would lack the value.
    const snapshots = [];
    sim.onCommit = (writes) => {
      if ([...writes.keys()].some((key) => key.startsWith('value/'))) snapshots.push(writes.has('head'));
    };
    await (call === 'close' ? engine.close() : engine.prune({ olderThan: '1 day' }));
    expect([passes(), snapshots]).toEqual([['pass 2'], [true]]);
  });

  test('leave no row, whichever commit a prune is killed after', async () => {
    let kills = 0;
    for (let isKilled = true; isKilled; kills++) {
      const { sim, engine } = await afterTalks(40, 50);
      isKilled = await crashAt(sim, kills + 1, () => engine.prune({ olderThan: 0 }));
      const next = await reopened(sim, talker);
      await next.prune({ olderThan: 0 });
      await next.close();
      expect(leftIn(sim)).toEqual([]);
    }
    expect(kills).toBeGreaterThan(5);
  });

  test('give their ids to new runs in the middle of a prune', async () => {
    const { sim, ids, engine } = await afterTalks(10, 200);
    const pruning = engine.prune({ olderThan: 0 });
    while (await engine.status('t9')) await new Promise(setImmediate);
    expect(sim.keys('value/')).not.toEqual([]);
    await Promise.all(ids.map((id) => engine.dispatch(talker, { turns: 20 }, { id })));
    expect(await pruning).toEqual({ pruned: 10 });
    for (const id of ids) expect(await engine.result(id)).toEqual({ turns: 20 });
    await reopened(sim, talker);
  });

  test('are pruned in the end if a close comes in the middle', async () => {
    const { sim, engine } = await afterTalks(40, 50);
    const pruning = codeOf(engine.prune({ olderThan: 0 }));
    while (await engine.status('t0')) await new Promise(setImmediate);
    await engine.close();
    expect(await pruning).toBe('engine_closed');
    const next = await reopened(sim, talker);
    await next.prune({ olderThan: 0 });
    await next.close();
    expect(leftIn(sim)).toEqual([]);
  });
});
