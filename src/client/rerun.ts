import { WaitstateError } from '../contract/errors.js';
import {
  count,
  flag,
  type OptionRule,
  object,
  readOptions,
  readValue,
  rule,
  text,
} from '../contract/options.js';
import { stepName } from '../definition/rules.js';
import type { ForkCommand, RerunCommand, StartingPoint } from '../rules/commands.js';
import { admitObject, asRejection } from '../rules/values.js';
import type { Layer } from '../state/layers.js';
import type { ValueLimits } from '../state/measure.js';
import type { HistoryQuery } from '../views/history.js';
import { readId } from './arguments.js';

const DEFAULT_CALLS = 1000;

const place = rule<string | object>(
  `a step's name, or { step, call, occurrence }`,
  (value) => typeof value === 'string' || object.parse(value) !== undefined,
);
const anything = rule<unknown>('anything', () => true);
const callsCursor: OptionRule<HistoryQuery['cursor']> = {
  expected: `the cursor of a script's entry`,
  parse(value) {
    const match = typeof value === 'string' ? /^(\d{1,15})-(\d{1,15})$/u.exec(value) : null;
    return match ? [Number(match[1]), Number(match[2])] : undefined;
  },
};

export const RERUN_MANY_OPTIONS = { from: place, patch: object, input: object, dependents: flag };
const RERUN = { ...RERUN_MANY_OPTIONS, interrupt: flag, dryRun: flag, idempotencyKey: text };

/** Checks and copies the options of a bulk call, which each of its reruns then reads. */
export function copyRerunOptions(options: object, limits: ValueLimits): Record<string, unknown> {
  const command = readRerun('any', options, limits, 'rerunMany');
  return { ...restartOptionsOf({ ...command }), dependents: command.dependents };
}

export function readRerun(id: unknown, options: unknown, limits: ValueLimits, call = 'rerun'): RerunCommand {
  const runId = readId(id, call);
  const {
    from,
    patch,
    input,
    dependents = false,
    interrupt = false,
    dryRun = false,
    idempotencyKey,
  } = readOptions(options, RERUN, call);
  if (input !== undefined && from !== undefined)
    throw new WaitstateError(
      'invalid_argument',
      `${call}: "input" starts at the first step. Leave out "from", or use "patch".`,
    );
  return {
    type: 'rerun',
    id: runId,
    from: readStartingPoint(from, call),
    patch: readLayer(patch, 'the patch', limits, call),
    input: readLayer(input, 'the input', limits, call),
    dependents,
    interrupt,
    dryRun,
    idempotencyKey,
  };
}

export function readFork(
  id: unknown,
  options: unknown,
  limits: ValueLimits,
  newId: () => string,
): ForkCommand {
  const runId = readId(id, 'fork');
  const given = readOptions(options, { from: place, patch: object, id: anything }, 'fork');
  return {
    type: 'fork',
    id: runId,
    forkId: given.id === undefined ? newId() : readId(given.id, 'fork'),
    from: readStartingPoint(given.from, 'fork'),
    patch: readLayer(given.patch, 'the patch', limits, 'fork'),
  };
}

/** The options that a rerun or a fork was made from, for a command that another process has sent. */
export function restartOptionsOf(sent: Record<string, unknown>): Record<'from' | 'patch' | 'input', unknown> {
  const { from, patch, input } = sent as Partial<RerunCommand>;
  const call = from?.call && { step: from.step, call: from.call.name, occurrence: from.call.occurrence };
  return { from: call ?? from?.step, patch: patch?.values, input: input?.values };
}

export function readHistoryOptions(options: unknown): HistoryQuery {
  const { limit = DEFAULT_CALLS, cursor } = readOptions(
    options,
    { limit: count, cursor: callsCursor },
    'history',
  );
  return { limit, cursor };
}

function readStartingPoint(from: string | object | undefined, where: string): StartingPoint | undefined {
  const what = `${where}: option "from"`;
  if (typeof from !== 'object')
    return from === undefined ? undefined : { step: readValue(from, stepName, what) };
  const { step, call, occurrence } = readOptions(
    from,
    { step: stepName, call: stepName, occurrence: count },
    what,
  );
  const name = occurrence === undefined ? call : readValue(call, stepName, `${what}, call`);
  return {
    step: readValue(step, stepName, `${what}, step`),
    call: name === undefined ? undefined : { name, occurrence: occurrence ?? 1 },
  };
}

function readLayer(
  value: object | undefined,
  what: string,
  limits: ValueLimits,
  where: string,
): Layer | undefined {
  try {
    return value && admitObject(what, value, limits);
  } catch (failure) {
    throw asRejection(where, failure);
  }
}
