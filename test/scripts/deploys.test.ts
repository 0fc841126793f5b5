import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { z } from 'zod';

const scripted = (script) => workflow('scripted').script('think', script);

describe.each(['crash', 'register'])('a deploy by %s', (how) => {
  async function start(script) {
    const engine = await createTestEngine({
      workflows: [scripted(script)],
      workingSet: how === 'crash' ? 0 : 10,
    });
    onTestFinished(() => engine.close());
    await engine.dispatch('scripted', {}, { id: 'run' });
    await engine.runUntilIdle();
    const deploy = async (next) => {
      await (how === 'crash'
        ? engine.crash({ workflows: [scripted(next)] })
        : engine.register(scripted(next)));
      await engine.runUntilIdle();
    };
    return { engine, deploy };
  }

  test('runs new names, and ignores saved calls that are no longer made', async () => {
    const { engine, deploy } = await start(async (_, run) => {
      await run.step('gone', () => 'gone');
      await run.step('kept', () => 'old');
      await run.waitForSignal('go');
    });
    await deploy(async (_, run) => ({
      got: [
        await run.step('added', () => 'added'),
        await run.step('kept', () => 'new'),
        await run.waitForSignal('go'),
      ],
    }));
    await engine.signal('run', 'go', 'go');
    expect(await engine.result('run')).toEqual({ got: ['added', 'old', 'go'] });
  });

  test('blocks a run whose call has changed kind, and it misses nothing until the code is back', async () => {
    const original = async (_, run) => {
      const first = await run.step('first', () => 1);
      return {
        got: [
          first,
          ...(await Promise.all([
            run.waitForSignal('a'),
            run.waitForSignal('b'),
            run.waitForWorkflow('c', 'other', { ifMissing: 'wait' }),
          ])),
        ],
      };
    };
    const { engine, deploy } = await start(original);
    await deploy((_, run) => run.delay('first', 1));
    await engine.signal('run', 'a', 2);
    const blocked = {
      status: 'blocked',
      blockedReason: expect.stringMatching(/call "first" from run.step\(\) to run.delay\(\)/),
    };
    expect(await engine.status('run')).toMatchObject(blocked);
    await engine.signal('run', 'b', 3);
    await engine.result(await engine.dispatch(workflow('other'), { n: 4 }, { id: 'other' }));
    await engine.crash();
    await engine.runUntilIdle();
    expect(await engine.status('run')).toMatchObject(blocked);
    await deploy(original);
    expect(await engine.result('run')).toEqual({ got: [1, 2, 3, { n: 4 }] });
  });

  test('that blocks a script keeps the answer to its gate until the code is back', async () => {
    const asking = (args) => async (_, run) => {
      await run.step('pay', () => {}, { args });
      return { got: await run.waitForApproval('ok') };
    };
    const { engine, deploy } = await start(asking('old'));
    await deploy(asking('new'));
    await engine.approve('run', 'yes');
    expect(await engine.status('run')).toMatchObject({ status: 'blocked' });
    await deploy(asking('old'));
    expect(await engine.result('run')).toEqual({ got: 'yes' });
  });

  test('leaves a gate that it has removed out of status, and out of the way of an answer', async () => {
    const asking = (gate) => async (_, run) => ({
      got: await Promise.all([run.waitForApproval(gate), run.waitForSignal('go')]),
    });
    const { engine, deploy } = await start(asking('old'));
    await deploy(asking('new'));
    await engine.signal('run', 'go', 1);
    expect((await engine.status('run')).waits).toMatchObject([{ name: 'new' }]);
    await engine.approve('run', 'yes');
    expect(await engine.result('run')).toEqual({ got: ['yes', 1] });
  });

  test('that adds a schema lets no unchecked answer into the script', async () => {
    const asking = (schema) => async (_, run) => ({ got: await run.waitForInput('n', { schema }) });
    const { engine, deploy } = await start(asking(undefined));
    await deploy(asking(z.number()));
    const options = { idempotencyKey: 'form' };
    await expect(engine.submitInput('run', 'text', options)).rejects.toMatchObject({ code: 'invalid_input' });
    expect(await engine.status('run')).toMatchObject({ status: 'waiting_for_signal', waitType: 'input' });
    await engine.submitInput('run', 5, options);
    expect(await engine.result('run')).toEqual({ got: 5 });
  });

  test('that adds a step ahead of an open gate holds up no answer until the clock moves', async () => {
    const ask = async (_, run) => ({ got: await run.waitForInput('n', { schema: z.number() }) });
    const { engine, deploy } = await start(ask);
    await deploy((state, run) => run.step('added', () => {}).then(() => ask(state, run)));
    await engine.submitInput('run', 5);
    expect(await engine.result('run')).toEqual({ got: 5 });
  });

  test('lists an undo that the replay does not reach as unknown_step, and runs the others', async () => {
    const compensate = vi.fn();
    const booking = (names) => async (_, run) => {
      for (const name of names) await run.step(name, () => name, { compensate });
      await run.waitForSignal('go');
    };
    const { engine, deploy } = await start(booking(['kept', 'gone']));
    await deploy(booking(['kept']));
    await engine.cancel('run');
    await engine.runUntilIdle();
    expect(await engine.status('run')).toMatchObject({
      status: 'cancelled',
      compensationErrors: [{ code: 'unknown_step', call: 'gone' }],
    });
    expect(compensate.mock.calls.map(([value]) => value)).toEqual(['kept']);
  });
});
