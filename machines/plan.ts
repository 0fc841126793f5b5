/** A workflow definition as plain data: all that its machine is built from. */
export interface Plan {
  readonly name: string;
  readonly version: number;
  readonly steps: readonly StepPlan[];
  readonly compensateOnFailure: boolean;
  readonly hasOnCancel: boolean;
}

export type StepPlan =
  | HandlerPlan
  | ForEachPlan
  | ParallelPlan
  | StartPlan
  | WaitPlan
  | ChildPlan
  | SignalPlan
  | GatePlan
  | DelayPlan
  | LoopPlan
  | ScriptPlan;
export type StepKind = StepPlan['kind'];

export type Mode = 'all' | 'any' | 'quorum' | 'settled';
export type Gate = 'approval' | 'input' | 'decision';

export interface RetryPolicy {
  readonly maxAttempts: number;
  readonly initialMs: number;
  readonly factor: number;
  readonly maxMs: number;
  readonly jitter: boolean;
}

/** A step that can be undone once it has succeeded. */
export interface Compensable {
  readonly isCompensable: boolean;
}

/** A step that parks, perhaps for a limited time. */
export interface Timed {
  readonly timeoutMs: number | undefined;
  readonly onTimeout: 'fail' | 'continue';
}

/** A step that tells itself from its like, across a deploy, by where its result goes. Format 1 lacks the key. */
interface Keyed {
  readonly resultKey?: string | undefined;
}

export interface HandlerPlan extends Compensable {
  readonly kind: 'step';
  readonly name: string;
  readonly retry: RetryPolicy;
  /** The steps that its handler may jump to. */
  readonly branches: readonly string[];
}

export interface ForEachPlan extends Compensable, Keyed {
  readonly kind: 'forEach';
  readonly name: string;
  readonly mode: Mode;
  readonly retry: RetryPolicy;
}

export interface ParallelPlan extends Compensable {
  readonly kind: 'parallel';
  readonly name: string;
  /** Sorted. They tell one such step from the next, across a deploy. Format 1 lacks them. */
  readonly branchNames?: readonly string[];
  readonly retry: RetryPolicy;
}

export interface StartPlan extends Keyed {
  readonly kind: 'start';
  readonly name: string;
}

export interface WaitPlan extends Timed, Keyed {
  readonly kind: 'wait';
  readonly name: string;
  readonly mode: Mode;
}

export interface ChildPlan extends Timed, Compensable, Keyed {
  readonly kind: 'child';
  readonly name: string;
}

export interface SignalPlan extends Timed, Keyed {
  readonly kind: 'signal';
  readonly name: string;
  /** Distinct, in the order written. */
  readonly signals: readonly string[];
  readonly mode: Exclude<Mode, 'settled'>;
  readonly hasSchema: boolean;
}

export interface GatePlan extends Timed {
  readonly kind: 'gate';
  readonly name: string;
  readonly gate: Gate;
}

export interface DelayPlan {
  readonly kind: 'delay';
  readonly name: string;
  /** Undefined if it is computed. It tells one delay from the next, across a deploy. */
  readonly durationMs?: number | undefined;
}

export interface LoopPlan {
  readonly kind: 'loop';
  readonly name: string;
  /** The earlier step that each pass begins at. */
  readonly target: string;
  /** Passes in all, the first included. May be Infinity. */
  readonly maxIterations: number;
}

/** Only running it shows whether its calls can be undone, so it always counts as compensable. */
export interface ScriptPlan extends Compensable {
  readonly kind: 'script';
  readonly name: string;
}
