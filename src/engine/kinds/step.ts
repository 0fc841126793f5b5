import type { handlerChart } from '../../../machines/steps/handler.js';
import type { HandlerStep } from '../../definition/definition.js';
import { retryTime, type Setback, type StepResult } from '../../rules/attempts.js';
import { crashLoop } from '../../rules/crashes.js';
import { StepFailure } from '../../rules/failure.js';
import type { Task } from '../../rules/handlers.js';
import { readQueueKey } from '../../rules/reading.js';
import type { Registry } from '../../rules/registry.js';
import { young } from '../../rules/young.js';
import type { Deed } from '../../store/undos.js';
import type { Environment } from '../environment.js';
import type { Events } from '../runs/events.js';
import type { Run, Visit } from '../runs/run.js';
import type { RunStates } from '../runs/run-states.js';
import type { Stragglers } from '../runs/stragglers.js';
import type { Transitions } from '../runs/transitions.js';
import type { UndoStack } from '../runs/undo-stack.js';
import type { Executor } from '../tasks/executor.js';
import { SingleTask } from '../tasks/single-task.js';
import { isSettled, type Kind, type PhaseOf } from './kind.js';

export interface StepParts {
  readonly maxRecoveries: number;
  readonly registry: Registry;
  readonly environment: Environment;
  readonly states: RunStates;
  readonly transitions: Transitions;
  readonly events: Events;
  readonly executor: Executor;
  readonly undos: UndoStack;
  readonly stragglers: Stragglers;
}

export function stepKind(parts: StepParts): Kind<HandlerStep, PhaseOf<typeof handlerChart>> {
  return {
    phases: {
      running(visit) {
        const { run, step } = visit;
        const failure = crashLoop(run.record, parts.maxRecoveries);
        if (failure) throw failure;
        run.tasks = [
          new StepTask(parts, visit, step.queueKey && readQueueKey(step.queueKey, parts.states.viewOf(run))),
        ];
        parts.executor.offer(run);
      },
      backoff: undefined,
    },
    abandon(run, cause) {
      if (isSettled(run, cause) || parts.stragglers.followAll(run).length > 0) return;
      const wasCutShort = run.record.phase === 'running' && run.hasHandlerBegun;
      if (wasCutShort && run.isStepCompensable) parts.stragglers.follow(run, {}, undefined);
    },
  };
}

/** A step's own handler. Once the run is being undone, all that matters is whether it had its effect. */
export class StepTask extends SingleTask {
  readonly isCompensable: boolean;
  readonly #run: Run;
  readonly #step: HandlerStep;

  constructor(
    private readonly parts: StepParts,
    { run, program, step }: Visit<HandlerStep>,
    key: string | undefined,
  ) {
    const { phase, context } = run.record;
    const task = young<Task>({
      step: step.name,
      alias: run.record.aliases?.get(step.name),
      pass: context.pass,
      role: undefined,
      attempt: context.attempt,
      branch: undefined,
      timeoutMs: step.attemptTimeoutMs,
      isAborted: phase === 'settling',
      state: parts.states.of(run),
    });
    super(program, task, step.queue, key);
    this.isCompensable = step.compensate !== undefined;
    this.#run = run;
    this.#step = step;
  }

  undoOf(): Deed | undefined {
    return this.isCompensable ? {} : undefined;
  }

  succeeded(task: Task, { patch, jump }: StepResult): void {
    const { states, transitions } = this.parts;
    const run = this.#run;
    if (run.record.phase === 'settling') {
      transitions.addUndo(run, {}, patch);
      transitions.send(run, { type: 'handler.ended' });
      return;
    }
    try {
      if (jump !== undefined) this.#checkStillDeclared(jump);
      states.apply(run, patch, this.program.limits);
    } catch (failure) {
      if (!(failure instanceof StepFailure)) throw failure;
      if (this.isCompensable) transitions.addUndo(run, {}, patch);
      this.failed(task, { failure, isRetryable: false });
      return;
    }
    transitions.completeStep(run, jump === undefined ? undefined : { type: 'step.jumped', step: jump });
  }

  failed({ step, attempt }: Task, setback: Setback): void {
    const { environment, transitions, events } = this.parts;
    const run = this.#run;
    const error = setback.failure.at(run.record.workflow, step);
    events.record(run, 'attemptFailed', { attempt, error });
    this.parts.stragglers.afterSetback(run, this.undoOf(), setback);
    if (run.record.phase === 'settling') {
      transitions.send(run, { type: 'handler.ended' });
    } else if (setback.isRetryable) {
      // It stays only if the machine gives up.
      run.record.error = error;
      const retryAt = retryTime(setback, this.#step.retry, attempt, environment);
      transitions.send(run, { type: 'attempt.failed', retryAt });
    } else {
      transitions.failStep(run, error);
    }
  }

  // register() may have replaced the machine while the handler ran, and it would ignore an unknown jump.
  #checkStillDeclared(jump: string): void {
    const step = this.#run.program?.steps.get(this.#run.record.step as string) as HandlerStep;
    if (step.branches.includes(jump)) return;
    throw new StepFailure('invalid_jump', 'the branch that the handler took was removed while it ran.');
  }
}
