import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { reopenable, testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { codeOf, eventually, failure, until } from '../support/until.js';
import { dispatchMany, HOUR, noop, source, wallClock } from './support.js';

const YEAR = 365 * 24 * HOUR;
const echo = workflow('echo');

describe.each([
  ['was a year ahead for one run', YEAR, 0],
  ['went back an hour', 0, -HOUR],
])('after the clock %s', (_, during, after) => {
  /** Runs `flow` once before the clock's step back, and gives the engine to go on with. */
  async function stepBack(flow, options, restarts = false) {
    const setClock = wallClock();
    const open = reopenable(options);
    const engine = await open(flow);
    setClock(during);
    await engine.result(await engine.dispatch(flow, {}, { id: 'odd' }));
    setClock(after);
    return restarts ? open(flow) : engine;
  }

  test.each([false, true])('prune takes the runs that finish later (restart: %s)', async (restarts) => {
    const engine = await stepBack(echo, {}, restarts);
    const ids = await dispatchMany(engine, echo, 3);
    await engine.prune({ olderThan: 0 });
    expect(await Promise.all(ids.map((id) => engine.status(id)))).toEqual([undefined, undefined, undefined]);
  });

  test('prune still keeps the runs that are too young', async () => {
    const engine = await stepBack(echo, {});
    await dispatchMany(engine, echo, 3);
    expect(await engine.prune({ olderThan: '30m' })).toEqual({ pruned: 0 });
  });

  test('retention goes on', async () => {
    const setClock = wallClock();
    const engine = await testEngine({ workflows: [echo], retention: 1 });
    // The first is pruned at the odd time, so the next round is planned from there.
    for (const offset of [during, after]) {
      setClock(offset);
      const id = await engine.dispatch(echo);
      await eventually(async () => expect(await engine.status(id)).toBeUndefined());
    }
  });

  const rateLimit = { limit: 1, per: 20 };
  describe.each([
    ["a queue's", { rateLimit }, {}],
    ["a key's", { perKey: { rateLimit } }, { queueKey: () => 'x' }],
  ])('%s rate limit', (_, queue, options) => {
    test.each([false, true])('lets handlers through again (restart: %s)', async (restarts) => {
      const ask = workflow('ask').step('call', noop, { queue: 'a', ...options });
      const engine = await stepBack(ask, { queues: { a: queue } }, restarts);
      for (const id of await dispatchMany(engine, ask, 2)) await until(engine, id, 'completed');
    });
  });
});

describe('a clock that goes back an hour does not stall the timeout of', () => {
  /** By the end of a turn of the event loop, a call has set its timer. */
  const aTurn = () => new Promise(setImmediate);

  test('close', async () => {
    const setClock = wallClock();
    const gate = new Gate();
    const engine = await testEngine();
    await engine.dispatch(workflow('slow').step('work', gate.handler));
    const { signal } = await gate.reached();
    const closed = engine.close({ timeout: 100 });
    await aTurn();
    setClock(-HOUR);
    await eventually(() => expect(signal.aborted).toBe(true));
    await closed;
  });

  test('result', async () => {
    const setClock = wallClock();
    const engine = await testEngine();
    const id = await engine.dispatch(source);
    const code = codeOf(engine.result(id, { timeout: 100 }));
    await aTurn();
    setClock(-HOUR);
    expect(await code).toBe('timeout');
  });

  test('an attempt', async () => {
    const setClock = wallClock();
    const engine = await testEngine();
    async function hang() {
      await aTurn();
      setClock(-HOUR);
      await new Promise(noop);
    }
    const id = await engine.dispatch(workflow('slow').step('work', hang, { timeout: 100, maxAttempts: 1 }));
    expect((await failure(engine, id)).code).toBe('step_timeout');
  });
});

test('a clock that jumps a year ahead times out neither an attempt nor a result', async () => {
  const setClock = wallClock();
  const gate = new Gate();
  const engine = await testEngine();
  const id = await engine.dispatch(
    workflow('slow').step('work', gate.handler, { timeout: '1h', maxAttempts: 1 }),
  );
  const outcome = engine.result(id, { timeout: '1h' }).catch(({ code }) => code);
  await gate.reached();
  await engine.snapshot();
  setClock(YEAR);
  // Once this has woken, the engine has looked at its timers since the jump.
  await engine.result(await engine.dispatch(workflow('nap').delay(5)));
  gate.open({ isDone: true });
  expect(await outcome).toEqual({ isDone: true });
});
