import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { checkDeploy, NonRetryableError, workflow } from 'waitstate';
import { bytesOf, spoilRows, storeWith } from '../faults/stores.js';
import { upgradedCopyOf } from '../format/engine.js';
import { QUEUES, workflowsOf } from '../format/workflows.js';
import { testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
import { eventually, listening, rejection, until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';
import { testConnection } from './support.js';

beforeEach(() => void gatherWarnings());

class Money {
  constructor(readonly cents: number) {}
}
const money = {
  name: 'money',
  test: (value) => value instanceof Money,
  encode: ({ cents }) => cents,
  decode: (cents) => new Money(cents),
};

const handler = vi.fn(() => {});
const [ship, bill] = ['ship', 'bill'].map((name) => workflow(name).step('work', handler));
const go = { name: 'go' };
const pay = (run, args) => run.step('pay', handler, { args, compensate: handler });
const think = (name: string, calls) =>
  workflow(name).script(
    'think',
    async (_, run) => {
      await calls(run);
      await run.waitForSignal('go');
    },
    { children: [ship, bill] },
  );
const startBoth = (inputs) => async (run) => {
  for (const input of inputs) await run.startWorkflow('start', ship, input);
};
const hold = new Gate();
const held = (_item, state, context) => hold.handler(state, context);

type Change = [isBlocked: boolean, before: (name: string) => unknown, after: (name: string) => unknown];

/** Each is a workflow of that name, with one run. */
const CHANGES: Record<string, Change> = {
  'left out': [true, (name) => workflow(name).waitForSignal('go'), () => []],
  'a new version': [
    true,
    (name) => workflow(name).waitForSignal('go'),
    (name) => workflow(name, { version: 2 }).waitForSignal('go'),
  ],
  'a renamed step': [
    true,
    (name) => workflow(name).waitForSignal('go', go),
    (name) => workflow(name).waitForSignal('go', { name: 'other' }),
  ],
  'another kind': [
    true,
    (name) => workflow(name).waitForSignal('go', go),
    (name) => workflow(name).step('go', handler),
  ],
  'a default name that moves': [
    false,
    (name) => workflow(name).waitForApproval({ resultKey: 'old' }),
    (name) => workflow(name).waitForApproval({ resultKey: 'new' }),
  ],
  'a default name that may mean another step': [
    true,
    (name) => workflow(name).step('a', handler).waitForApproval().step('b', handler),
    (name) =>
      workflow(name)
        .step('a', handler)
        .waitForApproval({ timeout: '1h' })
        .waitForApproval({ timeout: '2h' })
        .step('b', handler),
  ],
  'a step with a queue': [
    false,
    (name) => workflow(name).waitForSignal('go', go),
    (name) => workflow(name).waitForSignal('go', go).step('work', handler, { queue: 'metered' }),
  ],
  'another list': [
    true,
    (name) => workflow(name).forEach('list', held, { name: 'each' }),
    (name) => workflow(name).forEach('other', handler, { name: 'each' }),
  ],
  'an equal list': [
    false,
    (name) => workflow(name).forEach('list', held, { name: 'each' }),
    (name) => workflow(name).forEach('equal', handler, { name: 'each' }),
  ],
  'a lost codec': [
    true,
    (name) =>
      workflow(name)
        .step('price', () => ({ price: new Money(1) }))
        .waitForSignal('go'),
    (name) => workflow(name).step('price', handler).waitForSignal('go'),
  ],
  ...Object.fromEntries(
    Object.entries({
      'the same calls': [false, (run) => pay(run, 1), (run) => pay(run, 1)],
      'a new call': [false, (run) => pay(run, 1), (run) => pay(run, 1).then(() => run.step('log', handler))],
      'a script that throws': [false, (run) => pay(run, 1), () => Promise.reject(new Error('broken'))],
      'another method': [true, (run) => pay(run, 1), (run) => run.delay('pay', 1)],
      'other args': [true, (run) => pay(run, 1), (run) => pay(run, 2)],
      'other args after a timer': [true, (run) => pay(run, 1), (run) => sleep(5).then(() => pay(run, 2))],
      'other args in a branch that sleeps': [
        true,
        (run) => Promise.all([run.waitForSignal('other'), pay(run, 1)]),
        (run) => Promise.all([run.waitForSignal('other'), sleep(5).then(() => pay(run, 2))]),
      ],
      'other args in a patched branch': [
        false,
        (run) => pay(run, 1),
        async (run) => pay(run, (await run.patched('fee')) ? 2 : 1),
      ],
      'another child': [
        true,
        (run) => run.runWorkflow('child', ship, {}),
        (run) => run.runWorkflow('child', bill, {}),
      ],
      'another input': [false, startBoth([{ n: 1 }]), startBoth([{ n: 2 }])],
      'swapped inputs': [true, startBoth([{ n: 1 }, { n: 2 }]), startBoth([{ n: 2 }, { n: 1 }])],
    }).map(([title, [isBlocked, before, after]]) => [
      title,
      [isBlocked, (name) => think(name, before), (name) => think(name, after)],
    ]),
  ),
};

const changes = Object.entries(CHANGES);
const oldCode = changes.map(([name, [, before]]) => before(name));
const newCode = changes.flatMap(([name, [, , after]]) => after(name));

async function liveStore() {
  const path = tempDirectory();
  const engine = await testEngine({ path, workflows: oldCode, codecs: [money] });
  const earlier = hold.calls.length;
  for (const [id] of changes) await engine.dispatch(id, { list: [1], equal: [1], other: [2] }, { id });
  for (const [id] of changes) if (!id.endsWith('list')) await listening(engine, id);
  await hold.reached(earlier + 2);
  await eventually(async () => expect((await engine.list({ status: 'running' })).runs).toHaveLength(2));
  return { path, engine };
}

/** What an engine blocks in a copy of the store, once `wake` has had each run go on. */
async function blockedByEngine(path: string, workflows, wake = async (_engine) => {}) {
  const engine = await testEngine({ path: storeWith(bytesOf(path)), workflows, queues: QUEUES });
  await wake(engine);
  const { runs } = await engine.list({ status: 'blocked', limit: 1000 });
  const details = await Promise.all(runs.reverse().map(({ id }) => engine.status(id)));
  return details.map(({ id, workflow, version, step, blockedReason }) => ({
    id,
    workflow,
    version,
    step,
    reason: blockedReason,
  }));
}

test('gives the runs that an engine blocks, with its reasons, and runs and writes nothing', async () => {
  const { path, engine } = await liveStore();
  await engine.close({ timeout: 0 });
  const bytes = bytesOf(path);
  handler.mockClear();
  const found = await checkDeploy({ path, workflows: newCode });
  expect(handler).not.toHaveBeenCalled();
  expect(bytesOf(path).equals(bytes)).toBe(true);
  expect(found.map(({ id }) => id)).toEqual(changes.filter(([, [isBlocked]]) => isBlocked).map(([id]) => id));

  const wake = async (copy) => {
    for (const [id] of changes) {
      // It may have ended already.
      await copy.signal(id, id.endsWith('sleeps') ? 'other' : 'go').catch(() => {});
      if (id.startsWith('a default name')) await copy.approve(id).catch(() => {});
      await eventually(async () =>
        expect((await copy.status(id)).status).toMatch(/blocked|completed|failed/),
      );
    }
  };
  expect(found).toEqual(await blockedByEngine(path, newCode, wake));
});

test("reads a live store from its owner's process, which goes on unharmed", async () => {
  const { path, engine } = await liveStore();
  expect(await checkDeploy({ path, workflows: oldCode, codecs: [money] })).toEqual([]);
  const found = await checkDeploy({ path, workflows: newCode });
  expect(found).toHaveLength(changes.filter(([, [isBlocked]]) => isBlocked).length);
  await engine.signal('other args', 'go');
  await engine.result('other args');
  expect(await checkDeploy({ path, workflows: newCode })).toEqual(
    found.filter(({ id }) => id !== 'other args'),
  );
});

test('judges paused and blocked runs by the given code, and passes over finished ones', async () => {
  const path = tempDirectory();
  const paying = (args) =>
    think('flow', async (run) => {
      await pay(run, args);
      if (run.id === 'failed') throw new NonRetryableError('broken');
    });
  const engine = await testEngine({ path, workflows: [paying(1)] });
  for (const id of ['paused', 'blocked', 'failed']) await engine.dispatch('flow', {}, { id });
  for (const id of ['paused', 'blocked']) await listening(engine, id);
  await until(engine, 'failed', 'failed');
  await engine.pause('paused');
  await engine.register(paying(2));
  await engine.signal('blocked', 'go');
  await until(engine, 'blocked', 'blocked');
  expect(await checkDeploy({ path, workflows: [paying(1)] })).toEqual([]);
  expect(await checkDeploy({ path, workflows: [paying(2)] })).toMatchObject([
    { id: 'paused' },
    { id: 'blocked' },
  ]);
});

describe.each([1, 2])('a store of format %i', (format) => {
  const { workflows } = workflowsOf('new');

  test.each([
    ['all of its code', workflows],
    ['half of its code', workflows.filter((_, index) => index % 2 === 0)],
    ['no code', []],
  ])('with %s', async (_, code) => {
    const path = await upgradedCopyOf(format, tempDirectory());
    const bytes = bytesOf(path);
    const found = await checkDeploy({ path, workflows: code });
    expect(bytesOf(path).equals(bytes)).toBe(true);
    expect(found.length > 0).toBe(code !== workflows);
    const before = await testConnection(path);
    const blocked = await blockedByEngine(path, code);
    // The store of format 2 was closed in the middle of a bulk cancel and of a batch, which an engine goes on with.
    const isAtRest = ({ id }) => !id.startsWith('gate/tagged-');
    const known = found.filter(isAtRest);
    expect(blocked.filter(isAtRest).slice(0, known.length)).toEqual(known);
    for (const { id } of blocked.filter(isAtRest).slice(known.length))
      expect(await before.status(id)).toBeUndefined();
  });
});

async function parkedScripts(count: number, calls) {
  const path = tempDirectory();
  const engine = await testEngine({ path, workflows: [think('flow', calls)] });
  const ids = Array.from({ length: count }, (_, index) => `run ${index}`);
  await Promise.all(ids.map((id) => engine.dispatch('flow', {}, { id })));
  for (const id of ids.toReversed()) await listening(engine, id);
  await engine.close();
  return { path, ids };
}

test('replays scripts together, and ends each so that it lets go of what it holds', async () => {
  const { path, ids } = await parkedScripts(1100, (run) => pay(run, 1));
  const everyone = new Gate();
  let holders = 0;
  const flow = think('flow', async (run) => {
    if (++holders === ids.length) everyone.open();
    await everyone.stubbornHandler();
    await pay(run, 2).finally(() => holders--);
  });
  expect((await checkDeploy({ path, workflows: [flow] })).map(({ id }) => id)).toEqual(ids);
  await eventually(() => expect(holders).toBe(0));
});

test('holds only a few large runs in memory at once', async () => {
  const { path, ids } = await parkedScripts(12, (run) => run.step('pay', () => 'x'.repeat(6 * 2 ** 20)));
  let [open, most] = [0, 0];
  const flow = think('flow', (run) => {
    most = Math.max(most, ++open);
    return run.delay('pay', 1).finally(() => open--);
  });
  expect(await checkDeploy({ path, workflows: [flow] })).toHaveLength(ids.length);
  expect(most).toBeLessThan(8);
});

test('lists damaged runs, and checks the others', async () => {
  const { path } = await parkedScripts(4, (run) => pay(run, 1));
  await spoilRows(path, 'run/run 0', 'part/run 1\0calls/0');
  const flow = think('flow', (run) => pay(run, run.id === 'run 2' ? 2 : 1));
  const damage = expect.stringContaining('checksum');
  expect(await checkDeploy({ path, workflows: [flow] })).toEqual([
    { id: 'run 0', workflow: undefined, version: undefined, step: undefined, reason: damage },
    { id: 'run 1', workflow: 'flow', version: 1, step: 'think', reason: damage },
    { id: 'run 2', workflow: 'flow', version: 1, step: 'think', reason: expect.stringContaining('"args"') },
  ]);
});

test.each([
  [{ path: undefined }, 'invalid_argument', 'option "path"'],
  [{ workflows: undefined }, 'invalid_argument', 'option "workflows"'],
  [{ workflows: ship }, 'invalid_argument', 'an array of workflows'],
  [{ workflows: [ship, 'bill'] }, 'invalid_definition', 'checkDeploy: workflows[1]'],
  [{ workflows: [ship, workflow('ship')] }, 'invalid_definition', 'two different definitions'],
  [{ codecs: [{}] }, 'invalid_argument', 'checkDeploy: codecs[0].name'],
  [{ queues: {} }, 'invalid_argument', 'unknown option "queues"'],
  [{}, 'store_missing', 'There is no store'],
])('refuses bad options: %#', async (options, code, text) => {
  const error = await rejection(checkDeploy({ path: tempDirectory(), workflows: [], ...options }));
  expect(error).toMatchObject({ code, message: expect.stringContaining(text) });
});
