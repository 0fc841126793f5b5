import { expect } from 'vitest';
import type { Engine } from 'waitstate';
import { type ManualClock, START } from '../support/manual-clock.js';
import { codeOf, until } from '../support/until.js';
import { BATCH, PAST_DAYS, TAGGED } from './graphs.js';
import { runsOf, VALUES } from './runs.js';

const HOUR = 3_600_000;

/** Takes every run of a stored format to its outcome, and checks that no saved work was done again. */
export async function finishAll(format: number, engine: Engine, clock: ManualClock, undone: string[]) {
  const runs = runsOf(format);
  const usedKey = (await engine.status('key/failed')).error.message;
  expect(await engine.status('delay/sleeping')).toMatchObject({ wakeAt: new Date(START + HOUR) });
  const timeline = await engine.timeline('loop/failed');
  expect(timeline.filter(({ type }) => type === 'answered')).toHaveLength(10);
  expect(timeline[0]).toEqual({ type: 'started', at: new Date(START), step: 'first' });

  // Its key has been seen, so this is no second signal.
  await engine.signal('signal/waiting', 'a', 'again', { idempotencyKey: 'a' });
  expect((await engine.timeline('signal/waiting')).filter(({ signal }) => signal === 'a')).toHaveLength(1);

  // Waiters first, so that `dependencies` has to find the failed runs upstream.
  for (const { id, status, finish } of runs.toReversed()) {
    if (status === 'failed' && id !== 'step/failed') await engine.retry(id, { dependencies: true });
    if (status === 'paused') await engine.resume(id);
    await finish?.(engine, id);
  }
  await until(engine, 'delay/failed', 'sleeping');
  await engine.result('signal/waiting');
  expect(await engine.status('queue/running')).toMatchObject({ status: 'running' });
  await clock.advance(HOUR);

  for (const { id, outcome } of runs) {
    if (typeof outcome === 'string') expect(await codeOf(engine.result(id)), id).toBe(outcome);
    else expect(await engine.result(id), id).toMatchObject(outcome);
  }
  expect(await engine.result('step/completed')).toStrictEqual({ ...VALUES, first: 'old', work: 'old' });
  expect(await engine.result('key/failed')).toMatchObject({ idempotencyKey: usedKey });
  for (const name of ['failing', 'cancelling']) {
    const last = name === 'cancelling' ? ['cancelling onCancel {"at":"c"}'] : [];
    const own = undone.filter((entry) => entry.startsWith(name));
    expect(own).toEqual([`${name} b {"at":"b"}`, `${name} a {"at":"a"}`, ...last]);
    expect(await engine.status(`${name}/undoing`)).toMatchObject({ compensationErrors: [{ step: 'c' }] });
  }
  if (format === 1) return;
  await finishGraphs(engine);
  const seatsOf = (how: string) => undone.filter((entry) => entry.startsWith(`undos ${how}`));
  expect(seatsOf('later')).toEqual([2, 1].map((seat) => `undos later {"seat":${seat},"era":"old"}`));
  expect(seatsOf('begun')).toEqual(['undos begun {"seat":1,"era":"old"}']);
}

async function finishGraphs(engine: Engine): Promise<void> {
  for (const id of TAGGED) expect(await codeOf(engine.result(id)), id).toBe('cancelled');
  for (const id of BATCH) expect(await engine.result(id), id).toHaveProperty('work');
  expect(await engine.result(BATCH.at(-1))).toMatchObject({ first: 'new' });
  expect(await engine.result('race/dependent')).toMatchObject({ results: { 'step/rerun': { work: 'new' } } });
  expect((await engine.list({ dependsOn: 'step/rerun' })).runs).toMatchObject([{ id: 'race/dependent' }]);

  expect(await engine.status('long/forked')).toMatchObject({ forkedFrom: 'long/completed' });
  expect(await engine.history('long/completed')).toHaveLength(42);
  await engine.rerun('long/completed', { from: 'go' });
  expect(await engine.result('long/completed')).toMatchObject({ first: 'old', go: 'old data', by: 'new' });

  expect(await engine.backfill('daily', PAST_DAYS)).toEqual({ ids: [] });
  const ticks = async () => (await engine.list({ tags: { schedule: 'daily' }, status: 'completed' })).runs;
  await expect.poll(ticks).toHaveLength(2);
}
