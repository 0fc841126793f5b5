import { expect, test } from 'vitest';
import { type Family, seedsOr, simulate } from '../simulate.js';
import { GRAPHS } from './graphs/trial.js';
import { SCHEDULES } from './schedules/trial.js';

const FIRST_SEEDS = 4;
const LAST_SEED = 2000;

/** What must happen, or a simulation that never got that far would pass as well. Each needs a scenario with that JSON. */
type Goals = Record<string, RegExp>;

const byBothRoutes = (call: string, type = call): Goals =>
  Object.fromEntries(
    ['direct', 'inbox'].map((route) => [
      `${call} answered: ${route}`,
      new RegExp(`"type":"${type}","route":"${route}"|"route":"${route}","type":"${type}"`),
    ]),
  );
const crashIn = (sweep: string, needs: RegExp): Goals => ({ [`a crash in a sweep: ${sweep}`]: needs });
const alone = (type: string, before = '') =>
  new RegExp(`"batchSize":1,.*${before}.*"moves":\\[{"type":"${type}","route":"\\w+","isWide":true[^}]*}\\]`);
const OUTAGE = '"hasOutage":true';

const GRAPH_GOALS: Goals = Object.assign(
  { 'calls raced': /./, restart: /./, 'a rerun took several dependents': /"rerun"/ },
  { 'cancelled with its parent': /"helpers":3/ },
  ...[
    'dispatchMany',
    'rerun',
    'retry',
    'fork',
    'compensate',
    'cancel',
    'retryMany',
    'cancelMany',
    'rerunMany',
  ].map((call) => byBothRoutes(call)),
  ...['tags', 'parentId', 'dependsOn', 'dependencyOf', 'createdAfter', 'finishedBefore'].map((filter) => ({
    [`found by ${filter}`]: /./,
  })),
  crashIn('batch', /"batchSize":1,/),
  crashIn('rerun', alone('rerun')),
  crashIn('discard', alone('rerun')),
  crashIn('retry', alone('retry', OUTAGE)),
  crashIn('abandon', /"batchSize":1,.*"helpers":3/),
  crashIn('cancelTree', alone('cancel', '"helpers":3')),
  crashIn('retryMany', alone('retryMany', OUTAGE)),
  crashIn('cancelMany', alone('cancelMany', '"helpers":3')),
  crashIn('rerunMany', alone('rerunMany')),
);

const SCHEDULE_GOALS: Goals = Object.assign(
  {
    'a tick was skipped': /"skip"/,
    'a tick started late: queue': /"queue"/,
    'a tick was backfilled': /"backfill"/,
  },
  { 'a tick was caught up: all': /"all"/, 'a tick was caught up: latest': /"latest"/ },
  { 'a tick was dropped in an outage': /"none"/, 'a tick was dropped during a pause': /"duration":\d{4}/ },
  byBothRoutes('backfill'),
  byBothRoutes('pauseSchedule', 'pause'),
  byBothRoutes('resumeSchedule', 'pause'),
  crashIn('queued ticks', /"queue"/),
  crashIn('owed ticks', /"backfill"/),
);

test.each<[string, Family, Goals]>([
  ['graphs', GRAPHS, GRAPH_GOALS],
  ['schedules', SCHEDULES, SCHEDULE_GOALS],
])('every law of %s holds, with crashes in each kind of sweep', async (_, family, goals) => {
  const counts = {};
  for (const seed of seedsOr(Array.from({ length: FIRST_SEEDS }, (_, index) => index + 1)))
    await simulate(seed, { family, counts, sample: process.env.SEED ? Infinity : 2 });
  if (process.env.SEED) return;
  // Any change to the engine's timing changes which seeds reach the rare things, so play on until all have.
  const lacking = () => Object.keys(goals).filter((what) => !counts[what]);
  const aim = (sweeps: string[]) => sweeps.some((kind) => lacking().includes(`a crash in a sweep: ${kind}`));
  for (let seed = FIRST_SEEDS + 1; seed <= LAST_SEED && lacking().length > 0; seed++) {
    const scenario = JSON.stringify(family.generate(seed));
    if (lacking().some((what) => goals[what].test(scenario))) await simulate(seed, { family, counts, aim });
  }
  expect(lacking()).toEqual([]);
});

test.each([GRAPHS, SCHEDULES])('a seed of $name replays exactly', async (family) => {
  const record = async () => {
    const seen: string[] = [];
    let crashes = 0;
    await simulate(1, {
      family,
      aim: (sweeps) => sweeps.length > 0 && crashes++ === 0,
      onTrial: ({ world }) => seen.push(...world.trace),
    });
    return seen.join('\n');
  };
  const first = await record();
  expect(first).toContain('unacknowledged');
  expect(await record()).toBe(first);
});
