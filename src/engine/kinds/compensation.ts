import { hasAttemptsLeft } from '../../../machines/retry.js';
import type { RunError } from '../../contract/errors.js';
import type { HandlerContext, Running, Step } from '../../definition/definition.js';
import { retryTime, type Setback } from '../../rules/attempts.js';
import { crashLoop } from '../../rules/crashes.js';
import { StepFailure } from '../../rules/failure.js';
import type { HandlerCode, Task } from '../../rules/handlers.js';
import { presentName } from '../../rules/identity.js';
import { readQueueKey } from '../../rules/reading.js';
import { callKey, callRole } from '../../rules/script/calls.js';
import type { Work } from '../../rules/work.js';
import { copyOut } from '../../state/copy.js';
import type { State } from '../../state/state.js';
import { type View, viewsOf } from '../../state/views.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store, Undo } from '../../store/store.js';
import type { Run, Visit } from '../runs/run.js';
import { SingleTask } from '../tasks/single-task.js';
import type { Kind } from './kind.js';
import { Ledger } from './script/ledger.js';
import type { ScriptParts } from './script/parts.js';
import { findUndo, settleCalls } from './script/undoing.js';
import { StepTask } from './step.js';

type Parts = ScriptParts;

/** Only a compensating run can outlive its step. */
type AnyVisit = Visit<Step | undefined>;

interface CleanUp extends Pick<Task, 'step' | 'alias' | 'pass' | 'role' | 'call' | 'state'> {
  /** For a script's call. Any other handler is found in the program. */
  readonly code?: HandlerCode<unknown> | undefined;
  /** False if a deploy has removed its handler. */
  readonly hasCode: boolean;
  /** Why its code could not be looked for. */
  readonly damage?: StepFailure;
  readonly options: Pick<Running, 'retry'> & Partial<Running>;
}

export function compensationKind(parts: Parts): Kind<Step | undefined> {
  return {
    phases: {
      settling: (visit) =>
        visit.run.record.script?.visit === undefined ? settle(parts, visit) : settleScript(parts, visit),
      undoing(visit) {
        const { id, context } = visit.run.record;
        const undo = parts.store.undos.require(id, context.undos - 1);
        const what = describeUndo(parts.store, visit, undo);
        return undo.call ? undoCall(parts, visit, what, undo.call) : cleanUp(parts, visit, what);
      },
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
  if (step?.kind !== 'step' || crashLoop(run.record, parts.maxRecoveries)) {
    parts.transitions.send(run, { type: 'handler.ended' });
    return;
  }
  run.tasks = [new StepTask(parts, { run, program, step }, keyOrNone(step, parts.states.viewOf(run)))];
  parts.executor.offer(run);
}

function* settleScript(parts: Parts, { run, program, step }: AnyVisit): Work {
  const { record } = run;
  if (step?.kind === 'script') {
    const unreached = yield* orDamage(parts, settleCalls(parts, { run, program, step }));
    if (unreached instanceof StepFailure)
      addError(parts.store, record, unreached.at(record.workflow, step.name));
    else
      for (const { name } of unreached)
        addError(parts.store, record, { ...codeIsGone().at(record.workflow, step.name), call: name });
  } else new Ledger(parts, run).closeAll();
  parts.transitions.touch(run);
  if (run.tasks.length > 0) parts.executor.offer(run);
  else parts.transitions.send(run, { type: 'handler.ended' });
}

/** Only a replay of its script gives the call's `compensate`. */
function* undoCall(parts: Parts, visit: AnyVisit, what: CleanUp, id: NonNullable<Undo['call']>): Work {
  const { run, program } = visit;
  const step = program.steps.get(what.step);
  const past = step?.kind === 'script' && {
    record: run.record,
    program,
    step,
    state: what.state,
    from: id.from,
  };
  const found = past ? yield* orDamage(parts, findUndo(parts, run, past, id)) : undefined;
  if (found instanceof StepFailure) return cleanUp(parts, visit, { ...what, call: id.name, damage: found });
  const { call, ending } = found ?? {};
  const declared = call?.request && 'step' in call.request ? call.request.step : undefined;
  const compensate = declared && 'compensate' in declared ? declared.compensate : undefined;
  const value = ending && 'value' in ending ? ending.value : undefined;
  const code = compensate && {
    invoke: (context: HandlerContext) => compensate(copyOut(value, program.limits.codecs) as State, context),
    admit() {},
  };
  const hasQueue = declared?.kind === 'step' && parts.registry.hasQueue(declared.queue ?? '');
  const options =
    declared?.kind === 'step' ? { ...declared, queue: hasQueue ? declared.queue : undefined } : what.options;
  const role = callRole(callKey(id), 'undo');
  cleanUp(parts, visit, { ...what, role, call: id.name, code, hasCode: code !== undefined, options });
}

/** A script whose rows cannot be read must not hold up the run's other undos. */
function* orDamage<Result>({ runs }: Parts, work: Work<Result>): Work<Result | StepFailure> {
  try {
    return yield* work;
  } catch (error) {
    if (!runs.damaged.report(error)) throw error;
    return new StepFailure('store_corrupt', (error as Error).message);
  }
}

function describeUndo({ states }: Store, { run: { record }, program }: AnyVisit, undo: Undo): CleanUp {
  const { step: alias, pass, state: recent, chunks = [] } = undo;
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
    crashLoop(run.record, parts.maxRecoveries) ?? what.damage ?? (what.hasCode ? undefined : codeIsGone());
  if (failure) {
    source.failed(source.take(), { failure, isRetryable: false });
    return;
  }
  run.tasks = [source];
  parts.executor.offer(run);
}

/** An undo, or `onCancel`. Whether it succeeds or gives up, the rest go on. */
class CleanUpTask extends SingleTask {
  readonly isCompensable = false;
  readonly #run: Run;
  readonly #retry: Running['retry'];
  readonly #code: CleanUp['code'];

  constructor(
    private readonly parts: Parts,
    { run, program }: AnyVisit,
    { step, alias, pass, role, call, code, state, options }: CleanUp,
  ) {
    const { attempt } = run.record.context;
    const timeoutMs = options.attemptTimeoutMs;
    const task = {
      step,
      alias,
      pass,
      role,
      call,
      attempt,
      branch: undefined,
      timeoutMs,
      isAborted: false,
      state,
    };
    super(
      program,
      task,
      options.queue,
      keyOrNone(options, () => viewsOf(state, program.limits.codecs)()),
    );
    this.#run = run;
    this.#retry = options.retry;
    this.#code = code;
  }

  override codeOf(task: Task): HandlerCode<unknown> {
    return this.#code ?? super.codeOf(task);
  }

  succeeded({ step, call }: Task): void {
    this.parts.events.record(this.#run, 'stepCompensated', { step, call });
    this.#end();
  }

  failed({ step, call, attempt }: Task, setback: Setback): void {
    const { store, environment, transitions, events } = this.parts;
    const run = this.#run;
    const error = { ...setback.failure.at(run.record.workflow, step), ...(call !== undefined && { call }) };
    events.record(run, 'attemptFailed', { step, call, attempt, error });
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
    if (this.task.role !== 'cancel') this.parts.store.undos.delete(id, context.undos - 1);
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
