import type { Tally } from '../../machines/tally.js';
import { packProgress, unpackProgress } from '../rules/script/progress.js';
import type { State } from '../state/state.js';
import type { Tail } from './lists.js';
import { tailOf, withTail } from './lists.js';
import { blankRecord, NO_TICKETS, type RunRecord, type Ticket } from './run-record.js';

const ALWAYS_STORED = 15;
const TICKET_FIELDS = 5;
const NONE: readonly never[] = [];

/** Positions and numbers are the format. What every run has comes first, and then the rest, each after its number. */
export function packRun(run: RunRecord): unknown[] {
  const row = rowOf(
    run,
    run.workflow,
    run.sequence,
    run.createdAt,
    packState(run.recent.values),
    run.timeline,
    run.visits,
  );
  addOrigin(row, run);
  addRare(row, run);
  return row;
}

/** The parts of a record that the journal has had, and need not have again. */
export type Journaled = Pick<RunRecord, 'recent' | 'timeline' | 'visits'>;

/** A row without the run's origin, without its state unless that is new, and with only the tails of its lists. */
export function packChange(run: RunRecord, { recent, timeline, visits }: Journaled): unknown[] {
  const state = run.recent === recent ? 0 : packState(run.recent.values);
  const row = rowOf(run, 0, 0, 0, state, tailOf(run.timeline, timeline), tailOf(run.visits, visits));
  addRare(row, run);
  return row;
}

export function unpackChange(before: RunRecord, change: readonly unknown[]): RunRecord {
  const row = [before.workflow, before.sequence, before.createdAt, ...change.slice(3)];
  row[8] ||= packState(before.recent.values);
  row[13] = withTail(before.timeline, row[13] as Tail);
  row[14] = withTail(before.visits, row[14] as Tail);
  addOrigin(row, before);
  return unpackRun(before.id, row);
}

function rowOf(
  run: RunRecord,
  workflow: unknown,
  sequence: number,
  createdAt: number,
  state: unknown,
  timeline: unknown,
  visits: unknown,
): unknown[] {
  return [
    workflow,
    sequence,
    createdAt,
    run.updatedAt - run.createdAt,
    run.status,
    run.step,
    run.kind,
    run.phase,
    state,
    run.recent.sizeBytes,
    run.transitions,
    run.finishOrder,
    run.hasClaim,
    timeline,
    visits,
  ];
}

/** What a run is made with, and keeps. */
function addOrigin(row: unknown[], run: RunRecord): void {
  if (run.version !== 1) row.push(0, run.version);
  if (run.nonce !== run.id) row.push(1, run.nonce);
  if (run.inputDigest !== undefined) row.push(2, run.inputDigest);
  if (run.parentId !== undefined) row.push(3, run.parentId);
  if (run.tags !== undefined) row.push(5, run.tags);

  if (run.priority) row.push(7, run.priority);
  if (run.forkedFrom !== undefined) row.push(9, run.forkedFrom);
  if (run.cancelsWithParent) row.push(10, run.cancelsWithParent);
}

function addRare(row: unknown[], run: RunRecord): void {
  const { context, items, suspicion, script } = run;
  const { tally } = context;
  if (run.inherited !== undefined) row.push(4, run.inherited);
  if (run.trace !== undefined) row.push(6, run.trace);
  if (run.hasLiterals) row.push(8, run.hasLiterals);
  if (run.edition) row.push(11, run.edition);
  if (run.aliases !== undefined) row.push(12, run.aliases);
  if (run.codecs !== undefined) row.push(13, run.codecs);
  if (context.deadlineAt !== undefined) row.push(14, context.deadlineAt);
  if (run.groups.length > 0) row.push(15, run.groups);
  if (run.startedChildren) row.push(16, run.startedChildren);
  if (run.hasBoundChildren) row.push(17, run.hasBoundChildren);
  if (run.hasEmitted) row.push(18, run.hasEmitted);
  if (run.hasReceipts) row.push(19, run.hasReceipts);
  if (run.sentBack !== undefined) row.push(20, run.sentBack);
  if (run.merged !== undefined) row.push(21, run.merged);
  if (run.error !== undefined) row.push(22, run.error);
  if (run.blockedReason !== undefined) row.push(23, run.blockedReason);
  if (run.wasCompensated) row.push(24, run.wasCompensated);
  if (run.hasHadOnCancel) row.push(25, run.hasHadOnCancel);
  if (run.undoErrors) row.push(26, run.undoErrors);
  if (run.historyPages) row.push(27, run.historyPages);
  if (run.chunks.length > 0) row.push(28, run.chunks);
  if (run.chunkCount) row.push(29, run.chunkCount);
  if (run.pinnedChunks) row.push(30, run.pinnedChunks);
  if (run.pastCount) row.push(31, run.pastCount);
  if (run.waitCount) row.push(32, run.waitCount);
  if (run.gateCount) row.push(33, run.gateCount);
  if (run.scriptGates) row.push(34, run.scriptGates);
  if (run.signalsReceived) row.push(35, run.signalsReceived);
  if (run.signalsBuffered) row.push(36, run.signalsBuffered);
  if (run.taken !== undefined) row.push(37, run.taken);
  if (context.pass) row.push(38, context.pass);
  if (context.repeats.length > 0) row.push(39, context.repeats);
  if (context.undos) row.push(40, context.undos);
  if (context.isPaused) row.push(41, context.isPaused);
  if (run.stepHasUndo) row.push(42, run.stepHasUndo);
  if (run.timelinePages) row.push(43, run.timelinePages);
  if (run.itemCount) row.push(44, run.itemCount);
  if (run.itemsKey !== undefined) row.push(45, run.itemsKey);
  if (run.openWait !== undefined) row.push(46, run.openWait);
  if (context.wakeAt !== undefined) row.push(47, context.wakeAt);
  if (context.attempt !== 1) row.push(48, context.attempt);
  if (run.recoveries) row.push(49, run.recoveries);
  if (suspicion)
    row.push(50, [suspicion.crashes, suspicion.loneCrashes, suspicion.turn, suspicion.isWaiting]);
  if (run.mayHaveActed) row.push(51, run.mayHaveActed);
  if (run.isIdle) row.push(52, run.isIdle);
  if (run.arrival !== undefined) row.push(53, run.arrival);
  if (run.tickets.length > 0) row.push(54, packTickets(run.tickets));
  if (items) row.push(55, [items.ended, items.unbegun, items.sizeBytes, items.retryAt]);
  if (run.finishedAsOf !== undefined) row.push(56, run.finishedAsOf);
  if (run.seenOrder) row.push(57, run.seenOrder);
  if (tally) row.push(58, [tally.total, tally.needed, tally.succeeded, tally.failed, tally.settles === true]);
  if (script) row.push(59, packProgress(script));
}

export function unpackRun(id: string, row: readonly unknown[]): RunRecord {
  const [workflow, sequence, createdAt] = row as [string, number, number];
  const at = <Value>(position: number): Value => row[position] as Value;
  const rare: unknown[] = [];
  for (let place = ALWAYS_STORED; place < row.length; place += 2) rare[at<number>(place)] = row[place + 1];
  const stored = <Value>(number: number, absent?: Value): Value => (rare[number] ?? absent) as Value;

  const run = blankRecord({ id, nonce: stored(1, id), workflow, version: stored(0, 1), sequence, createdAt });
  run.updatedAt = createdAt + at<number>(3);
  run.status = at(4);
  run.step = at(5);
  run.kind = at(6);
  run.phase = at(7);
  run.recent = { values: unpackState(at(8)), sizeBytes: at(9) };
  run.transitions = at(10);
  run.finishOrder = at(11);
  run.hasClaim = at(12);
  run.timeline = at(13);
  run.visits = at(14);
  run.context = {
    attempt: stored(48, 1),
    wakeAt: stored(47),
    tally: unpackTally(stored(58, NONE)),
    deadlineAt: stored(14),
    isPaused: stored(41, false),
    pass: stored(38, 0),
    repeats: stored(39, NONE),
    undos: stored(40, 0),
  };
  for (let place = ALWAYS_STORED; place < row.length; place += 2) {
    const name = PLAIN_RARE[at<number>(place)];
    if (name) run[name] = at(place + 1) as never;
  }
  const [suspicion, items, script] = [50, 55, 59].map((number) => stored<never[] | undefined>(number));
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
  run.script = script && unpackProgress(script);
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
  57: 'seenOrder',
};

/** Keys and values in turn, since an object's shape would be spelt out in every row. */
function packState(values: State): unknown[] {
  const keys = Object.keys(values);
  const flat = new Array<unknown>(2 * keys.length);
  for (let index = 0; index < keys.length; index++) {
    flat[2 * index] = keys[index];
    flat[2 * index + 1] = values[keys[index] as string];
  }
  return flat;
}

function unpackState(flat: readonly unknown[]): State {
  const values: Record<string, unknown> = {};
  for (let place = 0; place < flat.length; place += 2) values[flat[place] as string] = flat[place + 1];
  return values;
}

function unpackTally([total, needed, succeeded, failed, settles]: readonly number[]): Tally | undefined {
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
