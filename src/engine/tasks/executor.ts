import type { Task } from '../../rules/handlers.js';
import type { HandlerIdentity } from '../../rules/identity.js';
import type { Ending } from '../../rules/invocation.js';
import type { Run } from '../runs/run.js';
import type { TaskSource } from './task.js';

/** Runs tasks: in this process, or on the workers of a cluster. It keeps `run.attempts`. */
export interface Executor {
  /** Takes as many of `run.tasks` as may start, now and later. Call again whenever more may be ready. */
  offer(run: Run): void;
  /** Puts back the tasks that have yet to start. */
  withdraw(run: Run): void;
  /** Aborts the run's tasks, ignores how they end, and forgets their source. */
  stop(run: Run, reason: string): void;
  /** The tasks that were running before the run came into memory, and that its source must not start again. */
  underWay(run: Run): readonly HandlerIdentity[];
}

/** How many tasks the run would start now, if it could have no more than `window` at once. */
export function wantedBy({ tasks, attempts, record }: Run, window: number): number {
  if (tasks === undefined || record.context.isPaused) return 0;
  return Math.max(0, Math.min(tasks.readyCount, Math.min(tasks.concurrency, window) - attempts.length));
}

/** Call once the task's attempt has left `run.attempts`. */
export function report({ record }: Run, source: TaskSource, task: Task, ending: Ending<unknown>): void {
  record.recoveries = 0;
  record.mayHaveActed = false;
  if ('value' in ending) source.succeeded(task, ending.value as never);
  else source.failed(task, ending.setback);
}
