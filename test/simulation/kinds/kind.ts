import type { RunError } from '../../../src/contract/errors.js';
import type { Client } from '../client.js';
import type { Behaviour } from '../conduct.js';
import type { Random } from '../random.js';
import type { SavedRun, Stay } from '../saved-run.js';
import type { Feature, StepSpec } from '../scenario.js';
import type { World } from '../world.js';

// biome-ignore lint/suspicious/noExplicitAny: a random graph has no static types
export type Untyped = any;

/** What a new step may refer to. */
export interface Place {
  readonly name: string;
  has(feature: Feature): boolean;
  readonly earlierSteps: readonly StepSpec[];
  /** Only these may be started, so that starting comes to an end. */
  readonly lowerWorkflows: readonly string[];
  /** Chosen ids, which are dispatched sooner or later. */
  readonly awaitable: readonly string[];
}

/** One workflow in the code of one deploy. */
export interface Build {
  input(path: string, ticks: number): object;
  childInput(workflow: string, path: string): object;
  /** The definition or the name of the step's `child`. */
  child(step: StepSpec): Untyped;
  /** The body of a handler. `wrap` makes its result of a value that no other call returns. */
  play(behaviour: Behaviour, state: Untyped, context: Untyped, wrap: (value: string) => unknown): unknown;
  /** The step's `compensate` option. For a script's call, `value` is what is to be undone. */
  compensate(step: StepSpec, value?: unknown): Untyped;
}

/** One visit of one run to one step, as the disk has it. The step writes the key of its name. */
export interface Visit<Spec> extends Stay {
  readonly world: World;
  readonly run: SavedRun;
  readonly step: StepSpec & Spec;
}

/** All that the simulation knows of a step kind. Checks use `node:assert`, and run as a commit lands. */
export interface Kind<Spec = Untyped> {
  /** Plain data, or undefined if none fits here. */
  generate(random: Random, place: Place): (Spec & Partial<StepSpec>) | undefined;
  append(builder: Untyped, step: StepSpec & Spec, build: Build): Untyped;
  /** Keys that the step needs in its run's input. */
  input?(step: StepSpec & Spec, childInput: (index: number) => object): object;
  /** What the outside world may send, at any moment, to an unfinished run that has this step somewhere. */
  poke?(client: Client, run: SavedRun, step: StepSpec & Spec): void;
  /** What it must do for a run that has come to rest here. Nothing, if the run should not have. */
  nudge?(client: Client, visit: Visit<Spec>): void;
  completed(visit: Visit<Spec>): void;
  /** Checks that the failure was deserved. */
  failed(visit: Visit<Spec>, error: RunError): void;
}
