import type { Timed } from '../../machines/plan.js';
import { duration, oneOf, type ParsedOptions } from '../contract/options.js';
import { invalidDefinition } from './rules.js';

/** The options of every step that parks until something else happens. */
export const TIMEOUT_RULES = { timeout: duration, onTimeout: oneOf('fail', 'continue') };

export function readTimeout(
  { timeout, onTimeout }: ParsedOptions<typeof TIMEOUT_RULES>,
  where: string,
): Timed {
  if (onTimeout !== undefined && timeout === undefined) {
    throw invalidDefinition(
      where,
      'option "onTimeout" has no effect without "timeout". Set "timeout", or remove "onTimeout".',
    );
  }
  return { timeoutMs: timeout, onTimeout: onTimeout ?? 'fail' };
}
