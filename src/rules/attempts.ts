import { types } from 'node:util';
import type { RetryPolicy } from '../../machines/plan.js';
import { backoffMs } from '../../machines/retry.js';
import { NonRetryableError, RetryAfterError } from '../contract/errors.js';
import { Jump } from '../contract/jump.js';
import { quote, show } from '../contract/text.js';
import type { HandlerStep } from '../definition/definition.js';
import type { Layer } from '../state/layers.js';
import type { ValueLimits } from '../state/measure.js';
import { StepFailure } from './failure.js';
import { isInstance, readProperty } from './thrown.js';
import { millisecondsOf, timeAfter } from './time.js';
import { admitObject } from './values.js';

/** Why an attempt failed, and what that means for the next. */
export interface Setback {
  readonly failure: StepFailure;
  readonly isRetryable: boolean;
  /** Takes the place of the backoff. */
  readonly retryAt?: number | undefined;
  /** Nothing else in its queue, or of its key, starts before `retryAt`. */
  readonly holdsQueue?: boolean;
  /** The handler did not throw, so it may have had its effect, or may yet. */
  readonly mayHaveActed?: boolean;
  /** For such a handler, if it can be followed to its end. */
  readonly late?: Late | undefined;
}

export interface Late {
  readonly timesOutAt: number;
  /** In this process: how it ends in fact. */
  readonly ending?: Promise<LateEnding>;
  /** On a worker of a cluster, which tells that in a message. */
  readonly remote?: { readonly token: number; readonly invocationId: string };
}

/** What a handler returned, once checked, or why that was refused. Undefined if it threw. */
export type LateEnding = { readonly value: unknown } | { readonly refusal: StepFailure } | undefined;

export function setbackFrom(thrown: unknown, now: number): Setback {
  const failure = StepFailure.fromThrown(thrown);
  if (!isInstance(thrown, RetryAfterError))
    return { failure, isRetryable: !isInstance(thrown, NonRetryableError) };
  const after = readProperty(thrown, 'retryAfter');
  const delayMs = types.isDate(after) ? millisecondsOf(after) - now : after;
  const retryAt = Number.isFinite(delayMs) ? timeAfter(now, delayMs as number) : undefined;
  return { failure, isRetryable: true, retryAt, holdsQueue: readProperty(thrown, 'holdQueue') === true };
}

export function timedOut(timeoutMs: number): Setback {
  const failure = new StepFailure('step_timeout', `the handler did not finish within ${timeoutMs} ms.`);
  return { failure, isRetryable: true, mayHaveActed: true };
}

export function retryTime(
  { retryAt }: Setback,
  policy: RetryPolicy,
  attempt: number,
  dice: { now(): number; random(): number },
): number {
  return retryAt ?? timeAfter(dice.now(), backoffMs(policy, attempt, dice.random()));
}

export interface StepResult {
  readonly patch: Layer;
  /** The step to go on at, if not the next. */
  readonly jump: string | undefined;
}

export function admitStepResult(step: HandlerStep, returned: unknown, limits: ValueLimits): StepResult {
  const what = `the handler's result`;
  if (!isInstance(returned, Jump)) return { patch: admitObject(what, returned, limits), jump: undefined };
  const target = readProperty(returned, 'target');
  const jump = typeof target === 'string' ? target.toWellFormed() : undefined;
  if (jump !== undefined && step.branches.includes(jump))
    return { patch: admitObject(what, readProperty(returned, 'patch'), limits), jump };
  const declared = `[${step.branches.map(quote).join(', ')}]`;
  throw new StepFailure(
    'invalid_jump',
    `the handler jumps to ${show(target)}, which is not in its branches, ${declared}. Add it there.`,
  );
}
