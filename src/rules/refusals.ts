import { WaitstateError } from '../contract/errors.js';
import { isFinished, type RunStatus } from '../contract/statuses.js';
import { quote } from '../contract/text.js';

interface RunReference {
  readonly id: string;
  readonly status: RunStatus;
}

/** An answer to one call. Anything else that is thrown stops the host. */
export function isRefusal(error: unknown): error is WaitstateError {
  return error instanceof WaitstateError && (error.code !== 'store_corrupt' || isRunDamage(error));
}

/** The rows of one run cannot be read, which is no reason to stop the others. */
export function isRunDamage(error: unknown): error is WaitstateError {
  return error instanceof WaitstateError && error.code === 'store_corrupt' && error.id !== undefined;
}

/** Undefined if the read meets a damaged run. */
export function unlessDamaged<Value>(read: () => Value, onDamage?: () => void): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!isRunDamage(error)) throw error;
    onDamage?.();
    return undefined;
  }
}

export function unknownRun(id: string): WaitstateError {
  return new WaitstateError('unknown_run', `No run has the id ${quote(id)}. It may have been pruned.`, {
    id,
  });
}

export function unknownWorkflow(name: string): WaitstateError {
  const advice = 'Pass it to openEngine() or register(), or dispatch the definition itself.';
  return new WaitstateError('unknown_workflow', `No workflow named ${quote(name)} is registered. ${advice}`);
}

export function unknownQueue(name: string): WaitstateError {
  const advice = 'Check the name, or add it to the option "queues" of openEngine().';
  return new WaitstateError('invalid_argument', `There is no queue ${quote(name)}. ${advice}`);
}

export function alreadyFinished({ id, status }: RunReference): WaitstateError {
  return new WaitstateError('already_finished', `Run ${quote(id)} has already finished: it is ${status}.`, {
    id,
  });
}

export function checkUnfinished(run: RunReference): void {
  if (isFinished(run.status)) throw alreadyFinished(run);
}

export function notFailed({ id, status }: RunReference, verb = 'retried'): WaitstateError {
  return new WaitstateError(
    'not_failed',
    `Run ${quote(id)} is ${status}. Only a failed run can be ${verb}.`,
    { id },
  );
}

export function compensated(id: string): WaitstateError {
  const message = `Run ${quote(id)} cannot be retried, because its steps have been undone. Rerun it from its first step.`;
  return new WaitstateError('compensated', message, { id });
}

/** `wanted` is the gate that the caller named, if any. */
export function notWaiting(
  { id, status, step }: RunReference & { readonly step: string | undefined },
  call: string,
  wanted: string | undefined,
): WaitstateError {
  const gate = wanted === undefined ? 'a gate' : `a gate ${quote(wanted)}`;
  const place = step === undefined ? '' : ` at step ${quote(step)}`;
  const message = `Run ${quote(id)} is not waiting at ${gate} that takes ${call}(): it is ${status}${place}.`;
  return new WaitstateError('not_waiting', message, { id, step });
}

export function ambiguousAnswer(
  id: string,
  call: string,
  gates: readonly { name: string }[],
): WaitstateError {
  const names = [...new Set(gates.map(({ name }) => quote(name)))].slice(0, 5).join(', ');
  const problem = `Run ${quote(id)} has ${gates.length} open gates that take ${call}(): ${names}.`;
  return new WaitstateError('invalid_argument', `${problem} Say which with the option "step" or "gateId".`, {
    id,
  });
}

export function aborted(id: string, cause: unknown): WaitstateError {
  return new WaitstateError('aborted', `The wait for run ${quote(id)} was aborted. The run goes on.`, {
    id,
    cause,
  });
}

export function timedOut(id: string, timeoutMs: number): WaitstateError {
  return new WaitstateError(
    'timeout',
    `Run ${quote(id)} did not finish within ${timeoutMs} ms. It goes on.`,
    { id },
  );
}

export function neverBegan(id: string): WaitstateError {
  const problem = `Run ${quote(id)} cannot be retried, because its dispatch was refused and it never began.`;
  return new WaitstateError('no_history', `${problem} Rerun it with the option "input".`, { id });
}
