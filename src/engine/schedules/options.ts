import { WaitstateError } from '../../contract/errors.js';
import { toId } from '../../contract/ids.js';
import {
  duration,
  type OptionRule,
  object,
  oneOf,
  readOptions,
  readValue,
  rule,
} from '../../contract/options.js';
import type { Tick } from '../../contract/schedules.js';
import { quote } from '../../contract/text.js';
import type { Definition } from '../../definition/definition.js';
import { definitionOf } from '../../definition/workflow.js';
import type { Registry } from '../../rules/registry.js';
import { type Timing, tickAfter } from '../../rules/schedules/calendar.js';
import { loadCron } from '../../rules/schedules/cron.js';
import { isTimeZone } from '../../rules/schedules/zones.js';
import { describeThrown } from '../../rules/thrown.js';
import { isPlainObject } from '../../state/state.js';

/** A schedule's options, checked. */
export interface Schedule {
  readonly name: string;
  readonly workflow: string;
  /** Undefined if it was given by name, which means the highest version. */
  readonly definition: Definition | undefined;
  readonly timing: Timing;
  readonly input: (tick: Tick) => unknown;
  readonly id: (tick: Tick) => unknown;
  readonly overlap: 'skip' | 'queue' | 'allow';
  readonly catchUp: 'none' | 'latest' | 'all';
}

// With `@` and a time, it still makes an id.
const MAX_NAME_BYTES = 200;

const scheduleName = rule<string>(
  `text of 1 to ${MAX_NAME_BYTES} UTF-8 bytes without control characters`,
  (value) => toId(value) !== undefined && Buffer.byteLength(value as string) <= MAX_NAME_BYTES,
);

const workflow: OptionRule<Definition | string> = {
  expected: 'a workflow or its name',
  parse: (value) => (typeof value === 'string' ? value : definitionOf(value)),
};

const RULES = {
  workflow,
  cron: {
    expected: `five fields, such as '0 2 * * *', or six with seconds first`,
    parse(value: unknown): string | undefined {
      const fields = typeof value === 'string' ? value.trim().split(/\s+/) : [];
      return fields.length === 5 || fields.length === 6 ? fields.join(' ') : undefined;
    },
  },
  every: {
    ...duration,
    expected: `a duration of 1 ms or more, such as '15m'`,
    parse(value: unknown): number | undefined {
      const everyMs = duration.parse(value) ?? 0;
      return everyMs >= 1 ? Math.round(everyMs) : undefined;
    },
  },
  timeZone: rule<string>(`the IANA name of a time zone, such as 'Europe/Berlin'`, isTimeZone),
  input: rule<object | Schedule['input']>(
    'a function of the tick, or a plain object',
    (value) => typeof value === 'function' || isPlainObject(value),
  ),
  id: rule<Schedule['id']>('a function of the tick', (value) => typeof value === 'function'),
  overlap: oneOf('skip', 'queue', 'allow'),
  catchUp: oneOf('none', 'latest', 'all'),
};

export const schedulesByName: OptionRule<object> = rule('an object of schedules by name', isPlainObject);

export function readSchedules(options: object | undefined): Schedule[] {
  return Object.entries(options ?? {}).map(([name, one]) => readSchedule(name, one));
}

function readSchedule(name: string, options: unknown): Schedule {
  readValue(name, scheduleName, 'openEngine: the name of a schedule');
  const where = placeOf(name);
  const read = readOptions(readValue(options, object, where), RULES, where);
  const { cron, every, timeZone = 'UTC', input } = read;
  const flow = read.workflow ?? readValue(undefined, workflow, `${where}: option "workflow"`);
  if ((cron === undefined) === (every === undefined)) throw mistake(name, 'give either "cron" or "every".');
  return {
    name,
    workflow: typeof flow === 'string' ? flow : flow.name,
    definition: typeof flow === 'string' ? undefined : flow,
    timing: cron === undefined ? { everyMs: every as number, timeZone } : { cron, timeZone },
    input: typeof input === 'function' ? (input as Schedule['input']) : () => input,
    id: read.id ?? (({ at }) => `${name}@${at.toISOString()}`),
    overlap: read.overlap ?? 'skip',
    catchUp: read.catchUp ?? 'latest',
  };
}

/** Each schedule's workflow is registered afterwards. */
export function registerScheduled(registry: Registry, schedules: readonly Schedule[]): void {
  for (const { name, workflow, definition } of schedules) {
    if (definition && !registry.get(workflow, definition.version)) registry.add(definition);
    if (!registry.latest(workflow))
      throw mistake(name, `no workflow named ${quote(workflow)} is in the option "workflows".`);
  }
}

/** The part of the check that needs the library for `cron`. */
export async function checkTimings(schedules: readonly Schedule[], now: number): Promise<void> {
  for (const { name, timing } of schedules) {
    const what = timing.cron === undefined ? 'option "every"' : `the cron expression ${quote(timing.cron)}`;
    if (timing.cron !== undefined) await loadCron();
    let next: number;
    try {
      next = tickAfter(timing, now);
    } catch (thrown) {
      const problem = describeThrown(thrown).message.replace(/^CronPattern: /, '');
      throw mistake(name, `${what} cannot be read: ${quote(problem)}.`);
    }
    if (next === Infinity) throw mistake(name, `${what} names a time that never comes.`);
  }
}

const placeOf = (name: string): string => `openEngine, schedule ${quote(name)}`;

function mistake(name: string, problem: string): WaitstateError {
  return new WaitstateError('invalid_argument', `${placeOf(name)}: ${problem}`);
}
