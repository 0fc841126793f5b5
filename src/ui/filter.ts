import { readListOptions } from '../client/filters.js';
import { ID_HINT, toId } from '../contract/ids.js';
import { RUN_STATUSES } from '../contract/statuses.js';
import { quote } from '../contract/text.js';
import { mistake } from '../operator/mistake.js';
import { parseTags } from '../operator/tags.js';
import { parseTime } from '../operator/times.js';
import { type Filter, WAIT_TYPES } from '../rules/filter.js';
import { FILTER_LABELS } from './filter-labels.js';
import { pairIn, tagLineOf } from './tag-lines.js';
import type { FilterFields } from './wire.js';

type Reader = (text: string, field: string) => unknown;

const asItIs: Reader = (text) => text;
const time: Reader = (text, field) => parseTime(text.trim(), field, Date.now());

const id: Reader = (text, field) => {
  if (toId(text) === undefined) throw mistake(`${field} must be ${ID_HINT}.`);
  return text;
};

const someOf =
  (known?: readonly string[]): Reader =>
  (text, field) => {
    const names = text.split(',').flatMap((name) => name.trim() || []);
    const stray = known && names.find((name) => !known.includes(name));
    if (stray) throw mistake(`${field} must be one of ${known.join(', ')}, but got ${quote(stray)}.`);
    return names;
  };

const READERS: Record<keyof Filter, Reader> = {
  status: someOf(RUN_STATUSES),
  workflow: asItIs,
  tags: (text, field) =>
    parseTags(
      text.split('\n').map((line) => pairIn(line) ?? line),
      field,
    ),
  parentId: id,
  dependsOn: id,
  dependencyOf: id,
  idContains: asItIs,
  waitType: someOf(WAIT_TYPES),
  errorCode: someOf(),
  createdAfter: time,
  createdBefore: time,
  finishedAfter: time,
  finishedBefore: time,
};

/** A refusal names the field as the page does. */
export function readFilter(fields: Readonly<Record<string, unknown>>): Filter {
  const given = (Object.keys(READERS) as (keyof Filter)[]).filter((key) => fields[key]);
  const filter = given.map((key) => [
    key,
    READERS[key](String(fields[key]), `The filter “${FILTER_LABELS[key]}”`),
  ]);
  try {
    return readListOptions(Object.fromEntries(filter)).filter;
  } catch (error) {
    const named = (_: string, key: keyof Filter): string => `The filter “${FILTER_LABELS[key]}”`;
    throw mistake((error as Error).message.replace(/^list: option "(\w+)"/, named));
  }
}

/** The reverse. A time that was typed as "12h" becomes a fixed one. */
export function fieldsOf({ tags, ...filter }: Filter): FilterFields {
  const texts = Object.entries(filter).map(([key, value]) => [
    key,
    value instanceof Date ? value.toISOString() : String(value),
  ]);
  const pairs = tags && Object.entries(tags).map((pair) => tagLineOf(...pair));
  return { ...Object.fromEntries(texts), tags: pairs?.join('\n') };
}
