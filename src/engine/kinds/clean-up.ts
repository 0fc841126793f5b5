import { hasAttemptsLeft } from '../../../machines/retry.js';
import type { RunError } from '../../contract/errors.js';
import type { Running, Step } from '../../definition/definition.js';
import { retryTime, type Setback } from '../../rules/attempts.js';
import { crashLoop } from '../../rules/crashes.js';
import { StepFailure } from '../../rules/failure.js';
import type { HandlerCode, Task } from '../../rules/handlers.js';
import { readQueueKey } from '../../rules/reading.js';
import { type View, viewsOf } from '../../state/views.js';
import type { Run, Visit } from '../runs/run.js';
import { SingleTask } from '../tasks/single-task.js';
import type { StepParts } from './step.js';

/** A handler that a run needs while it undoes its steps, and what is to follow it. */
export interface CleanUp extends Pick<Task, 'step' | 'alias' | 'pass' | 'role' | 'call' | 'state'> {
  readonly branch?: string | undefined;
  /** It only finds out how a handler that was cut short would have ended, so it has one attempt, with its signal aborted. */
  readonly isProbe?: boolean;
  /** For a script's call. Any other handler is found in the program. */
  readonly code?: HandlerCode<unknown> | undefined;
  readonly options: Pick<Running, 'retry'> & Partial<Running>;
  succeeded(value: unknown): void;
  gaveUp(error: RunError, setback: Setback): void;
}

export class CleanUpTask extends SingleTask {
  readonly isCompensable = false;
  readonly #run: Run;

  constructor(
    private readonly parts: StepParts,
    { run, program }: Visit<Step | undefined>,
    private readonly what: CleanUp,
  ) {
    const { step, alias, pass, role, call, branch, state, options, isProbe = false } = what;
    const { attempt } = run.record.context;
    const timeoutMs = options.attemptTimeoutMs;
    super(
      program,
      { step, alias, pass, role, call, attempt, branch, timeoutMs, isAborted: isProbe, state },
      // A queue that has gone is no reason to leave an effect standing.
      parts.registry.hasQueue(options.queue ?? '') ? options.queue : undefined,
      keyOrNone(options, () => viewsOf(state, program.limits.codecs)()),
    );
    this.#run = run;
  }

  /** With an `obstacle`, it gives up at once. */
  start(obstacle?: StepFailure): void {
    const run = this.#run;
    const failure = crashLoop(run.record, this.parts.maxRecoveries) ?? obstacle;
    if (failure) {
      this.failed(this.take(), { failure, isRetryable: false, mayHaveActed: true });
      return;
    }
    run.tasks = [this];
    this.parts.executor.offer(run);
  }

  override codeOf(task: Task): HandlerCode<unknown> {
    return this.what.code ?? super.codeOf(task);
  }

  succeeded(_task: Task, value: unknown): void {
    this.what.succeeded(value);
  }

  failed({ step, call, attempt }: Task, setback: Setback): void {
    const { environment, transitions, events } = this.parts;
    const { options, isProbe } = this.what;
    const run = this.#run;
    const error = { ...setback.failure.at(run.record.workflow, step), ...(call !== undefined && { call }) };
    events.record(run, 'attemptFailed', { step, call, attempt, error });
    if (isProbe || !setback.isRetryable || !hasAttemptsLeft(options.retry, attempt))
      this.what.gaveUp(error, setback);
    else
      transitions.send(run, {
        type: 'attempt.failed',
        retryAt: retryTime(setback, options.retry, attempt, environment),
      });
  }
}

/** A key that cannot be read is no reason to leave an effect standing. */
export function keyOrNone({ queueKey }: Partial<Running>, view: View): string | undefined {
  try {
    return readQueueKey(queueKey, view);
  } catch (failure) {
    if (failure instanceof StepFailure) return undefined;
    throw failure;
  }
}
