import { hasAttemptsLeft } from '../../../machines/retry.js';
import type { RunError } from '../../contract/errors.js';
import type { Running, Step } from '../../definition/definition.js';
import { crashLoop, retryTime, type Setback } from '../../rules/attempts.js';
import { StepFailure } from '../../rules/failure.js';
import type { Task } from '../../rules/handlers.js';
import { presentName } from '../../rules/identity.js';
import { readQueueKey } from '../../rules/reading.js';
import { type View, viewsOf } from '../../state/views.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Run, Visit } from '../runs/run.js';
import { SingleTask } from '../tasks/single-task.js';
import type { Kind } from './kind.js';
import { type StepParts, StepTask } from './step.js';

interface Parts extends StepParts {
  readonly store: Store;
}

/** Only a compensating run can outlive its step. */
type AnyVisit = Visit<Step | undefined>;

interface CleanUp extends Pick<Task, 'step' | 'alias' | 'pass' | 'state'> {
  readonly role: 'undo' | 'cancel';
  /** False if a deploy has removed its handler. */
  readonly hasCode: boolean;
  readonly options: Pick<Running, 'retry'> & Partial<Running>;
}

export function compensationKind(parts: Parts): Kind<Step | undefined> {
  return {
    phases: {
      settling: (visit) => settle(parts, visit),
      undoing: (visit) => cleanUp(parts, visit, latestUndo(parts.store, visit)),
      undoBackoff: undefined,
      onCancel(visit) {
        const { onCancel, retry } = visit.program.definition;
        const state = parts.states.of(visit.run);
        const hasCode = onCancel !== undefined;
        cleanUp(parts, visit, {
          step: 'onCancel',
          pass: 0,
          role: 'cancel',
          state,
          hasCode,
          options: { retry },
        });
      },
      onCancelBackoff: undefined,
    },
  };
}

/** For a run that is cancelled without the code to undo its steps: each is listed, so that none goes unseen. */
export function abandonUndos(store: Store, record: RunRecord): void {
  const { id, workflow, context } = record;
  for (let index = context.undos - 1; index >= 0; index--)
    addError(store, record, codeIsGone().at(workflow, store.undos.require(id, index).step));
}

/** The handler was cut short. Only running it again can tell if it had its effect. */
function settle(parts: Parts, { run, program, step }: AnyVisit): void {
  if (step?.kind !== 'step' || crashLoop(run.record.recoveries, parts.maxRecoveries)) {
    parts.transitions.send(run, { type: 'handler.ended' });
    return;
  }
  run.tasks = new StepTask(parts, { run, program, step }, keyOrNone(step, parts.states.viewOf(run)));
  parts.executor.offer(run);
}

function latestUndo({ undos, states }: Store, { run: { record }, program }: AnyVisit): CleanUp {
  const {
    step: alias,
    pass,
    state: recent,
    chunks = [],
  } = undos.require(record.id, record.context.undos - 1);
  const name = presentName(record.aliases, alias);
  const step = name === undefined ? undefined : program.steps.get(name);
  record.wasCompensated = true;
  return {
    step: name ?? alias,
    alias,
    pass,
    role: 'undo',
    state: states.of(record, states.ownOf(record, { chunks, recent })),
    hasCode: step !== undefined && 'compensate' in step && step.compensate !== undefined,
    options: step && 'attemptTimeoutMs' in step ? step : { retry: program.definition.retry },
  };
}

function cleanUp(parts: Parts, visit: AnyVisit, what: CleanUp): void {
  const { run } = visit;
  const source = new CleanUpTask(parts, visit, what);
  const failure =
    crashLoop(run.record.recoveries, parts.maxRecoveries) ?? (what.hasCode ? undefined : codeIsGone());
  if (failure) {
    source.failed(source.take(), { failure, isRetryable: false });
    return;
  }
  run.tasks = source;
  parts.executor.offer(run);
}

/** An undo, or `onCancel`. Whether it succeeds or gives up, the rest go on. */
class CleanUpTask extends SingleTask {
  readonly isCompensable = false;
  readonly #run: Run;
  readonly #retry: Running['retry'];

  constructor(
    private readonly parts: Parts,
    { run, program }: AnyVisit,
    { step, alias, pass, role, state, options }: CleanUp,
  ) {
    const { attempt } = run.record.context;
    const timeoutMs = options.attemptTimeoutMs;
    const task = { step, alias, pass, role, attempt, branch: undefined, timeoutMs, isAborted: false, state };
    super(
      program,
      task,
      options.queue,
      keyOrNone(options, () => viewsOf(state, program.limits.codecs)()),
    );
    this.#run = run;
    this.#retry = options.retry;
  }

  succeeded({ step }: Task): void {
    this.parts.events.record(this.#run, 'stepCompensated', { step });
    this.#end();
  }

  failed({ step, attempt }: Task, setback: Setback): void {
    const { store, environment, transitions, events } = this.parts;
    const run = this.#run;
    const error = setback.failure.at(run.record.workflow, step);
    events.record(run, 'attemptFailed', { step, attempt, error });
    if (setback.isRetryable && hasAttemptsLeft(this.#retry, attempt)) {
      const retryAt = retryTime(setback, this.#retry, attempt, environment);
      transitions.send(run, { type: 'attempt.failed', retryAt });
      return;
    }
    addError(store, run.record, error);
    this.#end();
  }

  #end(): void {
    const { id, context } = this.#run.record;
    if (this.task.role === 'undo') this.parts.store.undos.delete(id, context.undos - 1);
    this.parts.transitions.send(this.#run, { type: 'handler.ended' });
  }
}

/** A key that cannot be read is no reason to leave an effect standing. */
function keyOrNone({ queueKey }: Partial<Running>, view: View): string | undefined {
  try {
    return readQueueKey(queueKey, view);
  } catch (failure) {
    if (failure instanceof StepFailure) return undefined;
    throw failure;
  }
}

function addError({ undoErrors }: Store, record: RunRecord, error: RunError): void {
  undoErrors.put(record.id, error, record.undoErrors++);
}

function codeIsGone(): StepFailure {
  return new StepFailure('unknown_step', 'it was not undone, because the code to undo it is not registered.');
}
