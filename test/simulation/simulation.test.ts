import { expect, test } from 'vitest';
import { RUN_EVENT_TYPES } from '../../src/contract/events.js';
import { KINDS } from './kinds/index.js';
import { CALL_KINDS } from './kinds/script-calls.js';
import { generateScenario } from './scenario.js';
import { crashPointsIn, SAGAS, seedsOr, simulate } from './simulate.js';

const SEEDS = Array.from({ length: 40 }, (_, index) => index + 1);
const LAST_SEED = 2000;
const SETTINGS = ['step', 'periodic'].flatMap((durability) =>
  [undefined, 1].map((workingSet) => ({ durability, workingSet })),
);

// A simulation that never got this far would pass as well.
const MUST_HAPPEN = [
  ...RUN_EVENT_TYPES,
  ...Object.keys(KINDS).map((kind) => `${kind} completed`),
  ...['step', 'forEach', 'parallel', 'wait', 'child', 'signal', 'gate', 'loop', 'script'].map(
    (kind) => `${kind} failed`,
  ),
  ...['deadline_exceeded', 'deadlock', 'rejected', 'step_timeout'].map((code) => `failed with ${code}`),
  ...['wait timed out, to fail', 'wait timed out, to continue', 'a wait settled'],
  ...['waited for a run to be dispatched', 'an early signal was kept'],
  ...['cancelled with its parent', 'cancelled by cancelRemaining'],
  ...['jumped', 'step completed on a later lap', 'a rate limit was reached'],
  ...['an undo gave up', 'a step was undone, though cut short', 'run again with an aborted signal'],
  ...['pruned', 'pruned by retention', 'register', 'restart', 'blocked without its workflow'],
  ...['a recovery', 'a crash repeated a handler', 'a task was claimed while another waited'],
  ...['a handler with a key started', 'a call counted after its time was up'],
  ...Object.keys(CALL_KINDS).map((kind) => `a script's ${kind} completed`),
  ...['step_failed', 'wait_timeout', 'wait_unsatisfiable', 'rejected', 'deadlock'].map(
    (code) => `a script's call failed with ${code}`,
  ),
  ...['failed', 'succeeded'].map((how) => `a retry reopened a call that had ${how}`),
  "a script's call was undone",
  ...['wakeUp', 'fanOut', 'cleanUp', 'cancel', 'retry', 'erase', 'deploy'].map(
    (kind) => `a crash in a sweep: ${kind}`,
  ),
];

/** To save time, a rare thing is looked for only in the scenarios whose JSON has what it needs. */
const NEEDS: Record<string, RegExp> = {
  'signal failed': /"names"[^\]]*\],"wanted":{[^}]*},"timing":{[^}]*"fail"/,
  'a call counted after its time was up': /"gate":"\w+","timing":{"timeout"/,
  'a step was undone, though cut short': /"undo"/,
  'run again with an aborted signal': /"undo"/,
  'a crash in a sweep: cancel': /"batchSize":1,.*("kind":"child"|"cancelRemaining":true)/,
  'a crash in a sweep: deploy': /"batchSize":1,.*("compensateOnFailure":\w+|"policy":{[^}]*}}),"absentFrom"/,
};

test('every invariant holds through crashes at some commits of many scenarios', async () => {
  const counts = {};
  for (const seed of seedsOr(SEEDS))
    await simulate(seed, { counts, sample: process.env.SEED ? Infinity : 2 });
  if (process.env.SEED) return;
  // Any change to the engine's timing changes which seeds reach the rare things, so play on until all have.
  const lacking = () => MUST_HAPPEN.filter((what) => !counts[what]);
  for (let seed = SEEDS.length + 1; seed <= LAST_SEED && lacking().length > 0; seed++) {
    const scenario = JSON.stringify(generateScenario(seed));
    const possible = lacking().filter((what) => NEEDS[what]?.test(scenario) ?? true);
    if (possible.length > 0)
      await simulate(seed, { counts, sample: possible.some((what) => what.includes('crash')) ? 4 : 0 });
  }
  expect(lacking()).toEqual([]);
  expect(counts['crash points soon after another']).toBeGreaterThan(200);
});

const MUST_HAPPEN_IN_SAGAS = [
  ...['step', 'forEach', 'parallel', "script's step"].map((kind) => `a ${kind} was undone, though cut short`),
  'an undo saw a late loser',
  'a lost handler was run again for its undo',
  'cancelled as its parent began to undo',
];

test('all work that happened is undone, through crashes at some commits of many sagas', async () => {
  const counts = {};
  const lacking = () => MUST_HAPPEN_IN_SAGAS.filter((what) => !counts[what]);
  for (let seed = 1; seed <= 10 || (seed <= LAST_SEED && lacking().length > 0); seed++) {
    const crashes = seed <= 10 || lacking().some((what) => what.includes('lost'));
    await simulate(seed, { family: SAGAS, counts, sample: crashes ? 2 : 0 });
  }
  expect(lacking()).toEqual([]);
}, 600_000);

test('a child is cancelled though crashes cut short the opening of its wait', () =>
  simulate(347, { family: SAGAS, counts: {}, sample: 6 }));

test.each(SETTINGS)('every invariant holds through a crash at each commit, with %j', async (setting) => {
  const counts = {};
  // The first scenarios of this setting that are short enough.
  for (const seed of SEEDS) {
    if (crashPointsIn(generateScenario(seed).options) !== crashPointsIn(setting)) continue;
    await simulate(seed, { counts, maxCommits: 22 });
    if (counts['crash points'] > 50) break;
  }
  expect(counts[crashPointsIn(setting)]).toBeGreaterThan(50);
});

test('a seed replays exactly, down to the bytes of each commit', async () => {
  const record = async (seed) => {
    const seen: unknown[] = [];
    const database = (inner) => ({
      ...inner,
      commit(writes) {
        for (const [key, value] of writes) seen.push(`${key} ${value && Buffer.from(value).toString('hex')}`);
        return inner.commit(writes);
      },
    });
    await simulate(seed, {
      sample: 3,
      sabotage: { database },
      onTrial: ({ world }) => seen.push(...world.trace),
    });
    return seen.join('\n');
  };
  const records = new Set<string>();
  for (const seed of SEEDS) {
    const first = await record(seed);
    expect(await record(seed)).toBe(first);
    expect(records.has(first)).toBe(false);
    records.add(first);
    // A few seeds, of which at least one was crashed.
    if (records.size >= 2 && [...records].some((one) => one.includes('unacknowledged'))) return;
  }
  expect.unreachable('No seed was crashed.');
});
