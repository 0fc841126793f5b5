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

/** Changes to fields: each position is followed by its new value. See `Comparison` for the two other forms. */
export type Delta = readonly unknown[];

const STATE = 8;
const FIRST_LIST = 14;
const FIELD_COUNT = 19;
const TICKET_FIELDS = 5;
const NONE: readonly never[] = [];

export const noFields = (): Fields => new Array(FIELD_COUNT).fill(undefined).fill(NONE, FIRST_LIST);

/**
 * Brings fields up to date, and notes how. The complement of a position is followed by how much of that list stays and
 * by what comes after that, or for the state by the keys that it has gained or changed.
 */
class Comparison {
  #fields: Fields = [];
  #delta: unknown[] = [];
  /** Of the list that is being compared: its position, what it held, how much has been seen, and where it first differed. */
  #position = 0;
  #list: unknown[] = [];
  #length = 0;
  #kept = -1;

  begin(fields: Fields, delta: unknown[]): this {
    this.#fields = fields;
    this.#delta = delta;
    return this;
  }

  field(position: number, value: unknown): void {
    if (this.#fields[position] === value) return;
    this.#fields[position] = value;
    this.#delta.push(position, value);
  }

  state(values: State): void {
    const before = this.#fields[STATE] as State | undefined;
    if (before === values) return;
    const patch = before && patchBetween(before, values);
    this.#fields[STATE] = values;
    this.#delta.push(patch ? ~STATE : STATE, patch ?? values);
  }

  list(position: number): void {
    this.#position = position;
    this.#list = this.#fields[position] as unknown[];
    this.#length = 0;
    this.#kept = -1;
  }

  readonly member = (value: unknown): void => {
    const index = this.#length++;
    if (this.#kept < 0) {
      if (index < this.#list.length && this.#list[index] === value) return;
      this.#kept = index;
    }
    CHANGED[index - this.#kept] = value;
  };

  /** Left out if it has its usual value. */
  rare(number: number, value: unknown, usual?: unknown): void {
    if (value === usual) return;
    this.member(number);
    this.member(value);
  }

  endList(): void {
    if (this.#kept < 0 && this.#length === this.#list.length) return;
    const kept = this.#kept < 0 ? this.#length : this.#kept;
    const tail = CHANGED.slice(0, this.#length - kept);
    CHANGED.fill(undefined, 0, tail.length);
    if (kept === 0) this.#delta.push(this.#position, tail);
    else this.#delta.push(~this.#position, kept, tail);
    this.#fields[this.#position] = withTail(this.#list, kept, tail);
  }
}

// A record is compared at every commit, so nothing is allocated for what has not changed.
const CHANGED: unknown[] = [];
const comparison = new Comparison();

function withTail(list: readonly unknown[], kept: number, tail: readonly unknown[]): readonly unknown[] {
  if (kept === 0) return tail;
  const joined = new Array<unknown>(kept + tail.length);
  for (let index = 0; index < kept; index++) joined[index] = list[index];
  for (let index = 0; index < tail.length; index++) joined[kept + index] = tail[index];
  return joined;
}

/** Undefined unless laying it over the first gives the second, with its keys in the same order. */
function patchBetween(before: State, after: State): State | undefined {
  const [old, keys] = [Object.keys(before), Object.keys(after)];
  if (keys.length < 2 || keys.length < old.length) return undefined;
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
  const { context } = run;
  const to = comparison.begin(fields, delta);
  to.field(0, run.workflow);
  to.field(1, run.sequence);
  to.field(2, run.createdAt);
  to.field(3, run.updatedAt - run.createdAt);
  to.field(4, run.status);
  to.field(5, run.step);
  to.field(6, run.kind);
  to.field(7, run.phase);
  to.state(run.recent.values);
  to.field(9, run.recent.sizeBytes);
  to.field(10, run.transitions);
  to.field(11, run.finishOrder);
  to.field(12, run.seenOrder);
  to.field(13, run.hasClaim);

  to.list(14);
  for (const value of run.timeline) to.member(value);
  to.endList();

  to.list(15);
  for (const visit of run.visits) {
    to.member(visit.length);
    for (const value of visit) to.member(value);
  }
  to.endList();

  to.list(16);
  const { tally } = context;
  if (tally) {
    to.member(tally.total);
    to.member(tally.needed);
    to.member(tally.settles === true);
    to.member(tally.failed);
    to.member(tally.succeeded);
  }
  to.endList();

  to.list(17);
  if (run.script) listProgress(run.script, to.member);
  to.endList();

  to.list(18);
  compareRare(to, run);
  to.endList();
}

/** The numbers are the format. The order is not, and those that change least come first. */
function compareRare(to: Comparison, run: RunRecord): void {
  const { context, items, suspicion } = run;
  to.rare(0, run.version, 1);
  to.rare(1, run.nonce, run.id);
  to.rare(2, run.inputDigest);
  to.rare(3, run.parentId);
  to.rare(4, run.inherited);
  to.rare(5, run.tags);
  to.rare(6, run.trace);
  to.rare(7, run.priority, 0);
  to.rare(8, run.hasLiterals, false);
  to.rare(9, run.forkedFrom);
  to.rare(10, run.cancelsWithParent, false);
  to.rare(11, run.edition, 0);
  to.rare(12, run.aliases);
  to.rare(13, run.codecs);
  to.rare(14, context.deadlineAt);
  to.rare(15, run.groups.length > 0 && run.groups, false);
  to.rare(16, run.startedChildren, 0);
  to.rare(17, run.hasBoundChildren, false);
  to.rare(18, run.hasEmitted, false);
  to.rare(19, run.hasReceipts, false);
  to.rare(20, run.sentBack);
  to.rare(21, run.merged);
  to.rare(22, run.error);
  to.rare(23, run.blockedReason);
  to.rare(24, run.wasCompensated, false);
  to.rare(25, run.hasHadOnCancel, false);
  to.rare(26, run.undoErrors, 0);
  to.rare(27, run.historyPages, 0);
  to.rare(28, run.chunks.length > 0 && run.chunks, false);
  to.rare(29, run.chunkCount, 0);
  to.rare(30, run.pinnedChunks, 0);
  to.rare(31, run.pastCount, 0);
  to.rare(32, run.waitCount, 0);
  to.rare(33, run.gateCount, 0);
  to.rare(34, run.scriptGates, 0);
  to.rare(35, run.signalsReceived, 0);
  to.rare(36, run.signalsBuffered, 0);
  to.rare(37, run.taken);
  to.rare(38, context.pass, 0);
  to.rare(39, context.repeats.length > 0 && context.repeats, false);
  to.rare(40, context.undos, 0);
  to.rare(41, context.isPaused, false);
  to.rare(42, run.stepHasUndo, false);
  to.rare(43, run.timelinePages, 0);
  to.rare(44, run.itemCount, 0);
  to.rare(45, run.itemsKey);
  to.rare(46, run.openWait);
  to.rare(47, context.wakeAt);
  to.rare(48, context.attempt, 1);
  to.rare(49, run.recoveries, 0);
  to.rare(50, suspicion && [suspicion.crashes, suspicion.loneCrashes, suspicion.turn, suspicion.isWaiting]);
  to.rare(51, run.mayHaveActed, false);
  to.rare(52, run.isIdle, false);
  to.rare(53, run.arrival);
  to.rare(54, run.tickets.length > 0 && packTickets(run.tickets), false);
  to.rare(55, items && [items.ended, items.unbegun, items.sizeBytes, items.retryAt]);
  to.rare(56, run.finishedAsOf);
}

export function recordOf(id: string, fields: Readonly<Fields>): RunRecord {
  const [workflow, sequence, createdAt] = fields as [string, number, number];
  const at = <Value>(position: number): Value => fields[position] as Value;
  const pairs = at<readonly unknown[]>(18);
  const values: unknown[] = [];
  for (let place = 0; place < pairs.length; place += 2) values[pairs[place] as number] = pairs[place + 1];
  const rare = <Value>(number: number, absent?: Value): Value => (values[number] ?? absent) as Value;

  const run = blankRecord({ id, nonce: rare(1, id), workflow, version: rare(0, 1), sequence, createdAt });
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
  run.timeline = at<RunRecord['timeline']>(14).slice();
  run.visits = unpackVisits(at(15));
  run.context = {
    attempt: rare(48, 1),
    wakeAt: rare(47),
    tally: unpackTally(at(16)),
    deadlineAt: rare(14),
    isPaused: rare(41, false),
    pass: rare(38, 0),
    repeats: rare(39, NONE),
    undos: rare(40, 0),
  };
  if (at<unknown[]>(17).length > 0) run.script = unpackProgress(at(17));
  for (let place = 0; place < pairs.length; place += 2) {
    const name = PLAIN_RARE[pairs[place] as number];
    if (name) run[name] = pairs[place + 1] as never;
  }
  const [suspicion, items] = [rare<never[] | undefined>(50), rare<never[] | undefined>(55)];
  run.suspicion =
    suspicion &&
    ({
      crashes: suspicion[0],
      loneCrashes: suspicion[1],
      turn: suspicion[2],
      isWaiting: suspicion[3],
    } as never);
  run.tickets = unpackTickets(rare(54, NONE));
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
    if (position >= 0) fields[position] = value;
    else if (~position === STATE) fields[STATE] = { ...(fields[STATE] as State), ...(value as State) };
    else
      fields[~position] = withTail(
        fields[~position] as unknown[],
        value as number,
        delta[place++] as unknown[],
      );
  }
}

export function packRun(run: RunRecord): Fields {
  const fields = noFields();
  update(fields, run, []);
  return fields;
}

function unpackVisits(flat: readonly unknown[]): StoredVisit[] {
  const visits: StoredVisit[] = [];
  for (let first = 0; first < flat.length; first += (flat[first] as number) + 1)
    visits.push(flat.slice(first + 1, first + 1 + (flat[first] as number)) as StoredVisit);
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
