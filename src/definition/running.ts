import { type ParsedOptions, text } from '../contract/options.js';
import type { Running, Selector } from './definition.js';
import type { Draft } from './draft.js';
import { RETRY_RULES, readRetry } from './retry.js';
import { callback, effectHandler, invalidDefinition, timeLimit } from './rules.js';

/** The options of every step that runs handlers. */
export const RUNNING_RULES = {
  ...RETRY_RULES,
  timeout: timeLimit,
  queue: text,
  queueKey: callback<Selector>('(state) => key'),
  compensate: effectHandler,
};

export function readRunning(
  given: ParsedOptions<typeof RUNNING_RULES>,
  draft: Draft,
  where: string,
): Running {
  if (given.queueKey && given.queue === undefined)
    throw invalidDefinition(
      where,
      'option "queueKey" needs option "queue". Name the queue whose limits apply to each key.',
    );
  return {
    retry: readRetry(given, draft.retry, where),
    attemptTimeoutMs: given.timeout,
    queue: given.queue,
    queueKey: given.queueKey,
    compensate: given.compensate,
  };
}
