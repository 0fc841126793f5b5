import type { AnyWorkflow } from 'waitstate';
import type { StateValue } from 'xstate';
import type { Position } from '../../../machines/position.js';
import type { RunMachineEvent } from '../../../machines/run.js';
import type { Handlers, World } from './world.js';

/** Every model is of the run `RUN`, in a workflow with the steps `before`, `SUBJECT` and `after`. */
export const RUN = 'run';
export const SUBJECT = 'subject';

export interface Turn<Situation> {
  /** Unique among the turns on offer, and the same for all situations with one `key`. */
  readonly name: string;
  /** What the machine hears of it, in order. */
  readonly events: readonly RunMachineEvent[];
  /** Before that, the run gets a new actor in this state, with so many undos. */
  readonly restores?: { readonly value: StateValue; readonly undos: number };
  readonly next: Situation;
  cause(world: World): unknown;
}

export interface Expected {
  /** The whole of `status`, less its error and the times that it was created and updated. */
  readonly run: { readonly status: string; readonly state: object };
  readonly error?: object;
  /** The attempt of each handler that is running, or `aborted`. */
  readonly handlers: Record<string, number | 'aborted'>;
  /** Each undo and `onCancel` that has succeeded, in order, with the state that it saw. */
  readonly undone: readonly (readonly [step: string, state: object])[];
}

/** A workflow, and the rules that say what a user sees of it. `Situation` is plain data. */
export interface Model<Situation extends { readonly pass: number } = { readonly pass: number }> {
  readonly name: string;
  readonly input?: object;
  /** How many transitions of a run can come from memory. None can under a deadline, which is in its context. */
  readonly maxRemembered?: number;
  build(handlers: Handlers): AnyWorkflow;
  /** Runs once, before the run is dispatched. */
  arrange?(world: World): unknown;
  readonly opening: Situation;
  turnsFrom(situation: Situation): Turn<Situation>[];
  /** Situations with one key are explored once. */
  key(situation: Situation): unknown;
  /** A path does not stop in such a situation, but takes the first turn on offer. */
  isNearEnd?(situation: Situation): boolean;
  /** What the engine sends unasked. This and the next three shape the paths, and no expectation. */
  answers?(position: Position, situation: Situation): RunMachineEvent[];
  /** What it sends after a restart, which must leave the run as it was. */
  afterRestart?(position: Position): RunMachineEvent[];
  /** Whether the subject puts unfinished work on the stack of undos, as the run leaves it for this situation. */
  leavesWork?(situation: Situation): boolean;
  readonly compensable: readonly string[];
  expected(situation: Situation, now: number): Expected;
  /** Any further expectations. */
  check?(world: World, situation: Situation): unknown;
}
