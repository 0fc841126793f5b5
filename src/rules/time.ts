import { types } from 'node:util';
import type { RunContext } from '../../machines/run.js';
import { ambiguityOf, DURATION_HINT, toSignedMilliseconds } from '../contract/duration.js';
import { show } from '../contract/text.js';
import type { DelayStep } from '../definition/definition.js';
import type { View } from '../state/views.js';
import { StepFailure, select } from './failure.js';

const LAST_DATE = 8.64e15;

/** A whole number that is a valid date, and no earlier than now. */
export function timeAfter(now: number, delayMs: number): number {
  return Math.min(now + Math.max(0, Math.ceil(delayMs)), LAST_DATE);
}

export function limitAfter(now: number, limitMs: number | undefined): number | undefined {
  return limitMs === undefined ? undefined : timeAfter(now, limitMs);
}

/** When the run's step, or the run itself, is out of time. */
export function dueAt({ wakeAt, deadlineAt }: Pick<RunContext, 'wakeAt' | 'deadlineAt'>): number | undefined {
  return wakeAt === undefined || deadlineAt === undefined
    ? (wakeAt ?? deadlineAt)
    : Math.min(wakeAt, deadlineAt);
}

/** When the run must next be looked at, if ever. */
export function timerOf(run: {
  context: RunContext;
  items: { retryAt?: number } | undefined;
}): number | undefined {
  const due = dueAt(run.context);
  const retryAt = run.items?.retryAt;
  return retryAt === undefined ? due : Math.min(retryAt, due ?? Infinity);
}

export function wakeTime({ until }: DelayStep, view: View, now: number): number {
  if (typeof until === 'number') return timeAfter(now, until);
  const selected = select('the delay function', () => until(view()));
  const delayMs = types.isDate(selected) ? millisecondsOf(selected) - now : toSignedMilliseconds(selected);
  if (delayMs !== undefined && !Number.isNaN(delayMs)) return timeAfter(now, delayMs);
  const ambiguity = ambiguityOf(selected);
  if (ambiguity) throw new StepFailure('invalid_state', `the delay function's result: ${ambiguity}`);
  const problem = `the delay function must return a valid Date or ${DURATION_HINT}, but gave ${show(selected)}.`;
  throw new StepFailure('invalid_state', problem);
}

/** Runs none of the user's code, whatever the date overrides. */
export function millisecondsOf(date: Date): number {
  return Date.prototype.getTime.call(date);
}

export function deadlineExceeded(deadlineAt: number): StepFailure {
  const when = new Date(deadlineAt).toISOString();
  return new StepFailure('deadline_exceeded', `the run did not finish by its deadline, ${when}.`);
}
