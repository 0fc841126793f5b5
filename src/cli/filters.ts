import type { RunFilter } from '../contract/finding.js';
import { RUN_STATUSES } from '../contract/statuses.js';
import { parseTags } from '../operator/tags.js';
import { parseTime } from '../operator/times.js';
import { WAIT_TYPES } from '../rules/filter.js';
import type { Call, Option } from './verb.js';

interface FilterOption extends Option {
  readonly key: keyof RunFilter;
  readonly read?: (call: Call, option: string) => unknown;
}

const several = (call: Call, option: string): unknown =>
  call
    .text(option)
    ?.split(',')
    .map((one) => one.trim());

const time = (key: keyof RunFilter, help: string): FilterOption => ({
  key,
  value: 'time',
  help,
  read: (call, option) => parseTime(call.text(option) as string, `--${option}`, Date.now()),
});

export const TAG_OPTION = { value: 'key=value', repeats: true } as const;

export const FILTER_OPTIONS: Readonly<Record<string, FilterOption>> = {
  status: { key: 'status', value: 'a,b', help: `Only these, of: ${RUN_STATUSES.join(', ')}.`, read: several },
  workflow: { key: 'workflow', value: 'name', help: 'Only runs of this workflow.' },
  tag: { key: 'tags', ...TAG_OPTION, help: 'Only runs with this tag. Repeat it for more.', read: readTags },
  'parent-id': { key: 'parentId', value: 'id', help: 'Only the children of this run.' },
  'depends-on': { key: 'dependsOn', value: 'id', help: 'Only runs that wait or waited for this one.' },
  'dependency-of': { key: 'dependencyOf', value: 'id', help: 'Only runs that this one waits or waited for.' },
  'id-contains': { key: 'idContains', value: 'text', help: 'Only runs with this in their id, in any case.' },
  'wait-type': {
    key: 'waitType',
    value: 'a,b',
    help: `Only runs at these waits, of: ${WAIT_TYPES.join(', ')}.`,
    read: several,
  },
  'error-code': {
    key: 'errorCode',
    value: 'a,b',
    help: 'Only runs with one of these errors.',
    read: several,
  },
  'created-after': time(
    'createdAfter',
    'Created then or later: 2026-12-01, an ISO time, or 12h for that long ago.',
  ),
  'created-before': time('createdBefore', 'Created earlier than that.'),
  'finished-after': time('finishedAfter', 'Finished then or later.'),
  'finished-before': time('finishedBefore', 'Finished earlier than that.'),
};

/** The library checks the values. */
export function readFilter(call: Call): RunFilter {
  const given = Object.entries(FILTER_OPTIONS).filter(([option]) => call.has(option));
  return Object.fromEntries(
    given.map(([option, { key, read }]) => [key, read ? read(call, option) : call.text(option)]),
  );
}

/** The options that give the same filter later, when "12h ago" would be another time. */
export function filterFlags(
  call: Call,
  filter: RunFilter,
): Record<string, string | readonly string[] | undefined> {
  return Object.fromEntries(
    Object.entries(FILTER_OPTIONS).map(([option, { key, repeats }]) => {
      const value = filter[key];
      return [
        option,
        value instanceof Date ? value.toISOString() : repeats ? call.texts(option) : call.text(option),
      ];
    }),
  );
}

export function readTags(call: Call): Record<string, string> {
  return parseTags(call.texts('tag'), '--tag');
}
