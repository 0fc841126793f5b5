import type { InspectionEvent, Observer } from 'xstate';
import type { Mode } from '../../machines/plan.js';
import type { Codec } from './codec.js';
import type { DispatchManyCall } from './dispatch-many.js';
import type { Duration } from './duration.js';
import type { RunError, WaitstateError } from './errors.js';
import type { RunEvent, RunEventType } from './events.js';
import type { BulkOptions, BulkResult, CancelOptions, RunFilter, WaitType } from './finding.js';
import type { IdLike, RunId } from './ids.js';
import type { EngineStats, Explanation, StoreStats, TimelineEvent } from './insight.js';
import type { Limits } from './limits.js';
import type { ForkOptions, HistoryEntry, HistoryOptions, RerunOptions, RerunResult } from './rerun.js';
import type { ScheduleCalls, ScheduleOptions } from './schedules.js';
import type { RunStatus } from './statuses.js';
import type { StreamEvent, StreamOptions } from './stream.js';
import type { AnyWorkflow, InputOf, WorkflowId } from './workflow.js';

export interface RunSummary {
  id: string;
  workflow: string;
  version: number;
  status: RunStatus;
  /** The step it is at, or stopped at. Absent once completed. */
  step?: string;
  createdAt: Date;
  updatedAt: Date;
  /** When it completed, failed or was cancelled. */
  finishedAt?: Date;
  /** What it is waiting for. In a script, by its oldest open wait. */
  waitType?: WaitType;
  /** The run that started this one. */
  parentId?: string;
  tags?: Record<string, string>;
  /** The run that this one is a fork of. */
  forkedFrom?: string;
  error?: RunError;
  blockedReason?: string;
  /** How many of its undos gave up, if any did. `status` lists them in `compensationErrors`. */
  failedUndos?: number;
  /** When it moves on by itself: a delay ends, a wait times out, or the next attempt is due. */
  wakeAt?: Date;
  deadlineAt?: Date;
}

/** Run ids, or for a signal wait, signal names. */
export interface WaitDetails {
  matched: string[];
  remaining: string[];
  /** Failed or cancelled. */
  failed: string[];
  missing: string[];
  /** Those whose records cannot be read. Absent if there are none. */
  damaged?: string[];
  /** Only in `quorum` mode. */
  quorum?: number;
  /** For a wait on a group. */
  groupKey?: string;
  /** For a signal wait with a `correlationKey`: what a signal's data must hold under it. */
  correlation?: { key: string; value: unknown };
}

export interface WaitFields {
  waitType?: WaitType;
  waitMode?: Mode;
  waitingFor?: string[];
  waitDetails?: WaitDetails;
  /** At a gate: names this opening of it, for an answer to pass. */
  gateId?: string;
  /** At a gate: what the person is being asked. */
  prompt?: unknown;
}

/** An open wait of a script. A delay has no `waitType`. */
export interface OpenWait extends WaitFields {
  name: string;
  /** When it wakes, or times out. */
  wakeAt?: Date;
}

export interface RunDetails<State = Record<string, unknown>> extends RunSummary, WaitFields {
  /** The public state so far. */
  state: Partial<State>;
  /** In a script: its open waits, oldest first. The other wait fields describe the first. */
  waits?: OpenWait[];
  /** The undos that gave up, in the order they ran. */
  compensationErrors?: RunError[];
  /** How many signals it holds of each name, if any, that no wait has consumed. Also once it has finished. */
  unconsumedSignals?: Record<string, number>;
}

export interface DispatchOptions {
  /** Makes the dispatch idempotent: a second one with this id starts nothing. With another input, it is `id_conflict`. */
  id?: IdLike;
  /** Accepts a run of this workflow that has the id, whatever its input. */
  ifExists?: 'ignore';
  /** Higher goes first when handlers wait for a slot or a queue. Children inherit it. Default 0. */
  priority?: number;
  /** Up to 32 pairs of text, to find the run by. Children inherit them. */
  tags?: Readonly<Record<string, string>>;
}

export interface SignalOptions {
  /** A second signal of that name, or a second answer, to this run with the same key does nothing, and resolves. */
  idempotencyKey?: string;
}

export interface AnswerOptions extends SignalOptions {
  /** Rejects with `not_waiting` unless the run is at the gate with this name. */
  step?: string;
  /** The same, for the opening of a gate that `status` gave this id for. A stale form cannot answer a later pass. */
  gateId?: string;
}

interface QueueLimits {
  /** Handlers running at once. */
  concurrency?: number;
  /** At most `limit` handlers start in any span of length `per`. */
  rateLimit?: { limit: number; per: Duration };
}

export interface QueueOptions extends QueueLimits {
  /** Limits for each value of its steps' `queueKey`, within the queue's own. */
  perKey?: QueueLimits;
}

export interface ResultOptions {
  /** Rejects with `timeout` after this long. The run goes on. */
  timeout?: Duration;
  /** Rejects with `aborted`. The run goes on. */
  signal?: AbortSignal;
}

export interface ListOptions extends RunFilter {
  /** Default 100. */
  limit?: number;
  /** The `cursor` of the page before. */
  cursor?: string;
}

export interface RunPage {
  runs: RunSummary[];
  /** Undefined on the last page. */
  cursor: string | undefined;
  /** The ids of runs that belong on this page, but whose records cannot be read. Absent if there are none. */
  damaged?: string[];
}

export interface RetryOptions {
  /** First retries the failed runs upstream of this one. */
  dependencies?: boolean;
  /** Also retries the runs downstream that failed because of it. */
  dependents?: boolean;
}

type DispatchArguments<Input> =
  Record<never, never> extends Input
    ? [input?: Input, options?: DispatchOptions]
    : [input: Input, options?: DispatchOptions];

/** Any value. The compiler learns its keys. */
type Data<Keys extends PropertyKey> = { [Key in Keys]?: unknown } | NonNullable<unknown> | null | undefined;

/** Data with no keys but those of the options is most likely those, in the wrong place, unless options follow it. */
type OptionsAfter<Keys, Options> = [Keys] extends [never]
  ? [options?: Options]
  : [Keys] extends [keyof Options]
    ? [optionsComeAfterTheData: Options]
    : [options?: Options];

/** The calls that steer and read runs. Whatever one returns is on disk. */
export interface Client {
  /** Starts the highest registered version of the workflow with this name. */
  dispatch(workflow: string, input?: object, options?: DispatchOptions): Promise<string>;
  // Last, because the compiler explains a mismatch by the last overload.
  dispatch<W extends AnyWorkflow>(
    workflow: W,
    ...rest: DispatchArguments<InputOf<W>>
  ): Promise<WorkflowId<W>>;
  /** The public state once the run has completed. Rejects with the run's error code, or `cancelled`. */
  result<State>(id: RunId<State>, options?: ResultOptions): Promise<State>;
  result(id: IdLike, options?: ResultOptions): Promise<Record<string, unknown>>;
  /** Undefined for an id that no run has. */
  status<State>(id: RunId<State>): Promise<RunDetails<State> | undefined>;
  status(id: IdLike): Promise<RunDetails | undefined>;
  /** Newest first. */
  list(options?: ListOptions): Promise<RunPage>;
  /** Follows waits down to what holds the run up, or made it fail. */
  explain(id: IdLike): Promise<Explanation>;
  /** The run's last 1,000 events, oldest first. */
  timeline(id: IdLike): Promise<TimelineEvent[]>;
  /** Aborts the running handler's signal and discards its late result. */
  cancel(id: IdLike): Promise<void>;
  /** Sends a failed run back into the step that failed, with fresh attempts. */
  retry(id: IdLike, options?: RetryOptions): Promise<void>;
  /** Kept until a step of the run consumes it. */
  signal<Keys extends PropertyKey = never>(
    id: IdLike,
    name: string,
    data?: Data<Keys>,
    ...rest: OptionsAfter<Keys, SignalOptions>
  ): Promise<void>;
  /** Answers `waitForApproval` or `waitForDecision`. Options come third: `approve(id, undefined, { step })`. */
  approve<Keys extends PropertyKey = never>(
    id: IdLike,
    data?: Data<Keys>,
    ...rest: OptionsAfter<Keys, AnswerOptions>
  ): Promise<void>;
  /** Fails a run at `waitForApproval`, or answers `waitForDecision`. */
  reject<Keys extends PropertyKey = never>(
    id: IdLike,
    data?: Data<Keys>,
    ...rest: OptionsAfter<Keys, AnswerOptions>
  ): Promise<void>;
  /** Answers `waitForInput`. */
  submitInput<Keys extends PropertyKey = never>(
    id: IdLike,
    data?: Data<Keys>,
    ...rest: OptionsAfter<Keys, AnswerOptions>
  ): Promise<void>;
  /** A running handler may finish, and a wait may be decided, but nothing new starts. */
  pause(id: IdLike): Promise<void>;
  resume(id: IdLike): Promise<void>;
}

/** Every call that a host offers. Unlike `Client`, it grows from release to release, so do not implement it. */
export interface FullClient extends Client, DispatchManyCall, ScheduleCalls {
  /** Aborts the running handler's signal and discards its late result. */
  cancel(id: IdLike, options?: CancelOptions): Promise<void>;
  /** Retries the failed runs among those that match at the call, each after those that it waits for. */
  retryMany(filter: RunFilter, options?: RetryOptions & BulkOptions): Promise<BulkResult>;
  /** Reruns the finished runs among those that match at the call, each after those that it waited for. */
  rerunMany(
    filter: RunFilter,
    options?: Omit<RerunOptions, 'idempotencyKey' | 'interrupt'>,
  ): Promise<BulkResult>;
  /** Cancels the unfinished runs among those that match at the call. */
  cancelMany(filter: RunFilter, options?: CancelOptions & BulkOptions): Promise<BulkResult>;
  /** No more of the queue's handlers start until `resumeQueue`, across restarts. Those that are running finish. */
  pauseQueue(name: string): Promise<void>;
  resumeQueue(name: string): Promise<void>;
  /** Gives up on a failed run, and runs its undos. It cannot be retried then. Also tries a run's listed undos again. */
  compensate(id: IdLike): Promise<void>;
  /** Sends a finished run back to a step, under the same id. Gives the runs that it sent back. */
  rerun(id: IdLike, options?: RerunOptions): Promise<RerunResult>;
  /** Starts a new run from a step of this one, which is untouched. */
  fork<State>(id: RunId<State>, options?: ForkOptions): Promise<RunId<State>>;
  fork(id: IdLike, options?: ForkOptions): Promise<string>;
  /** The last visit to each step, oldest first. */
  history(id: IdLike, options?: HistoryOptions): Promise<HistoryEntry[]>;
  /** What the run's handlers emit, once it is saved. Follows the run, and ends when it has finished. */
  stream(id: IdLike, options?: StreamOptions): AsyncIterableIterator<StreamEvent>;
}

export interface CloseOptions {
  /** How long running handlers may go on before they are aborted. Default 10 s. */
  timeout?: Duration;
}

export interface PruneOptions {
  /** How long ago a run must have finished. */
  olderThan: Duration;
}

/** A client of one store on this machine. */
export interface StoreClient extends FullClient, AsyncDisposable {
  /** Copies the store into a new or empty directory, which `openEngine` then accepts. */
  backup(directory: string): Promise<void>;
  stats(): Promise<StoreStats>;
  close(): Promise<void>;
}

/** Past either, a new call rejects at once with `limit_exceeded`, and does nothing. */
export interface PendingLimits {
  /** Calls that have yet to settle. Those of `result` are counted apart. Default 120,000. */
  maxPendingCalls?: number;
  /** The size of their inputs and data. Default 128 MiB. */
  maxPendingBytes?: number;
}

export interface ConnectOptions extends PendingLimits {
  /** The store's directory. */
  path: string;
  /** `'wait'` waits for the owner to create the store. The default rejects with `store_missing`. */
  whenMissing?: 'reject' | 'wait';
  /** Without its codec, a value reads as `{ $codec, value }`. */
  codecs?: readonly Codec[];
}

/**
 * The engine's calls, from a process that does not own the store. A command resolves once the owner has applied
 * it. With no owner it resolves once it is on disk, and is applied at the next open.
 */
export interface Connection extends StoreClient {
  /** With no owner, it holds the store for as long as it takes. No run moves. */
  prune(options: PruneOptions): Promise<{ pruned: number }>;
}

export interface Engine extends StoreClient {
  stats(): Promise<EngineStats>;
  /** Adds or replaces a definition, and its children. Runs that were blocked on it resume. */
  register(workflow: AnyWorkflow): Promise<void>;
  /** Commits every change so far, and resolves when it is on disk. */
  snapshot(): Promise<void>;
  /** Deletes finished runs, except those that a kept unfinished or failed run may still need. */
  prune(options: PruneOptions): Promise<{ pruned: number }>;
  /** Not cancellation: steps that it interrupts run at the next open, with no attempt spent. */
  close(options?: CloseOptions): Promise<void>;
  /** Reports an event once it is on disk. Returns a function that removes the listener. */
  on(event: RunEventType, listener: (event: RunEvent) => void): () => void;
  /** Reports the store failure that stopped the engine. */
  on(event: 'error', listener: (error: WaitstateError) => void): () => void;
}

export interface EngineOptions extends PendingLimits {
  /** The store's directory. Created if it does not exist. */
  path: string;
  /** Every definition that has unfinished runs in the store. Children come with their parents. */
  workflows?: readonly AnyWorkflow[];
  /** Handlers running at once. Default 1,000. */
  concurrency?: number;
  /** Limits shared by the steps, of any workflow, that name the queue. */
  queues?: Readonly<Record<string, QueueOptions>>;
  /** Start runs at set times. One that is left out stops, and deletes nothing. */
  schedules?: Readonly<Record<string, ScheduleOptions>>;
  /** `'step'` (default) starts a handler only when all that led to it is on disk. */
  durability?: 'step' | 'periodic';
  /** The longest that a change waits for a commit. Default 100 ms. */
  snapshotInterval?: Duration;
  limits?: Limits;
  /** Let state hold the instances of more classes. */
  codecs?: readonly Codec[];
  /** Crashes in a row that one step may be interrupted by before it fails with `crash_loop`. Default 100. */
  maxRecoveries?: number;
  /** Prunes runs this long after they finish. By default they are kept. */
  retention?: Duration;
  /** `'wait'` takes the store over when its owner exits. The default rejects with `store_locked`. */
  whenLocked?: 'reject' | 'wait';
  /** Gives the engine that this process has open on the path with this flag, after registering `workflows` with it. */
  shared?: boolean;
  /** The most parked runs to keep in memory. The rest come back from the store when woken. By default only their bytes are bounded. */
  workingSet?: number;
  /** Bounds the state in memory: half for parked runs, and half for those with handlers running. Default 64 MiB. */
  workingSetBytes?: number;
  /** An XState inspection observer. It sees the supervisor, each run, and the messages between them. */
  inspect?: Observer<InspectionEvent> | ((event: InspectionEvent) => void);
  /** What `openTelemetry()` of `waitstate/otel` returns. */
  tracing?: { readonly [Symbol.toStringTag]: 'Tracing' };
}
