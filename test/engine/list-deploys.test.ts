import { describe, expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Simulation } from '../support/simulation.js';

const INPUT = {
  buyers: [
    { to: 'b1', n: 1 },
    { to: 'b2', n: 2 },
  ],
  reordered: [
    { n: 1, to: 'b1' },
    { n: 2, to: 'b2' },
  ],
  sellers: [
    { to: 's1', n: 1 },
    { to: 's2', n: 2 },
  ],
  fewer: [{ to: 'b1', n: 1 }],
};
const HOUR = 3_600_000;
const STALLS = {
  runs: () => new Promise(() => {}),
  'waits for a retry': () => Promise.reject(new Error('Later.')),
};

/** A run whose first item has been sent, and whose second has met `stall`. */
async function begun(stall: () => unknown) {
  const sim = new Simulation();
  const sent: string[] = [];
  const mailing = (key: string, second?: () => unknown) =>
    workflow('flow', { backoff: '1m' }).forEach(
      key,
      ({ to }, _, { index }) => (index === 1 && second ? second() : sent.push(to) && `sent to ${to}`),
      { name: 'mail', concurrency: 1 },
    );
  const engine = await sim.open(mailing('buyers', stall));
  await engine.dispatch('flow', INPUT, { id: 'run' });
  await sim.idle();
  return { sim, engine, sent, mailing };
}

async function outputsIn(engine) {
  const { state } = await engine.status('run');
  return state.results?.results.map(({ item, output }) => `${item.to}: ${output}`);
}

describe.each(Object.keys(STALLS))('while an item %s', (stall) => {
  test.each(['sellers', 'fewer'])('the list %s blocks the run, and the old code frees it', async (key) => {
    const { sim, sent, mailing } = await begun(STALLS[stall]);
    for (const _ of [1, 2]) {
      const engine = await sim.open(mailing(key));
      await sim.advance(HOUR);
      expect(await engine.status('run')).toMatchObject({
        status: 'blocked',
        blockedReason: expect.stringContaining(`list of step "mail" from state key "buyers" to "${key}"`),
      });
    }
    const engine = await sim.open(mailing('buyers'));
    await sim.advance(HOUR);
    expect(await outputsIn(engine)).toEqual(['b1: sent to b1', 'b2: sent to b2']);
    expect(sent).toEqual(['b1', 'b2']);
  });

  test('register blocks and frees it too', async () => {
    const { sim, engine, mailing } = await begun(STALLS[stall]);
    await engine.register(mailing('sellers'));
    expect(await engine.status('run')).toMatchObject({ status: 'blocked' });
    await engine.register(mailing('buyers'));
    await sim.advance(HOUR);
    expect(await outputsIn(engine)).toEqual(['b1: sent to b1', 'b2: sent to b2']);
  });

  test('an equal list goes on, whatever the order of its keys', async () => {
    const { sim, sent, mailing } = await begun(STALLS[stall]);
    const engine = await sim.open(mailing('reordered'));
    await sim.advance(HOUR);
    expect(await outputsIn(engine)).toEqual(['b1: sent to b1', 'b2: sent to b2']);
    expect(sent).toEqual(['b1', 'b2']);
  });

  test('a cancel and a rerun take the blocked run through the new list', async () => {
    const { sim, mailing } = await begun(STALLS[stall]);
    const engine = await sim.open(mailing('sellers'));
    await engine.cancel('run');
    await engine.rerun('run', { from: 'mail' });
    await sim.advance(HOUR);
    expect(await outputsIn(engine)).toEqual(['s1: sent to s1', 's2: sent to s2']);
  });
});

test.each([
  ['sellers', ['b1', 's1', 's2']],
  ['reordered', ['b1', 'b2']],
])('a retry with the list %s keeps only the outputs that belong to it', async (key, expected) => {
  const { sim, sent, mailing } = await begun(() => Promise.reject(new NonRetryableError('No.')));
  const engine = await sim.open(mailing(key));
  await engine.retry('run');
  await sim.idle();
  expect(await outputsIn(engine)).toEqual(INPUT[key].map(({ to }) => `${to}: sent to ${to}`));
  expect(sent).toEqual(expected);
});

test('a retry gives the items of another list keys of their own', async () => {
  const sim = new Simulation();
  const recipients = new Map();
  const mailing = (key: string) =>
    workflow('flow').forEach(
      key,
      ({ to }, _, { idempotencyKey }) => {
        if (!recipients.has(idempotencyKey)) recipients.set(idempotencyKey, to);
        if (to === 'b2') throw new NonRetryableError('No.');
      },
      { name: 'mail', concurrency: 1 },
    );
  await (await sim.open(mailing('buyers'))).dispatch('flow', INPUT, { id: 'run' });
  await sim.idle();
  await (await sim.open(mailing('sellers'))).retry('run');
  await sim.idle();
  expect([...recipients.values()]).toEqual(['b1', 'b2', 's1', 's2']);
});
