import { expect, test } from 'vitest';
import type { OpenCall } from '../../src/rules/script/calls.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { packCall, unpackCall } from '../../src/store/open-call.js';
import { outcomesIn, packOutcomes, type StoredOutcome } from '../../src/store/outcome-list.js';
import { readRun } from '../../src/store/run-changes.js';
import { packRun } from '../../src/store/run-packing.js';
import type { RunRecord } from '../../src/store/run-record.js';

import type { Sabotage } from './host.js';
import { acknowledgingEarly, EVERYTHING, forgetting, neverWriting, only, unaudited } from './sabotage.js';
import { SAGAS, simulate, WORKFLOWS } from './simulate.js';

const MAX_SEEDS = 2000;
const SAMPLE = 4;

/** Records go in one transaction and the indexes that wake them in another, so only a crash between them shows. */
const committingInHalves: Sabotage = {
  database: (inner) => ({
    ...inner,
    async commit(writes) {
      const isIndex = (key) => /^(status|timer|dependent|notice)\//.test(key);
      await inner.commit(only(writes, (key) => !isIndex(key)));
      await inner.commit(only(writes, isIndex));
    },
  }),
};

/** Each timer that a process sets for more than a moment ahead, but for the first, never fires. */
const forgettingTimers: Sabotage = {
  environment(inner) {
    let timers = 0;
    return {
      ...inner,
      at: (time, callback) => (time > inner.now() + 1 && timers++ > 0 ? () => {} : inner.at(time, callback)),
    };
  },
};

/** Every new run gets the same nonce. */
const repeatingIds: Sabotage = { environment: (inner) => ({ ...inner, newId: () => 'same' }) };

/** After a restart, the engine does not see which items had succeeded. */
const forgettingItems: Sabotage = {
  database(inner) {
    const old = new Set(inner.scan(EVERYTHING).map(({ key }) => key));
    return { ...inner, get: (key) => (old.has(key) && key.includes('\0item/') ? undefined : inner.get(key)) };
  },
};

/** Each engine finds its rate limits unused. */
const forgettingRates: Sabotage = {
  database(inner) {
    const written = new Set<string>();
    return {
      ...inner,
      get: (key) => (key.startsWith('rate/') && !written.has(key) ? undefined : inner.get(key)),
      commit(writes) {
        for (const key of writes.keys()) written.add(key);
        return inner.commit(writes);
      },
    };
  },
};

/** The engine does not see the first of the tasks that wait on disk, while there are others. */
const skippingAhead: Sabotage = {
  database: (inner) => ({
    ...inner,
    scan(range) {
      if (!range.from.startsWith('ready/')) return inner.scan(range);
      const rows = inner.scan({ ...range, limit: range.limit + 1 });
      return rows.length > 1 ? rows.slice(1) : rows;
    },
  }),
};

const ignoringReceipts: Sabotage = {
  database: (inner) => ({
    ...inner,
    get: (key) => (key.startsWith('receipt/') ? undefined : inner.get(key)),
  }),
};

/** The engine reads each record from disk with this change to it, or to its context. */
const misreading = (change: (record: RunRecord) => object): Sabotage => ({
  skipsAudit: true,
  database: (inner) => ({
    ...inner,
    get(key) {
      const row = inner.get(key);
      if (!row || !key.startsWith('run/')) return row;
      const record = readRun(key.slice('run/'.length), decodeRow(key, row) as unknown[]);
      const changed = change(record);
      return encodeRow(key, packRun({ ...record, ...changed, context: { ...record.context, ...changed } }));
    },
  }),
});

/** The engine reads each of a run's rows of that name with this change to it. */
const misreadingParts = (name: string, change: (value) => object): Sabotage => ({
  skipsAudit: true,
  database: (inner) => ({
    ...inner,
    get(key) {
      const row = inner.get(key);
      return row && key.includes(`\0${name}/`) ? encodeRow(key, change(decodeRow(key, row))) : row;
    },
  }),
});

const misreadingCalls = (change: (call) => OpenCall): Sabotage =>
  misreadingParts('openCall', (packed) => packCall(change(unpackCall(packed))));

const misreadingOutcomes = (change: (outcome: StoredOutcome, places: number[]) => StoredOutcome): Sabotage =>
  misreadingParts('calls', (page) => {
    const places = outcomesIn(page).map(({ place }) => place);
    return packOutcomes(outcomesIn(page).map((outcome) => change(outcome, places)));
  });

/** The engine reads a run's first two rows of that name in the other order. */
const swapping = (name: string, first = 0): Sabotage => ({
  skipsAudit: true,
  database: (inner) => ({
    ...inner,
    get(key) {
      const other = key.replace(
        new RegExp(`(?<=\0${name}/)[${first}${first + 1}]$`),
        (place) => `${2 * first + 1 - Number(place)}`,
      );
      const row = other !== key && inner.get(key) && inner.get(other);
      return row ? encodeRow(key, decodeRow(other, row)) : inner.get(key);
    },
  }),
});

/** Each wait for runs takes every finish for one that it has heard already. */
const deafened = ({ runs, ...call }) => ({ ...call, runs: runs && { ...runs, seenOrder: 1e9 } });

/** Work that its run went on without is taken to have failed. */
const voided =
  (...fates: string[]) =>
  (undo) =>
    fates.includes(undo.fate?.is) ? { ...undo, fate: { is: 'void' } } : undo;

/** Another process never notices a snapshot, and so waits for entries of the journal that are gone. */
const missingSnapshots: Sabotage = {
  onlooker: (inner) => ({ ...inner, get: (key) => (key === 'head' ? undefined : inner.get(key)) }),
};

const SCRIPTS = /"workingSet":1.*"kind":"script"/;

/**
 * A bug may break several invariants. Each case asks for one, to show that this check can fail. To save time,
 * it plays only the scenarios whose JSON has what it `needs`.
 */
async function firstFailure(sabotage: Sabotage, symptom: RegExp, needs = /./, family = WORKFLOWS) {
  for (let seed = 1; seed <= MAX_SEEDS; seed++) {
    if (!needs.test(JSON.stringify(family.generate(seed)))) continue;
    const message = await simulate(seed, { family, sabotage, sample: SAMPLE }).catch(
      (error) => error.message,
    );
    if (message && symptom.test(message.split('\n')[0])) return { seed, message };
  }
  throw new Error(`${MAX_SEEDS} seeds did not find the bug.`);
}

test.each([
  ['acknowledging before the commit', acknowledgingEarly, /on disk/],
  ['a commit that is not atomic, by the audit', committingInHalves, /^audit: /],
  ['a commit that is not atomic, by its effects', unaudited(committingInHalves), /is stuck/],
  [
    'a dropped waiter link, by the audit',
    neverWriting('dependents/'),
    /lacks its entry in the index by dependency/,
  ],
  [
    'a dropped waiter link, by its effects',
    unaudited(neverWriting('dependents/')),
    /stuck: waiting_for_workflows/,
  ],
  ['a timer that is not saved, by the audit', neverWriting('timer/'), /lacks its timer/],
  ['a timer that is not saved, by its effects', unaudited(neverWriting('timer/')), /is stuck: .* backoff/],
  [
    'a journal that a restart drops',
    { ...unaudited(forgetting('journal/')), needsJournal: true },
    /is not on disk/,
  ],
  ['a timer that never fires', forgettingTimers, /is stuck/],
  ['an idempotency key that two runs share', repeatingIds, /has its idempotency key/],
  [
    'a saved item that runs again',
    unaudited(forgettingItems),
    /a saved step ran again/,
    /"forEach"|"parallel"/,
  ],
  ['a signal that is taken twice', ignoringReceipts, /a signal . was lost, doubled/, /"signal"/],
  [
    'a rate limit that a restart resets',
    { ...forgettingRates, skipsAudit: true },
    /went over its rate limit/,
    /"queue"/,
  ],
  [
    'a deadlock that a restart hides',
    forgetting('suspect/'),
    /is stuck: waiting_for_workflows/,
    /"ifMissing":"wait"/,
  ],
  [
    'a pause that is forgotten',
    misreading(() => ({ isPaused: false })),
    /while (its run was )?paused|forgot a pause/,
    /"workingSet":1.*"pause"/,
  ],
  [
    'an undo that is forgotten',
    misreading(({ phase, context }) => ({ undos: phase.startsWith('undo') ? context.undos : 0 })),
    /one undo for each step/,
    /"undo"/,
  ],
  ['a key that two passes share', misreading(() => ({ pass: 0 })), /idempotency key/, /"detour"/],
  [
    'a deadline that is forgotten',
    misreading(() => ({ deadlineAt: undefined })),
    /its deadline moved/,
    /"deadline"/,
  ],
  [
    'handlers that run ahead of their claims',
    { options: { durability: 'periodic' } },
    /before its claim/,
    /"step","w|"step","c/,
  ],
  [
    'results that pile up unsaved',
    { options: { durability: 'periodic', snapshotInterval: 1000 }, heeds: /twice the concurrency/ },
    /twice the concurrency/,
    /"durability":"step".*"concurrency":1,"s/,
  ],
  [
    'a queued task that is taken for interrupted',
    misreading(({ tickets, hasClaim }) => ({ hasClaim: hasClaim || tickets.length > 0 })),
    /had no claim|only queued/,
    /"concurrency":1/,
  ],
  [
    'a call that is timed when it is applied',
    { callDelayMs: 60, heeds: /came in time/ },
    /a call came in time/,
    /"(gate|signal)"[^\]]*"onTimeout"/,
  ],
  ['a task that is passed over', skippingAhead, /may starve/, /"concurrency":1/],
  [
    'a wake-up that a restart drops',
    unaudited(forgetting('notice/')),
    /stuck: waiting_for_workflows/,
    /"batchSize":1,/,
  ],
  [
    'a fan-out that is not saved',
    unaudited(neverWriting('sweep/')),
    /lacks its siblings/,
    /"batchSize":1,.*"start"/,
  ],
  ['a clean-up that a restart drops', forgetting('sweep/'), /outlived every run/, /"batchSize":1,/],
  [
    'a wide cancel that is not saved',
    unaudited(neverWriting('sweep/')),
    /not cancelled with it|left running/,
    /"batchSize":1,.*"child"/,
  ],
  [
    'a replay that misses a saved call',
    misreadingOutcomes((outcome) => ({ ...outcome, particulars: [undefined] })),
    /a saved call ran again/,
    SCRIPTS,
  ],
  [
    'a replay in another order',
    misreadingOutcomes((outcome, places) =>
      places.includes(1) && places.includes(2)
        ? { ...outcome, place: { 1: 2, 2: 1 }[outcome.place] ?? outcome.place }
        : outcome,
    ),
    /did not see what its calls saved/,
    SCRIPTS,
  ],
  [
    "a script's undos in another order",
    swapping('undo'),
    /script\d\.step\S+ undo: .* out of turn/,
    /("firstChild":\d+,"conduct"[^\]]*?"undo".*){2}"compensateOnFailure":true/,
  ],
  [
    "a call's timer that is forgotten",
    misreadingCalls((call) => ({ ...call, wakeAt: undefined })),
    /sleeps through the timer of/,
    SCRIPTS,
  ],
  ['a reader that misses a snapshot', missingSnapshots, /^another process: /],
  [
    "a script's wait that misses a finish",
    { ...misreadingCalls(deafened), skipsAudit: false },
    /of its dependencies in call/,
    /"workingSet":1.*script\d\.wait/,
  ],
])('it catches %s', async (_, sabotage, symptom, needs = undefined) => {
  const { seed, message } = await firstFailure(sabotage, symptom, needs);
  expect(message).toContain(`SEED=${seed} `);
});

test.each([
  [
    'a handler that is not followed to its end',
    ['running', 'succeeded'],
    /work left to undo|does not see part/,
  ],
  ['the items of a step that is cut short, forgotten', ['pieces'], /work left to undo|does not see part/],
  [
    'a child that outlives the undoing of its parent',
    ['child'],
    /not cancelled as it began to undo/,
    /"timeout":3,"onTimeout":"continue"},"cancelRemaining":false/,
  ],
])('in a saga, it catches %s', async (_, fates, symptom, needs = /"workingSet":1/) => {
  const sabotage = misreadingParts('undo', voided(...fates));
  const { seed, message } = await firstFailure(sabotage, symptom, needs, SAGAS);
  expect(message).toContain(`FAMILY=sagas SEED=${seed} `);
});

test('the seed of a failure replays it, and passes without the bug', async () => {
  const { seed, message } = await firstFailure(committingInHalves, /^audit: /);
  await expect(simulate(seed, { sabotage: committingInHalves })).rejects.toHaveProperty('message', message);
  await simulate(seed, { maxCommits: 0 });
});
