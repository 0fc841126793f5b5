import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { type ScriptRun, workflow } from 'waitstate';
import { testEngine } from '../support/engines.js';
import { codeOf, eventually, failure, listening, until } from '../support/until.js';

const bystander = workflow('bystander').script('s', async (_, run) => ({ n: await run.step('n', () => 1) }));

async function start(script, options = {}) {
  const engine = await testEngine(options);
  return { engine, id: await engine.dispatch(workflow('bad').script('think', script)) };
}

const revoked = Proxy.revocable({}, {});
revoked.revoke();

test.each([
  ['throws nothing', () => Promise.reject(undefined), { code: 'step_failed' }],
  ['throws a revoked proxy', () => Promise.reject(revoked.proxy), { code: 'step_failed' }],
  ['throws at once', () => JSON.parse('{'), { code: 'step_failed', name: 'SyntaxError' }],
  ['returns a function', () => ({ f() {} }), { code: 'invalid_value', path: 'f' }],
  ['returns a number', () => 5, { code: 'invalid_value' }],
  [
    'has a step give a function',
    (_, run) => run.step('call', () => () => {}),
    { code: 'invalid_value', call: 'call' },
  ],
  [
    'gives a child a function',
    (_, run) => run.startWorkflow('call', 'bad', { f() {} }),
    { code: 'invalid_value', call: 'call' },
  ],
  ['leaves out a name', (_, run) => run.step(() => 1), { code: 'invalid_argument' }],
  ['leaves out a handler', (_, run) => run.step('call'), { code: 'invalid_argument', call: 'call' }],
  [
    'mistypes an option',
    (_, run) => run.waitForSignal('call', { timout: 1 }),
    { code: 'invalid_argument', call: 'call' },
  ],
  ['gives a bad duration', (_, run) => run.delay('call', 'soon'), { code: 'invalid_argument', call: 'call' }],
  [
    'names no queue',
    (_, run) => run.step('call', () => 1, { queue: 'none' }),
    { code: 'invalid_argument', call: 'call' },
  ],
  ['waits for no id', (_, run) => run.waitForWorkflows('call', [null]), { call: 'call' }],
  [
    'starts a child that is not registered',
    (_, run) => run.startWorkflow('call', workflow('new'), {}),
    { code: 'unknown_workflow', message: expect.stringContaining('"children"') },
  ],
  [
    'does not await a step',
    (_, run) => void run.step('call', () => Promise.reject(new Error('unseen'))),
    { code: 'invalid_argument', call: 'call' },
  ],
  [
    'calls run within a step',
    (_, run) => run.step('call', async () => sleep(1).then(() => run.delay('inner', 1))),
    { code: 'invalid_argument', call: 'call', message: expect.stringContaining('"inner"') },
  ],
  [
    'loops over steps',
    async (_, run) => {
      for (;;) await run.step('call', () => 1).catch(() => {});
    },
    { code: 'limit_exceeded', call: 'call' },
  ],
  [
    'loops over calls that are refused',
    async (_, run) => {
      for (;;) await run.delay('call', 'soon').catch(() => {});
    },
    { code: 'limit_exceeded', call: 'call' },
  ],
  [
    'loops over calls with no name',
    async (_, run) => {
      for (;;) await run.delay().catch(() => {});
    },
    { code: 'limit_exceeded' },
  ],
  [
    'loops without awaiting',
    (_, run) => {
      for (;;) run.step('call', () => 1);
    },
    { code: 'limit_exceeded', call: 'call' },
  ],
])('a script that %s fails only its own run', async (_, script, expected) => {
  const { engine, id } = await start(script, { limits: { maxCalls: 50 } });
  expect(await failure(engine, id)).toMatchObject({ step: 'think', ...expected });
  expect(await engine.result(await engine.dispatch(bystander))).toEqual({ n: 1 });
});

test('a call after the script has ended is refused, and starts nothing', async () => {
  const handler = vi.fn();
  let kept: ScriptRun;
  const { engine, id } = await start((_, run) => {
    kept = run;
  });
  await engine.result(id);
  kept.step('unawaited', handler);
  expect(await codeOf(kept.step('late', handler))).toBe('invalid_argument');
  expect(handler).not.toHaveBeenCalled();
});

test.each([
  [
    'calls that end at once',
    workflow('busy').script('s', async (_, run) => {
      for (;;) await run.delay('none', 0);
    }),
  ],
  [
    'a declared loop',
    workflow('busy')
      .script('s', () => {})
      .repeatWhile('s', () => true),
  ],
])(
  'a script that goes on for ever through %s holds up no other run, and can be cancelled',
  async (_, busy) => {
    const engine = await testEngine({ limits: { maxCalls: Infinity } });
    const id = await engine.dispatch(busy);
    expect(await engine.result(await engine.dispatch(bystander))).toEqual({ n: 1 });
    await engine.cancel(id);
    await until(engine, id, 'cancelled');
  },
);

test('explain names a script that is stuck on something other than a call', async () => {
  const { engine, id } = await start(() => new Promise(() => {}), { workingSet: 0 });
  await eventually(async () =>
    expect(await engine.explain(id)).toMatchObject({
      reason: 'running',
      message: expect.stringContaining('something other than a run call'),
    }),
  );
  await engine.cancel(id);
  await until(engine, id, 'cancelled');
});

test('a call from a script that has left memory brings its run back, and is made once', async () => {
  const handler = vi.fn(() => 'late');
  const { engine, id } = await start(
    async (_, run) => ({
      got: await Promise.all([run.waitForSignal('go'), sleep(100).then(() => run.step('late', handler))]),
    }),
    { workingSet: 0 },
  );
  await eventually(() => expect(handler).toHaveBeenCalled());
  await listening(engine, id);
  await engine.signal(id, 'go', 1);
  expect(await engine.result(id)).toEqual({ got: [1, 'late'] });
  expect(handler).toHaveBeenCalledTimes(1);
});

test('undos are found in a script that awaits something else first', async () => {
  const compensate = vi.fn();
  const { engine, id } = await start(async (_, run) => {
    for (const name of ['a', 'b']) await sleep(5).then(() => run.step(name, () => name, { compensate }));
    await run.waitForSignal('go');
  });
  await listening(engine, id);
  await engine.cancel(id);
  await until(engine, id, 'cancelled');
  expect(compensate.mock.calls.map(([value]) => value)).toEqual(['b', 'a']);
});
