import { FRESH_CONTEXT } from '../../machines/run.js';
import { newProgress, type ScriptProgress } from '../rules/script/progress.js';
import type { State } from '../state/state.js';
import { closeTable, isTable, openTable } from '../state/tables.js';
import { packAwaited, unpackAwaited } from './awaited-signals.js';
import { NO_TICKETS, RunRecord, type Ticket } from './run-record.js';
import { packWait, unpackWait } from './wait.js';

/** A record as it is stored: what it is made with, four lists, and then its other fields, each after its number. */
export type RunRow = readonly unknown[];

export const FIRST_LIST = 3;
export const FIRST_FIELD = 7;
export const STATE = 3;
const WAIT = 6;
const TICKET_FIELDS = 5;
const NONE: readonly never[] = [];

/** By their numbers, which are the format. A name with a dot belongs to that member of the record. */
export const FIELDS: readonly string[] = `
  updatedAt status step kind phase recent.sizeBytes transitions finishOrder hasClaim nonce
  version inputDigest parentId inherited tags trace priority hasLiterals forkedFrom cancelsWithParent
  edition aliases codecs groups startedChildren hasBoundChildren hasEmitted hasReceipts sentBack merged
  error blockedReason wasCompensated hasHadOnCancel undoErrors historyPages chunks chunkCount pinnedChunks pastCount
  waitCount gateCount scriptGates signalsReceived signalsBuffered taken stepHasUndo timelinePages itemCount itemsKey
  openWait recoveries suspicion mayHaveActed isIdle arrival tickets items finishedAsOf seenOrder
  context.deadlineAt context.wakeAt context.attempt context.pass context.repeats context.undos context.isPaused
  tally.total tally.needed tally.succeeded tally.failed tally.settles
  script.places script.visit script.current script.mark script.isBusy script.from script.opened script.openCount
  script.parkedAs script.waitsOnlyForRuns script.awaitedRuns script.undosBefore script.actingSteps script.isAdrift
  script.replays script.blamed script.conflict script.retries script.retriedAt script.divergence script.detoursFrom
  script.isBehind firstTaken awaited hasUntimedChildIds`
  .trim()
  .split(/\s+/);

/** The fields that change as a script goes from one call to the next. */
export const UPDATED_AT = FIELDS.indexOf('updatedAt');
export const PLACES = FIELDS.indexOf('script.places');
export const CURRENT = FIELDS.indexOf('script.current');

const MEMBERS = FIELDS.map((path) => path.slice(0, Math.max(0, path.indexOf('.'))));
const NAMES = FIELDS.map((path) => path.slice(path.indexOf('.') + 1));

/** The usual statuses, kinds and phases are stored by their numbers here, since text takes far longer to write. */
export const WORDS: readonly string[] = `
  completed waiting_for_workflows waiting_for_signal sleeping step wait child signal delay script waiting`
  .trim()
  .split(' ');

const WORD_NUMBERS = new Map(WORDS.map((word, number) => [word, number]));

const numbered = (word: string): number | string => WORD_NUMBERS.get(word) ?? word;
const spelt = (word: number | string): unknown => (typeof word === 'number' && WORDS[word]) || word;

// Fields are put together here, so that their list is allocated once, at its final length.
const draft: unknown[] = new Array(2 * FIELDS.length).fill(undefined);
let length = 0;

function add(number: number, value: unknown): void {
  draft[length++] = number;
  draft[length++] = value;
}

export function packRun(run: RunRecord, fields: readonly unknown[] = packFields(run)): RunRow {
  const { workflow, sequence, createdAt, recent, timeline, visits, lastWait } = run;
  const row = new Array<unknown>(FIRST_FIELD + fields.length);
  row[0] = workflow;
  row[1] = sequence;
  row[2] = createdAt;
  row[STATE] = packState(recent.values);
  row[4] = timeline;
  row[5] = visits;
  row[WAIT] = lastWait ? packWait(lastWait) : NONE;
  for (let place = 0; place < fields.length; place++) row[FIRST_FIELD + place] = fields[place];
  return row;
}

/** Each after its number. Those that have their usual values are left out. */
export function packFields(run: RunRecord): unknown[] {
  draftFields(run);
  return draft.slice(0, length);
}

/** Brings what `packFields` gave up to date, if the run has the same fields and only those of a stride differ. */
export function takeStride(fields: unknown[], run: RunRecord): boolean {
  draftFields(run);
  if (length !== fields.length) return false;
  for (let place = 0; place < length; place += 2) {
    const number = draft[place] as number;
    if (number !== (fields[place] as number)) return false;
    const mayDiffer = number === UPDATED_AT || number === PLACES || number === CURRENT;
    if (!mayDiffer && draft[place + 1] !== fields[place + 1]) return false;
  }
  for (let place = 1; place < length; place += 2)
    if (fields[place] !== draft[place]) fields[place] = draft[place];
  return true;
}

function draftFields(run: RunRecord): void {
  length = 0;
  addProgress(run);
  addOrigin(run);
  addCounts(run);
  addContext(run);
  if (run.script) addScript(run.script);
  if (run.firstTaken.length > 0) add(94, run.firstTaken);
  if (run.awaited) add(95, packAwaited(run.awaited));
  if (run.hasUntimedChildIds) add(96, true);
}

function addProgress(run: RunRecord): void {
  if (run.updatedAt !== run.createdAt) add(0, run.updatedAt - run.createdAt);
  if (run.status !== 'running') add(1, numbered(run.status));
  if (run.step !== undefined) add(2, run.step === run.visits.at(-1)?.[0] || run.step);
  if (run.kind !== undefined) add(3, numbered(run.kind));
  if (run.phase !== 'running') add(4, numbered(run.phase));
  if (run.recent.sizeBytes) add(5, run.recent.sizeBytes);
  if (run.transitions !== 1) add(6, run.transitions);
  if (run.finishOrder) add(7, run.finishOrder);
  if (run.hasClaim) add(8, true);
}

function addOrigin(run: RunRecord): void {
  if (run.nonce !== run.id) add(9, run.nonce);
  if (run.version !== 1) add(10, run.version);
  if (run.inputDigest !== undefined) add(11, run.inputDigest);
  if (run.parentId !== undefined) add(12, run.parentId);
  if (run.inherited !== undefined) add(13, run.inherited);
  if (run.tags !== undefined) add(14, run.tags);
  if (run.trace !== undefined) add(15, run.trace);
  if (run.priority) add(16, run.priority);
  if (run.hasLiterals) add(17, true);
  if (run.forkedFrom !== undefined) add(18, run.forkedFrom);
  if (run.cancelsWithParent) add(19, true);
  if (run.edition) add(20, run.edition);
  if (run.aliases !== undefined) add(21, run.aliases);
  if (run.codecs !== undefined) add(22, run.codecs);
}

function addCounts(run: RunRecord): void {
  const { suspicion, items } = run;
  if (run.groups.length > 0) add(23, run.groups);
  if (run.startedChildren) add(24, run.startedChildren);
  if (run.hasBoundChildren) add(25, true);
  if (run.hasEmitted) add(26, true);
  if (run.hasReceipts) add(27, true);
  if (run.sentBack !== undefined) add(28, run.sentBack);
  if (run.merged !== undefined) add(29, run.merged);
  if (run.error !== undefined) add(30, run.error);
  if (run.blockedReason !== undefined) add(31, run.blockedReason);
  if (run.wasCompensated) add(32, true);
  if (run.hasHadOnCancel) add(33, true);
  if (run.undoErrors) add(34, run.undoErrors);
  if (run.historyPages) add(35, run.historyPages);
  if (run.chunks.length > 0) add(36, run.chunks);
  if (run.chunkCount) add(37, run.chunkCount);
  if (run.pinnedChunks) add(38, run.pinnedChunks);
  if (run.pastCount) add(39, run.pastCount);
  if (run.waitCount) add(40, run.waitCount);
  if (run.gateCount) add(41, run.gateCount);
  if (run.scriptGates) add(42, run.scriptGates);
  if (run.signalsReceived) add(43, run.signalsReceived);
  if (run.signalsBuffered) add(44, run.signalsBuffered);
  if (run.taken !== undefined) add(45, run.taken);
  if (run.stepHasUndo) add(46, true);
  if (run.timelinePages) add(47, run.timelinePages);
  if (run.itemCount) add(48, run.itemCount);
  if (run.itemsKey !== undefined) add(49, run.itemsKey);
  if (run.openWait !== undefined) add(50, run.openWait);
  if (run.recoveries) add(51, run.recoveries);
  if (suspicion) add(52, [suspicion.crashes, suspicion.loneCrashes, suspicion.turn, suspicion.isWaiting]);
  if (run.mayHaveActed) add(53, true);
  if (run.isIdle) add(54, true);
  if (run.arrival !== undefined) add(55, run.arrival);
  if (run.tickets.length > 0) add(56, packTickets(run.tickets));
  if (items) add(57, [items.ended, items.unbegun, items.sizeBytes, items.retryAt]);
  if (run.finishedAsOf !== undefined) add(58, run.finishedAsOf);
  if (run.seenOrder) add(59, run.seenOrder);
}

function addContext({ context }: RunRecord): void {
  const { tally } = context;
  if (context.deadlineAt !== undefined) add(60, context.deadlineAt);
  if (context.wakeAt !== undefined) add(61, context.wakeAt);
  if (context.attempt !== 1) add(62, context.attempt);
  if (context.pass) add(63, context.pass);
  if (context.repeats.length > 0) add(64, context.repeats);
  if (context.undos) add(65, context.undos);
  if (context.isPaused) add(66, true);
  if (tally === undefined) return;
  add(67, tally.total);
  add(68, tally.needed);
  if (tally.succeeded) add(69, tally.succeeded);
  if (tally.failed) add(70, tally.failed);
  if (tally.settles) add(71, true);
}

function addScript(script: ScriptProgress): void {
  add(72, script.places);
  if (script.visit !== undefined) add(73, script.visit);
  if (script.current !== undefined) add(74, script.current);
  if (script.mark !== undefined) add(75, script.mark);
  if (script.isBusy) add(76, true);
  if (script.from) add(77, script.from);
  if (script.opened) add(78, script.opened);
  if (script.openCount) add(79, script.openCount);
  if (script.parkedAs !== undefined) add(80, script.parkedAs);
  if (script.waitsOnlyForRuns) add(81, true);
  if (script.awaitedRuns) add(82, script.awaitedRuns);
  if (script.undosBefore) add(83, script.undosBefore);
  if (script.actingSteps) add(84, script.actingSteps);
  if (script.isAdrift) add(85, true);
  if (script.replays) add(86, script.replays);
  if (script.blamed !== undefined) add(87, script.blamed);
  if (script.conflict !== undefined) add(88, script.conflict);
  if (script.retries) add(89, script.retries);
  if (script.retriedAt !== undefined) add(90, script.retriedAt);
  if (script.divergence !== undefined) add(91, script.divergence);
  if (script.detoursFrom !== undefined) add(92, script.detoursFrom);
  if (script.isBehind) add(93, true);
}

export function unpackRun(id: string, row: RunRow): RunRecord {
  const [workflow, sequence, createdAt] = row as [string, number, number];
  const run = new RunRecord({ id, nonce: id, workflow, version: 1, sequence, createdAt });
  const wait = row[WAIT] as unknown[];
  run.phase = 'running';
  run.recent = { values: unpackState(row[STATE] as unknown[]), sizeBytes: 0 };
  run.timeline = row[4] as never;
  run.visits = row[5] as never;
  run.lastWait = wait.length > 0 ? unpackWait(wait) : undefined;
  for (let place = FIRST_FIELD; place < row.length; place += 2)
    setField(run, row[place] as number, row[place + 1] as never);
  return run;
}

function setField(run: RunRecord, number: number, value: never): void {
  const name = NAMES[number];
  if (name === 'updatedAt') run.updatedAt += value;
  else if (name === 'step') run.step = value === true ? run.visits.at(-1)?.[0] : value;
  else if (name === 'status' || name === 'kind' || name === 'phase') run[name] = spelt(value) as never;
  else if (name === 'tickets') run.tickets = unpackTickets(value);
  else if (name === 'awaited') run.awaited = unpackAwaited(value);
  else if (name === 'suspicion')
    run.suspicion = { crashes: value[0], loneCrashes: value[1], turn: value[2], isWaiting: value[3] };
  else if (name === 'items')
    run.items = { ended: value[0], unbegun: value[1], sizeBytes: value[2], retryAt: value[3] };
  else if (name !== undefined) (memberOf(run, MEMBERS[number]) as Record<string, unknown>)[name] = value;
}

/** For a record that is being unpacked, whose members nobody else has yet. */
function memberOf(run: RunRecord, member: string | undefined): object {
  if (member === '') return run;
  if (member === 'recent') return run.recent;
  if (member === 'script') {
    run.script ??= newProgress();
    return run.script;
  }
  if (run.context === FRESH_CONTEXT) run.context = { ...FRESH_CONTEXT };
  if (member === 'context') return run.context;
  const context: { tally: object | undefined } = run.context;
  context.tally ??= { total: 0, needed: 0, succeeded: 0, failed: 0 };
  return context.tally;
}

/**
 * Keys and values in turn, since an object's shape would be spelt out in every row. So are those of a table by ids,
 * whose shape never comes again. Its key stands in a list, to tell that.
 */
export function packState(values: State, keys = Object.keys(values), mayHaveTables = true): unknown[] {
  const flat = new Array<unknown>(2 * keys.length);
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index] as string;
    const value = values[key];
    const isFlat = mayHaveTables && isTable(value);
    flat[2 * index] = isFlat ? [key] : key;
    flat[2 * index + 1] = isFlat ? packState(value, Object.keys(value), false) : value;
  }
  return flat;
}

export function unpackState(flat: readonly unknown[], values: Record<string, unknown> = {}): State {
  for (let place = 0; place < flat.length; place += 2) {
    const [key, value] = [flat[place] as string | [string], flat[place + 1]];
    if (typeof key === 'string') values[key] = value;
    else values[key[0]] = closeTable(unpackState(value as unknown[], openTable()));
  }
  return values;
}

function packTickets(tickets: readonly Ticket[]): readonly unknown[] {
  const flat: unknown[] = [];
  for (const { queue, key, arrival, count, allowance } of tickets)
    flat.push(queue, key, arrival, count, allowance);
  return flat;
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
