import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { reopenable, testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { Simulation, simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, until } from '../support/until.js';
import { countsOf, dispatchMany, HOUR, meter, muteWarnings, noop, range, source } from './support.js';

beforeEach(muteWarnings);

describe('opening reads few rows of a store with many runs that are', () => {
  const RUNS = 2400;
  const hang = () => new Promise(noop);

  test.each([
    ['parked', source, true],
    ['sleeping', workflow('flow').delay('1h'), true],
    ['waiting for a slot', workflow('flow').step('work', hang), true],
    ['waiting for a queue', workflow('flow').step('work', hang, { queue: 'a' }), true],
    ['waiting with their items', workflow('flow').forEach('xs', hang, { queue: 'a' }), true],
    ['between attempts', workflow('flow').step('work', () => JSON.parse('{'), { backoff: '1h' }), true],
    ['blocked', source, false],
  ])('%s', async (_, flow, hasCode) => {
    const sim = new Simulation({ concurrency: 8, queues: { a: { concurrency: 2 } } });
    await dispatchMany(await sim.open(flow), flow, RUNS, { xs: [1, 2] });
    await sim.idle();
    if (!hasCode) await sim.open();
    const used = meter(sim);
    await sim.open(...(hasCode ? [flow] : []));
    expect(used.rowsRead).toBeGreaterThan(0);
    expect(used.rowsRead).toBeLessThan(RUNS / 3);
  });
});

describe('a large key that does not change is written once', () => {
  const SIZE = 1_000_000;
  const PASSES = 20;
  const document = 'd'.repeat(SIZE);
  const edit = ({ pass = 0 }) => ({ pass: pass + 1, note: String(pass).padEnd(1100, '.') });
  const isDone = ({ pass }) => pass === PASSES;

  test.each([
    ['as input', workflow('flow'), { document }],
    ['from a step', workflow('flow').step('load', () => ({ document })), {}],
  ])('when it came %s', async (_, head, input) => {
    const { sim, engine } = await simulate();
    const used = meter(sim);
    const state = await engine.result(
      await engine.dispatch(head.step('edit', edit).repeatUntil('edit', isDone), input),
    );
    expect([state.pass, state.document === document]).toEqual([PASSES, true]);
    expect(used.bytesWritten).toBeLessThan(1.5 * SIZE);
  });

  test.each([1000, 0])('through restarts, with a working set of %i', async (workingSet) => {
    const sim = new Simulation({ workingSet });
    const flow = workflow('flow').step('edit', edit).delay(1000).repeatUntil('edit', isDone);
    const used = meter(sim);
    let engine = await sim.open(flow);
    const id = await engine.dispatch(flow, { document });
    for (const _ of range(PASSES / 2)) {
      await sim.advance(2000);
      engine = await sim.open(flow);
    }
    expect((await engine.result(id)).document === document).toBe(true);
    expect(used.bytesWritten).toBeLessThan(1.5 * SIZE);
  });

  /** Runs a compensable loop, restarts, cancels it, and gives what each undo saw. */
  async function undoLoop(step) {
    const sim = new Simulation();
    const seen = [];
    const compensate = (state) => void seen.push([state.pass, state.document[0], state.document.length]);
    const flow = workflow('flow')
      .step('edit', step, { compensate })
      .repeatUntil('edit', isDone)
      .waitForApproval();
    const used = meter(sim);
    const id = await (await sim.open(flow)).dispatch(flow, { document });
    await sim.idle();
    const engine = await sim.open(flow);
    await engine.cancel(id);
    await sim.idle();
    await engine.prune({ olderThan: 0 });
    expect(sim.storedBytes).toBeLessThan(SIZE / 10);
    return { seen: seen.reverse(), bytesWritten: used.bytesWritten };
  }

  test('in a compensable loop, whose every undo still sees it', async () => {
    const { seen, bytesWritten } = await undoLoop(edit);
    expect(seen).toEqual(range(PASSES).map((index) => [index + 1, 'd', SIZE]));
    expect(bytesWritten).toBeLessThan(1.5 * SIZE);
  });

  test('for each value that it has had, and an undo sees the value of its own pass', async () => {
    const { seen, bytesWritten } = await undoLoop((state) => ({
      ...edit(state),
      ...(state.pass === 10 && { document: 'e'.repeat(SIZE) }),
    }));
    expect(seen).toEqual(range(PASSES).map((index) => [index + 1, index < 10 ? 'd' : 'e', SIZE]));
    expect(bytesWritten).toBeLessThan(2.5 * SIZE);
  });
});

test.each([1000, 0])(
  'signals that no wait takes add nothing to a pass, with a working set of %i',
  async (workingSet) => {
    const { sim, engine } = await simulate({ workingSet });
    const loop = workflow('loop')
      .waitForSignal('tick', { name: 'wait' })
      .repeatWhile('wait', () => true);
    const id = await engine.dispatch(loop);
    async function tenPasses() {
      const used = meter(sim);
      for (const _ of range(10)) await engine.signal(id, 'tick');
      await sim.idle();
      return { ...used };
    }
    const before = await tenPasses();
    await Promise.all(range(2000).map((index) => engine.signal(id, index % 2 ? 'noise' : `noise ${index}`)));
    // The next wait reads each of them, once.
    await engine.signal(id, 'tick');
    const after = await tenPasses();
    expect(after.rowsRead).toBeLessThan(2 * before.rowsRead + 100);
    expect(after.bytesWritten).toBeLessThan(2 * before.bytesWritten + 20_000);
  },
);

describe.each(['running', 'stopped'])('commands with an async schema, sent to a %s engine,', (state) => {
  const COMMANDS = 400;
  const schema = { '~standard': { version: 1, vendor: 'test', validate: async (value) => ({ value }) } };
  const checked = workflow('checked', { input: schema });
  const collector = workflow('collector')
    .waitForApproval()
    .waitForSignal('number', { name: 'wait', schema, resultKey: 'number' })
    .step('keep', ({ numbers = [], number }) => ({ numbers: [...numbers, number] }))
    .repeatUntil('wait', ({ numbers }) => numbers.length === 50);

  /** Sends them all at once, and gives the engine with the number of commits that it took for them. */
  async function send(command) {
    const path = tempDirectory();
    const open = reopenable({ path });
    let engine = await open(checked, collector);
    await engine.dispatch(collector, {}, { id: 'collector' });
    if (state === 'stopped') await engine.close();
    const connection = await connect({ path });
    onTestFinished(() => connection.close());
    await Promise.all(range(COMMANDS).map((index) => command(connection, index)));
    if (state === 'stopped') engine = await open(checked, collector);
    // A connection's commands apply in order, so this one comes last.
    await connection.resume('collector');
    return { engine, commits: (await engine.stats()).snapshots.count };
  }

  test('share commits, as dispatches', async () => {
    const { engine, commits } = await send((connection) => connection.dispatch('checked'));
    expect(await countsOf(engine, 'checked')).toEqual({ completed: COMMANDS });
    expect(commits).toBeLessThan(COMMANDS / 8);
  });

  test('share commits and keep their order, as signals', async () => {
    const { engine, commits } = await send((connection, index) =>
      connection.signal('collector', 'number', index),
    );
    await engine.approve('collector');
    expect((await until(engine, 'collector', 'completed')).state.numbers).toEqual(range(50));
    expect(commits).toBeLessThan(COMMANDS / 8);
  });
});

describe('workingSetBytes', () => {
  const text = 't'.repeat(100_000);

  test.each([0, -1, 1.5, Number.NaN, '64MB', null])('cannot be %o', async (workingSetBytes) => {
    expect(await codeOf(testEngine({ workingSetBytes }))).toBe('invalid_argument');
  });

  test.each([1, 50_000])(
    'of %i still lets larger runs through every kind of step',
    async (workingSetBytes) => {
      const { sim, engine } = await simulate({ workingSetBytes });
      const flow = workflow('flow')
        .step('one', noop)
        .forEach('xs', noop)
        .parallel({ left: noop, right: noop })
        .delay(1000)
        .runWorkflow(workflow('child').step('work', noop));
      await dispatchMany(engine, flow, 5, { text, xs: range(3) });
      await sim.advance(HOUR);
      expect(await countsOf(engine, 'flow')).toEqual({ completed: 5 });
    },
  );

  /** Forty runs of 100 kB, whose handlers wait at a gate. */
  async function crowded(workingSetBytes) {
    const { sim, engine } = await simulate({ workingSetBytes });
    const gate = new Gate();
    await dispatchMany(engine, workflow('large').step('work', gate.handler), 40, { text });
    await sim.idle();
    return { sim, engine, gate };
  }

  test('has half for work in flight, so large states mean fewer handlers at once', async () => {
    const { sim, engine, gate } = await crowded(2_000_000);
    expect(gate.calls.length).toBeGreaterThanOrEqual(5);
    expect(gate.calls.length).toBeLessThanOrEqual(11);
    gate.open();
    await sim.idle();
    expect(await countsOf(engine, 'large')).toEqual({ completed: 40 });
  });

  test('of Infinity holds none back', async () => {
    expect((await crowded(Infinity)).gate.calls).toHaveLength(40);
  });

  test.each([2_000_000, 50_000])('of %i lets small runs pass the large ones that fill it', async (bytes) => {
    const { sim, engine } = await crowded(bytes);
    await dispatchMany(engine, workflow('small').step('work', noop), 20);
    await sim.idle();
    expect(await countsOf(engine, 'small')).toEqual({ completed: 20 });
  });
});
