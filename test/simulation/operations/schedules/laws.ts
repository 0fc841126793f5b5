import assert from 'node:assert/strict';
import type { ScheduleRow } from '../../../../src/store/schedules.js';
import type { Surroundings } from '../../surroundings.js';
import type { Runs, Saved } from '../ledger.js';
import { covers, type Diary, type Span, ticksIn } from './diary.js';
import { PERIOD_MS, START } from './scenario.js';

// An engine that lives this long after a tick or its own start has saved what it made of the tick.
const SAVED_WITHIN_MS = 400;

/** For each run that a commit has created. */
export function checkStart(world: Surroundings, diary: Diary, run: Saved, runs: Runs): void {
  const { name, overlap } = diary.spec;
  const { at } = run.state;
  assert.equal(run.id, diary.idOf(at), 'it has the id of another tick');
  assert.ok(at % PERIOD_MS === 0 && at <= run.createdAt, 'it started with no tick due');
  assert.ok(!diary.started.has(at), 'its tick started twice');
  if (overlap !== 'allow') {
    const isAhead = ({ tags, record, isFinished }: Saved) =>
      tags?.schedule === name && record.sequence < run.record.sequence && !isFinished;
    const ahead = [...runs.values()].find(isAhead);
    assert.ok(!ahead, `it overlaps ${ahead?.id}`);
    const later = [...diary.started.keys()].find((other) => other > at && !diary.mayBeBackfilled(other));
    assert.ok(later === undefined || diary.mayBeBackfilled(at), `it started after the tick at ${later}`);
  }
  if (diary.mayBeBackfilled(at)) world.count('a tick was backfilled');
  else if (run.createdAt > at + PERIOD_MS) world.count(`a tick started late: ${overlap}`);
  diary.started.set(at, run);
}

export interface Ending {
  readonly world: Surroundings;
  readonly diary: Diary;
  readonly row: ScheduleRow;
  /** Of each engine, from when it began to open to when it died or began to close. */
  readonly lives: readonly Span[];
  /** From the end of each process to the start of the next. */
  readonly outages: readonly Span[];
  /** Every tick up to here has had time for its turn. */
  readonly horizon: number;
}

const isPerhapsPaused = ({ pauses }: Diary, { from, until }: Span): boolean =>
  pauses.some(({ perhaps }) => perhaps.from <= until && from <= perhaps.until);

function dueTicksStart({ world, diary, row, lives, horizon }: Ending): void {
  const { catchUp, overlap } = diary.spec;
  const isSeen = (at: number) => lives.some(({ from, until }) => from < at && at + SAVED_WITHIN_MS < until);
  const isLatest = (at: number) =>
    lives.some(
      ({ from, until }) =>
        at < from &&
        from + SAVED_WITHIN_MS < Math.min(until, at + PERIOD_MS) &&
        !isPerhapsPaused(diary, { from: at, until: from + SAVED_WITHIN_MS }),
    );
  const due = ticksIn({ from: diary.declaredAt + 1, until: horizon })
    .filter((at) => !isPerhapsPaused(diary, { from: at, until: at }))
    .filter((at) => catchUp === 'all' || isSeen(at) || (catchUp === 'latest' && isLatest(at)));
  for (const at of due)
    if (!isSeen(at) && diary.started.has(at)) world.count(`a tick was caught up: ${catchUp}`);
  const lacking = due.filter((at) => !diary.started.has(at));
  if (row.skipped > 0) world.count('a tick was skipped');
  assert.ok(
    overlap === 'skip' || row.skipped === 0,
    'it skipped a tick, though it allows or queues overlaps',
  );
  assert.ok(
    lacking.length <= row.skipped,
    `the ticks at ${lacking} never started, and ${row.skipped} were skipped`,
  );
}

function otherTicksDoNot({ world, diary, outages }: Ending): void {
  const { catchUp } = diary.spec;
  const paused = diary.pauses.flatMap(({ surely }) =>
    ticksIn({ from: surely.from + 1, until: Math.min(surely.until - 1, world.clock.now) }),
  );
  // A pause that waits in the inbox takes effect as of when it was sent, and makes an earlier tick the latest.
  const missed = outages
    .filter((outage) => catchUp !== 'all' && !isPerhapsPaused(diary, outage))
    .flatMap(({ from, until }) =>
      ticksIn({ from: from + 1, until: until - 1 }).slice(0, catchUp === 'latest' ? -1 : undefined),
    );
  const reasons = {
    'before it was declared': ticksIn({ from: 0, until: START }),
    'during a pause': paused,
    'in an outage': missed,
  };
  for (const [reason, ticks] of Object.entries(reasons))
    for (const at of ticks.filter((one) => !diary.mayBeBackfilled(one))) {
      assert.ok(!diary.started.has(at), `the tick at ${at} started, though it came ${reason}`);
      world.count(`a tick was dropped ${reason}`);
    }
}

function backfillsAreWhole({ diary }: Ending): void {
  const isWhole = (ticks: readonly number[]) => ticks.every((at) => diary.started.has(at));
  for (const { ticks, startedBefore, outcome } of diary.backfills) {
    if (outcome?.is !== 'answered') continue;
    assert.ok(isWhole(ticks), `the backfill of ${ticks} was acknowledged, but left half done`);
    const fresh = ticks.filter((at) => !startedBefore.has(at)).map((at) => diary.idOf(at));
    const stray = outcome.result.ids.find((id: string) => !fresh.includes(id));
    assert.ok(stray === undefined, `a backfill gave ${stray}, which was not its to start`);
  }
  // Only a backfill starts these.
  for (const at of [...diary.started.keys()].filter((one) => covers({ from: 0, until: START }, one)))
    assert.ok(
      diary.backfills.some(({ ticks }) => ticks.includes(at) && isWhole(ticks)),
      `the backfill that started ${at} was left half done`,
    );
}

export const LAWS: readonly ((ending: Ending) => void)[] = [
  dueTicksStart,
  otherTicksDoNot,
  backfillsAreWhole,
];
