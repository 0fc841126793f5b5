import { hasAttemptsLeft } from '../../../machines/retry.js';
import type { RunError } from '../../contract/errors.js';
import type { Handler, Running } from '../../definition/definition.js';
import { retryTime, type Setback } from '../../rules/attempts.js';
import { StepFailure } from '../../rules/failure.js';
import { cleanupCode } from '../../rules/handlers.js';
import type { Layer } from '../../state/layers.js';
import { viewsOf } from '../../state/views.js';
import type { Host } from '../host.js';
import type { Run, Visit } from '../run.js';
import { stateOf } from '../run-state.js';
import { send } from '../transitions.js';

interface Cleanup {
  readonly step: string;
  readonly pass: number;
  readonly role: 'undo' | 'cancel';
  readonly state: Layer;
  /** Undefined if a deploy has removed it. */
  readonly handler: Handler | undefined;
  readonly options: Pick<Running, 'retry'> & Partial<Running>;
  done(): void;
}

/** Undoes the latest step that has yet to be. */
export function runUndo(host: Host, { run, program }: Visit): void {
  const { store } = host;
  const { record } = run;
  const index = record.context.undos - 1;
  const { step: name, pass, state } = store.undos.require(record.id, index);
  const step = program.steps.get(name);
  record.wasCompensated = true;
  cleanUp(host, run, {
    step: name,
    pass,
    role: 'undo',
    state: store.stateOf(record, state),
    handler: step && 'compensate' in step ? step.compensate : undefined,
    options: step && 'attemptTimeoutMs' in step ? step : { retry: program.definition.retry },
    done: () => store.undos.delete(record.id, index),
  });
}

export function runOnCancel(host: Host, { run, program }: Visit): void {
  const { onCancel: handler, retry } = program.definition;
  const state = stateOf(host, run);
  cleanUp(host, run, {
    step: 'onCancel',
    pass: 0,
    role: 'cancel',
    state,
    handler,
    options: { retry },
    done() {},
  });
}

/** For a run that is cancelled without the code to undo its steps: each is listed, so that none goes unseen. */
export function* abandonUndos(host: Host, run: Run): Generator<void> {
  const { id, workflow, context } = run.record;
  for (let index = context.undos - 1; index >= 0; index--) {
    addError(host, run, codeIsGone().at(workflow, host.store.undos.require(id, index).step));
    yield;
  }
}

function cleanUp(host: Host, run: Run, { state, handler, done, ...call }: Cleanup): void {
  const { workflow, context } = run.record;
  const { attempt } = context;
  const { step, options } = call;
  const end = (): void => {
    done();
    send(host, run, { type: 'handler.ended' });
  };
  const failed = (setback: Setback): void => {
    const error = setback.failure.at(workflow, step);
    host.events.record(run, 'attemptFailed', { step, attempt, error });
    if (setback.isRetryable && hasAttemptsLeft(options.retry, attempt)) {
      const retryAt = retryTime(setback, options.retry, attempt, host.environment);
      send(host, run, { type: 'attempt.failed', retryAt });
      return;
    }
    addError(host, run, error);
    end();
  };
  const crashLoop = host.recoveries.crashLoop(run);
  if (handler === undefined || crashLoop) {
    failed({ failure: crashLoop ?? codeIsGone(), isRetryable: false });
    return;
  }
  run.activity = host.reach.beginAttempt(run, {
    ...call,
    attempt,
    state,
    code: cleanupCode(handler, viewsOf(state)),
    succeeded() {
      host.events.record(run, 'stepCompensated', { step });
      end();
    },
    failed,
  });
}

function addError({ store }: Host, { record }: Run, error: RunError): void {
  store.undoErrors.put(record.id, error, record.undoErrors++);
}

function codeIsGone(): StepFailure {
  return new StepFailure('unknown_step', 'it was not undone, because the code to undo it is not registered.');
}
