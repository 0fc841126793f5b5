import type { State } from '../state/state.js';
import { EMPTY_STATE } from '../state/state.js';
import {
  CURRENT,
  FIELDS,
  FIRST_FIELD,
  FIRST_LIST,
  PLACES,
  packFields,
  packRun,
  packState,
  type RunRow,
  STATE,
  takeStride,
  UPDATED_AT,
  unpackRun,
} from './run-packing.js';
import type { RunRecord } from './run-record.js';
import { ENTRY_FIELDS } from './timeline.js';
import type { Wait } from './wait.js';
import { packWait } from './wait.js';

/** From one row of a run to the next: a tail for each of its lists, and then the fields that differ, each after its number. */
export type RunChange = readonly unknown[];

/** A list of a row and the changes to it, or a row alone. */
export type StoredRun = RunRow | readonly [RunRow, ...RunChange[]];

/** How many members stay, and then those that follow them. Zero if the list is as it was. */
type Tail = readonly unknown[] | 0;

const LISTS = FIRST_FIELD - FIRST_LIST;
const NO_FIELD = 1 << 20;
const NO_STRIDES = -1;
const NONE: readonly never[] = [];

const draft: unknown[] = new Array(LISTS + 2 * FIELDS.length).fill(undefined);

/** A record as it was last written. It shares the record's members, which are replaced and never mutated, but for the timeline. */
export class Written {
  #fields: unknown[] | undefined = undefined;
  #values: State = EMPTY_STATE;
  /** Of its state's list, in which a key that has been overwritten comes again. */
  #stateLength = 0;
  #timeline: readonly unknown[] = NONE;
  #timelineLength = 0;
  #visits: readonly unknown[] = NONE;
  #wait: Wait | undefined = undefined;
  /** How long its timeline was before the strides that `strides` has yet to give. */
  #stridesFrom = NO_STRIDES;

  /** False until it has been written whole, and once it has been forgotten. */
  get isWritten(): boolean {
    return this.#fields !== undefined;
  }

  get fieldCount(): number {
    return (this.#fields?.length ?? 0) / 2;
  }

  forget(): void {
    this.#fields = this.#wait = undefined;
    this.#values = EMPTY_STATE;
    this.#timeline = this.#visits = NONE;
    this.#stridesFrom = NO_STRIDES;
  }

  whole(run: RunRecord): RunRow {
    this.#take(run, packFields(run));
    const row = packRun(run, this.#fields);
    this.#stateLength = (row[STATE] as unknown[]).length;
    return row;
  }

  /** True if all that has changed is a _stride_: its script has gone from one call to the next. Then that counts as written. */
  stride(run: RunRecord): boolean {
    const { script, timeline } = run;
    const length = this.#timelineLength;
    if (
      script?.current === undefined ||
      timeline !== this.#timeline ||
      timeline.length !== length + ENTRY_FIELDS
    )
      return false;
    if (typeof timeline[length + 2] !== 'number' || !isCallName(timeline[length + 3])) return false;
    if (run.recent.values !== this.#values || run.visits !== this.#visits || run.lastWait !== this.#wait)
      return false;
    if (!takeStride(this.#fields as unknown[], run)) return false;
    if (this.#stridesFrom === NO_STRIDES) this.#stridesFrom = length;
    this.#timelineLength = timeline.length;
    return true;
  }

  /** Its strides since it was last written in another way, as one change. */
  get strides(): RunChange | undefined {
    if (this.#stridesFrom === NO_STRIDES) return undefined;
    const fields = this.#fields as unknown[];
    const field = (number: number): unknown =>
      fields.find((_, place) => place % 2 === 1 && fields[place - 1] === number);
    const entries = [this.#stridesFrom, ...this.#timeline.slice(this.#stridesFrom, this.#timelineLength)];
    return strideChange(entries, field(UPDATED_AT), field(PLACES), field(CURRENT));
  }

  /** It follows `strides`. A field that is back at its usual value is undefined. */
  change(run: RunRecord): RunChange {
    const { recent, timeline, visits, lastWait } = run;
    const fields = packFields(run);
    const change = draft.slice(0, draftDifference(this.#fields ?? NONE, fields));
    change[0] = recent.values === this.#values ? 0 : this.#tailOfState(recent.values);
    const kept = timeline === this.#timeline ? this.#timelineLength : 0;
    change[1] = kept === this.#timelineLength && kept === timeline.length ? 0 : tailFrom(kept, timeline);
    change[2] = visits === this.#visits ? 0 : tailBetween(this.#visits, visits);
    change[3] = lastWait === this.#wait ? 0 : tailBetween(listOf(this.#wait), listOf(lastWait));
    this.#take(run, fields);
    return change;
  }

  #tailOfState(values: State): Tail {
    const changed = changedKeys(this.#values, values);
    const kept = changed ? this.#stateLength : 0;
    const members = packState(values, changed);
    this.#stateLength = kept + members.length;
    return tailFrom(kept, members, 0);
  }

  #take({ recent, timeline, visits, lastWait }: RunRecord, fields: unknown[]): void {
    this.#stridesFrom = NO_STRIDES;
    this.#fields = fields;
    this.#values = recent.values;
    this.#timeline = timeline;
    this.#timelineLength = timeline.length;
    this.#visits = visits;
    this.#wait = lastWait;
  }
}

export function strideChange(
  entries: Tail,
  updatedAt: unknown,
  places: unknown,
  current: unknown,
): RunChange {
  return [0, entries, 0, 0, UPDATED_AT, updatedAt, PLACES, places, CURRENT, current];
}

const isCallName = (details: unknown): boolean => typeof details === 'number' || typeof details === 'string';

export function readRun(id: string, stored: StoredRun): RunRecord {
  return unpackRun(id, Array.isArray(stored[0]) ? (stored as RunRow[]).reduce(applyChange) : stored);
}

/** All that a reader or a recovery does with a change. It needs no workflow's code, and knows no field. */
function applyChange(before: RunRow, change: RunChange): RunRow {
  const row = before.slice(0, FIRST_FIELD);
  for (let list = 0; list < LISTS; list++) {
    const tail = change[list] as Tail;
    if (tail === 0) continue;
    const members = row[FIRST_LIST + list] as unknown[];
    members.length = tail[0] as number;
    for (let index = 1; index < tail.length; index++) members.push(tail[index]);
  }
  for (let old = FIRST_FIELD, next = LISTS; old < before.length || next < change.length; ) {
    const was = numberAt(before, old);
    const is = numberAt(change, next);
    if (was < is) row.push(was, before[old + 1]);
    else if (change[next + 1] !== undefined) row.push(is, change[next + 1]);
    if (was <= is) old += 2;
    if (is <= was) next += 2;
  }
  return row;
}

/** Gives the draft's length. */
function draftDifference(before: readonly unknown[], after: readonly unknown[]): number {
  let length = LISTS;
  for (let old = 0, next = 0; old < before.length || next < after.length; ) {
    const was = numberAt(before, old);
    const is = numberAt(after, next);
    if (was !== is || after[next + 1] !== before[old + 1]) {
      draft[length++] = Math.min(was, is);
      draft[length++] = was < is ? undefined : after[next + 1];
    }
    if (was <= is) old += 2;
    if (is <= was) next += 2;
  }
  return length;
}

const numberAt = (pairs: readonly unknown[], place: number): number =>
  place < pairs.length ? (pairs[place] as number) : NO_FIELD;

const listOf = (wait: Wait | undefined): readonly unknown[] => (wait ? packWait(wait) : NONE);

/** Undefined if a key has gone or moved. */
function changedKeys(before: State, after: State): string[] | undefined {
  const keys = Object.keys(after);
  const [oldKeys, oldValues, values] = [Object.keys(before), Object.values(before), Object.values(after)];
  const changed: string[] = [];
  for (let place = 0; place < oldKeys.length; place++) {
    if (keys[place] !== oldKeys[place]) return undefined;
    if (!Object.is(oldValues[place], values[place])) changed.push(keys[place] as string);
  }
  for (let place = oldKeys.length; place < keys.length; place++) changed.push(keys[place] as string);
  return changed;
}

function tailBetween(old: readonly unknown[], list: readonly unknown[]): Tail {
  let kept = 0;
  while (kept < list.length && kept < old.length && Object.is(list[kept], old[kept])) kept++;
  return tailFrom(kept, list);
}

function tailFrom(kept: number, list: readonly unknown[], start = kept): Tail {
  const tail = new Array<unknown>(1 + list.length - start);
  tail[0] = kept;
  for (let index = start; index < list.length; index++) tail[1 + index - start] = list[index];
  return tail;
}
