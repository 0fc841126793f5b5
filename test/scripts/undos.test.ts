import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';

async function start(script) {
  const engine = await createTestEngine();
  onTestFinished(() => engine.close());
  return { engine, id: await engine.dispatch(workflow('trip').script('book', script)) };
}

test.each([
  { before: [], crashes: false },
  { before: ['car'], crashes: false },
  { before: ['car'], crashes: true },
])('compensate undoes a step that the failure cut short: %o', async ({ before, crashes }) => {
  const undone = [];
  const starts = [];
  const compensate = (value) => undone.push(value);
  let hasBegun: () => void;
  const begun = new Promise<void>((resolve) => {
    hasBegun = resolve;
  });
  let book: (value: string) => void;
  const booked = new Promise((resolve) => {
    book = resolve;
  });
  const bookFlight = ({ signal, idempotencyKey }) => {
    starts.push([idempotencyKey, signal.aborted]);
    hasBegun();
    return signal.aborted ? 'flight' : booked;
  };
  const { engine, id } = await start(async (_, run) => {
    for (const name of before) await run.step(name, () => name, { compensate });
    await Promise.all([
      run.step('flight', bookFlight, { compensate }),
      run.step('hotel', () => begun.then(() => Promise.reject(new NonRetryableError('full')))),
    ]);
  });
  await expect(engine.result(id)).rejects.toMatchObject({ call: 'hotel' });
  if (crashes) await engine.crash();
  await engine.compensate(id);
  if (!crashes) {
    await engine.runUntilIdle();
    expect([(await engine.status(id)).status, undone]).toEqual(['compensating', []]);
    book('flight');
  }
  await engine.runUntilIdle();
  expect(undone).toEqual(['flight', ...before]);
  // Only a handler that a crash has lost runs again.
  expect(starts).toEqual([[starts[0][0], false], ...(crashes ? [[starts[0][0], true]] : [])]);
  expect(await engine.status(id)).toMatchObject({ status: 'failed', error: { call: 'hotel' } });
  await expect(engine.retry(id)).rejects.toMatchObject({ code: 'compensated' });
});

test("moving the test engine's clock does not give up on a replay that awaits something real", async () => {
  const compensate = vi.fn();
  const { engine, id } = await start(async (_, run) => {
    await sleep(100);
    await run.step('flight', () => 'flight', { compensate });
    await run.waitForSignal('go');
  });
  await vi.waitFor(async () => expect((await engine.status(id)).status).toBe('waiting_for_signal'), 10_000);
  await engine.cancel(id);
  await engine.advance('1h');
  expect(compensate.mock.calls.map(([value]) => value)).toEqual(['flight']);
  expect((await engine.status(id)).status).toBe('cancelled');
});

test('a cancel makes no step beyond a compensable call that a deploy has removed', async () => {
  const made = [];
  const order = (names, pause) =>
    workflow('trip').script('book', async (_, run) => {
      for (const name of names)
        await run.step(
          name,
          () => made.push(name) && pause?.(name),
          name === 'hold' ? { compensate() {} } : {},
        );
    });
  const engine = await createTestEngine();
  onTestFinished(() => engine.close());
  const pause = (name) => (name === 'pack' ? engine.pause('run') : undefined);
  await engine.dispatch(order(['hold', 'pack', 'ship'], pause), {}, { id: 'run' });
  await engine.runUntilIdle();
  await engine.crash({ workflows: [order(['pack', 'ship'])] });
  await engine.cancel('run');
  await expect(engine.result('run', { timeout: '1h' })).rejects.toMatchObject({ code: 'cancelled' });
  expect(made).toEqual(['hold', 'pack']);
  expect((await engine.status('run')).compensationErrors).toMatchObject([
    { code: 'unknown_step', call: 'hold' },
  ]);
});

test('a child that timed out is cancelled under compensateOnFailure, though its parent has no undo', async () => {
  const child = workflow('child').delay('1 day');
  const parent = workflow('parent', { compensateOnFailure: true }).runWorkflow(child, { timeout: '1m' });
  const engine = await createTestEngine({ workflows: [parent] });
  onTestFinished(() => engine.close());
  await engine.dispatch(parent);
  await engine.advance('2m');
  expect((await engine.list()).runs.map(({ status }) => status)).toEqual(['cancelled', 'failed']);
});
