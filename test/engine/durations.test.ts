import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, openEngine, RetryAfterError, workflow } from 'waitstate';
import { connectRestate } from 'waitstate/restate';
import { createTestEngine } from 'waitstate/testing';
import { parseTime } from '../../src/operator/times.js';
import { START } from '../support/manual-clock.js';
import { simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { failure, rejection } from '../support/until.js';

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
  ...[null, undefined, '', '-1', 'soon 5', '6M', Number.NaN, new Date(Number.NaN)].map((header) => [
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

const nothing = () => {};
const flow = () => workflow('flow');
const open = (options) => openEngine({ path: tempDirectory(), ...options });

const DEFINITIONS = {
  delay: (time) => flow().delay(time),
  deadline: (deadline) => workflow('flow', { deadline }),
  backoff: (backoff) => workflow('flow', { backoff }),
  'initial backoff': (initial) => flow().step('a', nothing, { backoff: { initial } }),
  'longest backoff': (max) => flow().step('a', nothing, { backoff: { max } }),
  'timeout of a step': (timeout) => flow().step('a', nothing, { timeout }),
  'timeout of a wait': (timeout) => flow().waitForWorkflow('other', { timeout }),
  'timeout of a signal': (timeout) => flow().waitForSignal('go', { timeout }),
  'timeout of a gate': (timeout) => flow().waitForApproval({ timeout }),
  'timeout of a child': (timeout) => flow().runWorkflow(sleeper, { timeout }),
};

const CALLS = {
  retention: (retention) => open({ retention }),
  snapshotInterval: (snapshotInterval) => open({ snapshotInterval }),
  rateLimit: (per) => open({ queues: { api: { rateLimit: { limit: 1, per } } } }),
  every: (every) => open({ schedules: { s: { workflow: sleeper, every } } }),
  prune: async (olderThan) => (await simulate()).engine.prune({ olderThan }),
  result: async (timeout) => (await simulate()).engine.result('a', { timeout }),
  close: async (timeout) => (await simulate()).engine.close({ timeout }),
  async 'prune of a connection'(olderThan) {
    const path = tempDirectory();
    await (await openEngine({ path })).close();
    const connection = await connect({ path });
    onTestFinished(() => connection.close());
    return connection.prune({ olderThan });
  },
  connectRestate: (timeout) => connectRestate({ timeout }),
  idleTimeout: (idleTimeout) => createTestEngine({ idleTimeout }),
  async advance(time) {
    const engine = await createTestEngine();
    onTestFinished(() => engine.close());
    return engine.advance(time);
  },
};

describe.each([
  ['30', /"30" has no unit.*'30s'/],
  ['7776000', /"7776000" has no unit/],
  ['6M', /"6M" .*minutes or months.*'30 days'/],
  ['1d 6 M', /minutes or months/],
])('%j is refused', (time, reason) => {
  const message = expect.stringMatching(reason);

  test.each(Object.keys(DEFINITIONS))('as a %s', async (place) => {
    const error = await rejection((async () => void DEFINITIONS[place](time))());
    expect(error).toMatchObject({ code: 'invalid_definition', message });
  });

  test.each(Object.keys(CALLS))('by %s', async (place) => {
    const error = await rejection((async () => CALLS[place](time))());
    expect(error).toMatchObject({ code: 'invalid_argument', message });
  });

  test("as an operator's time", () => {
    expect(() => parseTime(`${time} ago`, '--since', START)).toThrow(reason);
  });
});

test.each(['0', 30, '3600000ms', '6m', '6 Min', '6MS', '1H 30m'])('%j is clear', async (olderThan) => {
  const { engine } = await simulate();
  expect(await engine.prune({ olderThan })).toEqual({ pruned: 0 });
});
