import type { Gate, Mode } from '../../machines/plan.js';
import type { Duration } from '../contract/duration.js';
import type { IdLike, RunId } from '../contract/ids.js';
import type { AnyWorkflow, PublicState, StateOf, types } from '../contract/workflow.js';
import type { HandlerContext, ItemContext, Schema } from './definition.js';
import type { InputOfChild } from './types/children.js';
import type { Items } from './types/for-each.js';
import type { IfGeneric } from './types/generic.js';
import type { Branches, JumpCheck, NoJumps, ReturnAdvice, Returnable } from './types/handler.js';
import type { Inferred } from './types/inferred.js';
import type {
  ChildOptions,
  ForEachOptions,
  LoopOptions,
  NameOption,
  OnTimeout,
  ParallelOptions,
  StartOptions,
  StepOptions,
  WaitOptions,
} from './types/options.js';
import type { ScriptOptions, ScriptRun } from './types/script.js';
import type { GateOptions, PromptOption, SignalMode, SignalWaitOptions } from './types/signal.js';
import type { BuiltInput, RunCheck, StartCheck } from './types/start.js';
import type { KeyHolding } from './types/state.js';
import type { GroupIds, GroupKey, Ids, ResultOfRuns } from './types/wait.js';

export type { ForEachResult } from './types/for-each.js';
export type { Inferred } from './types/inferred.js';
export type { Backoff, StepOptions, WorkflowOptions } from './types/options.js';
export type { ScriptRun } from './types/script.js';
export type { Decision } from './types/signal.js';
export type { Settled } from './types/wait.js';

/**
 * An immutable definition; each method returns a new one with a step added. `State` is what the next step
 * sees, private keys included, and `Groups` are those started so far.
 */
// Declared invariant, which spares the compiler from measuring it through every method.
export interface Workflow<in out Input extends object, in out State = Input, in out Groups = never>
  extends AnyWorkflow {
  readonly [types]: { readonly input: Input; readonly state: State };

  /** Types an id that came from outside, such as a URL. Throws `invalid_id`; does not look for the run. */
  id(text: IdLike): RunId<PublicState<State>>;

  /** Runs a handler at least once, and merges the patch it returns shallowly into the state. */
  step<Returned extends Returnable<ReturnAdvice>, Branch extends string = never>(
    name: string,
    handler: ((state: State, context: HandlerContext) => Returned) &
      NoInfer<JumpCheck<Awaited<Returned>, Branch>>,
    options?: StepOptions<NoInfer<Inferred<State, 'step', [Awaited<Returned>]>>, Branch, State>,
  ): Workflow<Input, Inferred<State, 'step', [Awaited<Returned>]>, Groups>;

  /** Runs plain code whose calls to `run` are durable, and merges the patch it returns. It may run again from its top. */
  script<Returned extends Returnable<ReturnAdvice>>(
    name: string,
    script: ((state: State, run: ScriptRun) => Returned) & NoInfer<JumpCheck<Awaited<Returned>, never>>,
    options?: ScriptOptions,
  ): Workflow<Input, Inferred<State, 'step', [Awaited<Returned>]>, Groups>;

  /** Runs the handlers at once, and merges their patches in the order written. */
  parallel<Handlers extends Branches<State>>(
    handlers: Handlers & NoInfer<NoJumps<Handlers>>,
    options?: ParallelOptions<State, NoInfer<Inferred<State, 'someBranches', [Handlers]>>>,
  ): Workflow<Input, Inferred<State, 'parallel', [Handlers]>, Groups>;

  /** Runs a handler for each item, inside this run. An item that succeeded never runs again. */
  forEach<ItemsKey extends KeyHolding<State, Items>, Output, Key extends string = 'results'>(
    itemsKey: ItemsKey,
    handler: (
      item: Inferred<State, 'item', [ItemsKey]>,
      state: State,
      context: HandlerContext & ItemContext,
    ) => Output,
    options?: ForEachOptions<State, NoInfer<Inferred<State, 'forEach', [ItemsKey, Output, Key]>>, Key>,
  ): Workflow<Input, Inferred<State, 'forEach', [ItemsKey, Output, Key]>, Groups>;

  /** Starts one independent run of `child` for each item, all or none, and goes straight on. */
  readonly startWorkflows: StartMethod<Input, State, Groups, 'startedWorkflowIds', 'item'>;

  /** `startWorkflows` with the ids in `agentWorkflowIds`, and plain items in `agentTask`. */
  readonly startAgents: StartMethod<Input, State, Groups, 'agentWorkflowIds', 'agentTask'>;

  /** Starts one run of `child` and waits for it as `waitForWorkflow` does. Cancelling this run cancels it. */
  readonly runWorkflow: RunMethod<Input, State, Groups>;

  /**
   * Parks until one run completes. Its public state goes under `resultKey`, or else into the top level.
   * A bare string is always a state key: write a literal id as `{ id }`.
   */
  waitForWorkflow<
    Source extends KeyHolding<State, IdLike> | { id: IdLike } | ((state: State) => IdLike),
    Key extends string | undefined = undefined,
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    source: Source,
    options?: WaitOptions<State, Key, M, Late, NoInfer<Inferred<State, 'result', [Source]>>, Selected>,
  ): Workflow<Input, Inferred<State, 'waitForOne', [Source, Key, M, Late, Selected]>, Groups>;

  /**
   * Parks until the mode is met. The public states go under `resultKey` by run id, or else into the top
   * level in list order. With `(state) => ({ name: id })` they are keyed by those names.
   */
  waitForWorkflows<
    Source extends KeyHolding<State, Ids> | Ids | ((state: State) => Ids | Record<string, IdLike>),
    Key extends string | undefined = undefined,
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    source: Source,
    options?: WaitOptions<State, Key, M, Late, NoInfer<Inferred<State, 'result', [Source]>>, Selected>,
  ): Workflow<Input, Inferred<State, 'waitForMany', [Source, Key, M, Late, Selected]>, Groups>;

  /** `waitForWorkflows` on the runs that earlier steps started under `groupKey`. */
  waitForWorkflowGroup<
    Name extends GroupKey<Groups>,
    Key extends string | undefined = undefined,
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    groupKey: Name,
    options?: WaitOptions<State, Key, M, Late, NoInfer<ResultOfRuns<GroupIds<Groups, Name>>>, Selected>,
  ): Workflow<Input, Inferred<State, 'waitForGroup', [Groups, Name, Key, M, Late, Selected]>, Groups>;

  /** `waitForWorkflows('agentWorkflowIds')`, with `resultKey` defaulting to `agentResults`. */
  waitForAgents<
    Key extends string = 'agentResults',
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    this:
      | ([State] extends [{ agentWorkflowIds: Ids }]
          ? unknown
          : 'a workflow with agentWorkflowIds in its state')
      | IfGeneric<State, { readonly [types]: { readonly state: { agentWorkflowIds: Ids } } }>,
    options?: WaitOptions<State, Key, M, Late, Inferred<State, 'result', ['agentWorkflowIds']>, Selected>,
  ): Workflow<Input, Inferred<State, 'waitForMany', ['agentWorkflowIds', Key, M, Late, Selected]>, Groups>;

  /** `waitForWorkflowGroup`, with `resultKey` defaulting to `agentResults`. */
  waitForAgentGroup<
    Name extends GroupKey<Groups>,
    Key extends string = 'agentResults',
    M extends Mode = 'all',
    Late extends OnTimeout = 'fail',
    Selected = never,
  >(
    groupKey: Name,
    options?: WaitOptions<State, Key, M, Late, NoInfer<ResultOfRuns<GroupIds<Groups, Name>>>, Selected>,
  ): Workflow<Input, Inferred<State, 'waitForGroup', [Groups, Name, Key, M, Late, Selected]>, Groups>;

  /**
   * Parks until `signal(id, name, data)` is called. The data goes under `resultKey`. Without one, a plain
   * object is merged into the top level, and other data goes under the signal's name.
   */
  waitForSignal<
    Name extends string,
    Key extends string | undefined = undefined,
    Late extends OnTimeout = 'fail',
    S extends Schema = Schema,
  >(
    name: Name,
    options?: SignalWaitOptions<State, Key, SignalMode, Late, S>,
  ): Workflow<Input, Inferred<State, 'signal', [Name, DataOf<S>, Key, Late]>, Groups>;

  /** Parks until the mode is met. The data is keyed by signal name, under `resultKey` or else in the top level. */
  waitForSignals<
    const Names extends readonly string[],
    Key extends string | undefined = undefined,
    M extends SignalMode = 'all',
    Late extends OnTimeout = 'fail',
    S extends Schema = Schema,
  >(
    names: Names,
    options?: SignalWaitOptions<State, Key, M, Late, S>,
  ): Workflow<Input, Inferred<State, 'signals', [Names, DataOf<S>, Key, M, Late]>, Groups>;

  /** Parks until `approve`, whose data goes under `approval`. `reject` fails the run with `rejected`. */
  readonly waitForApproval: GateMethod<Input, State, Groups, 'approval'>;

  /** Parks until `submitInput`, whose data goes under `input`. */
  readonly waitForInput: GateMethod<Input, State, Groups, 'input'>;

  /** Parks until `approve` or `reject`, and goes on either way with `{ outcome, data }` under `decision`. */
  readonly waitForDecision: GateMethod<Input, State, Groups, 'decision'>;

  /** Sleeps for a duration, or until a date. The timer survives restarts. */
  delay(
    until: Duration | ((state: State) => Date | Duration),
    options?: NameOption,
  ): Workflow<Input, State, Groups>;

  /** Goes back to the earlier step named `step` unless the predicate is true. */
  repeatUntil(
    step: string,
    predicate: (state: State) => boolean,
    options?: LoopOptions,
  ): Workflow<Input, State, Groups>;

  /** Goes back to the earlier step named `step` if the predicate is true. */
  repeatWhile(
    step: string,
    predicate: (state: State) => boolean,
    options?: LoopOptions,
  ): Workflow<Input, State, Groups>;
}

// The next two are private to this file, so that a user's declarations spell them out and need no name for them.

/** `unknown` for a step without a schema. */
type DataOf<S extends Schema> = NonNullable<S['~standard']['types']>['output'];

/** The groups started so far are a union of these. */
type Group<Key, Child> = Key extends string
  ? { groupKey: Key; id: Child extends string ? string : RunId<StateOf<Child & AnyWorkflow>> }
  : never;

type GateMethod<Input extends object, State, Groups, Kind extends Gate> = <
  Key extends string = Kind,
  Late extends OnTimeout = 'fail',
  S extends Schema = Schema,
>(
  options?: GateOptions<Key, Late, S> & PromptOption<State>,
) => Workflow<Input, Inferred<State, 'gate', [Kind, DataOf<S>, Key, Late]>, Groups>;

type StartMethod<
  Input extends object,
  State,
  Groups,
  DefaultKey extends string,
  DefaultPayloadKey extends string,
> = <
  ItemsKey extends KeyHolding<State, Items>,
  Child extends AnyWorkflow | string,
  Key extends string = DefaultKey,
  Name extends string | undefined = undefined,
  PayloadKey extends string = DefaultPayloadKey,
  Inherits extends boolean = true,
  // Which options were written. Unlike the type of `input`, this is known before `child` is checked.
  Written extends keyof StartOptions = never,
>(
  itemsKey: ItemsKey,
  child: Child &
    NoInfer<
      'input' extends Written
        ? unknown
        : StartCheck<
            State,
            { itemsKey: ItemsKey; resultKey: Key; payloadKey: PayloadKey; inheritState: Inherits },
            InputOfChild<Child>
          >
    >,
  options?: StartOptions<
    State,
    Inferred<State, 'item', [ItemsKey]>,
    NoInfer<BuiltInput<InputOfChild<Child>>>,
    Key,
    Name,
    PayloadKey,
    Inherits
  > & {
    [Option in Written]?: unknown;
  },
) => Workflow<Input, Inferred<State, 'start', [Child, Key]>, Groups | Group<Name, Child>>;

type RunMethod<Input extends object, State, Groups> = <
  Child extends AnyWorkflow | string,
  Key extends string | undefined = undefined,
  Late extends OnTimeout = 'fail',
  Written extends keyof ChildOptions = never,
  Selected = never,
>(
  child: Child & NoInfer<'input' extends Written ? unknown : RunCheck<State, InputOfChild<Child>>>,
  options?: ChildOptions<
    State,
    NoInfer<InputOfChild<Child>>,
    NoInfer<Inferred<State, 'child', [Child, Key, Late, Selected]>>,
    Key,
    Late,
    NoInfer<Child extends string ? Record<string, unknown> : StateOf<Child & AnyWorkflow>>,
    Selected
  > & {
    [Option in Written]?: unknown;
  },
) => Workflow<Input, Inferred<State, 'child', [Child, Key, Late, Selected]>, Groups>;
