import type { RunContext, RunMachineEvent } from '../../../machines/run.js';
import type { Situation, Surroundings } from './rules.js';
import type { Hold, World } from './world.js';

/** Something that the world does. */
export interface Move<Facts> {
  /** Unique among the moves on offer, and the same for all facts with one `key`. */
  readonly name: string;
  /** What the machine hears of it while the run is at the step. A `retry` is heard by a failed run. */
  readonly event?: RunMachineEvent;
  /** What it hears before that, on coming back from being blocked. */
  readonly recount?: RunMachineEvent;
  /** What it hears next, even during a pause. */
  readonly aftermath?: RunMachineEvent;
  readonly facts: Facts;
  /** How far it moves the clock. */
  readonly ms?: number;
  cause(world: World): unknown;
}

/** What the rules make of the facts, once the run has reached the step. */
export type Verdict<Facts = unknown> =
  | { readonly passes: object }
  | { readonly fails: object }
  /** A new pass begins at that step, with these facts. */
  | { readonly jumpsTo: string; readonly patch?: object; readonly facts: Facts }
  /** `stays` is what `status` adds, and `handlers` the attempt of each handler that is running. */
  | { readonly stays: object; readonly handlers?: Record<string, number>; readonly dueInMs?: number };

/** Work that has not succeeded in its turn, but has a place among the run's undos. */
export interface LeftWork {
  /** Undoing has to find out how it ended, which the machine hears as an undo of its own. */
  readonly isLookedInto?: boolean;
  /** If it had its effect: what its undo sees over the run's state. */
  readonly patch?: object;
}

export interface Leaving {
  readonly to: 'after' | 'failed' | 'cancelled';
  readonly state: object;
  readonly hasBegun: boolean;
  readonly isPaused: boolean;
  /** Steps have undos. */
  readonly undoes: boolean;
}

/** One way to use a step kind. `Facts` is plain data about the world, and knows nothing of the machine. */
export interface Scenario<Facts = unknown> {
  readonly name: string;
  readonly input?: object;
  /** The workflow's. */
  readonly options?: object;
  /** Adds the step to the builder. `common` holds its name, and its undo if it is to have one. */
  build(builder, common: object, hold: Hold): unknown;
  readonly isCompensable?: boolean;
  /** See `Model`. */
  readonly maxRemembered?: number;
  /** Runs once, before the run is dispatched. */
  arrange?(world: World): unknown;
  readonly facts: Facts;
  /** Facts with one key are explored once, so they must offer moves of the same names. Default: the facts. */
  key?(facts: Facts): unknown;
  /** What the step `before` can return. Default: one patch, which changes no fact. */
  arrivals?(facts: Facts): { name: string; patch: object; facts: Facts }[];
  /** Arriving, pausing, cancelling, retrying and finishing are the harness's own moves. */
  moves(facts: Facts, stage: 'before' | 'at' | 'failed'): Move<Facts>[];
  /** What the engine sends unasked in each phase. It shapes the paths, and no expectation. */
  readonly answers?: Record<string, (facts: Facts, context: RunContext) => RunMachineEvent | undefined>;
  /** A paused run does not act on such facts until it is resumed. */
  isHeldByPause?(facts: Facts): boolean;
  /** The facts once the failed run has been retried. Default: unchanged. */
  retried?(facts: Facts, error: { code?: string }): Facts;
  verdict(facts: Facts): Verdict<Facts>;
  /** What the run goes on without, as it leaves the step. */
  leaves?(facts: Facts, leaving: Leaving): LeftWork | undefined;
  /** Expectations about other runs. */
  check?(world: World, situation: Situation<Facts>, around: Surroundings): Promise<void>;
}

/** The scenarios of one step kind. */
export interface Kind {
  readonly scenarios: readonly Scenario[];
  /** These are also paused, undone and given a deadline. At most one handler may be unfinished in each. */
  readonly disturbed: readonly Scenario[];
}
