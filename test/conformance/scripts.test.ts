import { expect, test, vi } from 'vitest';
import { NonRetryableError, WaitstateError, workflow } from 'waitstate';
import { z } from 'zod';
import { Gate, gates } from '../support/gates.js';
import { codeOf, eventually, failure, listening, parked, rejection, until } from '../support/until.js';
import { conformance } from './suite.js';

const scripted = (script, options = {}, children = []) =>
  workflow('scripted', options).script('think', script, { children });
const double = workflow('double').step('double', ({ n }) => ({ twice: n * 2 }));
const broken = () => {
  throw new NonRetryableError('broken');
};

conformance('scripts', (open, _, has) => {
  test('a script mixes with declared steps, and each call gives what its builder method stores', async () => {
    const flow = workflow('mixed')
      .step('before', () => ({ n: 2 }))
      .script(
        'think',
        async ({ n }, run) => {
          const value = await run.step('add', () => n + 1);
          await run.delay('nap', 1);
          const id = await run.startWorkflow('one', double, { n: value });
          const ids = await run.startWorkflows('two', double, [{ n: 10 }, { n: 20 }]);
          return {
            one: await run.waitForWorkflow('first', id),
            both: Object.values(await run.waitForWorkflows('both', ids, { select: ({ twice }) => twice })),
            named: await run.waitForWorkflows('named', { a: id }, { mode: 'settled' }),
            child: await run.runWorkflow('child', double, { n: 7 }),
            isOwnId: run.id !== id,
          };
        },
        { children: [double] },
      )
      .step('after', ({ child }) => ({ last: child.twice }));
    const { run } = await open(flow);
    expect(await run(flow)).toEqual({
      n: 2,
      one: { n: 3, twice: 6 },
      both: [20, 40],
      named: { a: { status: 'completed', state: { n: 3, twice: 6 } } },
      child: { n: 7, twice: 14 },
      isOwnId: true,
      last: 14,
    });
  });

  test('saved calls are not repeated after a restart, and each has a key of its own', async () => {
    const keys = [];
    const flow = scripted(async (_, run) => {
      const seen = [];
      for (let pass = 0; pass < 3; pass++) {
        seen.push(await run.step('model', ({ idempotencyKey }) => keys.push(idempotencyKey)));
        seen.push(await run.waitForSignal('next'));
      }
      return { seen };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    for (const word of ['a', 'b', 'c']) {
      await listening(client, id);
      await client.restart();
      await client.signal(id, 'next', word);
    }
    expect(await client.result(id)).toEqual({ seen: [1, 'a', 2, 'b', 3, 'c'] });
    expect(new Set(keys).size).toBe(3);
  });

  test('a race keeps its winner on a replay, though the loser has ended too', async () => {
    const gate = gates();
    const flow = scripted(async (_, run) => {
      const racers = ['slow', 'fast'].map((name) =>
        run.step(name, (context) => gate(name).handler({}, context)),
      );
      const winner = await Promise.race(racers);
      await run.step('seen', (context) => gate('seen').handler({}, context));
      await Promise.all(racers);
      await run.waitForApproval('end');
      return { winner };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    gate('fast').open('fast');
    await gate('seen').reached();
    gate('slow').open('slow');
    gate('seen').open();
    await listening(client, id);
    await client.restart();
    await client.approve(id);
    expect(await client.result(id)).toEqual({ winner: 'fast' });
  });

  test('parking is never seen by catch or finally, and does not abort run.signal', async () => {
    const seen = [];
    const flow = scripted(async (_, run) => {
      run.signal.addEventListener('abort', () => seen.push('aborted'));
      try {
        await run.waitForSignal('go');
      } catch {
        seen.push('caught');
      } finally {
        seen.push('finally');
      }
    });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.restart();
    await listening(client, id);
    expect(seen).toEqual([]);
    await client.signal(id, 'go');
    await client.result(id);
    expect(seen).toEqual(['finally', 'aborted']);
  });

  test('status lists each open wait, and its other fields describe the oldest', async () => {
    const flow = scripted(async ({ ids }, run) => ({
      all: await Promise.all([
        run.waitForWorkflows('found', ids, { mode: 'quorum', quorum: 2, select: () => true }),
        run.waitForSignal('go', { timeout: '1h' }),
        run.waitForInput('name', { prompt: { ask: 'Who?' } }),
      ]),
    }));
    const { client, jobs } = await open(flow);
    const ids = ['a', 'b', 'c'];
    await jobs.start(...ids);
    const id = await client.dispatch(flow, { ids });
    await jobs.complete('a');
    const details = await parked(client, id, { matched: ['a'], remaining: ['b', 'c'], quorum: 2 });
    expect(details).toMatchObject({ waitType: 'workflow', waitMode: 'quorum', waitingFor: ids });
    expect(details.waits).toMatchObject([
      { name: 'found', waitType: 'workflow', waitingFor: ids },
      { name: 'go', waitType: 'signal', waitingFor: ['go'], wakeAt: expect.any(Date) },
      { name: 'name', waitType: 'input', prompt: { ask: 'Who?' }, gateId: expect.any(String) },
    ]);
    expect(await client.explain(id)).toMatchObject({
      reason: 'dependencies',
      message: expect.stringContaining('"found"'),
      causes: [{ id: 'b', similar: 1 }],
    });
    await client.restart();
    await jobs.complete('c');
    await until(client, id, { status: 'waiting_for_signal', waitType: 'signal' });
    await client.submitInput(id, 'me');
    await client.signal(id, 'go', 1);
    expect((await client.result(id)).all).toEqual([{ a: true, c: true }, 1, 'me']);
  });

  test('two waits may share a run', async () => {
    const flow = scripted(async (_, run) => {
      const select = () => 1;
      const either = run.waitForWorkflows('either', ['a', 'b'], { mode: 'any', select });
      const both = run.waitForWorkflows('both', ['a', 'b'], { select });
      return { either: await either, both: await both };
    });
    const { client, jobs } = await open(flow);
    await jobs.start('a', 'b');
    const { id } = await parked(client, await client.dispatch(flow));
    await jobs.complete('b');
    await until(client, id, { waits: [{ name: 'both' }] });
    await client.restart();
    await jobs.complete('a');
    expect(await client.result(id)).toEqual({ either: { b: 1 }, both: { a: 1, b: 1 } });
  });

  test('a failed call rejects in the same way on a replay, after its retries', async () => {
    const caught = [];
    const handler = vi.fn(() => Promise.reject(Object.assign(new Error('busy'), { status: 429 })));
    const flow = scripted(async (_, run) => {
      await run.step('model', handler, { maxAttempts: 2, backoff: 1 }).catch((error) => caught.push(error));
      await run.waitForApproval('end');
    });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.restart();
    await client.approve(id);
    await client.result(id);
    expect(handler).toHaveBeenCalledTimes(2);
    expect(caught.length).toBeGreaterThan(1);
    for (const error of caught) {
      expect(error).toBeInstanceOf(WaitstateError);
      expect(error).toMatchObject({
        code: 'step_failed',
        step: 'think',
        call: 'model',
        fields: { status: 429 },
        message: caught[0].message,
      });
    }
    const events = await client.timeline(id);
    expect(events.filter(({ call }) => call === 'model').map(({ type }) => type)).toEqual([
      'attemptFailed',
      'attemptFailed',
    ]);
  });

  test.each([
    ['step_timeout', (run) => run.step('call', () => new Promise(() => {}), { timeout: 5, maxAttempts: 1 })],
    ['wait_timeout', (run) => run.waitForSignal('call', { timeout: 5 })],
    ['wait_timeout', (run) => run.waitForWorkflow('call', 'nobody', { ifMissing: 'wait', timeout: 5 })],
    ['wait_unsatisfiable', (run) => run.waitForWorkflow('call', 'nobody')],
    ['unknown_workflow', (run) => run.runWorkflow('call', 'nowhere', {})],
    ...(has('deadlock detection') ? [['deadlock', (run) => run.waitForWorkflow('call', run.id)]] : []),
  ])('%s escapes with the name of its call (%#)', async (code, call) => {
    const flow = scripted((_, run) => call(run));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await rejection(client.result(id))).toMatchObject({
      code,
      step: 'think',
      call: 'call',
      message: expect.stringContaining('"call"'),
    });
  });

  test('a retry reopens the failure that escaped and what came after it, and keeps what was handled', async () => {
    let isMended = false;
    const log = [];
    const logged =
      (name, handler = () => {}) =>
      ({ idempotencyKey }) => {
        log.push([name, idempotencyKey]);
        return handler();
      };
    const flow = scripted(async (_, run) => {
      await run.step('handled', logged('handled', broken)).catch(() => {});
      try {
        return {
          value: await run.step(
            'main',
            logged('main', () => (isMended ? 'fine' : broken())),
          ),
        };
      } catch (cause) {
        throw new Error('wrapped', { cause });
      } finally {
        await run.step('tidy', logged('tidy'));
      }
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await failure(client, id)).toMatchObject({ code: 'step_failed', message: 'wrapped' });
    isMended = true;
    await client.restart();
    await client.retry(id);
    expect(await client.result(id)).toEqual({ value: 'fine' });
    expect(log.map(([name]) => name)).toEqual(['handled', 'main', 'tidy', 'main', 'tidy']);
    expect(log.slice(3)).toEqual(log.slice(1, 3));
  });

  test('a retry with dependencies retries the child that failed', async () => {
    let isMended = false;
    const child = workflow('child').step('work', () => (isMended ? { done: true } : broken()));
    const flow = scripted((_, run) => run.runWorkflow('child', child, {}), {}, [child]);
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await failure(client, id)).toMatchObject({
      code: 'wait_unsatisfiable',
      rootCause: { message: 'broken' },
    });
    expect((await client.explain(id)).causes).toMatchObject([{ workflow: 'child', reason: 'failed' }]);
    isMended = true;
    await client.retry(id, { dependencies: true });
    expect(await client.result(id)).toEqual({ done: true });
  });

  test('a rejection can be caught, and a retry asks again if it is not', async () => {
    const flow = scripted(async (_, run) => ({
      first: await run.waitForApproval('first').catch(({ code, data }) => ({ code, data })),
      second: await run.waitForApproval('second'),
      third: await run.waitForDecision('third'),
    }));
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.reject(id, 'no');
    const { gateId } = await until(client, id, { waits: [{ name: 'second' }] });
    await client.reject(id);
    expect(await failure(client, id)).toMatchObject({ code: 'rejected', call: 'second' });
    await client.retry(id);
    await until(client, id, { waits: [{ name: 'second' }] });
    expect(await codeOf(client.approve(id, 'stale', { gateId }))).toBe('not_waiting');
    await client.approve(id, 'yes');
    await until(client, id, { waitType: 'decision' });
    await client.reject(id, 'later');
    expect(await client.result(id)).toEqual({
      first: { code: 'rejected', data: 'no' },
      second: 'yes',
      third: { outcome: 'rejected', data: 'later' },
    });
  });

  test('an answer that fits several gates needs a step or a gateId', async () => {
    const flow = scripted(async (_, run) => ({
      answers: await Promise.all(['a', 'b', 'b'].map((name) => run.waitForApproval(name))),
    }));
    const { client } = await open(flow);
    const { id, waits } = await listening(client, await client.dispatch(flow));
    expect(await rejection(client.approve(id))).toMatchObject({
      code: 'invalid_argument',
      message: expect.stringContaining('gateId'),
    });
    expect(await codeOf(client.approve(id, 0, { step: 'b' }))).toBe('invalid_argument');
    expect(await codeOf(client.submitInput(id, 0))).toBe('not_waiting');
    await client.approve(id, 3, { gateId: waits[2].gateId });
    await client.approve(id, 1, { step: 'a' });
    await client.approve(id, 2);
    expect(await client.result(id)).toEqual({ answers: [1, 2, 3] });
  });

  test('a schema refuses bad data when it is sent, after a restart too, and is applied once', async () => {
    const schema = z.number().transform((n) => n + 1);
    const flow = scripted(async (_, run) => ({
      got: await Promise.all([run.waitForSignal('n', { schema }), run.waitForInput('m', { schema })]),
    }));
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    for (let pass = 0; pass < 2; pass++) {
      expect(await codeOf(client.signal(id, 'n', 'text'))).toBe('invalid_input');
      expect(await codeOf(client.submitInput(id, 'text'))).toBe('invalid_input');
      await client.restart();
    }
    await client.signal(id, 'n', 1);
    await client.submitInput(id, 10);
    expect(await client.result(id)).toEqual({ got: [2, 11] });
  });

  test('an early signal that does not fit is left for a wait that it does', async () => {
    const flow = scripted(async (_, run) => {
      await run.waitForApproval('begin');
      return {
        number: await run.waitForSignal('data', { schema: z.number() }),
        rest: await run.waitForSignal('data'),
      };
    });
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.signal(id, 'data', 'text');
    await client.signal(id, 'data', 5);
    await client.approve(id);
    expect(await client.result(id)).toEqual({ number: 5, rest: 'text' });
  });

  test('a wait that lost a race refuses a second like it, unless it has been withdrawn', async () => {
    const racing = (withdraws) => async (_, run) => {
      const controller = new AbortController();
      await Promise.race([run.waitForSignal('go', { signal: controller.signal }), run.delay('patience', 1)]);
      if (withdraws) controller.abort();
      return { got: await run.waitForSignal('go') };
    };
    const [careless, careful] = [
      workflow('careless').script('s', racing(false)),
      workflow('careful').script('s', racing(true)),
    ];
    const { client } = await open(careless, careful);
    expect(await failure(client, await client.dispatch(careless))).toMatchObject({
      code: 'invalid_argument',
      message: expect.stringMatching(/"timeout".*"signal"/),
    });
    const id = await client.dispatch(careful);
    await eventually(async () =>
      expect((await client.timeline(id)).map(({ call }) => call)).toContain('patience'),
    );
    await listening(client, id);
    await client.restart();
    await client.signal(id, 'go', 'mine');
    expect(await client.result(id)).toEqual({ got: 'mine' });
  });

  test('when the script ends, its open steps are aborted and its waits consume nothing', async () => {
    const gate = new Gate();
    const flow = scripted(async (_, run) => {
      await Promise.race([
        run.step('slow', (context) => gate.handler({}, context)),
        run.waitForSignal('later'),
        run.waitForSignal('now'),
      ]);
    }).waitForSignal('later');
    const { client, expectAborted } = await open(flow);
    const id = await client.dispatch(flow);
    const { signal } = await gate.reached();
    await client.signal(id, 'now');
    await listening(client, id, 'waitForSignal:later');
    await expectAborted(signal);
    await client.signal(id, 'later', { got: 1 });
    expect(await client.result(id)).toEqual({ got: 1 });
  });

  test('a cancel undoes the calls, latest first, and takes the child of runWorkflow along', async () => {
    const undone = [];
    const idle = workflow('idle').waitForSignal('never');
    const flow = workflow('saga')
      .step('declared', () => {}, { compensate: () => undone.push('declared') })
      .script('book', async (_, run) => {
        for (const seat of ['1A', '1B'])
          await run.step('seat', () => ({ seat }), { compensate: (value) => undone.push(value.seat) });
      })
      .script(
        'pay',
        async (_, run) => {
          await run.runWorkflow(
            'charge',
            double,
            { n: 4 },
            { compensate: ({ twice }) => undone.push(twice) },
          );
          await run.runWorkflow('ship', idle, {});
        },
        { children: [double, idle] },
      );
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    const { waitingFor } = await until(client, id, { waits: [{ name: 'ship' }] });
    await client.restart();
    await client.cancel(id);
    await until(client, id, 'cancelled');
    await until(client, waitingFor[0], 'cancelled');
    expect(undone).toEqual([8, '1B', '1A', 'declared']);
  });

  test.each([false, true])(
    'a cancel lets each compensable step that began end, and undoes it (restart: %s)',
    async (restarts) => {
      const [gate, other] = [new Gate(), new Gate()];
      const undone = [];
      const flow = scripted(async (_, run) => {
        const book = (name) =>
          run.step(name, (context) => gate.stubbornHandler({}, context).then(() => name), {
            compensate: (value) => undone.push(value),
          });
        await Promise.all([
          book('a'),
          book('b'),
          run.step('plain', (context) => other.stubbornHandler({}, context)),
        ]);
        await run.step('never', () => undone.push('never'));
      });
      const { client, expectAborted } = await open(flow);
      const id = await client.dispatch(flow);
      await gate.reached(2);
      await other.reached();
      await client.cancel(id);
      if (restarts) await client.restart();
      await gate.reached(restarts ? 4 : 2);
      await expectAborted(...gate.calls.map(({ signal }) => signal));
      gate.open();
      await until(client, id, 'cancelled');
      expect(undone.sort()).toEqual(['a', 'b']);
      expect(other.calls).toHaveLength(1);
    },
  );

  test('compensateOnFailure undoes the calls of a script that throws', async () => {
    const compensate = vi.fn();
    const flow = scripted(
      async (_, run) => {
        await run.step('book', () => 7, { compensate });
        throw new Error('no');
      },
      { compensateOnFailure: true },
    );
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await failure(client, id)).toMatchObject({ message: 'no' });
    expect(compensate.mock.calls).toEqual([[7, expect.objectContaining({ step: 'think' })]]);
    expect(await codeOf(client.retry(id))).toBe('compensated');
  });

  test('a pause lets a running step end, and begins no call until it is resumed', async () => {
    const gate = new Gate();
    const next = vi.fn();
    const flow = scripted(async (_, run) => {
      await run.step('first', (context) => gate.handler({}, context));
      await run.step('next', next);
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await gate.reached();
    await client.pause(id);
    gate.open();
    await eventually(async () =>
      expect((await client.timeline(id)).at(-1)).toMatchObject({ type: 'stepCompleted', call: 'first' }),
    );
    await client.restart();
    await until(client, id, 'paused');
    expect(next).not.toHaveBeenCalled();
    await client.resume(id);
    await client.result(id);
    expect([gate.calls.length, next.mock.calls.length]).toEqual([1, 1]);
  });

  test('a deadline fails a parked script, and a retry waits again', async () => {
    const step = vi.fn();
    const flow = scripted(
      async (_, run) => {
        await run.step('once', step);
        return { got: await run.waitForSignal('go') };
      },
      { deadline: 400 },
    );
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await failure(client, id)).toMatchObject({ code: 'deadline_exceeded', step: 'think' });
    await client.retry(id);
    await client.signal(id, 'go', 1);
    expect(await client.result(id)).toEqual({ got: 1 });
    expect(step).toHaveBeenCalledTimes(1);
  });

  test('each pass of a declared loop has calls of its own, and a workflow may start itself', async () => {
    const tree = workflow('tree').script('grow', async ({ depth }, run) => {
      if (depth === 0) return { leaves: 1 };
      const ids = await run.startWorkflows('branches', tree, [{ depth: depth - 1 }, { depth: depth - 1 }]);
      return {
        leaves: Object.values(await run.waitForWorkflows('grown', ids)).reduce(
          (sum, { leaves }) => sum + leaves,
          0,
        ),
      };
    });
    const flow = scripted(
      async ({ sizes }, run) => ({
        sizes: [...sizes, (await run.runWorkflow('tree', tree, { depth: sizes.length })).leaves],
      }),
      {},
      () => [tree],
    ).repeatUntil('think', ({ sizes }) => sizes.length === 3);
    const { run } = await open(flow);
    expect(await run(flow, { sizes: [] })).toEqual({ sizes: [1, 2, 4] });
  });
});
