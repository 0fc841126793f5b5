import type { Tally } from '../../machines/tally.js';
import { listProgress, unpackProgress } from '../rules/script/progress.js';
import type { State } from '../state/state.js';
import { blankRecord, NO_TICKETS, type RunRecord, type Ticket } from './run-record.js';
import type { StoredVisit } from './visit.js';

/**
 * A record as a list, whose positions are the format. The first few hold what most runs have. Then come lists: the
 * timeline, the visits, the tally, the script's progress, and last the rare fields, each after its number.
 */
export type Fields = unknown[];

/**
 * Changes to fields. A position is followed by its new value, or for a list by how much of it stays, how much comes
 * after that, and those values. The complement of the state's position is followed by the keys that have changed.
 */
export type Delta = readonly unknown[];

const STATE = 8;
const [TIMELINE, VISITS, TALLY, SCRIPT, RARE] = [14, 15, 16, 17, 18];
const TICKET_FIELDS = 5;
const NONE: readonly never[] = [];

// A record is compared at every commit, so its lists are laid out here, and nothing is allocated for what has not changed.
const laidOut: unknown[] = [];
let length = 0;

function add(value: unknown): void {
  laidOut[length++] = value;
}

function rare(number: number, value: unknown): void {
  laidOut[length++] = number;
  laidOut[length++] = value;
}

export const noFields = (): Fields => new Array(RARE + 1).fill(undefined).fill(NONE, TIMELINE);

function compare(fields: Fields, position: number, value: unknown, delta: unknown[]): void {
  if (fields[position] === value) return;
  fields[position] = value;
  delta.push(position, value);
}

function compareList(
  fields: Fields,
  position: number,
  values: readonly unknown[],
  count: number,
  delta: unknown[],
): void {
  const list = fields[position] as unknown[];
  const most = Math.min(list.length, count);
  let kept = 0;
  while (kept < most && list[kept] === values[kept]) kept++;
  if (kept === count && kept === list.length) return;
  delta.push(position, kept, count - kept);
  for (let index = kept; index < count; index++) delta.push(values[index]);
  if (count !== list.length) fields[position] = values.slice(0, count);
  else for (let index = kept; index < count; index++) list[index] = values[index];
}

function compareLaidOut(fields: Fields, position: number, delta: unknown[]): void {
  compareList(fields, position, laidOut, length, delta);
  length = 0;
}

function compareState(fields: Fields, values: State, delta: unknown[]): void {
  const before = fields[STATE] as State | undefined;
  if (before === values) return;
  const patch = before && patchBetween(before, values);
  fields[STATE] = values;
  delta.push(patch ? ~STATE : STATE, patch ?? values);
}

/** Undefined unless laying it over the first gives the second, with its keys in the same order. */
function patchBetween(before: State, after: State): State | undefined {
  const keys = Object.keys(after);
  const old = keys.length > 1 ? Object.keys(before) : undefined;
  if (old === undefined || keys.length < old.length) return undefined;
  const patch: Record<string, unknown> = {};
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index] as string;
    if (index < old.length && old[index] !== key) return undefined;
    if (index >= old.length || !Object.is(before[key], after[key])) patch[key] = after[key];
  }
  return patch;
}

/** Makes the fields those of the record, and adds to `delta` what that took. Only scalars may change in place. */
export function update(fields: Fields, run: RunRecord, delta: unknown[]): void {
  const { tally } = run.context;
  compare(fields, 0, run.workflow, delta);
  compare(fields, 1, run.sequence, delta);
  compare(fields, 2, run.createdAt, delta);
  compare(fields, 3, run.updatedAt - run.createdAt, delta);
  compare(fields, 4, run.status, delta);
  compare(fields, 5, run.step, delta);
  compare(fields, 6, run.kind, delta);
  compare(fields, 7, run.phase, delta);
  compareState(fields, run.recent.values, delta);
  compare(fields, 9, run.recent.sizeBytes, delta);
  compare(fields, 10, run.transitions, delta);
  compare(fields, 11, run.finishOrder, delta);
  compare(fields, 12, run.seenOrder, delta);
  compare(fields, 13, run.hasClaim, delta);
  compareList(fields, TIMELINE, run.timeline, run.timeline.length, delta);

  for (const visit of run.visits) {
    for (let index = 0; index < visit.length; index++) add(visit[index]);
    add(null);
  }
  compareLaidOut(fields, VISITS, delta);

  if (tally)
    for (const count of [tally.total, tally.needed, tally.settles === true, tally.failed, tally.succeeded])
      add(count);
  compareLaidOut(fields, TALLY, delta);

  if (run.script) listProgress(run.script, add);
  compareLaidOut(fields, SCRIPT, delta);

  layOutRare(run);
  compareLaidOut(fields, RARE, delta);
}

/** The numbers are the format. The order is not, and those that change least come first. */
function layOutRare(run: RunRecord): void {
  const { context, items, suspicion } = run;
  if (run.version !== 1) rare(0, run.version);
  if (run.nonce !== run.id) rare(1, run.nonce);
  if (run.inputDigest !== undefined) rare(2, run.inputDigest);
  if (run.parentId !== undefined) rare(3, run.parentId);
  if (run.inherited !== undefined) rare(4, run.inherited);
  if (run.tags !== undefined) rare(5, run.tags);
  if (run.trace !== undefined) rare(6, run.trace);
  if (run.priority) rare(7, run.priority);
  if (run.hasLiterals) rare(8, run.hasLiterals);
  if (run.forkedFrom !== undefined) rare(9, run.forkedFrom);
  if (run.cancelsWithParent) rare(10, run.cancelsWithParent);
  if (run.edition) rare(11, run.edition);
  if (run.aliases !== undefined) rare(12, run.aliases);
  if (run.codecs !== undefined) rare(13, run.codecs);
  if (context.deadlineAt !== undefined) rare(14, context.deadlineAt);
  if (run.groups.length > 0) rare(15, run.groups);
  if (run.startedChildren) rare(16, run.startedChildren);
  if (run.hasBoundChildren) rare(17, run.hasBoundChildren);
  if (run.hasEmitted) rare(18, run.hasEmitted);
  if (run.hasReceipts) rare(19, run.hasReceipts);
  if (run.sentBack !== undefined) rare(20, run.sentBack);
  if (run.merged !== undefined) rare(21, run.merged);
  if (run.error !== undefined) rare(22, run.error);
  if (run.blockedReason !== undefined) rare(23, run.blockedReason);
  if (run.wasCompensated) rare(24, run.wasCompensated);
  if (run.hasHadOnCancel) rare(25, run.hasHadOnCancel);
  if (run.undoErrors) rare(26, run.undoErrors);
  if (run.historyPages) rare(27, run.historyPages);
  if (run.chunks.length > 0) rare(28, run.chunks);
  if (run.chunkCount) rare(29, run.chunkCount);
  if (run.pinnedChunks) rare(30, run.pinnedChunks);
  if (run.pastCount) rare(31, run.pastCount);
  if (run.waitCount) rare(32, run.waitCount);
  if (run.gateCount) rare(33, run.gateCount);
  if (run.scriptGates) rare(34, run.scriptGates);
  if (run.signalsReceived) rare(35, run.signalsReceived);
  if (run.signalsBuffered) rare(36, run.signalsBuffered);
  if (run.taken !== undefined) rare(37, run.taken);
  if (context.pass) rare(38, context.pass);
  if (context.repeats.length > 0) rare(39, context.repeats);
  if (context.undos) rare(40, context.undos);
  if (context.isPaused) rare(41, context.isPaused);
  if (run.stepHasUndo) rare(42, run.stepHasUndo);
  if (run.timelinePages) rare(43, run.timelinePages);
  if (run.itemCount) rare(44, run.itemCount);
  if (run.itemsKey !== undefined) rare(45, run.itemsKey);
  if (run.openWait !== undefined) rare(46, run.openWait);
  if (context.wakeAt !== undefined) rare(47, context.wakeAt);
  if (context.attempt !== 1) rare(48, context.attempt);
  if (run.recoveries) rare(49, run.recoveries);
  if (suspicion) rare(50, [suspicion.crashes, suspicion.loneCrashes, suspicion.turn, suspicion.isWaiting]);
  if (run.mayHaveActed) rare(51, run.mayHaveActed);
  if (run.isIdle) rare(52, run.isIdle);
  if (run.arrival !== undefined) rare(53, run.arrival);
  if (run.tickets.length > 0) rare(54, packTickets(run.tickets));
  if (items) rare(55, [items.ended, items.unbegun, items.sizeBytes, items.retryAt]);
  if (run.finishedAsOf !== undefined) rare(56, run.finishedAsOf);
}

export function recordOf(id: string, fields: Readonly<Fields>): RunRecord {
  const [workflow, sequence, createdAt] = fields as [string, number, number];
  const at = <Value>(position: number): Value => fields[position] as Value;
  const pairs = at<readonly unknown[]>(RARE);
  const values: unknown[] = [];
  for (let place = 0; place < pairs.length; place += 2) values[pairs[place] as number] = pairs[place + 1];
  const stored = <Value>(number: number, absent?: Value): Value => (values[number] ?? absent) as Value;

  const run = blankRecord({ id, nonce: stored(1, id), workflow, version: stored(0, 1), sequence, createdAt });
  run.updatedAt = createdAt + at<number>(3);
  run.status = at(4);
  run.step = at(5);
  run.kind = at(6);
  run.phase = at(7);
  run.recent = { values: at(STATE), sizeBytes: at(9) };
  run.transitions = at(10);
  run.finishOrder = at(11);
  run.seenOrder = at(12);
  run.hasClaim = at(13);
  run.timeline = at<RunRecord['timeline']>(TIMELINE).slice();
  run.visits = unpackVisits(at(VISITS));
  run.context = {
    attempt: stored(48, 1),
    wakeAt: stored(47),
    tally: unpackTally(at(TALLY)),
    deadlineAt: stored(14),
    isPaused: stored(41, false),
    pass: stored(38, 0),
    repeats: stored(39, NONE),
    undos: stored(40, 0),
  };
  if (at<unknown[]>(SCRIPT).length > 0) run.script = unpackProgress(at(SCRIPT));
  for (let place = 0; place < pairs.length; place += 2) {
    const name = PLAIN_RARE[pairs[place] as number];
    if (name) run[name] = pairs[place + 1] as never;
  }
  const [suspicion, items] = [stored<never[] | undefined>(50), stored<never[] | undefined>(55)];
  run.suspicion =
    suspicion &&
    ({
      crashes: suspicion[0],
      loneCrashes: suspicion[1],
      turn: suspicion[2],
      isWaiting: suspicion[3],
    } as never);
  run.tickets = unpackTickets(stored(54, NONE));
  run.items =
    items && ({ ended: items[0], unbegun: items[1], sizeBytes: items[2], retryAt: items[3] } as never);
  return run;
}

/** The rare fields that are stored as they are. */
const PLAIN_RARE: Readonly<Record<number, keyof RunRecord>> = {
  2: 'inputDigest',
  3: 'parentId',
  4: 'inherited',
  5: 'tags',
  6: 'trace',
  7: 'priority',
  8: 'hasLiterals',
  9: 'forkedFrom',
  10: 'cancelsWithParent',
  11: 'edition',
  12: 'aliases',
  13: 'codecs',
  15: 'groups',
  16: 'startedChildren',
  17: 'hasBoundChildren',
  18: 'hasEmitted',
  19: 'hasReceipts',
  20: 'sentBack',
  21: 'merged',
  22: 'error',
  23: 'blockedReason',
  24: 'wasCompensated',
  25: 'hasHadOnCancel',
  26: 'undoErrors',
  27: 'historyPages',
  28: 'chunks',
  29: 'chunkCount',
  30: 'pinnedChunks',
  31: 'pastCount',
  32: 'waitCount',
  33: 'gateCount',
  34: 'scriptGates',
  35: 'signalsReceived',
  36: 'signalsBuffered',
  37: 'taken',
  42: 'stepHasUndo',
  43: 'timelinePages',
  44: 'itemCount',
  45: 'itemsKey',
  46: 'openWait',
  49: 'recoveries',
  51: 'mayHaveActed',
  52: 'isIdle',
  53: 'arrival',
  56: 'finishedAsOf',
};

/** The only way in which stored fields change, in recovery and in other processes. It needs no workflow's code. */
export function applyDelta(fields: Fields, delta: Delta, from: number, to: number): void {
  for (let place = from; place < to; ) {
    const position = delta[place++] as number;
    const value = delta[place++];
    if (position === ~STATE) fields[STATE] = { ...(fields[STATE] as State), ...(value as State) };
    else if (position < TIMELINE) fields[position] = value;
    else {
      const end = place + 1 + (delta[place] as number);
      fields[position] = (fields[position] as unknown[])
        .slice(0, value as number)
        .concat(delta.slice(place + 1, end));
      place = end;
    }
  }
}

export function packRun(run: RunRecord): Fields {
  const fields = noFields();
  update(fields, run, []);
  return fields;
}

function unpackVisits(flat: readonly unknown[]): StoredVisit[] {
  const visits: StoredVisit[] = [];
  for (let first = 0; first < flat.length; first += (visits.at(-1)?.length ?? 0) + 1)
    visits.push(flat.slice(first, flat.indexOf(null, first)) as StoredVisit);
  return visits;
}

function unpackTally([total, needed, settles, failed, succeeded]: readonly number[]): Tally | undefined {
  if (total === undefined) return undefined;
  return (
    settles ? { total, needed, succeeded, failed, settles } : { total, needed, succeeded, failed }
  ) as Tally;
}

function packTickets(tickets: readonly Ticket[]): readonly unknown[] {
  return tickets.flatMap((one) => [one.queue, one.key, one.arrival, one.count, one.allowance]);
}

export function unpackTickets(flat: readonly unknown[]): readonly Ticket[] {
  if (flat.length === 0) return NO_TICKETS;
  return Array.from({ length: flat.length / TICKET_FIELDS }, (_, index) => {
    const [queue, key, arrival, count, allowance] = flat.slice(
      index * TICKET_FIELDS,
      (index + 1) * TICKET_FIELDS,
    );
    return { queue, key, arrival, count, allowance } as Ticket;
  });
}
