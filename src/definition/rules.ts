import { WaitstateError } from '../contract/errors.js';
import {
  duration,
  type OptionRule,
  type ParsedOptions,
  readOptions,
  readValue,
  rule,
} from '../contract/options.js';
import type { Handler, Schema } from './definition.js';

export function invalidDefinition(where: string, problem: string): WaitstateError {
  return new WaitstateError('invalid_definition', `${where}: ${problem}`);
}

export function readArgument<Value>(value: unknown, expected: OptionRule<Value>, what: string): Value {
  return readValue(value, expected, what, 'invalid_definition');
}

export function readDefinitionOptions<Rules extends Readonly<Record<string, OptionRule<unknown>>>>(
  options: unknown,
  rules: Rules,
  where: string,
): ParsedOptions<Rules> {
  return readOptions(options, rules, where, 'invalid_definition');
}

const MAX_NAME_BYTES = 255;

export const workflowName: OptionRule<string> = rule(
  `text of 1 to ${MAX_NAME_BYTES} UTF-8 bytes without control characters`,
  (value) =>
    typeof value === 'string' &&
    value !== '' &&
    Buffer.byteLength(value) <= MAX_NAME_BYTES &&
    !/[\p{Cc}\p{Cs}]/u.test(value),
);

export const signalName: OptionRule<string> = {
  expected: `${workflowName.expected}, other than "__proto__"`,
  parse: (value) => (value === '__proto__' ? undefined : workflowName.parse(value)),
};

/** Well formed, because a lone surrogate would not come back from the store as the same name. */
export const stepName: OptionRule<string> = {
  expected: 'a string',
  parse: (value) => (typeof value === 'string' ? value.toWellFormed() : undefined),
};

export const key: OptionRule<string> = rule(
  'a key: non-empty, well-formed text other than "__proto__"',
  (value) => typeof value === 'string' && value !== '' && value !== '__proto__' && value.isWellFormed(),
);

export function callback<Signature>(shape: string): OptionRule<Signature> {
  return rule(`a function, ${shape}`, (value) => typeof value === 'function');
}

export const patchHandler: OptionRule<Handler> = callback('(state, ctx) => patch');
export const effectHandler: OptionRule<Handler> = callback('(state, ctx) => void');

/** Zero is refused: elsewhere it often means no limit, and here it would fail everything at once. */
export const timeLimit: OptionRule<number> = {
  ...duration,
  expected: `${duration.expected}, above zero`,
  parse: (value) => duration.parse(value) || undefined,
};

// Some libraries' schemas are functions, so this does not ask for an object.
export const schema: OptionRule<Schema> = rule(
  'a Standard Schema, such as one from Zod or Valibot',
  (value) => typeof (value as Partial<Schema> | null)?.['~standard']?.validate === 'function',
);

export function list(of: string): OptionRule<readonly unknown[]> {
  return rule(`an array of ${of}`, Array.isArray);
}

/** Each entry once, in the order written. */
export function readDistinct<Value>(
  entries: readonly unknown[],
  expected: OptionRule<Value>,
  where: string,
): Value[] {
  const values = Array.from(
    entries,
    (entry, index) =>
      expected.parse(entry) ?? readArgument(entry, expected, `${where}: entry ${index} of the list`),
  );
  return [...new Set(values)];
}
