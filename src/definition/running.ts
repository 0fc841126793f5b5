import { type ParsedOptions, text } from '../contract/options.js';
import type { Running } from './definition.js';
import type { Draft } from './draft.js';
import { RETRY_RULES, readRetry } from './retry.js';
import { effectHandler, timeLimit } from './rules.js';

/** The options of every step that runs handlers. */
export const RUNNING_RULES = { ...RETRY_RULES, timeout: timeLimit, queue: text, compensate: effectHandler };

export function readRunning(
  given: ParsedOptions<typeof RUNNING_RULES>,
  draft: Draft,
  where: string,
): Running {
  return {
    retry: readRetry(given, draft.retry, where),
    attemptTimeoutMs: given.timeout,
    queue: given.queue,
    compensate: given.compensate,
  };
}
