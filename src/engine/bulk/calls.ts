import { bulkCallOf } from '../../client/bulk-call.js';
import { WaitstateError } from '../../contract/errors.js';
import type { BulkResult } from '../../contract/finding.js';
import type { BulkCommand } from '../../rules/commands.js';
import type { Filter } from '../../rules/filter.js';
import { ROOM, type Work } from '../../rules/work.js';
import { type BulkIntent, bulkListsOf } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import { DryRun } from '../../views/bulk/plan.js';
import { leadsBelow, listRefusal, resultOf, whyNotDue } from '../../views/bulk/skipping.js';
import { type Found, Search } from '../../views/finding/search.js';
import { WaitTypes } from '../../views/wait-types.js';
import type { Scheduler } from '../scheduler.js';
import { type BulkParts, checksFor } from './plan.js';

type Parts = BulkParts & { readonly scheduler: Scheduler };

/** The owner of a bulk call's sweep. No run's id has a zero byte. */
export const bulkOwner = (name: string | number): string => `\0${name}`;

/**
 * Marks every run that matches before it changes any, since its own effects could change what matches. With the key
 * of a `letter` in the inbox, the sweep answers that in its last commit.
 */
export function* executeBulk(
  parts: Parts,
  command: BulkCommand,
  at: number,
  letter?: string,
): Work<BulkResult> {
  const { store, scheduler, sweeps } = parts;
  const { type, filter, options } = command;
  const { order, sequence } = store.head;
  if (command.dryRun) {
    const call = bulkCallOf(command);
    const dryRun = new DryRun(call, order);
    yield* findAll(parts, type, filter, sequence, (record) => dryRun.take(record));
    return yield* dryRun.result(parts.runs, checksFor(parts, call, at));
  }
  const id = bulkOwner(letter ?? sequence);
  const intent: BulkIntent = {
    kind: 'bulk',
    id,
    type,
    options,
    at,
    order,
    letter,
    isMatched: false,
    matched: 0,
    changed: 0,
  };
  const sweep = sweeps.open(intent);
  const { matched } = bulkListsOf(sweep.number);
  try {
    yield* findAll(parts, type, filter, sequence, (record) => {
      const code = whyNotDue(type, record, order);
      intent.matched++;
      if (code) listRefusal(intent, record, code);
      if (!code || leadsBelow(command, record)) store.matches.add(matched, record);
    });
    intent.isMatched = true;
    store.intents.put(sweep.number, intent);
  } finally {
    sweeps.run(sweep);
  }
  if (scheduler.phase === 'open') yield (resume) => sweeps.afterAll(id, resume, 'bulk');
  if (sweeps.hasAny(id)) throw closed(type, 'The next engine to open the store finishes it.');
  return resultOf(intent);
}

/**
 * Gives each run as it was when the search began: one that is about to be saved again is looked at first. Those that a
 * `dispatchMany` had promised by the call come last, as they are once it has made them.
 */
function* findAll(
  { store, environment, scheduler, runs, commits }: Parts,
  call: string,
  filter: Filter,
  newest: number,
  take: (record: RunRecord) => void,
): Work {
  const promised = runs.expected.ids();
  function* pause(): Work {
    yield (resume) => environment.defer(resume);
    yield ROOM;
    if (scheduler.phase !== 'open') throw closed(call, 'It has changed no run.');
  }
  yield (resume) => commits.whenSaved(resume);
  const search = new Search(filter, newest + 1);
  const takeSound = (found: Found | undefined): void => {
    if (found?.record) take(found.record);
    // So that the operator hears of it.
    else if (found) runs.peekSound(found.id);
  };
  const seenEarly = new Set<number>();
  const waitTypes = new WaitTypes(store);
  const unwatch = store.runs.watch((record) => {
    if (record.sequence >= search.before || seenEarly.has(record.sequence)) return;
    seenEarly.add(record.sequence);
    takeSound(search.look(store, record, waitTypes));
  });
  try {
    for (;;) {
      for (const found of search.step(store)) if (!seenEarly.has(found.sequence)) takeSound(found);
      if (search.isDone) break;
      yield* pause();
    }
  } finally {
    unwatch();
  }

  for (let from = 0; from < promised.length; from += environment.batchSize) {
    const ids = promised.slice(from, from + environment.batchSize);
    while (ids.some((id) => runs.expected.has(id))) yield* pause();
    yield (resume) => commits.whenSaved(resume);

    for (const id of ids) {
      const record = runs.peekSound(id);
      if (record) takeSound(search.look(store, record, waitTypes));
    }
  }
}

function closed(call: string, outcome: string): WaitstateError {
  return new WaitstateError('engine_closed', `The engine was closed before ${call} had ended. ${outcome}`);
}
