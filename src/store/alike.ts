// Most large states are long lists of rows. msgpackr writes those member by member, several times slower than as columns.
import { isNegativeZero } from '../state/ordinary.js';
import { isPlainObject, type State } from '../state/state.js';
import { closeTable, openTable } from '../state/tables.js';
import { Column, type PackedColumn } from './column.js';

type Form =
  /** Numbers, or the lengths of texts and then those texts end to end. */
  | readonly [PackedColumn, ...string[]]
  /** The keys of objects, and then a list for each key. */
  | readonly [string[], ...unknown[]]
  /** One wide object, such as a wait's results by id. */
  | readonly [null, keys: unknown, values: unknown];

/** Stands for a list whose members are alike, or for a wide object. */
export class Alike {
  constructor(readonly form: Form) {}
}

const SHORTEST_LIST = 32;
// How far into a value lists are looked for.
const MAX_DEPTH = 3;
const MAX_KEYS = 64;
// A text that has been read keeps all that it was joined with in memory.
const JOINED_LENGTH = 4096;

const column = new Column();

/** For some state. It copies only the objects on the way to such lists. */
export function withAlike(value: unknown, depth = 0): unknown {
  if (Array.isArray(value)) {
    const form = value.length >= SHORTEST_LIST ? formOf(value, depth) : undefined;
    return form ? new Alike(form) : value;
  }
  if (depth > MAX_DEPTH || !isPlainObject(value)) return value;
  const keys = Object.keys(value);
  if (keys.length > MAX_KEYS) {
    const members = keys.map((key) => value[key]);
    return new Alike([null, withAlike(keys), withAlike(members, depth + 1)]);
  }
  let copy = value;
  for (const key of keys) {
    const member = typeof value[key] === 'object' ? withAlike(value[key], depth + 1) : undefined;
    if (member !== undefined && member !== value[key]) copy = { ...copy, [key]: member };
  }
  return copy;
}

export function valueOfForm(form: Form): unknown {
  const [first, ...rest] = form;
  if (first === null) return tableOf(rest[0] as string[], rest[1] as unknown[]);
  if (!Array.isArray(first)) return rest.length > 0 ? textsOf(first, rest as string[]) : Array.from(first);
  const lists = rest as unknown[][];
  return (lists[0] as unknown[]).map((_, index) => {
    const object: Record<string, unknown> = {};
    for (let place = 0; place < first.length; place++) object[first[place] as string] = lists[place]?.[index];
    return object;
  });
}

function tableOf(keys: readonly string[], members: readonly unknown[]): State {
  const table = openTable();
  for (const [index, key] of keys.entries()) table[key] = members[index];
  return closeTable(table);
}

function formOf(list: readonly unknown[], depth: number): Form | undefined {
  if (typeof list[0] === 'number' || typeof list[0] === 'string') {
    const numbers = columnOf(list);
    return numbers && [numbers, ...(typeof list[0] === 'string' ? joined(list as string[]) : [])];
  }
  const keys = depth <= MAX_DEPTH && isPlainObject(list[0]) ? Object.keys(list[0]) : [];
  const lists = keys.length > 0 && keys.length <= MAX_KEYS ? listsByKey(list, keys) : undefined;
  return lists && [keys, ...lists.map((members) => withAlike(members, depth + 1))];
}

/** Undefined unless all are objects with those keys, in that order. */
function listsByKey(objects: readonly unknown[], keys: readonly string[]): unknown[][] | undefined {
  const lists = keys.map(() => new Array<unknown>(objects.length));
  for (let index = 0; index < objects.length; index++) {
    const object = objects[index];
    if (!isPlainObject(object)) return undefined;
    let place = 0;
    for (const key in object as State) {
      if (key !== keys[place]) return undefined;
      (lists[place++] as unknown[])[index] = object[key];
    }
    if (place < keys.length) return undefined;
  }
  return lists;
}

function joined(texts: readonly string[]): string[] {
  const groups: string[] = [];
  for (let start = 0, end = 0; start < texts.length; start = end) {
    let length = 0;
    do length += (texts[end++] as string).length;
    while (end < texts.length && length + (texts[end] as string).length <= JOINED_LENGTH);
    groups.push(texts.slice(start, end).join(''));
  }
  return groups;
}

function textsOf(lengths: PackedColumn, groups: readonly string[]): string[] {
  let group = 0;
  let end = 0;
  return Array.from(lengths, (length) => {
    for (; end + length > (groups[group] as string).length; end = 0) group++;
    end += length;
    return (groups[group] as string).slice(end - length, end);
  });
}

/** Of the numbers, or of the texts' lengths. Undefined unless all are of the first one's type. */
function columnOf(list: readonly unknown[]): PackedColumn | undefined {
  const areTexts = typeof list[0] === 'string';
  column.length = 0;
  column.extend(list.length);
  const { numbers } = column;
  for (let index = 0; index < list.length; index++) {
    const member = list[index];
    const number = areTexts ? typeof member === 'string' && member.length : member;
    if (typeof number !== 'number' || isNegativeZero(number)) return undefined;
    numbers[index] = number;
  }
  return column.take();
}
