import type { InspectionEvent } from 'xstate';
import { readCodecs, readDefinition } from '../client/arguments.js';
import { PENDING_RULES } from '../client/pending-calls.js';
import type { EngineOptions, PendingLimits } from '../contract/api.js';
import type { Codec } from '../contract/codec.js';
import { DEFAULT_LIMITS, type Limits, readLimits } from '../contract/limits.js';
import {
  count,
  countOrInfinity,
  duration,
  flag,
  object,
  oneOf,
  readOptions,
  readValue,
  rule,
  text,
} from '../contract/options.js';
import { quote } from '../contract/text.js';
import type { Definition } from '../definition/definition.js';
import { Registry } from '../rules/registry.js';
import { Codecs } from '../state/codecs.js';
import { type TapMaker, tapMakers } from './internals.js';
import { readSchedules, registerScheduled, type Schedule, schedulesByName } from './schedules/options.js';
import type { Limit, QueueSettings } from './tasks/limits.js';

export interface Settings extends PendingLimits {
  readonly path: string;
  readonly workflows: readonly Definition[];
  readonly concurrency: number;
  readonly queues: ReadonlyMap<string, QueueSettings>;
  readonly schedules: readonly Schedule[];
  readonly durability: 'step' | 'periodic';
  readonly snapshotIntervalMs: number;
  readonly limits: Required<Limits>;
  readonly codecs: readonly Codec[];
  readonly maxRecoveries: number;
  readonly retentionMs: number | undefined;
  readonly whenLocked: 'reject' | 'wait';
  readonly isShared: boolean;
  /** Parked runs kept in memory. */
  readonly workingSet: number;
  readonly workingSetBytes: number;
  readonly inspect: ((event: InspectionEvent) => void) | undefined;
  readonly taps: readonly TapMaker[];
}

export const DEFAULT_CONCURRENCY = 1000;

const RULES = {
  path: text,
  workflows: rule<readonly unknown[]>('an array of workflows', Array.isArray),
  concurrency: countOrInfinity,
  queues: object,
  schedules: schedulesByName,
  durability: oneOf('step', 'periodic'),
  snapshotInterval: duration,
  limits: object,
  codecs: object,
  maxRecoveries: countOrInfinity,
  retention: duration,
  whenLocked: oneOf('reject', 'wait'),
  shared: flag,
  workingSet: rule<number>(
    'a whole number of 0 or more, or Infinity',
    (value) => value === 0 || countOrInfinity.parse(value) !== undefined,
  ),
  workingSetBytes: countOrInfinity,
  ...PENDING_RULES,
  inspect: rule<NonNullable<EngineOptions['inspect']>>(
    'a function or an observer',
    (value) => typeof value === 'function' || (typeof value === 'object' && value !== null),
  ),
  tracing: {
    expected: 'what openTelemetry() of waitstate/otel returns',
    parse: (value: unknown) => tapMakers.get(value as object),
  },
};

export function readSettings(options: unknown): Settings {
  const read = readOptions(options, RULES, 'openEngine');
  const { inspect } = read;
  const schedules = readSchedules(read.schedules);
  return {
    path: readValue(read.path, text, 'openEngine: option "path"'),
    workflows: Array.from(read.workflows ?? [], (one, index) =>
      readDefinition(one, `openEngine: workflows[${index}]`),
    ).concat(schedules.flatMap(({ definition }) => definition ?? [])),
    schedules,
    concurrency: read.concurrency ?? DEFAULT_CONCURRENCY,
    queues: new Map(Object.entries(read.queues ?? {}).map(([name, queue]) => [name, readQueue(name, queue)])),
    durability: read.durability ?? 'step',
    snapshotIntervalMs: read.snapshotInterval ?? 100,
    limits: { ...DEFAULT_LIMITS, ...readLimits(read.limits, 'openEngine', 'invalid_argument') },
    codecs: readCodecs(read.codecs, 'openEngine'),
    maxRecoveries: read.maxRecoveries ?? 100,
    retentionMs: read.retention,
    whenLocked: read.whenLocked ?? 'reject',
    isShared: read.shared ?? false,
    workingSet: read.workingSet ?? Infinity,
    workingSetBytes: read.workingSetBytes ?? 64 * 1024 * 1024,
    maxPendingCalls: read.maxPendingCalls,
    maxPendingBytes: read.maxPendingBytes,
    inspect: typeof inspect === 'object' ? (event) => inspect.next?.(event) : inspect,
    taps: read.tracing ? [read.tracing] : [],
  };
}

/** With the workflows of the settings in it. */
export function registryOf({ limits, codecs, queues, workflows, schedules, isShared }: Settings): Registry {
  const registry = new Registry({ ...limits, codecs: new Codecs(codecs) }, queues);
  if (isShared) registry.share(workflows);
  else registry.replace(workflows);
  registerScheduled(registry, schedules);
  return registry;
}

const LIMIT_RULES = { concurrency: countOrInfinity, rateLimit: object };

function readQueue(name: string, options: unknown): QueueSettings {
  const where = `openEngine, queue ${quote(name)}`;
  const { perKey, ...whole } = readOptions(options, { ...LIMIT_RULES, perKey: object }, where);
  return { whole: readLimit(whole, where), perKey: readLimit(perKey, `${where}, perKey`) };
}

function readLimit(options: unknown, where: string): Limit {
  const { concurrency = Infinity, rateLimit } = readOptions(options, LIMIT_RULES, where);
  if (rateLimit === undefined) return { concurrency, rateLimit };
  const { limit, per } = readOptions(rateLimit, { limit: count, per: duration }, `${where}, rateLimit`);
  return {
    concurrency,
    rateLimit: {
      limit: readValue(limit, count, `${where}, rateLimit: option "limit"`),
      perMs: readValue(per, duration, `${where}, rateLimit: option "per"`),
    },
  };
}
