import { expect, test } from 'vitest';
import { decodeRow, encodeRow } from '../../../src/store/codec.js';
import { readRun } from '../../../src/store/run-changes.js';
import { packRun } from '../../../src/store/run-packing.js';
import type { Sabotage } from '../host.js';
import type { Untyped } from '../kinds/kind.js';
import { acknowledgingEarly, forgetting, neverWriting } from '../sabotage.js';
import { type Family, simulate } from '../simulate.js';
import { GRAPHS } from './graphs/trial.js';
import { SCHEDULES } from './schedules/trial.js';

const MAX_SEEDS = 2000;
const CRASHES_PER_SEED = 3;

/** The engine finds the rows of that table other than they were written. */
const misreading = (prefix: string, change: (value: Untyped) => unknown): Sabotage => ({
  database: (inner) => ({
    ...inner,
    get(key) {
      const row = inner.get(key);
      return row && key.startsWith(prefix) ? encodeRow(key, change(decodeRow(key, row))) : row;
    },
  }),
});

/** A run that has been sent back is saved without the first of its events. */
const losingThePast: Sabotage = {
  database: (inner) => ({
    ...inner,
    commit(writes) {
      const changed = new Map(writes);
      for (const [key, row] of writes) {
        const run =
          row && key.startsWith('run/') ? readRun(key.slice('run/'.length), decodeRow(key, row)) : undefined;
        if (run?.sentBack)
          changed.set(
            key,
            encodeRow(
              key,
              packRun({ ...run, timeline: run.timeline.slice(run.timeline.length > 4 ? 4 : 0) }),
            ),
          );
      }
      return inner.commit(changed);
    },
  }),
};

/** After a restart, the engine finds the runs that a retry has yet to reach in the other order. */
const reversingRetries: Sabotage = {
  database: (inner) => ({
    ...inner,
    scan: (range) =>
      inner.scan(range).map(({ key, value }) => {
        const intent: Untyped = key.startsWith('sweep/') && decodeRow(key, value);
        return {
          key,
          value:
            intent?.kind === 'retry' ? encodeRow(key, { ...intent, ids: intent.ids.toReversed() }) : value,
        };
      }),
  }),
};

interface Bug {
  readonly bug: string;
  readonly sabotage: Sabotage;
  /** No other violation counts, to show that this check can fail. */
  readonly symptom: RegExp;
  /** To save time, only the scenarios whose JSON has this are played. */
  readonly needs?: RegExp;
  /** The kind of sweep that a crash must fall in. Without one, there is no crash. */
  readonly during?: string;
}

async function isCaught(family: Family, { sabotage, symptom, needs = /./, during }: Bug): Promise<boolean> {
  for (let seed = 1; seed <= MAX_SEEDS; seed++) {
    if (!needs.test(JSON.stringify(family.generate(seed)))) continue;
    let crashes = 0;
    const message = await simulate(seed, {
      family,
      sabotage: { skipsAudit: true, ...sabotage, heeds: symptom },
      aim: (sweeps) => sweeps.includes(during as string) && crashes++ < CRASHES_PER_SEED,
    }).catch((error) => error.message);
    if (message && symptom.test(message.split('\n')[0])) return true;
  }
  return false;
}

const alone = (type: string, route = '\\w+', isWide = true) =>
  `"moves":\\[{"type":"${type}","route":"${route}","isWide":${isWide}[^}]*}\\]`;
const narrow = (json: string) => new RegExp(`"batchSize":1,.*${json}`);

test.each<Bug>([
  {
    bug: 'a link to a dependent that is not saved, by the audit',
    sabotage: { ...neverWriting('dependents/'), skipsAudit: false },
    symptom: /^audit: /,
  },
  {
    bug: 'a link to a dependent that is not saved, by its effects',
    sabotage: neverWriting('dependents/'),
    symptom: /holds the old result/,
    needs: new RegExp(`^(?!.*"isBroken":true).*${alone('rerun')}`),
  },
  { bug: 'a tag that is not indexed', sabotage: neverWriting('tag/'), symptom: /list {"tags".* but a scan/ },
  {
    bug: 'a child that is not indexed',
    sabotage: neverWriting('child/'),
    symptom: /list {"parentId".* but a scan/,
  },
  {
    bug: 'acknowledging before the commit',
    sabotage: acknowledgingEarly,
    symptom: /acknowledged, but is not on disk/,
    needs: /^(?!.*"inbox")/,
  },
  {
    bug: 'a rerun that a restart drops',
    sabotage: forgetting('sweep/'),
    symptom: /^rerun .* left half done/,
    needs: narrow(alone('rerun')),
    during: 'rerun',
  },
  {
    bug: 'a bulk call whose matches a restart drops',
    sabotage: forgetting('match/'),
    symptom: /^rerunMany .* left half done/,
    needs: narrow(alone('rerunMany')),
    during: 'rerunMany',
  },
  {
    bug: 'a batch that a restart drops',
    sabotage: forgetting('batch/'),
    symptom: /^dispatchMany .* left half done/,
    needs: narrow(''),
    during: 'batch',
  },
  {
    bug: 'a rerun that takes its dependents unasked',
    sabotage: misreading('inbox/', (request) =>
      request.type === 'rerun' ? { ...request, dependents: true } : request,
    ),
    symptom: /^rerun .* did too much/,
    needs: new RegExp(alone('rerun', 'inbox', false)),
  },
  {
    bug: 'children that a restart lets outlive their parent',
    sabotage: forgetting('sweep/'),
    symptom: /outlived its parent/,
    needs: narrow('"helpers":3,"cancelWithParent":true,"failsIn":"\\w+","isBroken":true'),
    during: 'abandon',
  },
  {
    bug: 'a waiter that is never woken',
    sabotage: neverWriting('dependents/'),
    symptom: /^at rest: .* is stuck/,
    needs: /"workingSet":1/,
  },
  {
    bug: 'a retry that a restart puts out of order',
    sabotage: reversingRetries,
    symptom: /^retry .* out of order/,
    needs: narrow(`"hasOutage":true.*"id":"n5".*"dispatchMany"[^{]*{${alone('retry')}`),
    during: 'retry',
  },
  { bug: 'a rerun that loses events', sabotage: losingThePast, symptom: /saved past/, needs: /"rerun"/ },
])('in a graph, it catches $bug', async (bug) => {
  expect(await isCaught(GRAPHS, bug)).toBe(true);
});

test.each<Bug>([
  {
    bug: 'a tick that is forgotten with its run',
    sabotage: neverWriting('ticked/'),
    symptom: /its tick started twice/,
    needs: /"prune".*"backfill"|"backfill".*"prune"/,
  },
  {
    bug: 'a queue that a restart drops',
    sabotage: misreading('schedule/', (row) => ({ ...row, queue: [] })),
    symptom: /never started/,
    needs: /"queue"/,
    during: 'queued ticks',
  },
  {
    bug: 'a last run that a restart forgets',
    sabotage: misreading('schedule/', (row) => ({ ...row, runningId: undefined })),
    symptom: /it overlaps/,
    needs: /"queue"/,
    during: 'queued ticks',
  },
  {
    bug: 'a pause that a restart ends',
    sabotage: misreading('schedule/', (row) => ({ ...row, isPaused: false })),
    symptom: /came during a pause/,
    needs: /"duration":2500.*"restart"|"restart".*"duration":2500/,
  },
  {
    bug: 'a missed tick that starts all the same',
    sabotage: misreading('schedule/', (row) => ({
      ...row,
      queue: [...row.queue, { timing: row.timing, first: row.nextAt, until: row.nextAt }],
    })),
    symptom: /came in an outage/,
    needs: /"none".*"restart"/,
  },
  {
    bug: 'a backfill that a restart drops',
    sabotage: forgetting('owed/'),
    symptom: /backfill .* left half done/,
    needs: /"backfill"/,
    during: 'owed ticks',
  },
])('in a schedule, it catches $bug', async (bug) => {
  expect(await isCaught(SCHEDULES, bug)).toBe(true);
});
