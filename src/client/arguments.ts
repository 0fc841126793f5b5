import type { Codec } from '../contract/codec.js';
import { WaitstateError } from '../contract/errors.js';
import { ID_FORMS, toId } from '../contract/ids.js';
import {
  duration,
  flag,
  type OptionRule,
  object,
  oneOf,
  readOptions,
  readValue,
  rule,
  text,
} from '../contract/options.js';
import { tags } from '../contract/tags.js';
import { show } from '../contract/text.js';
import type { Definition } from '../definition/definition.js';
import { workflowName as nameText, signalName, stepName } from '../definition/rules.js';
import { definitionOf } from '../definition/workflow.js';
import type { DispatchCommand, QueueCommand } from '../rules/commands.js';
import { isBuiltIn } from '../state/codecs.js';
import { isPlainObject } from '../state/state.js';

const anything: OptionRule<unknown> = { expected: 'anything', parse: (value) => value };

export const workflowName: OptionRule<string> = {
  expected: 'a workflow or its name',
  parse: (value) => (typeof value === 'string' ? value : definitionOf(value)?.name),
};

const finiteNumber = rule<number>('a finite number', Number.isFinite);
export const abortSignal = rule<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal);

export function readId(id: unknown, call: string): string {
  return toId(id) ?? readValue(id, { expected: ID_FORMS, parse: toId }, `${call}: the id`, 'invalid_id');
}

export function readDefinition(workflow: unknown, call: string): Definition {
  const definition = definitionOf(workflow);
  if (definition) return definition;
  throw new WaitstateError(
    'invalid_definition',
    `${call}: expected what workflow() builds, but got ${show(workflow)}.`,
  );
}

const CODEC_METHODS = ['test', 'encode', 'decode'] as const;

export function readCodecs(given: unknown, call: string): readonly Codec[] {
  const list = rule<readonly Codec[]>('an array of { name, test, encode, decode }', Array.isArray);
  const codecs = given === undefined ? [] : [...readValue(given, list, `${call}: option "codecs"`)];
  const method = rule('a function', (value) => typeof value === 'function');
  for (const [index, codec] of codecs.entries()) {
    const where = `${call}: codecs[${index}]`;
    readValue(codec, object, where);
    const name = readValue(codec.name, nameText, `${where}.name`);
    for (const key of CODEC_METHODS) readValue(codec[key], method, `${where}.${key}`);
    if (isBuiltIn(name) || codecs.findIndex((other) => other.name === name) < index)
      throw new WaitstateError('invalid_argument', `${where}: there is a codec named ${show(name)} already.`);
  }
  return codecs;
}

const DISPATCH_OPTIONS = { id: anything, ifExists: oneOf('ignore'), priority: finiteNumber, tags };

export function readDispatchOptions(options: unknown): Pick<DispatchCommand, keyof typeof DISPATCH_OPTIONS> {
  const { id, ifExists, priority = 0, tags: given } = readOptions(options, DISPATCH_OPTIONS, 'dispatch');
  const hasTags = given !== undefined && Object.keys(given).length > 0;
  return {
    id: id === undefined ? undefined : readId(id, 'dispatch'),
    ifExists,
    priority,
    ...(hasTags && { tags: given }),
  };
}

export function readQueueCommand(type: QueueCommand['type'], name: unknown): QueueCommand {
  return { type, queue: readValue(name, text, `${type}: the name`) };
}

export function readSignalName(name: unknown): string {
  return readValue(name, signalName, 'signal: the name');
}

const SIGNAL_OPTIONS = { idempotencyKey: text };
const ANSWER_OPTIONS = { ...SIGNAL_OPTIONS, step: stepName, gateId: text };

export function readSignalOptions(options: unknown, data?: unknown): { idempotencyKey?: string } {
  if (options === undefined) checkIsData(data, SIGNAL_OPTIONS, 'signal', 'id, name');
  return readOptions(options, SIGNAL_OPTIONS, 'signal');
}

export function readAnswerOptions(
  options: unknown,
  call: string,
  data?: unknown,
): { idempotencyKey?: string; step?: string; gateId?: string } {
  if (options === undefined) checkIsData(data, ANSWER_OPTIONS, call, 'id');
  return readOptions(options, ANSWER_OPTIONS, call);
}

/** Taken for data, options would guard against nothing: a double click would answer the next gate too. */
function checkIsData(data: unknown, rules: object, call: string, before: string): void {
  const keys = isPlainObject(data) ? Object.keys(data) : [];
  if (keys.length === 0 || !keys.every((key) => Object.hasOwn(rules, key))) return;
  const given = `{ ${keys.join(', ')} }`;
  throw new WaitstateError(
    'invalid_argument',
    `${call}: the data looks like the options, which come after it. Write ${call}(${before}, undefined, ${given}), ` +
      `or ${call}(${before}, ${given}, {}) if it is the data.`,
  );
}

export function readResultOptions(options: unknown): { timeout?: number; signal?: AbortSignal } {
  return readOptions(options, { timeout: duration, signal: abortSignal }, 'result');
}

export const RETRY_OPTIONS = { dependencies: flag, dependents: flag };
export const CANCEL_OPTIONS = { descendants: flag };

export function readCancelOptions(options: unknown): { descendants?: boolean } {
  // `cancel` may be the callback of a `map`, which passes an index.
  return typeof options === 'number' ? {} : readOptions(options, CANCEL_OPTIONS, 'cancel');
}

export function readRetryOptions(options: unknown): { dependencies?: boolean; dependents?: boolean } {
  return readOptions(options, RETRY_OPTIONS, 'retry');
}

export function readPruneAge(options: unknown): number {
  const { olderThan } = readOptions(options, { olderThan: duration }, 'prune');
  return readValue(olderThan, duration, 'prune: option "olderThan"');
}
