import { WaitstateError } from '../contract/errors.js';
import type { Explanation } from '../contract/insight.js';
import { quote } from '../contract/text.js';
import type { RunningHandler } from './life.js';

const NAMED_HANDLERS = 5;

export function notIdle(
  call: string,
  timeoutMs: number,
  handlers: readonly RunningHandler[],
): WaitstateError {
  const named = handlers
    .slice(0, NAMED_HANDLERS)
    .map(({ id, step, call }) => `step ${quote(call ?? step)} of run ${quote(id)}`);
  if (handlers.length > named.length) named.push(`${handlers.length - named.length} more`);
  const running = `Still running: ${named.join(', ')}. If the test is holding a handler, name its step in the option "held". `;
  return new WaitstateError(
    'timeout',
    `${call}: the engine was not idle after ${timeoutMs} ms of real time. ${named.length > 0 ? running : ''}` +
      'If the work is only slow, raise "idleTimeout"; if not, look for a loop that never ends.',
  );
}

export function stalled(call: string, timeoutMs: number, explanation: Explanation): WaitstateError {
  const { id } = explanation;
  let cause = explanation;
  while (cause.causes[0]) cause = cause.causes[0];
  return new WaitstateError(
    'timeout',
    `${call}: run ${quote(id)} has not finished, and nothing has happened for ${timeoutMs} ms of real time. ` +
      `Run ${quote(cause.id)}: ${cause.message} The clock moves only with advance().`,
    { id },
  );
}
