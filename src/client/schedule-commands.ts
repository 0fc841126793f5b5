import { types } from 'node:util';
import { type OptionRule, readOptions, readValue } from '../contract/options.js';
import { workflowName } from '../definition/rules.js';
import { type Bound, backwardRange, type ScheduleCommand } from '../rules/schedules/commands.js';
import { isDay } from '../rules/schedules/days.js';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)$/;

const bound: OptionRule<Bound> = {
  expected: `a time from 1970 on: a Date, epoch milliseconds, an ISO time with its offset, or a day such as '2026-12-01'`,
  parse(value) {
    const at = types.isDate(value) ? value.getTime() : typeof value === 'string' ? parseText(value) : value;
    if (!Number.isSafeInteger(at) || (at as number) < 0) return undefined;
    return typeof value === 'string' && isDay(value) ? value : (at as number);
  },
};

function parseText(text: string): number {
  return isDay(ISO_TIME.exec(text)?.[1] ?? text) ? Date.parse(text) : Number.NaN;
}

export function readScheduleCommand(
  type: ScheduleCommand['type'],
  name: unknown,
  options?: unknown,
): ScheduleCommand {
  const schedule = readValue(name, workflowName, `${type}: the name`);
  if (type !== 'backfill') return { type, schedule };
  const read = readOptions(options, { from: bound, to: bound }, type);
  const from = readValue(read.from, bound, 'backfill: option "from"');
  const to = readValue(read.to, bound, 'backfill: option "to"');
  if (typeof from === typeof to && from > to) throw backwardRange();
  return { type, schedule, from, to };
}
