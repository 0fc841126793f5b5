import type { Gate, Mode } from '../../../machines/plan.js';
import type { Duration } from '../../contract/duration.js';
import type { IdLike, RunId } from '../../contract/ids.js';
import type { AnyWorkflow, InputOf, StateOf } from '../../contract/workflow.js';
import type { HandlerContext, Schema } from '../definition.js';
import type { Backoff, BondOption, OnTimeout } from './options.js';
import type { Decision, Match, Received } from './signal.js';
import type { Ids, ResultOfRuns, Settled } from './wait.js';

export interface ScriptOptions {
  /** The workflows that it starts, to be registered with it. A function that returns them can name one that is defined later. */
  // To check any other return type, the compiler would need the type of a workflow that it is still inferring.
  children?: readonly AnyWorkflow[] | (() => void);
}

interface UndoOption<Value> {
  /** Undoes the call, once it has succeeded, if the run is cancelled. */
  compensate?: (value: Value, context: HandlerContext) => unknown;
}

interface ArgsOption {
  /** Any value that tells this call's work from that of others with its name, such as a customer's id. Replays compare it. */
  args?: unknown;
}

interface StepCallOptions<Value> extends UndoOption<Value>, ArgsOption {
  maxAttempts?: number;
  backoff?: Duration | Backoff;
  /** Aborts an attempt that takes longer, and fails it with `step_timeout`. */
  timeout?: Duration;
  queue?: string;
  /** Whom the work is for, such as a tenant. */
  queueKey?: string;
}

interface WaitCallOptions<Late> {
  /** Rejects with `wait_timeout` after this long, counted across restarts. */
  timeout?: Duration;
  /** With `'continue'`, a wait that times out resolves to what it has so far. */
  onTimeout?: Late;
  /** Withdraws the wait, which then rejects with `aborted`. */
  signal?: AbortSignal;
}

interface ChildCallOptions<Late, Result, Selected> extends WaitCallOptions<Late> {
  /** Saves only this of each result. */
  select?: (result: Result) => Selected;
  /** When the wait resolves, cancels the unfinished runs that no other run waits for. */
  cancelRemaining?: boolean;
}

interface RunsCallOptions<M, Late, Result, Selected> extends ChildCallOptions<Late, Result, Selected> {
  mode?: M;
  quorum?: number;
  ifMissing?: 'fail' | 'wait';
}

interface DataCallOptions<Late, S> extends WaitCallOptions<Late> {
  /** Checks the data when it is sent. */
  schema?: S;
}

type Child = AnyWorkflow | string;
type InputFor<C> = C extends AnyWorkflow ? InputOf<C> : object;
type IdOf<C> = C extends AnyWorkflow ? RunId<StateOf<C>> : string;
type Chosen<Result, Selected> = [Selected] extends [never] ? Result : Selected;
type Entry<Value, M> = M extends 'settled' ? Settled<Value> : Value;
type IfLate<Late> = Late extends 'continue' ? undefined : never;
type DataOf<S extends Schema> = NonNullable<S['~standard']['types']>['output'];

type Results<Given, M, Late, Selected> = Given extends readonly unknown[]
  ? Record<string, Entry<Chosen<ResultOfRuns<Given>, Selected>, M>>
  : [M, Late] extends ['all' | 'settled', 'fail']
    ? { -readonly [Name in keyof Given]: Entry<Chosen<ResultOfRuns<Given[Name]>, Selected>, M> }
    : { -readonly [Name in keyof Given]?: Entry<Chosen<ResultOfRuns<Given[Name]>, Selected>, M> };

type GateCall<Kind extends Gate> = <Late extends OnTimeout = 'fail', S extends Schema = Schema>(
  name: string,
  options?: DataCallOptions<Late, S> & {
    /** What the person is being asked. `status` shows it. */
    prompt?: unknown;
  },
) => Promise<(Kind extends 'decision' ? Decision<DataOf<S>> : Received<DataOf<S>, Late>) | IfLate<Late>>;

/** A script's durable calls. Each is known by its name and by how many of that name came before it. */
export interface ScriptRun {
  /** The run's id. */
  readonly id: string;
  /** Aborted when the script has ended, or its run is cancelled or fails. Never when it merely parks. */
  readonly signal: AbortSignal;

  /** Runs a handler at least once, and saves its value. I/O, clocks and randomness belong in here. */
  step<Value>(
    name: string,
    handler: (context: HandlerContext) => Value,
    options?: StepCallOptions<NoInfer<Awaited<Value>>>,
  ): Promise<Awaited<Value>>;

  /** False in a run that had passed this point before the call was deployed, and otherwise true, for good. */
  patched(name: string): Promise<boolean>;

  delay(name: string, until: Duration | Date, options?: { signal?: AbortSignal }): Promise<void>;

  startWorkflow<C extends Child>(
    name: string,
    child: C,
    input: NoInfer<InputFor<C>>,
    options?: BondOption & ArgsOption,
  ): Promise<IdOf<C>>;

  /** Starts all or none. */
  startWorkflows<C extends Child>(
    name: string,
    child: C,
    inputs: readonly NoInfer<InputFor<C>>[],
    options?: BondOption & ArgsOption,
  ): Promise<IdOf<C>[]>;

  /** Starts a child and waits for it. Cancelling this run cancels it. */
  runWorkflow<C extends Child, Late extends OnTimeout = 'fail', Selected = never>(
    name: string,
    child: C,
    input: NoInfer<InputFor<C>>,
    options?: ChildCallOptions<Late, NoInfer<ResultOfRuns<IdOf<C>>>, Selected> &
      BondOption &
      ArgsOption &
      UndoOption<NoInfer<Chosen<ResultOfRuns<IdOf<C>>, Selected> | IfLate<Late>>>,
  ): Promise<Chosen<ResultOfRuns<IdOf<C>>, Selected> | IfLate<Late>>;

  waitForWorkflow<
    Id extends IdLike,
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    name: string,
    id: Id,
    options?: RunsCallOptions<M, Late, NoInfer<ResultOfRuns<Id>>, Selected>,
  ): Promise<Entry<Chosen<ResultOfRuns<Id>, Selected>, M> | IfLate<Late>>;

  /** Gives the results by run id, or by name for `{ name: id }`. */
  waitForWorkflows<
    Given extends Ids | Record<string, IdLike>,
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    name: string,
    ids: Given,
    options?: RunsCallOptions<M, Late, NoInfer<ResultOfRuns<Given>>, Selected>,
  ): Promise<Results<Given, M, Late, Selected>>;

  /** Gives the data of the next signal of that name. */
  waitForSignal<Late extends OnTimeout = 'fail', S extends Schema = Schema>(
    name: string,
    options?: DataCallOptions<Late, S> & {
      /** Takes only a signal whose data contains this. */
      match?: NoInfer<Match<DataOf<S>>>;
    },
  ): Promise<Received<DataOf<S>, Late> | IfLate<Late>>;

  /** `reject` makes it reject with `rejected`. */
  readonly waitForApproval: GateCall<'approval'>;
  readonly waitForInput: GateCall<'input'>;
  readonly waitForDecision: GateCall<'decision'>;
}
