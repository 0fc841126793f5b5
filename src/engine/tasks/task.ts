import type { Setback } from '../../rules/attempts.js';
import type { HandlerCode, Task } from '../../rules/handlers.js';
import type { HandlerIdentity } from '../../rules/identity.js';
import type { Deed } from '../../store/undos.js';

export const NO_TASKS: readonly TaskSource[] = [];

/** The tasks that a run has for one queue and key in its present phase, and what their ends mean for it. */
export interface TaskSource {
  readonly queue: string | undefined;
  readonly key: string | undefined;
  /** For the executor to remember where they queue. */
  line?: { readonly queue: string; readonly key: string };
  /** How many of them may run at once. */
  readonly concurrency: number;
  /** How many could be taken now. */
  readonly readyCount: number;
  /** A cancel has to know whether one of them began. */
  readonly isCompensable: boolean;
  take(): Task;
  /** The task that was under way before the source was made. Undefined if it is no longer wanted. */
  retake(identity: HandlerIdentity, startedAt?: number): Task | undefined;
  /** It did not start, or was interrupted, so it is ready again. */
  putBack(task: Task, hasBegun: boolean): void;
  /** When the task that failed last is tried again, if the run's record does not tell. */
  readonly retryAt?: number;
  /** Makes ready the retries that have come due. */
  refresh?(): void;
  /** Undefined if the task has no undo. */
  undoOf?(task: Task): Deed | undefined;
  codeOf(task: Task): HandlerCode<unknown>;
  /** `value` is what the code's `admit` gave. */
  succeeded(task: Task, value: never): void;
  failed(task: Task, setback: Setback): void;
}

/** A task that an executor has taken. */
export interface Attempt {
  readonly source: TaskSource;
  readonly task: Task;
  /** Undefined until its handler may have been called. */
  readonly startedAt: number | undefined;
  /** Aborts its signal, and lets it report all the same. */
  abort(reason: string): void;
  /** Undefined if its handler cannot be followed to its end. */
  late?(): Setback['late'];
}
