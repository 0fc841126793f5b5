import type { StepPlan } from '../../machines/plan.js';
import { type ErrorCode, type ThrownError, WaitstateError } from '../contract/errors.js';
import { type OptionRule, rule } from '../contract/options.js';
import type { Seed } from '../engine/commands/fork-seed.js';
import type { LateEnding, Setback } from '../rules/attempts.js';
import type { ForkCommand, RunCommand } from '../rules/commands.js';
import { revive } from '../rules/failure.js';
import type { Task as HandlerTask } from '../rules/handlers.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import { describeThrown } from '../rules/thrown.js';
import type { Layer } from '../state/layers.js';
import { decodeRow, encodeRow } from '../store/codec.js';
import type { HistoryQuery } from '../views/history.js';

// All of this is stored by Restate, in journals and queued messages, so it is part of the format.

export const DEFAULT_NAME = 'waitstate';
export const serviceName: OptionRule<string> = rule(
  'letters, digits, "-" and "_", starting with a letter',
  (value) => typeof value === 'string' && /^[a-z][\w-]{0,63}$/i.test(value),
);

/** The virtual object that is a run, and the service that runs handlers. */
export const runsService = (name: string): string => `${name}-runs`;
export const handlersService = (name: string): string => `${name}-handlers`;

// The prefix keeps an id such as ".." from being read as part of a URL's path.
const KEY_PREFIX = 'run:';
export const keyOf = (id: string): string => KEY_PREFIX + id;
export const idOf = (key: string): string => key.slice(KEY_PREFIX.length);

export const CONTENT_TYPE = 'application/octet-stream';
const FORMAT = 'waitstate/1';
export const encode = (value: unknown): Uint8Array => encodeRow(FORMAT, value);
export const decode = <Value>(bytes: Uint8Array): Value => decodeRow(FORMAT, bytes) as Value;

/** Restate refuses a message of more than 32 MiB, so a value that may be larger travels in pieces of this size. */
export const PIECE_BYTES = 8 * 1024 * 1024;

/** A run's record and state, as its waiters keep them. Only a completed run sends its state. */
export interface Replica {
  readonly fields: readonly unknown[];
  readonly inherited: Layer | undefined;
}

export interface News {
  readonly from: string;
  /** Which of the waiter's waits asked. */
  readonly wait: number;
  /** Undefined while no run has the id. */
  readonly replica: Replica | undefined;
  readonly isReply: boolean;
  /** A rerun has taken back a finish that seemed final. The run has forgotten its watchers, who are to ask again. */
  readonly isReopened?: boolean;
}

export interface Start {
  readonly type: 'start';
  readonly parentId: string;
  readonly workflow: string;
  readonly version: number;
  /** For a worker that lacks the workflow. */
  readonly firstStep?: StepPlan | undefined;
  readonly deadlineMs?: number | undefined;
  readonly inherited: Layer;
  readonly input: Layer;
  readonly literals: LiteralIds;
  /** Set when the parent goes straight on to wait for it. */
  readonly wait: number | undefined;
  /** How many parents in a row are waiting to hear that their children exist. Zero if its own is not. */
  readonly depth: number;
}

/** A handler's result, or why there is none. Undefined if it was interrupted, which spends no attempt. */
export type TaskEnding =
  | { readonly value: unknown }
  | {
      readonly setback: Setback;
      readonly nested?: string | undefined;
      /** The handler has an undo, and may have acted. A `late` message is to say whether it did. */
      readonly isFollowed?: boolean;
    }
  | undefined;

/** With what the run has had to ask of others for it. */
export type Command = RunCommand & {
  /** For a fork, which goes to the new run. */
  readonly seed?: Answer<Seed>;
  /** For a retry: the children that were cancelled with the run. */
  readonly cancelledChildren?: ReadonlyMap<string, number>;
};

export type Message =
  | Command
  | Start
  | { readonly type: 'watch'; readonly waiter: string; readonly wait: number; readonly isAgain?: boolean }
  | { readonly type: 'unwatch'; readonly waiter: string }
  | { readonly type: 'news'; readonly news: readonly News[] }
  | { readonly type: 'abandon'; readonly waiter: string; readonly unlessAwaited: boolean }
  | { readonly type: 'ended'; readonly token: number; readonly ending: TaskEnding }
  | { readonly type: 'late'; readonly token: number; readonly ending: LateEnding | 'lost' }
  | { readonly type: 'wake'; readonly at: number }
  | { readonly type: 'continue' }
  | { readonly type: 'check'; readonly delayMs: number }
  /** The invocation that had this task has ended. */
  | { readonly type: 'gone'; readonly token: number }
  | { readonly type: 'await'; readonly awakeable: string };

/** One attempt of a handler, with all that any worker needs to run it. */
export interface Task extends HandlerTask {
  readonly id: string;
  readonly nonce: string;
  readonly workflow: string;
  readonly version: number;
  /** Never repeats within a run. */
  readonly token: number;
}

export interface Reply {
  readonly answer: Answer;
  /** Set if the run finished within this invocation. */
  readonly result: Answer | undefined;
  readonly news: News | undefined;
}

export type Query =
  | { readonly type: 'status' | 'timeline' | 'outline' | 'isCancelled' }
  | { readonly type: 'history'; readonly options: HistoryQuery }
  | { readonly type: 'seed'; readonly command: ForkCommand };

export type Read = Query & { readonly piece: number };

export type Answer<Value = unknown> =
  | { readonly value: Value }
  | { readonly error: { readonly code: ErrorCode; readonly message: string } & Record<string, unknown> };

/** How long one request for a result stays open before the client asks again. */
export const RESULT_POLL_MS = 50_000;

export function answerOf<Value>(outcome: Value | WaitstateError): Answer<Value> {
  if (!(outcome instanceof WaitstateError)) return { value: outcome };
  const { name: _name, code, message, cause, ...details } = outcome;
  return { error: { ...details, code, message, cause: cause === undefined ? cause : describeThrown(cause) } };
}

export function unwrap<Value>(answer: Answer<Value>): Value {
  if ('value' in answer) return answer.value;
  const { code, message, cause, ...details } = answer.error;
  throw new WaitstateError(code, message, { ...details, cause: cause && revive(cause as ThrownError) });
}
