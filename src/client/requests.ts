import { toId } from '../contract/ids.js';
import { CEILINGS } from '../contract/limits.js';
import { count, object, oneOf, readValue, rule } from '../contract/options.js';
import { workflowName } from '../definition/rules.js';
import type { DispatchCommand } from '../rules/commands.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import { isRefusal } from '../rules/refusals.js';
import type { Registry } from '../rules/registry.js';
import { admitData, admitInput } from '../rules/values.js';
import { BUILT_IN_CODECS } from '../state/codecs.js';
import type { ValueLimits } from '../state/measure.js';
import type { Request } from '../store/inbox.js';
import {
  readAnswerOptions,
  readDispatchOptions,
  readId,
  readQueueCommand,
  readRetryOptions,
  readSignalName,
  readSignalOptions,
} from './arguments.js';
import { readEntries } from './entries.js';
import { BULK_TYPES, isBulkType, readBulkCommand } from './filters.js';
import { readFork, readRerun, restartOptionsOf } from './rerun.js';
import { readScheduleCommand } from './schedule-commands.js';

const REQUEST_TYPES: readonly Request['type'][] = [
  'dispatch',
  'dispatchMany',
  'pauseSchedule',
  'resumeSchedule',
  'backfill',
  'signal',
  'approve',
  'reject',
  'submitInput',
  'cancel',
  'pause',
  'resume',
  'retry',
  'compensate',
  'rerun',
  'fork',
  'pauseQueue',
  'resumeQueue',
  'prune',
  'cancelTree',
  ...BULK_TYPES,
];
const requestType = oneOf(...REQUEST_TYPES);
const time = rule<number>('a time', (value) => typeof value === 'number' && !Number.isNaN(value));
const literalIds = rule<LiteralIds>('lists of ids by step', areLiteralIds);
const SENDERS_LIMITS: ValueLimits = { ...CEILINGS, codecs: BUILT_IN_CODECS };

/** Checks a row of the inbox as if it were a call's arguments: its sender knew neither limits nor schemas. */
export function readRequest(row: unknown, registry: Registry): Request {
  const sent = readValue(row, object, 'A command') as Record<string, unknown>;
  const type = readValue(sent.type, requestType, 'The type of a command');
  if (type === 'prune') return { type, finishedBy: readValue(sent.finishedBy, time, 'prune: the age') };
  if (type === 'pauseQueue' || type === 'resumeQueue') return readQueueCommand(type, sent.queue);
  if (isBulkType(type)) return readBulkCommand(type, sent.filter, sent.options, registry.widestLimits);
  if (type === 'pauseSchedule' || type === 'resumeSchedule' || type === 'backfill')
    return readScheduleCommand(type, sent.schedule, { from: sent.from, to: sent.to });
  if (type === 'dispatchMany') {
    const read = (entry: object) => readRequest({ ...entry, type: 'dispatch' }, registry) as DispatchCommand;
    return { type, entries: readEntries(sent.entries, read) };
  }
  const id = readId(sent.id, type);
  const { idempotencyKey, step, gateId, dependencies, dependents } = sent;
  const data = admitData(type, sent.data, registry.widestLimits);
  switch (type) {
    case 'dispatch':
      return readDispatch(sent, (workflow, version) => {
        const program = version === undefined ? registry.latest(workflow) : registry.get(workflow, version);
        return program?.limits ?? registry.widestLimits;
      });
    case 'signal': {
      const options = readSignalOptions({ idempotencyKey });
      return { type, id, name: readSignalName(sent.name), data, idempotencyKey: options.idempotencyKey };
    }
    case 'approve':
    case 'reject':
    case 'submitInput': {
      const options = readAnswerOptions({ idempotencyKey, step, gateId }, type);
      return {
        type,
        id,
        data,
        step: options.step,
        gateId: options.gateId,
        idempotencyKey: options.idempotencyKey,
      };
    }
    case 'retry':
      return { type, id, dependencies: false, ...readRetryOptions({ dependencies, dependents }) };
    case 'rerun':
      return readRerun(
        id,
        { ...restartOptionsOf(sent), dependents, interrupt: sent.interrupt, idempotencyKey },
        registry.widestLimits,
      );
    case 'fork': {
      const { from, patch } = restartOptionsOf(sent);
      return readFork(id, { from, patch }, registry.widestLimits, () => readId(sent.forkId, type));
    }
    default:
      return { type, id };
  }
}

/** What a row of the inbox asks for, and of which runs, whatever an engine makes of the rest. */
export function addressOf(row: unknown): {
  type: string;
  id: string | undefined;
  forkId: string | undefined;
} {
  const { type, id, forkId } = (row ?? {}) as Record<string, unknown>;
  if (!REQUEST_TYPES.some((known) => known === type))
    return { type: 'command', id: undefined, forkId: undefined };
  return { type: type as string, id: toId(id), forkId: type === 'fork' ? toId(forkId) : undefined };
}

/** The dispatches in a row of the inbox that a connection could have sent, whatever an engine makes of them. */
export function* dispatchesIn(row: unknown): Generator<DispatchCommand, void> {
  const { type, entries } = (row ?? {}) as Record<string, unknown>;
  const listed = type === 'dispatchMany' && Array.isArray(entries) ? entries : [];
  for (const entry of type === 'dispatch' ? [row] : listed) {
    try {
      yield readDispatch(readValue(entry, object, 'An entry'), () => SENDERS_LIMITS);
    } catch (error) {
      if (!isRefusal(error)) throw error;
    }
  }
}

function readDispatch(
  row: object,
  limitsOf: (workflow: string, version: number | undefined) => ValueLimits,
): DispatchCommand {
  const sent = row as Record<string, unknown>;
  const { ifExists, priority, tags } = sent;
  const workflow = readValue(sent.workflow, workflowName, 'dispatch: the name');
  const version = sent.version === undefined ? undefined : readValue(sent.version, count, 'The version');
  const { values } = readValue(sent.input, object, 'dispatch: the input') as { values?: unknown };
  return {
    type: 'dispatch',
    ...readDispatchOptions({ id: readId(sent.id, 'dispatch'), ifExists, priority, tags }),
    workflow,
    version,
    input: admitInput(workflow, values, limitsOf(workflow, version)),
    literals: sent.literals === undefined ? undefined : readValue(sent.literals, literalIds, 'The ids'),
  };
}

function areLiteralIds(value: unknown): boolean {
  const isId = (id: unknown): boolean => typeof id === 'string' && toId(id) === id;
  return (
    value instanceof Map &&
    [...value.values()].every((entry) => (Array.isArray(entry) ? entry.every(isId) : areLiteralIds(entry)))
  );
}
