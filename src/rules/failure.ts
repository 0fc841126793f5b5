import { types } from 'node:util';
import { type RunError, type RunErrorCode, WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { isolated } from './isolation.js';
import { describeThrown } from './thrown.js';

type FailureDetails = Omit<RunError, 'code' | 'message' | 'step'>;

/**
 * Fails the current step of one run. Rules throw it and hosts catch it; anything else they throw is a bug.
 * It is no `Error`, because a stack for each of 100,000 failures is costly and says nothing.
 */
export class StepFailure {
  constructor(
    readonly code: RunErrorCode,
    readonly message: string,
    readonly details: FailureDetails = {},
  ) {}

  static fromThrown(thrown: unknown): StepFailure {
    const { message, code: _code, ...details } = describeThrown(thrown);
    return new StepFailure('step_failed', message, details);
  }

  /** A thrown message is kept as it is. Our own say where they arose. */
  at(workflow: string, step: string, call?: string): RunError {
    const where = this.code === 'step_failed' ? '' : `${placeOf(workflow, step, call)}: `;
    return { code: this.code, message: where + this.message, step, ...this.details };
  }
}

/** `structuredClone` and `postMessage` refuse a proxy, such as a stand-in for a large value. */
export function isRefusedClone({ name, cause }: Pick<RunError, 'name' | 'cause'>): boolean {
  return name === 'DataCloneError' || (cause !== undefined && isRefusedClone(cause));
}

/** `call` describes a script's call. */
export function placeOf(workflow: string, step: string, call?: string): string {
  return `Workflow ${quote(workflow)}, step ${quote(step)}${call ? `, ${call}` : ''}`;
}

/** Calls a selector, which must answer at once. */
export function select(what: string, selector: () => unknown): unknown {
  let selected: unknown;
  try {
    selected = isolated(selector);
  } catch (thrown) {
    throw StepFailure.fromThrown(thrown);
  }
  if (!types.isPromise(selected)) return selected;
  // Nobody else will ever handle its rejection.
  selected.catch(() => {});
  throw new StepFailure(
    'invalid_state',
    `${what} returned a promise. Do async work in a step before this one.`,
  );
}

/** What `result` rejects with for a failed run. It keeps parts of `error`, which must be a copy. */
export function rejectionFor(id: string, workflow: string, error: RunError): WaitstateError {
  return errorFor(id, error, placeOf(workflow, error.step), `Run ${quote(id)} failed${partAtFault(error)}. `);
}

/** `where` opens a message that was thrown, and `opening` any. It keeps parts of `error`, which must be a copy. */
export function errorFor(id: string, error: RunError, where: string, opening = ''): WaitstateError {
  const { code, message, name: _name, stack: _stack, ...details } = error;
  const thrown = code === 'step_failed';
  const cause = thrown ? revive(error) : undefined;
  return new WaitstateError(code, `${opening}${thrown ? `${where}: ` : ''}${message}`, {
    ...details,
    id,
    cause,
  });
}

function partAtFault({ branch, index, call }: RunError): string {
  if (call !== undefined) return ` in call ${quote(call)}`;
  if (branch !== undefined) return ` in branch ${quote(branch)}`;
  return index === undefined ? '' : ` at the item with index ${index}`;
}

export function revive({
  name,
  message,
  stack,
  fields,
  cause,
}: Pick<RunError, 'name' | 'message' | 'stack' | 'fields' | 'cause'>): Error {
  const revivedCause =
    cause && Object.assign(revive(cause), cause.code === undefined ? {} : { code: cause.code });
  return Object.assign(new Error(message, revivedCause && { cause: revivedCause }), {
    ...fields,
    name: name ?? 'Error',
    stack,
  });
}
