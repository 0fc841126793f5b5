// What reaches a script across deploys, restarts and time. The conformance suite has the rest.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { z } from 'zod';
import { cliSite } from '../cli/support.js';
import { reopenable } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { codeOf, eventually, listening, until } from '../support/until.js';

const scripted = (script) => workflow('scripted').script('think', script);
const never = () => new Promise(() => {});

async function start(script, options = {}) {
  const engine = await createTestEngine({ workflows: [scripted(script)], idleTimeout: '1m', ...options });
  onTestFinished(() => engine.close());
  await engine.dispatch('scripted', {}, { id: 'run' });
  return engine;
}

describe.each([
  ['crash', 0],
  ['register', 0],
  ['register', 10],
])('after a deploy by %s, with a working set of %i', (how, workingSet) => {
  async function deploy(engine, script) {
    await (how === 'crash'
      ? engine.crash({ workflows: [scripted(script)] })
      : engine.register(scripted(script)));
    await engine.runUntilIdle();
  }

  /** The script parked too long ago for the deploy itself to replay it. */
  async function deployed(before, after, { isPaused = false } = {}) {
    const engine = await start(before, { workingSet });
    await engine.advance('1h');
    if (isPaused) await engine.pause('run');
    await deploy(engine, after);
    return engine;
  }

  const gate = (options) => async (_, run) => ({ got: await run.waitForInput('amount', options) });
  const wait = (options) => async (_, run) => ({ got: await run.waitForSignal('amount', options) });
  const race =
    (...names) =>
    async (_, run) => ({ got: await Promise.race(names.map((name) => run.waitForSignal(name))) });

  describe.each([false, true])('paused: %s', (isPaused) => {
    async function got(engine) {
      if (isPaused) await engine.resume('run');
      await engine.runUntilIdle();
      return (await engine.status('run')).state.got;
    }

    test('a signal that has joined a race is heard', async () => {
      const engine = await deployed(race('go'), race('go', 'stop'), { isPaused });
      await engine.signal('run', 'stop', 'stopped');
      expect(await got(engine)).toBe('stopped');
    });

    test("a gate's new schema refuses an answer, whose key stays free", async () => {
      const engine = await deployed(gate({}), gate({ schema: z.number() }), { isPaused });
      const answer = (data) => engine.submitInput('run', data, { idempotencyKey: 'form' });
      expect(await codeOf(answer('five'))).toBe('invalid_input');
      await answer(5);
      expect(await got(engine)).toBe(5);
    });

    test("a wait's new schema refuses a signal, whose key stays free", async () => {
      const engine = await deployed(wait({}), wait({ schema: z.number() }), { isPaused });
      const send = (data) => engine.signal('run', 'amount', data, { idempotencyKey: 'form' });
      expect(await codeOf(send('five'))).toBe('invalid_input');
      await send(5);
      expect(await got(engine)).toBe(5);
    });

    test('a schema that has gone refuses nothing', async () => {
      const engine = await deployed(gate({ schema: z.number() }), gate({}), { isPaused });
      await engine.submitInput('run', 'five');
      expect(await got(engine)).toBe('five');
    });
  });

  test('a signal that the old schema turned down is taken before a later one', async () => {
    const late = (schema) => async (state, run) => {
      await run.delay('nap', '2h');
      return wait({ schema })(state, run);
    };
    const engine = await start(late(z.number()), { workingSet });
    await engine.signal('run', 'amount', 'five');
    await engine.advance('3h');
    await deploy(engine, late(z.string()));
    await engine.signal('run', 'amount', 'six').catch(({ code }) => expect(code).toBe('already_finished'));
    expect(await engine.result('run')).toEqual({ got: 'five' });
  });

  test('a signal that has joined a race is heard while a step is between attempts', async () => {
    const flaky =
      (...names) =>
      async (_, run) => ({
        got: await Promise.race([
          run.step('poll', () => Promise.reject(new Error('not yet')), { backoff: '1d' }),
          ...names.map((name) => run.waitForSignal(name)),
        ]),
      });
    const engine = await deployed(flaky(), flaky('stop'));
    await engine.signal('run', 'stop', 'stopped');
    await engine.runUntilIdle();
    expect((await engine.status('run')).state).toEqual({ got: 'stopped' });
  });

  test('a new schema behind a new step refuses an answer', async () => {
    const log = vi.fn();
    const engine = await deployed(gate({}), async (state, run) => {
      await run.step('log', log);
      return gate({ schema: z.number() })(state, run);
    });
    expect(await codeOf(engine.submitInput('run', 'five'))).toBe('invalid_input');
    await engine.submitInput('run', 5);
    expect(await engine.result('run')).toEqual({ got: 5 });
    expect(log).toHaveBeenCalledOnce();
  });

  test('interrupt frees a run that the deploy has blocked', async () => {
    const pay = vi.fn(() => 'receipt');
    const paying = (then) => async (_, run) => ({
      got: [await run.step('pay', pay), await then(run), await run.waitForSignal('go')],
    });
    const engine = await deployed(
      paying((run) => run.delay('check', 1)),
      paying((run) => run.step('check', () => 'checked')),
    );
    await engine.signal('run', 'go', 'go');
    await until(engine, 'run', 'blocked');
    await engine.rerun('run', { from: { step: 'think', call: 'check' }, interrupt: true });
    expect(await engine.result('run')).toEqual({ got: ['receipt', 'checked', 'go'] });
    expect(pay).toHaveBeenCalledOnce();
  });
});

describe("a wait's signal", () => {
  const waiting = (signalOf: () => AbortSignal) => async (_, run) => ({
    code: await run.waitForSignal('go', { signal: signalOf() }).catch(({ code }) => code),
  });

  test('is heard after the run has left memory', async () => {
    const outside = new AbortController();
    const engine = await start(
      waiting(() => outside.signal),
      { workingSet: 0 },
    );
    await engine.advance('1h');
    outside.abort();
    expect(await engine.result('run')).toEqual({ code: 'aborted' });
  });

  test('ends each of 1,200 waits if it is an AbortSignal.timeout', async () => {
    const flow = scripted(waiting(() => AbortSignal.timeout(500)));
    await using engine = await createTestEngine({ workflows: [flow], workingSet: 0, idleTimeout: '1m' });
    const ids = await Promise.all(Array.from({ length: 1200 }, () => engine.dispatch(flow)));
    await engine.runUntilIdle();
    for (const id of ids) expect(await engine.result(id)).toEqual({ code: 'aborted' });
  });
});

describe('a script that had parked', () => {
  test('with a branch still busy makes its call after a close', async () => {
    const remind = vi.fn();
    const flow = (busy) =>
      scripted(async (_, run) => {
        await Promise.all([run.waitForSignal('go'), busy().then(() => run.step('remind', remind))]);
      });
    const reopen = reopenable();
    const first = await reopen(flow(never));
    await listening(first, await first.dispatch('scripted'));
    await reopen(flow(async () => {}));
    await eventually(() => expect(remind).toHaveBeenCalledOnce());
  });

  test.each([
    ['59s', 1],
    ['62s', 0],
  ])('%s before a crash is replayed %i times, and nothing shows', async (ago, replays) => {
    const script = vi.fn(async (_, run) => void (await run.waitForApproval('ok')));
    const engine = await start(script);
    await engine.advance(ago);
    const before = await engine.status('run');
    const waiting = vi.fn();
    engine.on('waiting', waiting);
    await engine.crash();
    await engine.runUntilIdle();
    expect(script).toHaveBeenCalledTimes(1 + replays);
    expect(await engine.status('run')).toEqual(before);
    expect(waiting).not.toHaveBeenCalled();

    await engine.advance('62s');
    await engine.crash();
    await engine.runUntilIdle();
    expect(script).toHaveBeenCalledTimes(1 + replays);
  });
});

test.each([0, 10])('each gate gives one waiting event, with a working set of %i', async (workingSet) => {
  const work = new Gate();
  const engine = await start(
    async (_, run) => {
      await run.waitForSignal('begin');
      const working = run.step('work', (context) => work.handler({}, context));
      await Promise.all([working, run.waitForApproval('legal'), run.waitForApproval('finance')]);
      await run.waitForInput('comment');
    },
    { workingSet },
  );
  await engine.runUntilIdle();
  const events = [];
  engine.on('waiting', ({ call, gateId }) => call && events.push({ call, gateId }));
  await engine.signal('run', 'begin');
  await engine.runUntilIdle({ held: ['work'] });
  expect(events.map(({ call }) => call)).toEqual(['legal', 'finance']);

  work.open();
  await engine.crash();
  for (const { gateId } of [...events]) {
    await engine.runUntilIdle();
    await engine.approve('run', true, { gateId });
  }
  await engine.runUntilIdle();
  await engine.crash();
  await engine.runUntilIdle();
  expect(events.map(({ call }) => call)).toEqual(['legal', 'finance', 'comment']);
  await engine.submitInput('run', 'fine', { gateId: events[2].gateId });
  await engine.result('run');
});

test('the command interrupts a run only when it is told to', async () => {
  const pay = vi.fn();
  const flow = scripted(async ({ isChecked }, run) => {
    await run.step('pay', pay);
    if (!isChecked) await run.waitForApproval('check');
  });
  const { engine, cli } = await cliSite(flow);
  const { id } = await listening(engine, await engine.dispatch(flow));
  const args = ['rerun', id, '--from', 'think', '--call', 'check', '--patch', '{"isChecked":true}'];
  expect(await cli(...args)).toMatchObject({ code: 1, err: expect.stringContaining('interrupt') });
  expect(await cli(...args, '--interrupt')).toMatchObject({ code: 0, out: `${id}\n` });
  expect(await engine.result(id)).toEqual({ isChecked: true });
  expect(pay).toHaveBeenCalledOnce();
});
