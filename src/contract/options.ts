import { types } from 'node:util';
import { ambiguityOf, DURATION_HINT, toMilliseconds } from './duration.js';
import { type ErrorCode, WaitstateError } from './errors.js';
import { quote, show } from './text.js';

/** Reads one option: `parse` gives undefined for a value that is not `expected`. */
export interface OptionRule<Value> {
  readonly expected: string;
  readonly parse: (value: unknown) => Value | undefined;
  /** A better reason to refuse a value than what was expected, if there is one. */
  readonly objection?: (value: unknown) => string | undefined;
}

type Rules = Readonly<Record<string, OptionRule<unknown>>>;
export type ParsedOptions<R extends Rules> = {
  -readonly [Key in keyof R]?: R[Key] extends OptionRule<infer Value> ? Value : never;
};

/** Checks an options object against its rules. `where` names the call for the error message. */
export function readOptions<R extends Rules>(
  options: unknown,
  rules: R,
  where: string,
  code: ErrorCode = 'invalid_argument',
): ParsedOptions<R> {
  const parsed: Record<string, unknown> = {};
  if (options === undefined) return parsed as ParsedOptions<R>;
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new WaitstateError(code, `${where}: options must be an object, but got ${show(options)}.`);
  }
  for (const key of Object.keys(options)) {
    const value: unknown = Reflect.get(options, key);
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
    if (rule === undefined) {
      const known = Object.keys(rules).join(', ');
      throw new WaitstateError(code, `${where}: unknown option ${quote(key)}. The options are: ${known}.`);
    }
    if (value === undefined) continue;
    const read = rule.objection?.(value) === undefined ? rule.parse(value) : undefined;
    parsed[key] = read ?? readValue(value, rule, `${where}: option ${quote(key)}`, code);
  }
  return parsed as ParsedOptions<R>;
}

export function readValue<Value>(
  value: unknown,
  rule: OptionRule<Value>,
  what: string,
  code: ErrorCode = 'invalid_argument',
): Value {
  const objection = rule.objection?.(value);
  if (objection !== undefined) throw new WaitstateError(code, `${what}: ${objection}`);
  const parsed = rule.parse(value);
  if (parsed !== undefined) return parsed;
  const got = types.isPromise(value) ? 'a promise. Is an `await` missing?' : `${show(value)}.`;
  throw new WaitstateError(code, `${what} must be ${rule.expected}, but got ${got}`);
}

export function rule<Value>(expected: string, accepts: (value: unknown) => boolean): OptionRule<Value> {
  return { expected, parse: (value) => (accepts(value) ? (value as Value) : undefined) };
}

export function oneOf<const Value extends string>(...values: Value[]): OptionRule<Value> {
  return rule(`one of ${values.map((value) => `'${value}'`).join(', ')}`, (value) =>
    values.includes(value as Value),
  );
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 1;
}

export const count: OptionRule<number> = rule('a whole number of 1 or more', isCount);
export const countOrInfinity: OptionRule<number> = rule(
  'a whole number of 1 or more, or Infinity',
  (value) => isCount(value) || value === Infinity,
);
export const flag: OptionRule<boolean> = rule('true or false', (value) => typeof value === 'boolean');
export const text: OptionRule<string> = rule(
  'a non-empty string',
  (value) => typeof value === 'string' && value !== '',
);
export const duration: OptionRule<number> = {
  expected: DURATION_HINT,
  parse: toMilliseconds,
  objection: ambiguityOf,
};
export const object: OptionRule<object> = rule(
  'an object',
  (value) => typeof value === 'object' && value !== null,
);
