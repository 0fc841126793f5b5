import type { Mode, Timed } from '../../../machines/plan.js';
import type { Duration } from '../../contract/duration.js';
import type { Limits } from '../../contract/limits.js';
import type { HandlerContext } from '../definition.js';

/** The delay before attempt n + 1 is `initial * factor ** (n - 1)`, up to `max`. */
export interface Backoff {
  /** Default 1 s. */
  initial?: Duration;
  /** Default 2. */
  factor?: number;
  /** Default 1 hour. */
  max?: Duration;
  /** Randomises each delay, so that runs that failed together do not retry together. Default true. */
  jitter?: boolean;
}

/** On a step, each of these replaces the workflow's option of the same name. */
interface AttemptOptions {
  /** Counts the first attempt, and may be `Infinity`. Default 3. */
  maxAttempts?: number;
  /** A duration is a fixed delay without jitter. Default: exponential from 1 s, with jitter. */
  backoff?: Duration | Backoff;
}

interface UndoOption<After> {
  /** Undoes the step, once it has succeeded, if the run is cancelled. Sees the state just after the step. */
  compensate?: (state: After, context: HandlerContext) => unknown;
}

interface RunningOptions<State, After> extends AttemptOptions, UndoOption<After> {
  /** Aborts an attempt that takes longer, and fails it with `step_timeout`. */
  timeout?: Duration;
  /** One of the engine's `queues`, whose limits each attempt waits for. */
  queue?: string;
  /** Whom the work is for, such as a tenant. Keys take turns in the queue, and each has its `perKey` limits. */
  queueKey?: (state: State) => string;
}

export interface StepOptions<After = unknown, Branch = string, State = unknown>
  extends RunningOptions<State, After> {
  /** The steps that the handler may name in `jumpTo`. */
  branches?: readonly Branch[];
}

/** `Start` is the state that a run begins with. */
export interface WorkflowOptions<Start = unknown> extends AttemptOptions {
  /** Raise it for a change that unfinished runs cannot resume into. Default 1. */
  version?: number;
  /** Replaces the engine's limits for this workflow's runs. */
  limits?: Limits;
  /** Fails a run with `deadline_exceeded` this long after its dispatch, also while it is parked. */
  deadline?: Duration;
  /** Runs the steps' `compensate` handlers after a failure too. Default false. */
  compensateOnFailure?: boolean;
  /** With false, runs keep no value that a step replaces and no consumed signal, so most reruns need `input`. */
  history?: boolean;
  /** Runs after a cancelled run's undos. Keys that steps have added are `unknown` here. */
  onCancel?: (state: Start & Record<string, unknown>, context: HandlerContext) => unknown;
}

export interface NameOption {
  /** A restored run resumes at the step of the same name. Default `<method>:<key>`. */
  name?: string;
}

export interface ModeOptions<State, M> {
  /** How many must succeed: `'all'` (default), `'any'` one, or a `'quorum'`. `'settled'` awaits every outcome. */
  mode?: M;
  /** Required by mode `'quorum'`, and refused without it. */
  quorum?: number | ((state: State) => number);
}

export type OnTimeout = Timed['onTimeout'];

export interface ParkOptions<Key, Late> extends NameOption {
  /** The state key for the result. */
  resultKey?: Key;
  /** Fails the run with `wait_timeout` after this long, counted across restarts. */
  timeout?: Duration;
  /** With `'continue'`, a wait that times out goes on with the results so far. Default `'fail'`. */
  onTimeout?: Late;
}

interface CancelOption {
  /** When the run continues, cancels the unfinished runs that no other run waits for. Default false. */
  cancelRemaining?: boolean;
}

export interface BondOption {
  /** Cancels the children when this run fails or is cancelled, unless another run waits for them. Default false. */
  cancelWithParent?: boolean;
}

interface SelectOption<Result, Selected> {
  /** Stores only this of each result. Limits apply to what it gives. */
  select?: (result: Result) => Selected;
}

export interface WaitOptions<State, Key, M, Late, Result, Selected>
  extends ParkOptions<Key, Late>,
    ModeOptions<State, M>,
    SelectOption<Result, Selected>,
    CancelOption {
  /** With `'wait'`, an id that no run has counts as unfinished. Default `'fail'`. */
  ifMissing?: 'fail' | 'wait';
}

export interface ChildOptions<
  State = never,
  Input = object,
  After = never,
  Key = string,
  Late = OnTimeout,
  Result = never,
  Selected = unknown,
> extends ParkOptions<Key, Late>,
    SelectOption<Result, Selected>,
    CancelOption,
    BondOption,
    UndoOption<After> {
  /** Builds the child's input. By default it starts from this run's public state. */
  input?: (state: State) => Input;
}

export interface ParallelOptions<State, After> extends NameOption, RunningOptions<State, After> {}

export interface LoopOptions extends NameOption {
  /** Passes in all, the first included. Wanting one more fails the run with `limit_exceeded`. */
  maxIterations?: number;
}

export interface ForEachOptions<State, After, Key>
  extends NameOption,
    ModeOptions<State, Mode>,
    RunningOptions<State, After> {
  /** Default `results`. */
  resultKey?: Key;
  /** Items running at once. By default only the engine's limit applies. */
  concurrency?: number;
}

export interface StartOptions<
  State = never,
  Item = never,
  Input = object,
  Key = string,
  Group = string,
  PayloadKey = string,
  Inherits = boolean,
> extends NameOption,
    BondOption {
  /** Where the ids go, in item order. Default `startedWorkflowIds`; for agents, `agentWorkflowIds`. */
  resultKey?: Key;
  /** Records the ids outside the state, for a later wait on this group. Steps may share one. */
  groupKey?: Group;
  /** The child's key for an item that is not a plain object. Default `item`; for agents, `agentTask`. */
  payloadKey?: PayloadKey;
  /** The child starts from this run's public state, less the items and `resultKey`. Default true. */
  inheritState?: Inherits;
  /** Builds each child's input instead. The child gets nothing else but `startItemIndex`. */
  input?: (item: Item, state: State) => Input;
}
