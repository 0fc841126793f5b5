import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { reopenable } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, failure, until } from '../support/until.js';
import { countsOf, dispatchMany, HOUR, muteWarnings, noop, range, source, wallClock } from './support.js';

beforeEach(muteWarnings);

const timeout = '1h';
const sleeper = workflow('sleeper').delay(({ ms }) => ms);
const waiter = workflow('waiter').waitForWorkflow('on', { timeout });

/** Each is a workflow with an hour to go, the call that lets it complete, and its error without that call. */
const RACES = [
  ['a signal', workflow('flow').waitForSignal('go', { timeout }), ['signal', 'go'], 'wait_timeout'],
  ['an approval', workflow('flow').waitForApproval({ timeout }), ['approve'], 'wait_timeout'],
  ['an input', workflow('flow').waitForInput({ timeout }), ['submitInput', 1], 'wait_timeout'],
  ['a decision', workflow('flow').waitForDecision({ timeout }), ['reject'], 'wait_timeout'],
  [
    'a signal against a deadline',
    workflow('flow', { deadline: timeout }).waitForSignal('go'),
    ['signal', 'go'],
    'deadline_exceeded',
  ],
];

/** Lets promises settle, and gives the engine no turn of the event loop. */
const settlePromises = () => new Promise((resolve) => process.nextTick(resolve));

describe.each([1000, 0])('on a busy engine with a working set of %i', (workingSet) => {
  /** An engine that has just been asked to wake a crowd. */
  async function busy(flow, input = {}) {
    const sim = new Simulation({ workingSet });
    const crowd = workflow('crowd').waitForWorkflow('on');
    const engine = await sim.open(source, crowd, flow);
    await dispatchMany(engine, crowd, 300, { on: await engine.dispatch(source, {}, { id: 'source' }) });
    await engine.dispatch(flow, input, { id: 'run' });
    await sim.advance(HOUR - 1);
    void engine.signal('source', 'go');
    return { sim, engine };
  }

  test.each(RACES)(
    '%s counts though a call of result, made before it, is looked at late',
    async (_, flow, [call, ...args]) => {
      const { sim, engine } = await busy(flow);
      const called = Promise.all([engine.result('run'), engine[call]('run', ...args)]);
      sim.clock.now += HOUR;
      await Promise.all([called, sim.advance(0)]);
      expect((await engine.status('run')).status).toBe('completed');
    },
  );

  test.each(RACES)('%s counts if the call was in time', async (_, flow, [call, ...args]) => {
    const { sim, engine } = await busy(flow);
    const called = engine[call]('run', ...args);
    sim.clock.now += HOUR;
    await Promise.all([called, sim.advance(0)]);
    expect((await engine.status('run')).status).toBe('completed');
  });

  test.each(RACES)(
    '%s is too late even if the timer has yet to fire',
    async (_, flow, [call, ...args], code) => {
      const { sim, engine } = await busy(flow);
      sim.clock.now += 2;
      await Promise.all([engine[call]('run', ...args).catch(noop), sim.advance(0)]);
      expect((await engine.status('run')).error?.code).toBe(code);
    },
  );

  test('a signal that was in time counts, however long its schema takes', async () => {
    const gate = new Gate();
    const validate = (value) => gate.stubbornHandler().then(() => ({ value }));
    const schema = { '~standard': { version: 1, vendor: 'test', validate } };
    const { sim, engine } = await busy(workflow('flow').waitForSignal('go', { timeout, schema }));
    const called = engine.signal('run', 'go');
    await sim.advance(1000);
    gate.open();
    await Promise.all([called, sim.advance(0)]);
    expect((await engine.status('run')).status).toBe('completed');
  });

  test.each([
    ["a step's timeout", (work) => workflow('flow', { maxAttempts: 1 }).step('work', work, { timeout })],
    ['the deadline', (work) => workflow('flow', { deadline: timeout }).step('work', work)],
    [
      'the deadline, from an item,',
      (work) => workflow('flow', { deadline: timeout }).forEach('xs', (_x, state, ctx) => work(state, ctx)),
    ],
  ])('a result that came before %s counts', async (_, define) => {
    const gate = new Gate();
    const { sim, engine } = await busy(define(gate.handler), { xs: [1] });
    gate.open();
    await settlePromises();
    sim.clock.now += HOUR;
    await sim.advance(0);
    expect((await engine.status('run')).status).toBe('completed');
  });
});

test.each([false, true])(
  'a completion in time counts for the last of many waiters (crash: %s)',
  async (crashes) => {
    const sim = new Simulation();
    let engine = await sim.open(source, waiter);
    await dispatchMany(engine, waiter, 3000, { on: await engine.dispatch(source, {}, { id: 'source' }) });
    await engine.signal('source', 'go');
    sim.clock.now += 2 * HOUR;
    if (crashes) engine = await sim.open(source, waiter);
    await sim.advance(0);
    expect(await countsOf(engine, 'waiter')).toEqual({ completed: 3000 });
  },
);

test('overdue timers apply in order of time, and so do the completions that follow from them', async () => {
  const sim = new Simulation();
  const relay = workflow('relay').waitForWorkflow('on');
  const flows = [sleeper, relay, waiter];
  const engine = await sim.open(...flows);
  for (const [name, ms] of Object.entries({ late: HOUR + 1, early: HOUR - 1 })) {
    const on = await engine.dispatch(relay, { on: await engine.dispatch(sleeper, { ms }) });
    await engine.dispatch(waiter, { on }, { id: name });
  }
  sim.crash();
  sim.clock.now += 5 * HOUR;
  const next = await sim.open(...flows);
  expect((await next.status('early')).status).toBe('completed');
  expect((await next.status('late')).error?.code).toBe('wait_timeout');
});

describe('with no engine running', () => {
  /** Sets runs up, closes the engine, and gives a connection. `reopen` comes five hours later. */
  async function stopped(flows, prepare) {
    const setClock = wallClock();
    const path = tempDirectory();
    const open = reopenable({ path });
    const engine = await open(...flows);
    await prepare(engine);
    await engine.close();
    const connection = await connect({ path });
    onTestFinished(() => connection.close());
    const reopen = () => {
      setClock(5 * HOUR);
      return open(...flows);
    };
    return { connection, setClock, reopen };
  }

  test.each(RACES)('%s counts only if it was on disk in time', async (_, flow, [call, ...args], code) => {
    const { connection, setClock, reopen } = await stopped([flow], (engine) => dispatchMany(engine, flow, 2));
    await connection[call]('flow0', ...args);
    setClock(2 * HOUR);
    await connection[call]('flow1', ...args);
    const engine = await reopen();
    await until(engine, 'flow0', 'completed');
    expect((await failure(engine, 'flow1')).code).toBe(code);
  });

  test('an answer in time counts from behind many other commands', async () => {
    const [, flow] = RACES[1];
    const { connection, reopen } = await stopped([flow, source], (engine) => dispatchMany(engine, flow, 1));
    await Promise.all(range(1500).map(() => connection.dispatch('source')));
    await connection.approve('flow0');
    await until(await reopen(), 'flow0', 'completed');
  });

  test('a completion that follows from a command counts as of that command', async () => {
    const { connection, setClock, reopen } = await stopped([source, waiter], async (engine) => {
      for (const on of await dispatchMany(engine, source, 2))
        await engine.dispatch(waiter, { on }, { id: `after ${on}` });
    });
    await connection.signal('source0', 'go');
    setClock(2 * HOUR);
    await connection.signal('source1', 'go');
    const engine = await reopen();
    await until(engine, 'after source0', 'completed');
    expect((await failure(engine, 'after source1')).code).toBe('wait_timeout');
  });

  test('a cancel wins over a timer that was due after it, and loses to one that was due before', async () => {
    const { connection, setClock, reopen } = await stopped([sleeper], async (engine) => {
      await engine.dispatch(sleeper, { ms: HOUR }, { id: 'before' });
      await engine.dispatch(sleeper, { ms: 3 * HOUR }, { id: 'after' });
    });
    setClock(2 * HOUR);
    for (const id of ['before', 'after']) await connection.cancel(id);
    const engine = await reopen();
    await until(engine, 'before', 'completed');
    await until(engine, 'after', 'cancelled');
    expect(await codeOf(engine.cancel('before'))).toBe('already_finished');
  });
});
