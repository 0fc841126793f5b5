import { hasAttemptsLeft } from '../../../../machines/retry.js';
import type { RunError } from '../../../contract/errors.js';
import type { HandlerStep } from '../../../definition/definition.js';
import { retryTime, type Setback } from '../../../rules/attempts.js';
import type { HandlerCode, Output, Task } from '../../../rules/handlers.js';
import type { HandlerIdentity } from '../../../rules/identity.js';
import { LeanMap } from '../../../rules/lean-map.js';
import { LeanQueue } from '../../../rules/lean-queue.js';
import type { Program } from '../../../rules/registry.js';
import type { StepRequest } from '../../../rules/script/arguments.js';
import type { Ending } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import { handlerCall } from '../../../rules/script/made-call.js';
import { admitObject } from '../../../rules/values.js';
import type { Deed } from '../../../store/undos.js';
import type { Run } from '../../runs/run.js';
import { sourcesOf } from '../../tasks/executor.js';
import { NO_TASKS, type TaskSource } from '../../tasks/task.js';
import type { Ledger } from './ledger.js';
import { CallTask, type ScriptParts } from './parts.js';

// The run's record has a ticket for each, so further queues and keys wait until one of these is done.
const MAX_SOURCES = 256;

export interface StepEnd {
  readonly attempts: number;
  readonly startedAt: number;
}

export interface StepCallOwner {
  readonly run: Run;
  readonly program: Program;
  readonly ledger: Ledger;
  /** While the run is in its script. With no ending, the call is waiting for its next attempt. */
  stepEnded(call: Call, ending: Ending | undefined, how: StepEnd): void;
}

/** It is invoked in a context of its own, so nothing else sees what it enters there. */
export function codeOfCall(call: Call, { limits }: Program): HandlerCode<Output> {
  const { handler } = call.request as StepRequest;
  return {
    invoke(context) {
      handlerCall.enterWith(call);
      return handler(context);
    },
    admit(value) {
      const { values, sizeBytes } = admitObject('its value', { value }, limits);
      return { output: values.value, sizeBytes };
    },
  };
}

function nameOf(queue = '', key: string | undefined = undefined): string {
  return key === undefined ? queue && `${queue.length}:${queue}` : `${queue.length}:${queue}:${key}`;
}

/** A script's steps, by queue and key. */
export class StepSources {
  readonly #sources = new LeanMap<string, StepCalls>();

  constructor(
    private readonly parts: ScriptParts,
    private readonly owner: StepCallOwner,
  ) {}

  add(call: Call, { step, queueKey }: Pick<StepRequest, 'step' | 'queueKey'>): void {
    const name = nameOf(step.queue, queueKey);
    let source = this.#sources.get(name);
    if (source === undefined) {
      source = new StepCalls(this.parts, this.owner, step.queue, queueKey);
      this.#sources.set(name, source);
    }
    source.add(call, step);
  }

  inUse(): readonly TaskSource[] {
    const { tasks } = this.owner.run;
    // Most scripts have one source, from their first call to their last.
    const only = this.#sources.size === 1 ? this.#sources.oldest : undefined;
    if (only?.readyCount) return tasks.length === 1 && tasks[0] === only ? tasks : [only];
    const running = new Set(sourcesOf(this.owner.run.attempts));
    const sources: TaskSource[] = [];
    for (const source of this.#sources) {
      if (source.readyCount === 0 && !running.has(source))
        this.#sources.delete(nameOf(source.queue, source.key));
      else if (sources.push(source) === MAX_SOURCES) break;
    }
    return sources;
  }

  clear(): void {
    for (const source of this.#sources) source.clear();
  }
}

class StepCalls implements TaskSource {
  readonly concurrency = Infinity;
  /** Each task says so for itself. */
  readonly isCompensable = false;
  retryAt = 0;
  readonly #ready = new LeanQueue<CallTask>();

  constructor(
    private readonly parts: ScriptParts,
    private readonly owner: StepCallOwner,
    readonly queue: string | undefined,
    readonly key: string | undefined,
  ) {}

  get readyCount(): number {
    return this.#ready.length;
  }

  add(made: Call, options: HandlerStep): void {
    const { run, ledger } = this.owner;
    const open = ledger.open.get(made);
    this.#ready.push(
      new CallTask(run.record, ledger.stepName, made, options, open, this.parts.scheduler.now),
    );
  }

  clear(): void {
    this.#ready.clear();
  }

  take(): Task {
    const task = this.#ready.take();
    // Saved with its claim: after a crash, only running it again can tell whether it has had its effect.
    // Its `args` are too, or a deploy could give its key to other work.
    if (task.isCompensable || task.made.signature)
      this.#note(task, { attempt: task.attempt, mayHaveActed: task.isCompensable === true });
    return task;
  }

  undoOf(task: Task): Deed | undefined {
    return task.isCompensable ? this.owner.ledger.undoOf((task as CallTask).made) : undefined;
  }

  retake({ pass, role, attempt }: HandlerIdentity, startedAt = Infinity): Task | undefined {
    const index = this.#ready
      .toArray()
      .findIndex((task) => task.role === role && task.pass === pass && task.attempt === attempt);
    const task = index < 0 ? undefined : this.#ready.take(index);
    if (task) task.firstStartedAt = Math.min(task.firstStartedAt, startedAt);
    return task;
  }

  putBack(given: Task, hasBegun: boolean): void {
    const task = given as CallTask;
    task.wasInterrupted ||= hasBegun;
    if (task.isCompensable && !task.wasInterrupted)
      this.#note(task, { attempt: task.attempt, mayHaveActed: false });
    this.#ready.unshift(task);
  }

  codeOf(task: Task): HandlerCode<unknown> {
    return codeOfCall((task as CallTask).made, this.owner.program);
  }

  succeeded(task: Task, { output, sizeBytes }: Output): void {
    this.#end(task as CallTask, { value: output, sizeBytes });
  }

  failed(given: Task, setback: Setback): void {
    const task = given as CallTask;
    const { made, options, attempt } = task;
    const { run, ledger } = this.owner;
    const isNested = made.nested === setback.failure.message;
    const thrown = ledger.errorOf(made, setback.failure);
    const error: RunError = isNested
      ? { code: 'invalid_argument', message: thrown.message, step: thrown.step, call: made.name }
      : thrown;
    this.parts.events.record(run, 'attemptFailed', { attempt, error, call: made.name });
    this.parts.stragglers.afterSetback(run, this.undoOf(task), setback);
    const isLast = isNested || !setback.isRetryable || !hasAttemptsLeft(options.retry, attempt);
    this.retryAt = isLast ? 0 : retryTime(setback, options.retry, attempt, this.parts.environment);
    if (!isLast) this.#note(task, { attempt: attempt + 1, mayHaveActed: false }, this.retryAt);
    this.#end(task, isLast ? { error } : undefined);
  }

  #end({ made, attempt, firstStartedAt }: CallTask, ending: Ending | undefined): void {
    const { owner } = this;
    const { run, ledger } = owner;
    const how = { attempts: attempt, startedAt: firstStartedAt };
    if (run.record.phase !== 'settling') {
      owner.stepEnded(made, ending, how);
      return;
    }
    // The run is being undone, so all that matters is whether the step had its effect.
    const open = ledger.open.get(made);
    if (ending && 'value' in ending) ledger.end(made, ending, how);
    else ledger.cutShort((other) => other !== open);
    if (run.attempts.length > 0 || run.tasks.some(({ readyCount }) => readyCount > 0)) return;
    run.tasks = NO_TASKS;
    this.parts.transitions.advance(run);
  }

  #note(
    { made, firstStartedAt }: CallTask,
    step: { attempt: number; mayHaveActed: boolean },
    retryAt?: number,
  ): void {
    const { ledger } = this.owner;
    const open = ledger.open.get(made) ?? ledger.open.add(made, { startedAt: firstStartedAt, step });
    ledger.open.setStep(open, step, retryAt);
  }
}
