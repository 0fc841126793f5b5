import { recogniseCopies } from './copies.js';
import type { Duration } from './duration.js';
import { readRetryAfter } from './retry-after.js';

/** Why a run failed. */
export type RunErrorCode =
  | 'step_failed'
  | 'step_timeout'
  | 'wait_unsatisfiable'
  | 'wait_timeout'
  | 'deadlock'
  | 'deadline_exceeded'
  | 'rejected'
  | 'invalid_argument'
  | 'invalid_input'
  | 'invalid_jump'
  | 'invalid_state'
  | 'invalid_value'
  | 'limit_exceeded'
  | 'unknown_workflow'
  | 'unknown_step'
  | 'unknown_run'
  | 'no_history'
  | 'id_conflict'
  | 'crash_loop'
  | 'diverged'
  | 'unsupported'
  | 'store_corrupt';

export type ErrorCode =
  | RunErrorCode
  | 'invalid_definition'
  | 'invalid_id'
  | 'already_finished'
  | 'not_failed'
  | 'not_finished'
  | 'not_waiting'
  | 'compensated'
  | 'cancelled'
  | 'timeout'
  | 'aborted'
  | 'engine_closed'
  | 'unreachable'
  | 'store_missing'
  | 'store_locked'
  | 'store_too_new'
  | 'store_too_old'
  | 'store_failed';

/** A thrown error's own plain fields, such as `code`, `status` and `errors`. */
export type ErrorFields = Record<string, unknown>;

/** What is kept of a thrown value. */
export interface ThrownError {
  name: string;
  message: string;
  stack?: string;
  /** The thrown error's own `code`, such as `ECONNRESET`. */
  code?: string | number;
  fields?: ErrorFields;
  cause?: ThrownError;
}

/** A dependency that cannot complete. */
export interface FaultyDependency {
  id: string;
  status: 'failed' | 'cancelled' | 'missing';
}

/** The first failure upstream of a wait. `step` is absent for a missing run. */
export interface RootCause {
  id: string;
  step?: string;
  message: string;
}

/** The `error` of a failed run. */
export interface RunError {
  code: RunErrorCode;
  message: string;
  /** Empty for a queued dispatch or fork that was refused. */
  step: string;
  /** With `step_failed`: the name, stack, fields and cause of what was thrown. */
  name?: string;
  stack?: string;
  fields?: ErrorFields;
  cause?: ThrownError;
  /** The name of the script's call that failed. */
  call?: string;
  /** The `forEach` item that failed. */
  index?: number;
  /** The `parallel` branch that failed. */
  branch?: string;
  /** With `invalid_value`: where the refused value is, such as `user.tags[2]`. */
  path?: string;
  dependencies?: FaultyDependency[];
  rootCause?: RootCause;
  /** With `deadlock`: each run waits for the next, and the last for the first, which is this one. */
  cycle?: string[];
  /** With `rejected`: what was passed to `reject`. */
  data?: unknown;
}

type ErrorDetails = Partial<
  Pick<
    WaitstateError,
    | 'id'
    | 'step'
    | 'call'
    | 'index'
    | 'branch'
    | 'path'
    | 'dependencies'
    | 'rootCause'
    | 'cycle'
    | 'data'
    | 'fields'
    | 'cause'
  >
>;

/** Every error that Waitstate throws or rejects with. Branch on `code`; messages may be reworded. */
export class WaitstateError extends Error {
  override readonly name: string = 'WaitstateError';
  readonly code: ErrorCode;
  /** The run concerned. */
  declare readonly id?: string;
  declare readonly step?: string;
  declare readonly call?: string;
  declare readonly index?: number;
  declare readonly branch?: string;
  declare readonly path?: string;
  declare readonly dependencies?: FaultyDependency[];
  declare readonly rootCause?: RootCause;
  declare readonly cycle?: string[];
  declare readonly data?: unknown;
  declare readonly fields?: ErrorFields;

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    for (const [key, value] of Object.entries(details)) {
      if (value !== undefined) Object.assign(this, { [key]: value });
    }
  }
}

/** Throw this from a handler to fail the step without its remaining attempts. */
export class NonRetryableError extends Error {
  override readonly name: string = 'NonRetryableError';
}

/** Throw this from a handler to set when its next attempt starts, in place of the backoff. */
export class RetryAfterError extends Error {
  override readonly name: string = 'RetryAfterError';
  /** A time, or milliseconds from the failure. Undefined for the usual backoff. */
  readonly retryAfter: Date | number | undefined;
  /** Nothing else in the step's queue starts until then, or nothing of its `queueKey`, if it has one. */
  readonly holdQueue: boolean;

  /** `retryAfter` may be a `Retry-After` header as it is: seconds, a date, or absent. */
  constructor(
    message: string,
    retryAfter: Duration | Date | null | undefined,
    options?: { cause?: unknown; holdQueue?: boolean },
  ) {
    super(message, options);
    this.retryAfter = readRetryAfter(retryAfter);
    this.holdQueue = options?.holdQueue === true;
  }
}

recogniseCopies(WaitstateError, 'WaitstateError');
recogniseCopies(NonRetryableError, 'NonRetryableError');
recogniseCopies(RetryAfterError, 'RetryAfterError');
