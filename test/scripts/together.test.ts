import { expect, onTestFinished, test, vi } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { Gate } from '../support/gates.js';

const scripted = (script, name = 'scripted') => workflow(name).script('think', script);

async function open(options = {}) {
  const engine = await createTestEngine(options);
  onTestFinished(() => engine.close());
  return engine;
}

test('a script in memory goes on without a replay', async () => {
  const script = vi.fn(async (_, run) => {
    for (let day = 0; day < 5; day++) await run.delay('night', '1d').then(() => run.step('day', () => day));
  });
  const engine = await open();
  const id = await engine.dispatch(scripted(script));
  await engine.advance('4d');
  expect(await engine.status(id)).toMatchObject({ status: 'sleeping', waits: [{ name: 'night' }] });
  await engine.advance('1d');
  await engine.result(id);
  expect(script).toHaveBeenCalledTimes(1);
});

test('steps in a paused queue hold up none in another, and keep their places across a crash', async () => {
  const log = [];
  const flow = scripted(async (_, run) => {
    const call = (queue, queueKey) =>
      run.step(queue, () => log.push(`${queue} ${queueKey}`), { queue, queueKey });
    await Promise.all([call('slow', 'a'), call('slow', 'a'), call('slow', 'b'), call('fast', 'a')]);
  });
  const engine = await open({
    workflows: [flow],
    workingSet: 0,
    queues: { slow: { concurrency: 1 }, fast: { concurrency: 1 } },
  });
  await engine.pauseQueue('slow');
  const id = await engine.dispatch(flow);
  await engine.runUntilIdle();
  await engine.crash();
  expect(log).toEqual(['fast a']);
  expect((await engine.stats()).queues.slow.queued).toBe(3);
  expect(await engine.explain(id)).toMatchObject({
    reason: 'queued',
    message: expect.stringMatching(/call "slow".*is paused/),
  });
  await engine.resumeQueue('slow');
  await engine.result(id);
  expect(log).toEqual(['fast a', 'slow a', 'slow b', 'slow a']);
});

test('a script may have steps under more keys than its record holds tickets for', async () => {
  const flow = scripted(async (_, run) => {
    const calls = Array.from({ length: 300 }, (_, index) =>
      run.step('call', () => index, { queue: 'q', queueKey: `${index}` }),
    );
    return { sum: (await Promise.all(calls)).reduce((a, b) => a + b) };
  });
  const engine = await open({ queues: { q: { concurrency: 50 } } });
  expect(await engine.result(await engine.dispatch(flow))).toEqual({ sum: 44_850 });
});

test('a cancel after a crash runs and undoes the step that had begun, and none that was queued', async () => {
  const gate = new Gate();
  const compensate = vi.fn();
  const flow = scripted(async (_, run) => {
    await Promise.all(
      [1, 2, 3].map((n) =>
        run.step('charge', (context) => gate.stubbornHandler({}, context).then(() => n), {
          queue: 'q',
          compensate,
        }),
      ),
    );
  });
  const engine = await open({ workflows: [flow], queues: { q: { concurrency: 1 } } });
  const id = await engine.dispatch(flow);
  await gate.reached();
  await engine.pauseQueue('q');
  await engine.crash();
  await engine.cancel(id);
  gate.open();
  await engine.resumeQueue('q');
  await engine.runUntilIdle();
  expect(await engine.status(id)).toMatchObject({ status: 'cancelled' });
  expect(gate.calls).toHaveLength(2);
  expect(compensate.mock.calls.map(([value]) => value)).toEqual([1]);
});

test('a backoff survives a crash, and holdQueue holds the queue only until that attempt', async () => {
  const handler = vi.fn(({ attempt }) =>
    attempt === 1 ? Promise.reject(new RetryAfterError('429', '1m', { holdQueue: true })) : attempt,
  );
  const flow = scripted(async (_, run) => ({
    attempt: await Promise.race([run.step('model', handler, { queue: 'q' }), run.delay('patience', '1d')]),
  }));
  const engine = await open({ workflows: [flow], queues: { q: { concurrency: 1 } } });
  const id = await engine.dispatch(flow);
  await engine.runUntilIdle();
  await engine.crash();
  expect(await engine.explain(id)).toMatchObject({
    reason: 'retry_due',
    message: expect.stringContaining('call "model"'),
  });
  expect((await engine.stats()).queues.q.heldUntil).toEqual(new Date(Number(engine.now()) + 60_000));
  await engine.advance('1m');
  expect(await engine.result(id)).toEqual({ attempt: 2 });
});

test('a run is in a deadlock only once none of its open calls can end', async () => {
  const left = scripted(async (_, run) => {
    await Promise.all([
      run.waitForWorkflow('other', 'right', { ifMissing: 'wait' }),
      run.waitForWorkflow('free', 'free'),
    ]);
  }, 'left');
  const engine = await open();
  await engine.dispatch(workflow('free').waitForSignal('go'), {}, { id: 'free' });
  await engine.dispatch(left, {}, { id: 'left' });
  await engine.dispatch(workflow('right').waitForWorkflow({ id: 'left' }), {}, { id: 'right' });
  await engine.advance('1h');
  expect(await engine.status('left')).toMatchObject({ status: 'waiting_for_workflows' });
  await engine.signal('free', 'go');
  await engine.advance('1h');
  const codes = await Promise.all(['left', 'right'].map(async (id) => (await engine.status(id)).error?.code));
  expect(codes.sort()).toEqual(['deadlock', 'wait_unsatisfiable']);
});

test('a step that crashes the process again and again fails the run, and a retry runs only that step', async () => {
  const gate = new Gate();
  const first = vi.fn();
  const flow = scripted(async (_, run) => {
    await run.step('first', first);
    await run.step('fatal', (context) => gate.stubbornHandler({}, context));
  });
  const engine = await open({ workflows: [flow], maxRecoveries: 2 });
  const id = await engine.dispatch(flow);
  for (const count of [1, 2]) {
    await gate.reached(count);
    await engine.crash();
  }
  await engine.runUntilIdle();
  expect((await engine.status(id)).error).toMatchObject({ code: 'crash_loop' });
  gate.open();
  await engine.retry(id);
  await engine.result(id);
  expect(first).toHaveBeenCalledTimes(1);
});

test('a retry puts back the signal that a call after the failure consumed', async () => {
  let isMended = false;
  const flow = scripted(async (_, run) => {
    const error = await run
      .step('work', () => (isMended ? undefined : Promise.reject(new Error('no'))), { maxAttempts: 1 })
      .catch((thrown) => thrown);
    const got = await run.waitForSignal('note');
    if (error) throw error;
    return { got };
  });
  const engine = await open();
  const id = await engine.dispatch(flow);
  await engine.pause(id);
  for (const note of ['first', 'second']) await engine.signal(id, 'note', note);
  await engine.resume(id);
  await engine.runUntilIdle();
  isMended = true;
  await engine.retry(id);
  expect(await engine.result(id)).toEqual({ got: 'first' });
});

test('each call is a source of its own in the stream', async () => {
  const flow = scripted(async (_, run) => {
    for (const word of ['a', 'b'])
      await run.step(
        'model',
        async ({ emit, attempt }) => {
          await emit(`${word}${attempt}`);
          if (word === 'b' && attempt === 1) throw new Error('cut');
        },
        { backoff: 0 },
      );
  });
  const engine = await open();
  const id = await engine.dispatch(flow);
  await engine.result(id);
  const chunks = [];
  for await (const { data } of engine.stream(id)) chunks.push(data);
  expect(chunks).toEqual(['a1', 'b2']);
});

test('a declared gate shows its prompt, and a stale gateId cannot answer a later pass', async () => {
  const flow = workflow('review')
    .step('draft', ({ pass = 0 }) => ({ pass: pass + 1 }))
    .waitForDecision({ prompt: ({ pass }) => `Publish draft ${pass}?` })
    .repeatUntil('draft', ({ decision }) => decision.outcome === 'approved');
  const engine = await open({ workflows: [flow] });
  const id = await engine.dispatch(flow);
  await engine.runUntilIdle();
  const first = await engine.status(id);
  await engine.reject(id, undefined, { gateId: first.gateId });
  await engine.runUntilIdle();
  await engine.crash();
  const second = await engine.status(id);
  expect([first.prompt, second.prompt]).toEqual(['Publish draft 1?', 'Publish draft 2?']);
  await expect(engine.approve(id, undefined, { gateId: first.gateId })).rejects.toMatchObject({
    code: 'not_waiting',
  });
  await engine.approve(id, undefined, { gateId: second.gateId });
  expect(await engine.result(id)).toMatchObject({ pass: 2 });
});
