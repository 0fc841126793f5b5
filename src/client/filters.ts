import { types } from 'node:util';
import { WaitstateError } from '../contract/errors.js';
import { ID_HINT, toId } from '../contract/ids.js';
import {
  count,
  flag,
  type OptionRule,
  object,
  oneOf,
  readOptions,
  readValue,
  rule,
  text,
} from '../contract/options.js';
import { RUN_STATUSES } from '../contract/statuses.js';
import { tags } from '../contract/tags.js';
import { quote } from '../contract/text.js';
import type { BulkCommand } from '../rules/commands.js';
import { type Filter, WAIT_TYPES } from '../rules/filter.js';
import type { ValueLimits } from '../state/measure.js';
import type { RunQuery } from '../views/finding/page.js';
import { CANCEL_OPTIONS, RETRY_OPTIONS, workflowName } from './arguments.js';
import { copyRerunOptions, RERUN_MANY_OPTIONS } from './rerun.js';

const DEFAULT_PAGE_SIZE = 100;

/** The options that each bulk call passes on to its single call. */
const PASSED_ON = {
  retryMany: RETRY_OPTIONS,
  cancelMany: CANCEL_OPTIONS,
  rerunMany: RERUN_MANY_OPTIONS,
} as const satisfies Record<BulkCommand['type'], object>;

export const BULK_TYPES = Object.keys(PASSED_ON) as BulkCommand['type'][];

export function isBulkType(type: string): type is BulkCommand['type'] {
  return Object.hasOwn(PASSED_ON, type);
}

function oneOrSeveral<Value>(one: OptionRule<Value>, expected: string): OptionRule<Value[]> {
  return {
    expected: `${expected}, or an array of them`,
    parse(value) {
      const list = [value].flat();
      return list.every((item) => one.parse(item) !== undefined) ? (list as Value[]) : undefined;
    },
  };
}

const id: OptionRule<string> = { expected: ID_HINT, parse: toId };
const time: OptionRule<Date> = {
  expected: 'a valid Date',
  parse: (value) => (types.isDate(value) && !Number.isNaN(value.getTime()) ? new Date(value) : undefined),
};

const FILTERS = {
  status: oneOrSeveral(oneOf(...RUN_STATUSES), `one of ${RUN_STATUSES.join(', ')}`),
  workflow: workflowName,
  tags,
  parentId: id,
  dependsOn: id,
  dependencyOf: id,
  idContains: rule<string>('a string', (value) => typeof value === 'string'),
  waitType: oneOrSeveral(oneOf(...WAIT_TYPES), `one of ${WAIT_TYPES.join(', ')}`),
  errorCode: oneOrSeveral(text, 'an error code'),
  createdAfter: time,
  createdBefore: time,
  finishedAfter: time,
  finishedBefore: time,
} satisfies Record<keyof Filter, OptionRule<unknown>>;

export function readListOptions(options: unknown): RunQuery {
  return readQuery(options, (cursor) => (/^\d{1,15}$/.test(cursor) ? Number(cursor) : undefined));
}

/** Each host has its own form of cursor. */
export function readQuery<Cursor>(
  options: unknown,
  parse: (text: string) => Cursor | undefined,
): RunQuery<Cursor> {
  const cursor: OptionRule<Cursor> = {
    expected: 'the cursor of an earlier page',
    parse: (value) => (typeof value === 'string' ? parse(value) : undefined),
  };
  const {
    limit = DEFAULT_PAGE_SIZE,
    cursor: before,
    ...filter
  } = readOptions(options, { ...FILTERS, limit: count, cursor }, 'list');
  return { filter, limit, before };
}

export function readBulkCommand(
  type: BulkCommand['type'],
  filter: unknown,
  given: unknown,
  limits: ValueLimits,
): BulkCommand {
  const checked = readBulkFilter(type, filter);
  const { dryRun = false, ...options } = readOptions(given, { dryRun: flag, ...PASSED_ON[type] }, type);
  return {
    type,
    filter: checked,
    dryRun,
    options: type === 'rerunMany' ? copyRerunOptions(options, limits) : options,
  };
}

/** Refuses whatever would match more runs than its author meant. */
function readBulkFilter(call: string, given: unknown): Filter {
  const refuse = (problem: string): never => {
    throw new WaitstateError('invalid_argument', `${call}: ${problem}`);
  };
  for (const [key, value] of Object.entries(readValue(given, object, `${call}: the filter`))) {
    if (key === 'limit' || key === 'cursor')
      refuse(`the filter cannot have ${quote(key)}. The call applies to every run that matches.`);
    if (value === undefined)
      refuse(
        `the filter's ${quote(key)} is undefined, which would match more runs. Give a value, or leave it out.`,
      );
  }
  const filter = readOptions(given, FILTERS, call);
  if (Object.keys(filter).length === 0)
    refuse('the filter is empty, and would match every run. Give a condition, such as status.');
  if (filter.tags && Object.keys(filter.tags).length === 0)
    refuse(`the filter's "tags" is empty, which would match more runs. Give a tag, or leave it out.`);
  if (filter.idContains === '')
    refuse(
      `the filter's "idContains" is empty, which would match more runs. Give some text, or leave it out.`,
    );
  return filter;
}
