import { expect, test } from 'vitest';
import { openEngine, RetryAfterError, workflow } from 'waitstate';
import { START } from '../support/manual-clock.js';
import { simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { failure, rejection } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

const BACKOFF = 7000;
const inTwoMinutes = new Date(START + 120_000);

test.each([
  ['30', 30_000],
  [' 1.5 ', 1500],
  ['0', 0],
  ['2m', 120_000],
  [30, 30],
  [-5, 0],
  [inTwoMinutes.toUTCString(), 120_000],
  ['Tue Jan  1 00:02:00 2030', 120_000],
  [inTwoMinutes.toISOString(), 120_000],
  ['Mon, 31 Dec 2029 00:00:00 GMT', 0],
  ...[null, undefined, '', '-1', 'soon 5', Number.NaN, new Date(Number.NaN)].map((header) => [
    header,
    BACKOFF,
  ]),
])('a RetryAfterError of %j waits %i ms, and keeps its message', async (header, waitMs) => {
  const { sim, engine } = await simulate();
  const flow = workflow('call', { backoff: BACKOFF }).step('call', (_, { attempt }) => {
    if (attempt === 1) throw new RetryAfterError('429', header);
    return { at: sim.elapsed };
  });
  const id = await engine.dispatch(flow);
  await sim.advance(200_000);
  expect(await engine.result(id)).toEqual({ at: waitMs });
  expect((await engine.timeline(id))[1].error.message).toBe('429');
});

test('without a time, holdQueue holds the queue for the backoff', async () => {
  const { sim, engine } = await simulate({ queues: { api: {} } });
  const refuse = () => Promise.reject(new RetryAfterError('429', null, { holdQueue: true }));
  await engine.dispatch(workflow('call', { backoff: BACKOFF }).step('call', refuse, { queue: 'api' }));
  await sim.idle();
  expect((await engine.stats()).queues.api.heldUntil).toEqual(new Date(START + BACKOFF));
});

const sleeper = workflow('sleeper').delay(({ time }) => time);

test.each([
  ['1h30m', 5_400_000],
  ['1 day 2 hours', 93_600_000],
  ['1.5h 1s', 5_401_000],
  [-1000, undefined],
  ['-5s', undefined],
])('a computed delay of %j sleeps for %j ms', async (time, ms) => {
  const { engine } = await simulate();
  const { status, wakeAt } = await engine.status(await engine.dispatch(sleeper, { time }));
  expect([status, wakeAt]).toEqual(ms ? ['sleeping', new Date(START + ms)] : ['completed', undefined]);
});

test.each(['1 month', '1h30', '1h soon', '1h-5m'])('%j is refused, with days as a way out', async (time) => {
  const { engine } = await simulate();
  expect((await failure(engine, await engine.dispatch(sleeper, { time }))).message).toContain("'30 days'");
  expect(() => workflow('fixed').delay(time)).toThrow("'30 days'");
});

test.each([
  ['30', /no unit/],
  ['6M', /minutes, not months/],
  ['1d 6 M', /minutes, not months/],
])('%j deletes nothing', async (age, reason) => {
  const { engine } = await simulate();
  const refusal = { code: 'invalid_argument', message: expect.stringMatching(reason) };
  expect(await rejection(engine.prune({ olderThan: age }))).toMatchObject(refusal);
  expect(await rejection(openEngine({ path: tempDirectory(), retention: age }))).toMatchObject(refusal);
});

test.each(['0', 30, '3600000', '6m', '6 Min'])('%j may delete', async (olderThan) => {
  const { engine } = await simulate();
  expect(await engine.prune({ olderThan })).toEqual({ pruned: 0 });
});

test.each([
  ['45', 45],
  ['7M', 420_000],
])('elsewhere %j keeps its meaning, with one warning', async (time, ms) => {
  const warnings = gatherWarnings();
  const { engine } = await simulate();
  for (const _ of [1, 2])
    expect((await engine.status(await engine.dispatch(sleeper, { time }))).wakeAt).toEqual(
      new Date(START + ms),
    );
  expect(warnings).toEqual([expect.stringContaining(`WAITSTATE_DURATION: The duration "${time}"`)]);
});
