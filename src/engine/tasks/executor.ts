import type { Task } from '../../rules/handlers.js';
import type { HandlerIdentity } from '../../rules/identity.js';
import type { AttemptResult } from '../../rules/invocation.js';
import type { Run } from '../runs/run.js';
import { type Attempt, NO_TASKS, type TaskSource } from './task.js';

/** Runs tasks: in this process, or on the workers of a cluster. It keeps `run.attempts`. */
export interface Executor {
  /** Takes as many of `run.tasks` as may start, now and later. Call again whenever more may be ready. */
  offer(run: Run): void;
  /** Puts back the tasks that have yet to start. */
  withdraw(run: Run): void;
  /** Aborts the run's tasks, ignores how they end, and forgets their sources. It leaves the `spared` ones alone. */
  stop(run: Run, reason: string, spared?: readonly Attempt[]): void;
  /** The tasks that were running before the run came into memory, and that its source must not start again. */
  underWay(run: Run): readonly HandlerIdentity[];
}

/** How many of the source's tasks the run would start now, if it could have no more than `window` at once. */
export function wantedBy({ tasks, attempts, record }: Run, source: TaskSource, window: number): number {
  if (source.readyCount === 0 || record.context.isPaused) return 0;
  const own = tasks.length === 1 ? attempts : attempts.filter((attempt) => attempt.source === source);
  return Math.max(0, Math.min(source.readyCount, Math.min(source.concurrency, window) - own.length));
}

export function sourcesOf(attempts: readonly Attempt[]): readonly TaskSource[] {
  return attempts.length === 0 ? NO_TASKS : [...new Set(attempts.map(({ source }) => source))];
}

/** Call once the task's attempt has left `run.attempts`. */
export function report(
  { record, attempts }: Run,
  source: TaskSource,
  task: Task,
  ending: AttemptResult<unknown>,
): void {
  record.recoveries = 0;
  // Another of its handlers may be the one that kills the process.
  if (attempts.length === 0) record.suspicion = undefined;
  record.mayHaveActed = false;
  if ('value' in ending) source.succeeded(task, ending.value as never);
  else source.failed(task, ending.setback);
}
