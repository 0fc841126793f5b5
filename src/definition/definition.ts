import type { StandardSchemaV1 } from '@standard-schema/spec';
import type {
  ChildPlan,
  DelayPlan,
  ForEachPlan,
  GatePlan,
  HandlerPlan,
  LoopPlan,
  ParallelPlan,
  RetryPolicy,
  ScriptPlan,
  SignalPlan,
  StartPlan,
  WaitPlan,
} from '../../machines/plan.js';
import type { Limits } from '../contract/limits.js';
import type { State } from '../state/state.js';

/** What a handler is told about the attempt it is running. */
export interface StepContext {
  /** The run's id. */
  readonly id: string;
  readonly step: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborted when the result is no longer wanted: on cancel, timeout or shutdown, or once a `forEach` is decided. */
  readonly signal: AbortSignal;
  /** The same across retries and crashes; different for each run, step, item, loop pass and undo. */
  readonly idempotencyKey: string;
}

/** What a handler is given. Unlike `StepContext`, it grows from release to release. */
export interface HandlerContext extends StepContext {
  /** Appends to the run's stream. Awaiting it holds back a producer that outruns the disk. */
  readonly emit: (data: unknown) => Promise<void>;
}

export interface ItemContext extends StepContext {
  /** The item's position in its array. */
  readonly index: number;
}

/** A checked workflow with its defaults filled in: each step's plan, beside the user's code. */
export interface Definition {
  readonly name: string;
  readonly version: number;
  readonly limits: Limits;
  readonly steps: readonly Step[];
  readonly input: Schema | undefined;
  readonly deadlineMs: number | undefined;
  readonly compensateOnFailure: boolean;
  readonly onCancel: Handler | undefined;
  /** Whether its runs keep the values that they replace. */
  readonly keepsHistory: boolean;
  /** The workflow's own policy, for `onCancel` and for the undos of steps that have none. */
  readonly retry: RetryPolicy;
}

/** Where a step's name comes from: its author, its method and what it works on, or its method and any `resultKey`. */
export type Naming = 'given' | 'subject' | 'method';

export type Step =
  | HandlerStep
  | ForEachStep
  | ParallelStep
  | StartStep
  | WaitStep
  | ChildStep
  | SignalStep
  | GateStep
  | DelayStep
  | LoopStep
  | ScriptStep;

export type Schema = StandardSchemaV1;
export type Selector = (state: State) => unknown;
export type Handler = (state: State, context: HandlerContext) => unknown;

/** A plan's flags say that a function or schema is there. The step holds the thing itself. */
type Code<Plan> = Omit<Plan, 'isCompensable' | 'hasSchema' | 'durationMs' | 'branchNames' | 'resultKey'> & {
  readonly naming: Naming;
};

/** How each attempt of a step's handlers, and of its undo, is run. */
export interface Running {
  readonly retry: RetryPolicy;
  readonly attemptTimeoutMs: number | undefined;
  readonly queue: string | undefined;
  readonly queueKey: Selector | undefined;
  readonly compensate: Handler | undefined;
}

export interface HandlerStep extends Code<HandlerPlan>, Running {
  readonly handler: Handler;
}

export interface ForEachStep extends Code<ForEachPlan>, Running {
  readonly itemsKey: string;
  readonly handler: (item: unknown, state: State, context: HandlerContext & ItemContext) => unknown;
  readonly resultKey: string;
  readonly quorum: number | Selector | undefined;
  /** Infinity when only the engine's limit applies. */
  readonly concurrency: number;
}

export interface ParallelStep extends Code<ParallelPlan>, Running {
  /** In the order written. */
  readonly handlers: ReadonlyMap<string, Handler>;
}

export interface StartStep extends Code<StartPlan> {
  readonly itemsKey: string;
  readonly child: Definition | string;
  readonly resultKey: string;
  readonly payloadKey: string;
  readonly groupKey: string | undefined;
  readonly inheritState: boolean;
  readonly cancelWithParent: boolean;
  readonly input: ((item: unknown, state: State) => unknown) | undefined;
}

export type DependencySource =
  | { readonly from: 'key'; readonly key: string }
  | { readonly from: 'literal'; readonly ids: readonly string[] }
  | { readonly from: 'selector'; readonly select: Selector }
  | { readonly from: 'call'; readonly given: unknown }
  | { readonly from: 'group'; readonly groupKey: string };

export interface WaitStep extends Code<WaitPlan> {
  readonly source: DependencySource;
  /** True for `waitForWorkflow`: the source is one id, and the result is not keyed by it. */
  readonly single: boolean;
  readonly resultKey: string | undefined;
  readonly quorum: number | Selector | undefined;
  readonly cancelRemaining: boolean;
  readonly select: Selector | undefined;
  readonly ifMissing: 'fail' | 'wait';
}

export interface ChildStep extends Code<ChildPlan> {
  readonly cancelWithParent: boolean;
  readonly child: Definition | string;
  readonly input: Selector | undefined;
  readonly resultKey: string | undefined;
  readonly cancelRemaining: boolean;
  readonly select: Selector | undefined;
  readonly compensate: Handler | undefined;
}

export interface SignalStep extends Code<SignalPlan> {
  /** True for `waitForSignal`: the result is not keyed by the signal's name. */
  readonly single: boolean;
  readonly resultKey: string | undefined;
  readonly quorum: number | Selector | undefined;
  readonly schema: Schema | undefined;
  /** A checked copy of what was written. */
  readonly match: State | undefined;
  readonly correlationKey: string | undefined;
}

export interface GateStep extends Code<GatePlan> {
  /** A value, or a selector. */
  readonly prompt: unknown;
  readonly resultKey: string;
  readonly schema: Schema | undefined;
}

export interface DelayStep extends Code<DelayPlan> {
  /** Milliseconds, or a function that gives a `Date` or a duration. */
  readonly until: number | Selector;
}

export interface LoopStep extends Code<LoopPlan> {
  readonly predicate: Selector;
  /** The predicate's answer that means another pass: true for `repeatWhile`. */
  readonly repeatsOn: boolean;
}

export interface ScriptStep extends Code<ScriptPlan> {
  readonly script: (state: State, run: object) => unknown;
  readonly children: readonly Definition[] | (() => unknown);
}
