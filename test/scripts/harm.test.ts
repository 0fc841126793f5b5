// A script harms only its own run.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { z } from 'zod';
import { launch } from '../crash/processes.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, eventually } from '../support/until.js';

const scripted = (script, options = {}) => workflow('scripted', options).script('think', script);
const harmful = (options: object) =>
  launch('../scripts/harmful.ts', { path: tempDirectory(), ...options }).exited;

describe("a call's rejection", () => {
  test.each([
    ['an async helper', 'completed'],
    ['then and finally', 'completed'],
    ['Promise.any', 'completed'],
    ['an error with it as the cause', 'completed'],
    ['a catch that throws another error', 'completed'],
    ['a catch that throws another error once the script is over', 'completed'],
    ['a helper whose wait outlasts the script', 'completed'],
    ['a helper that is never awaited', 'failed'],
  ])('through %s neither ends the process nor warns', async (harm, status) => {
    expect(await harmful({ harm })).toEqual({ code: 0, signal: null, output: `${status}\n` });
  });

  test('does not keep another from ending the process', async () => {
    expect(await harmful({ harm: 'another rejection' })).toMatchObject({
      code: 1,
      output: expect.stringContaining('Error: not from a call'),
    });
  });
});

/** Lets one task in at a time, like `p-limit(1)`. */
function limiter() {
  let last: Promise<unknown> = Promise.resolve();
  return (task: () => Promise<unknown>) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

describe.each(['step', 'wait'])('a script that holds a shared limiter around a %s', (call) => {
  const held = ['work', 'think'];
  const endings = {
    cancel: (engine) => engine.cancel('first'),
    deadline: (engine) => engine.advance('31 minutes', { held }),
    rerun: (engine) => engine.rerun('first', { patch: { isStuck: false }, interrupt: true }),
  };

  test.each(Object.keys(endings))('frees it at a %s, and saves nothing more', async (ending) => {
    const [limit, stuck, cleanUp] = [limiter(), new Gate(), vi.fn()];
    const codes = [];
    const flow = scripted(
      async ({ isStuck }, run) => {
        const hold = () =>
          call === 'wait'
            ? run.waitForSignal('never')
            : run.step('work', (context) => stuck.stubbornHandler({}, context));
        try {
          await limit(() => (isStuck ? hold() : run.step('work', () => {})));
        } catch (error) {
          codes.push(error.code, await codeOf(run.step('clean up', cleanUp)));
          return { wasCaught: true };
        }
      },
      { deadline: '1h' },
    );
    await using engine = await createTestEngine({ workflows: [flow] });
    await engine.dispatch(flow, { isStuck: true }, { id: 'first' });
    await engine.advance('30 minutes', { held });
    await engine.dispatch(flow, {}, { id: 'second' });
    await engine.runUntilIdle({ held });
    expect((await engine.status('second')).status).toBe('running');

    await endings[ending](engine);
    await engine.result('second');
    await eventually(() => expect(codes).toEqual(['aborted', 'aborted']));
    await engine.runUntilIdle({ held });
    const { status, state } = await engine.status('first');
    expect(status).toBe({ cancel: 'cancelled', deadline: 'failed', rerun: 'completed' }[ending]);
    expect(state.wasCaught).toBeUndefined();
    expect(cleanUp).not.toHaveBeenCalled();
  });
});

test('a cancelled script that catches every error has 100 more calls rejected, a turn apart', async () => {
  const turns: number[] = [];
  let turn = 0;
  const flow = scripted(async (_, run) => {
    for (;;) await run.waitForSignal('go').catch(() => turns.push(turn));
  });
  await using engine = await createTestEngine();
  const id = await engine.dispatch(flow);
  await engine.runUntilIdle();
  const cancelled = engine.cancel(id);
  while (turns.length === 0) await nextTurn();
  for (turn = 1; turn < 300; turn++) await nextTurn();
  await cancelled;
  expect(turns).toHaveLength(101);
  expect(new Set(turns).size).toBeGreaterThanOrEqual(100);
});

test('parking, leaving memory and closing throw nothing into a script', async () => {
  const ended = vi.fn();
  const flow = scripted(async (_, run) => void (await run.waitForSignal('go').finally(ended)));
  for (const workingSet of [0, 10]) {
    const engine = await createTestEngine({ workingSet });
    await engine.dispatch(flow);
    await engine.advance('1h');
    await engine.close();
  }
  await nextTurn();
  expect(ended).not.toHaveBeenCalled();
});

describe('a script that kills the process', () => {
  const failed = { status: 'failed', error: { code: 'crash_loop' } };
  const notUndone = { status: 'cancelled', compensationErrors: [{ code: 'crash_loop' }] };

  // Unless it is paused, an open also replays it for having only just parked. The undo has its own count after that.
  test.each([
    ['a schema', { call: 'approve', isPaused: false, most: 3 }, failed],
    ['the schema of a paused run', { call: 'approve', isPaused: true, most: 3 }, failed],
    ['an undo', { call: 'cancel', isPaused: false, most: 6 }, notUndone],
    ['the undo of a paused run', { call: 'cancel', isPaused: true, most: 3 }, notUndone],
  ])('on a replay for %s is given up on', async (_, { call, isPaused, most }, expected) => {
    const path = tempDirectory();
    expect(await harmful({ path, harm: 'killer', isPaused })).toMatchObject({ code: 0 });
    const connection = await connect({ path });
    onTestFinished(() => connection.close());
    await (call === 'approve' ? connection.approve('run', 'yes') : connection.cancel('run'));
    let crashes = 0;
    while ((await harmful({ path, harm: 'killer', kills: true })).signal === 'SIGKILL')
      expect(++crashes).toBeLessThanOrEqual(most);
    expect(await connection.status('run')).toMatchObject(expected);
  });

  test('is not what a replay for a schema is taken for, however many crashes come between them', async () => {
    const flow = scripted(async (_, run) => ({ got: await run.waitForInput('n', { schema: z.number() }) }));
    await using engine = await createTestEngine({ workflows: [flow], maxRecoveries: 2 });
    const id = await engine.dispatch(flow);
    await engine.runUntilIdle();
    await engine.pause(id);
    for (let crash = 0; crash < 5; crash++) {
      await engine.crash();
      expect(await codeOf(engine.submitInput(id, 'five'))).toBe('invalid_input');
      await engine.runUntilIdle();
    }
    await engine.submitInput(id, 5);
    await engine.resume(id);
    expect(await engine.result(id)).toEqual({ got: 5 });
  });
});
