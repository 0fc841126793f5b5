import type { RetryPolicy } from '../../machines/plan.js';
import { DURATION_HINT, toMilliseconds } from '../contract/duration.js';
import {
  countOrInfinity,
  duration,
  flag,
  type OptionRule,
  type ParsedOptions,
  rule,
} from '../contract/options.js';
import { isPlainObject } from '../state/state.js';
import { invalidDefinition, readDefinitionOptions } from './rules.js';

type Delays = Omit<RetryPolicy, 'maxAttempts'>;

export const DEFAULT_RETRY: RetryPolicy = {
  maxAttempts: 3,
  initialMs: 1000,
  factor: 2,
  maxMs: 60 * 60 * 1000,
  jitter: true,
};

const backoff: OptionRule<number | object> = {
  ...duration,
  expected: `{ initial, factor, max, jitter } or ${DURATION_HINT}`,
  parse: (value) => (isPlainObject(value) ? value : toMilliseconds(value)),
};

export const RETRY_RULES = { maxAttempts: countOrInfinity, backoff };

const BACKOFF_RULES = {
  initial: duration,
  factor: rule<number>('a number of 1 or more', (value) => Number.isFinite(value) && (value as number) >= 1),
  max: duration,
  jitter: flag,
};

/** Each option replaces the inherited one whole: a step's `backoff` takes nothing from its workflow's. */
export function readRetry(
  options: ParsedOptions<typeof RETRY_RULES>,
  inherited: RetryPolicy,
  where: string,
): RetryPolicy {
  const delays = options.backoff === undefined ? inherited : readBackoff(options.backoff, where);
  return { ...delays, maxAttempts: options.maxAttempts ?? inherited.maxAttempts };
}

function readBackoff(given: number | object, where: string): Delays {
  if (typeof given === 'number') return { initialMs: given, factor: 1, maxMs: given, jitter: false };
  const { initial, factor, max, jitter } = readDefinitionOptions(given, BACKOFF_RULES, `${where}, backoff`);
  // A default gives way to the bound that was written.
  const initialMs = initial ?? Math.min(DEFAULT_RETRY.initialMs, max ?? Infinity);
  const maxMs = max ?? Math.max(DEFAULT_RETRY.maxMs, initialMs);
  if (maxMs < initialMs) {
    throw invalidDefinition(
      `${where}, backoff`,
      `option "max" (${maxMs} ms) is below "initial" (${initialMs} ms). Raise "max" or lower "initial".`,
    );
  }
  return { initialMs, factor: factor ?? DEFAULT_RETRY.factor, maxMs, jitter: jitter ?? DEFAULT_RETRY.jitter };
}
