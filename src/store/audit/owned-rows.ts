import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { allIds } from '../../rules/literal-ids.js';
import type { OpenCall } from '../../rules/script/calls.js';
import { sortable } from '../keys.js';
import { PAGE_PLACES } from '../outcome-pages.js';
import { prefixOf, rankOf } from '../ready.js';
import type { RunRecord } from '../run-record.js';
import { gatesOf, tagName } from '../search-index.js';
import type { Store } from '../store.js';
import { streamKeys } from './streams.js';

/** A row that a run's record accounts for. One without a `purpose` may be absent. */
export interface OwnedRow {
  readonly key: string;
  readonly purpose?: string;
}

const KEPT_TIMELINE_PAGES = 50;

const beforeSeparator = (rest: string): string => rest.slice(0, rest.indexOf('\0'));
const afterSeparator = (rest: string): string => rest.slice(rest.indexOf('\0') + 1);

const relativeIn = (rest: string): string => afterSeparator(rest).slice(sortable(0).length);

/** The tables whose rows each belong to one run, and how to read its id from what follows the prefix. */
export const OWNED_TABLES: Readonly<Record<string, (rest: string, value: () => unknown) => string>> = {
  'timer/': (_, value) => String(value()),
  'ready/': (_, value) => String((value() as unknown[] | null)?.[0]),
  'part/': beforeSeparator,
  'namer/': afterSeparator,
  'mail/': beforeSeparator,
  'receipt/': beforeSeparator,
  'open/': beforeSeparator,
  'child/': relativeIn,
  'tag/': relativeIn,
  'gate/': relativeIn,
};

export function isOwned(key: string): boolean {
  return Object.hasOwn(OWNED_TABLES, key.slice(0, key.indexOf('/') + 1));
}

const partKey = (id: string, name: string): string => `part/${id}\0${name}`;

/** Each key once. They are spelled out here, so that the audit does not share a mistake with the writer. */
export function* ownedRows(store: Store, run: RunRecord): Generator<OwnedRow, void> {
  const { id, status, context } = run;
  const part = (name: string): string => partKey(id, name);
  const dueAt = Math.min(
    context.wakeAt ?? Infinity,
    context.deadlineAt ?? Infinity,
    run.items?.retryAt ?? Infinity,
  );
  if (dueAt < Infinity && !isFinished(status) && status !== 'blocked')
    yield { key: `timer/${sortable(dueAt)}/${id}`, purpose: 'its timer' };
  for (const number of new Set([...run.chunks, ...Array(run.pinnedChunks).keys()])) {
    const isNeeded = run.chunks.includes(number);
    yield {
      key: part(number === 0 ? 'bulk' : `bulk/${number}`),
      purpose: isNeeded ? 'its state' : undefined,
    };
  }
  for (const { queue, key, arrival } of run.tickets) {
    yield {
      key: `ready/${prefixOf(queue)}${key}/${rankOf(run.priority, arrival)}`,
      purpose: 'its place in its queue',
    };
  }
  for (let page = 0; page < Math.min(run.timelinePages, KEPT_TIMELINE_PAGES); page++)
    yield { key: part(`timeline/${page}`), purpose: 'a page of its timeline' };

  if (run.hasLiterals) {
    yield { key: part('literals'), purpose: 'the ids that its definition names' };
    for (const named of new Set(allIds(store.literals.get(id) ?? new Map())))
      yield {
        key: `namer/${named}\0${id}`,
        purpose: `the link that keeps ${quote(named)} from being pruned`,
      };
  }

  for (let index = 0; index < context.undos; index++)
    yield { key: part(`undo/${index}`), purpose: 'what it needs to undo a step' };
  for (let index = 0; index < run.undoErrors; index++) {
    yield { key: part(`undoError/${index}`), purpose: 'the error of an undo that gave up' };
    yield { key: part(`listedUndos/${index}`) };
  }

  for (const { number, name } of store.mailboxes.of(run)) {
    yield { key: `mail/${id}\0${sortable(number)}${name}` };
    yield { key: part(`signal/${number}`), purpose: `the data of its signal ${quote(name)}` };
  }
  for (const receipt of run.hasReceipts ? store.mailboxes.receipts.holdersOf(id) : [])
    yield { key: `receipt/${id}\0${receipt}` };
  for (const key of streamKeys(store, run)) yield { key };

  yield* searchRows(run);
  for (let number = 0; number < run.waitCount; number++)
    if (number !== run.lastWait?.number)
      yield { key: part(`wait/${number}`), purpose: 'the list of runs that it waited for' };
  yield* historyRows(store, run);
  if (run.gateCount > 0) yield { key: part('prompt') };
  if (status !== 'completed' && status !== 'cancelled') yield* stepRows(run);
  if (run.script) yield* scriptRows(store, run, run.script.places);
}

function* searchRows(run: RunRecord): Generator<OwnedRow, void> {
  const entry = (table: string, name: string, index: string): OwnedRow => ({
    key: `${table}/${name}\0${sortable(run.sequence)}${run.id}`,
    purpose: `its entry in the index by ${index}`,
  });
  if (run.parentId !== undefined) yield entry('child', run.parentId, 'parent');
  for (const [key, value] of Object.entries(run.tags ?? {})) yield entry('tag', tagName(key, value), 'tag');
  for (const name of gatesOf(run)) yield entry('gate', name, 'gate');
}

/** Found without their index, which may be damaged. */
export function* openCallsOf({ calls }: Store, { id, script }: RunRecord): Generator<OpenCall, void> {
  for (let number = 0; script?.openCount && number < script.opened; number++) {
    const call = calls.openCall(id, number);
    if (call) yield call;
  }
}

function* scriptRows(store: Store, run: RunRecord, places: number): Generator<OwnedRow, void> {
  const { id } = run;
  yield { key: partKey(id, 'visits') };
  // A wait that is decided has a place before it has an outcome, and may be withdrawn without one.
  for (let page = 0; page * PAGE_PLACES < places; page++) yield { key: partKey(id, `calls/${page}`) };
  for (const { number, name } of openCallsOf(store, run)) {
    yield { key: `open/${id}\0${sortable(number)}`, purpose: `the entry of its open call ${quote(name)}` };
    yield { key: partKey(id, `openCall/${number}`) };
  }
}

function* historyRows({ history }: Store, run: RunRecord): Generator<OwnedRow, void> {
  const { id, taken, firstTaken } = run;
  if (run.sentBack) yield { key: partKey(id, 'pins') };
  for (let number = Math.max(taken?.[0] ?? 0, firstTaken.length); number < (taken?.[1] ?? 0); number++)
    yield { key: partKey(id, `taken/${number}`), purpose: 'a signal or an answer that it has had' };
  for (let page = 0; page < run.historyPages; page++)
    yield { key: partKey(id, `history/${page}`), purpose: 'a page of its history' };
  for (const visit of run.pastCount > 0 ? history.of(run) : [])
    for (const number of [visit[5], visit[6]].flatMap((changes) => [
      ...history.values.numbersOf(run, changes),
    ]))
      yield { key: partKey(id, `past/${number}`), purpose: 'a value in its history' };
}

/** Those of the step that it is at, or failed at. */
function* stepRows(run: RunRecord): Generator<OwnedRow, void> {
  const { id, kind, itemCount, context } = run;
  // A run that undoes its steps after a failure keeps these rows, but not the kind of that step.
  const mayBeAt = (...kinds: string[]): boolean =>
    kind === 'failing' || (run.status === 'failed' && run.wasCompensated) || kinds.includes(kind ?? '');
  for (let index = 0; index < itemCount; index++) yield { key: partKey(id, `item/${index}`) };
  if (mayBeAt('parallel'))
    yield { key: partKey(id, 'branches'), purpose: context.tally && 'the names of its branches' };
}

/** A wide wait's links are saved a batch at a time. A run that has failed keeps no tally, and may have failed at that point. */
export function hasCounted({ context }: RunRecord): boolean {
  return context.tally !== undefined;
}
