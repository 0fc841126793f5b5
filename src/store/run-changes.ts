import { FIELDS, FIRST_FIELD, FIRST_LIST, type RunRow } from './run-packing.js';

/** From one row of a run to the next: a tail for each of its lists, and then the fields that differ, each after its number. */
export type RunChange = readonly unknown[];

/** How many members stay, and then those that follow them. Zero if the list is as it was. */
type Tail = readonly unknown[] | 0;

const LISTS = FIRST_FIELD - FIRST_LIST;
const NO_FIELD = 1 << 20;

const draft: unknown[] = new Array(LISTS + 2 * FIELDS.length).fill(undefined);

export const isWhole = (stored: RunRow | RunChange): boolean => typeof stored[0] === 'string';

/** A field that is back at its usual value is undefined. */
export function changeBetween(before: RunRow, after: RunRow): RunChange {
  let length = LISTS;
  for (let old = FIRST_FIELD, next = FIRST_FIELD; old < before.length || next < after.length; ) {
    const was = numberAt(before, old);
    const is = numberAt(after, next);
    if (was !== is || after[next + 1] !== before[old + 1]) {
      draft[length++] = Math.min(was, is);
      draft[length++] = was < is ? undefined : after[next + 1];
    }
    if (was <= is) old += 2;
    if (is <= was) next += 2;
  }
  const change = draft.slice(0, length);
  for (let list = 0; list < LISTS; list++) change[list] = tailAt(FIRST_LIST + list, before, after);
  return change;
}

/** All that a reader or a recovery does with a change. It needs no workflow's code, and knows no field. */
export function applyChange(before: RunRow, change: RunChange): RunRow {
  const row = before.slice(0, FIRST_FIELD);
  for (let list = 0; list < LISTS; list++) {
    const tail = change[list] as Tail;
    if (tail !== 0)
      row[FIRST_LIST + list] = (row[FIRST_LIST + list] as unknown[])
        .slice(0, tail[0] as number)
        .concat(tail.slice(1));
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

const numberAt = (pairs: readonly unknown[], place: number): number =>
  place < pairs.length ? (pairs[place] as number) : NO_FIELD;

function tailAt(position: number, before: RunRow, after: RunRow): Tail {
  const old = before[position] as readonly unknown[];
  const list = after[position] as readonly unknown[];
  if (list === old) return 0;
  let kept = 0;
  while (kept < list.length && kept < old.length && Object.is(list[kept], old[kept])) kept++;
  const tail = new Array<unknown>(1 + list.length - kept);
  tail[0] = kept;
  for (let index = kept; index < list.length; index++) tail[1 + index - kept] = list[index];
  return tail;
}
