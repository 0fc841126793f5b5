import { beforeEach, describe, expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { Gate } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { gatherWarnings } from '../support/warnings.js';

const HOUR = 3_600_000;
const CHILD = workflow('idle');
let ran: string[];
const log = (_, { step }) => void ran.push(step);

beforeEach(() => {
  ran = [];
  gatherWarnings();
});

/** `'charge delay:1h approval:legal'` is a handler, a delay and a gate with a `resultKey`. */
function flowOf(steps: string) {
  return steps.split(' ').reduce((flow, word) => {
    const [kind, detail, name] = word.split(':');
    if (kind === 'delay') return flow.delay(detail ?? '1h', { name });
    if (kind === 'approval') return flow.waitForApproval({ resultKey: detail });
    const undone = { compensate: () => void ran.push(`undo ${detail}`) };
    if (kind === 'each') return flow.forEach('items', () => {}, { resultKey: detail, name, ...undone });
    if (kind === 'child') return flow.runWorkflow(CHILD, { resultKey: detail, ...undone });
    if (kind === 'both') return flow.parallel({ [detail]: () => {} }, undone);
    if (kind === 'repeat') return flow.repeatWhile(detail, () => true);
    return kind === 'signal' ? flow.waitForSignal(detail) : flow.step(kind, log);
  }, workflow('order'));
}

describe.each(['a restart', 'register'])('through %s', (way) => {
  async function start(flow, input = {}) {
    const sim = new Simulation({ workingSet: 0 });
    let engine = await sim.open(flow);
    await engine.dispatch(flow, input, { id: 'run' });
    await sim.idle();
    async function deploy(next) {
      if (way === 'register') await engine.register(next);
      else engine = await sim.open(next);
      await sim.idle();
      expect([...auditStore(sim.disk.open())]).toEqual([]);
      return engine;
    }
    return { sim, engine, deploy };
  }

  test.each([
    ['charge delay ship', 'delay charge delay ship', 'delay#2'],
    ['charge delay ship', 'charge delay ship delay', 'delay'],
    ['charge delay:1h ship', 'charge delay:5m delay:1h ship', 'delay#2'],
    ['charge delay ship', 'delay approval:x charge delay ship', 'delay#2'],
    ['charge approval:legal ship', 'charge approval:counsel ship', 'waitForApproval:counsel'],
    ['charge approval ship', 'charge approval:legal ship', 'waitForApproval:legal'],
    ['charge signal:go ship', 'signal:go charge signal:go ship', 'waitForSignal:go#2'],
    ['charge signal:go ship', 'other charge signal:go ship', 'waitForSignal:go'],
  ])('a run of "%s" follows its step into "%s"', async (before, after, step) => {
    const { sim, deploy } = await start(flowOf(before));
    const engine = await deploy(flowOf(after));
    expect((await engine.list()).runs).toMatchObject([
      { step, status: expect.not.stringMatching('blocked') },
    ]);
    if (step.includes('Approval')) await engine.approve('run', 1, { step });
    if (step.includes('Signal')) await engine.signal('run', 'go');
    await sim.advance(3 * HOUR);
    expect([(await engine.status('run')).status, ran]).toEqual(['completed', ['charge', 'ship']]);
  });

  test.each([
    ['charge delay ship', 'charge delay delay ship', /may now mean another step/],
    ['charge delay ship', 'delay charge ship', /may now mean another step/],
    ['charge approval:a ship', 'approval:a charge approval:b ship', /may now mean another step/],
    ['charge approval:a pack approval:b', 'charge approval:b pack approval:a', /may now mean another step/],
    ['charge signal:go ship', 'signal:go charge ship', /may now mean another step/],
    ['charge delay approval ship', 'charge approval delay ship', /may now mean another step/],
    ['charge approval:a ship', 'charge approval:b approval:c ship', /has no step/],
    ['charge signal:go ship', 'charge signal:stop ship', /has no step/],
  ])('a run of "%s" is blocked by "%s", until its code is back', async (before, after, reason) => {
    const { sim, deploy } = await start(flowOf(before));
    const { step, status } = await (await deploy(flowOf(before))).status('run');
    const engine = await deploy(flowOf(after));
    await sim.advance(HOUR / 2);
    expect((await engine.list()).runs).toMatchObject([
      { status: 'blocked', blockedReason: expect.stringMatching(reason) },
    ]);
    expect(await (await deploy(flowOf(before))).status('run')).toMatchObject({ step, status });
    expect(ran).toEqual(['charge']);
  });

  test('a default name that has gone does not come back as another step', async () => {
    const { sim, deploy } = await start(flowOf('charge delay ship'));
    expect((await (await deploy(flowOf('charge ship'))).status('run')).status).toBe('blocked');
    const engine = await deploy(flowOf('delay charge delay ship'));
    expect(await engine.status('run')).toMatchObject({ status: 'sleeping', step: 'delay#2' });
    await sim.advance(3 * HOUR);
    expect(ran).toEqual(['charge', 'ship']);
  });

  test('steps that are added at the end, or taken from it, move no run', async () => {
    const { deploy } = await start(flowOf('charge approval'));
    for (const steps of ['charge approval ship approval', 'charge approval']) {
      const { status, step } = await (await deploy(flowOf(steps))).status('run');
      expect([status, step]).toEqual(['waiting_for_signal', 'waitForApproval']);
    }
  });

  test.each([
    ['each:a delay', 'each:a each:b delay'],
    ['each:a delay', 'each:b each:a delay'],
    ['each:a delay each:b', 'each:b each:a delay'],
    ['child:a delay', 'child:b child:a delay'],
    ['both:a delay', 'both:b both:a delay'],
  ])('an undo of "%s" follows its step into "%s"', async (before, after) => {
    const { sim, deploy } = await start(flowOf(before), { items: [1] });
    await (await deploy(flowOf(after))).cancel('run');
    await sim.idle();
    expect(ran).toEqual(['undo a']);
  });

  test('undos follow steps that change places', async () => {
    const { sim, deploy } = await start(flowOf('each:a each:b delay'), { items: [1] });
    await (await deploy(flowOf('each:b each:a delay'))).cancel('run');
    await sim.idle();
    expect(ran).toEqual(['undo b', 'undo a']);
  });

  test('an undo that cannot be placed blocks its run, and the advice works', async () => {
    const { sim, deploy } = await start(flowOf('each:a delay'), { items: [1] });
    expect(await (await deploy(flowOf('each:b each:c delay'))).status('run')).toMatchObject({
      status: 'blocked',
      blockedReason: expect.stringMatching(/"forEach:items", which the run may have to undo/),
    });
    const named = flowOf('each:b:added').forEach('items', () => {}, {
      name: 'forEach:items',
      compensate: log,
    });
    await (await deploy(named.delay('1h'))).cancel('run');
    await sim.idle();
    expect(ran).toEqual(['forEach:items']);
  });

  test.each([
    ['', 'sleeping'],
    [' repeat:delay', 'blocked'],
  ])('a run ahead of such an undo is blocked only if it may have been there: %j', async (end, status) => {
    const { deploy } = await start(flowOf(`delay each:a${end}`), { items: [1] });
    expect((await (await deploy(flowOf(`delay each:b each:c${end}`))).status('run')).status).toBe(status);
  });

  test('the advice for a blocked run works', async () => {
    const { deploy } = await start(flowOf('charge delay ship'));
    await deploy(flowOf('charge delay delay ship'));
    const engine = await deploy(flowOf('charge delay:1h:added delay:1h:delay ship'));
    expect(await engine.status('run')).toMatchObject({ status: 'sleeping', step: 'delay' });
  });

  test('a failed run is retried at its own step, after several deploys', async () => {
    const { engine: first, deploy } = await start(flowOf('charge approval ship'));
    await first.reject('run');
    await deploy(flowOf('approval charge approval ship'));
    const engine = await deploy(flowOf('approval check approval charge approval ship'));
    await engine.retry('run');
    expect(await engine.status('run')).toMatchObject({ step: 'waitForApproval#3' });
    await engine.approve('run');
    await engine.result('run');
    expect(ran).toEqual(['charge', 'ship']);
  });

  test('its items keep their keys, and a running one is not lost', async () => {
    const gate = new Gate();
    const keys: string[] = [];
    const item = async (n, _, { idempotencyKey }) => {
      keys.push(idempotencyKey);
      await gate.handler({}, { signal: new AbortController().signal });
      return n;
    };
    const tail = (flow) => flow.step('charge', log).forEach('items', item, { concurrency: 1 });
    const { sim, deploy } = await start(tail(workflow('order')), { items: [1, 2] });
    const engine = await deploy(tail(workflow('order').forEach('items', () => void ran.push('inserted'))));
    gate.open();
    await sim.idle();
    expect((await engine.result('run')).results.succeeded).toBe(2);
    expect([...new Set(keys)]).toEqual([0, 1].map((index) => keys[0].replace(/\d$/, `${index}`)));
    expect(ran).toEqual(['charge']);
  });

  test('a step that inherits a name starts its own child, and an undo stays with its step', async () => {
    const child = workflow('child').step('work', log);
    const undo = (name: string) => ({ compensate: () => void ran.push(`undo ${name}`) });
    const end = (flow) =>
      flow
        .runWorkflow(child, undo('second'))
        .step('fail', () => Promise.reject(new NonRetryableError('No.')));
    const base = workflow('order', { compensateOnFailure: true });
    const { deploy } = await start(end(base.runWorkflow(child, undo('first')).waitForSignal('go')));
    const engine = await deploy(end(base.waitForSignal('go')));
    await engine.signal('run', 'go');
    await engine.result('run').catch(() => {});
    expect(ran).toEqual(['work', 'work', 'undo second']);
    expect((await engine.status('run')).compensationErrors).toMatchObject([{ code: 'unknown_step' }]);
  });
});

test.each([
  ['each:a delay each:b delay', 'sleeping', ['undo a']],
  ['each:b each:a delay', 'blocked', []],
])('a plan of format 1, which has no keys or durations, and then "%s"', async (after, status, undone) => {
  const sim = new Simulation();
  await (await sim.open(flowOf('each:a delay'))).dispatch('order', { items: [1] }, { id: 'run' });
  await sim.idle();
  const [key] = sim.keys('plan/');
  const plan = decodeRow(key, sim.rows.get(key));
  const steps = plan.steps.map(({ resultKey: _, durationMs: __, ...step }) => step);
  sim.disk.apply(new Map([[key, Buffer.from(encodeRow(key, { ...plan, steps }))]]));
  const engine = await sim.open(flowOf(after));
  expect((await engine.status('run')).status).toBe(status);
  await engine.cancel('run');
  await sim.idle();
  expect(ran).toEqual(undone);
});
