import { childPath } from './course.js';
import type { Task } from './handlers.js';
import type { SavedRun, Stay } from './saved-run.js';
import type { StepSpec } from './scenario.js';
import type { World } from './world.js';

/** What one undo answers for: a visit to a step, or one call in a visit to a script. */
export class Deed {
  readonly spec: StepSpec;
  readonly name: string;

  constructor(
    private readonly world: World,
    private readonly run: SavedRun,
    readonly stay: Stay,
    /** How many stays came before its own. */
    private readonly visit: number,
  ) {
    this.spec = stay.call ?? stay.step;
    this.name = this.spec.name;
  }

  get undo(): Task {
    return this.world.handlers.taskOf(this.run, this.stay, 'undo');
  }

  /** Its own handler, or those of its items or branches. */
  get tasks(): Task[] {
    const { world, run, stay, spec } = this;
    if (spec.kind === 'step') return [world.handlers.taskOf(run, stay)];
    return (spec.items ?? spec.branches ?? []).map((_, index) => world.handlers.taskOf(run, stay, index));
  }

  get child(): SavedRun | undefined {
    const { world, run, stay, spec } = this;
    if (spec.kind !== 'child') return undefined;
    return world.history.byPath(childPath(run.path, stay, spec.firstChild ?? 0));
  }

  /** Undoing passes over a child that has failed, and does not come back if that is retried later. */
  get wasChildRevived(): boolean {
    const undoneAt = this.run.events('compensating')[0]?.[1] ?? Infinity;
    return this.child?.events('retried').some(([, at]) => at >= undoneAt) === true;
  }

  get mayLackCode(): boolean {
    return (this.stay.step.absentFrom ?? this.run.spec.absentFrom) !== undefined;
  }

  /** The disk says that it succeeded in its turn. */
  get isSaved(): boolean {
    return this.stay.call ? this.#lastSuccess >= 0 : this.visit < this.run.completed.length;
  }

  /** It has had its effect, in whole or in part, whether or not the engine knows. */
  get hasHappened(): boolean {
    const hasReturned = this.tasks.some(({ values, lateValues }) => values.size + lateValues.size > 0);
    return this.isSaved || hasReturned || this.child?.status === 'completed';
  }

  /** A run that undoes its steps must not finish without undoing this. */
  get isOwed(): boolean {
    const { child } = this;
    if (this.isSaved) return true;
    if (this.mayLackCode) return false;
    if (child) return child.status === 'completed' && !this.wasChildRevived;
    return this.tasks.some((task) => this.answersFor(task));
  }

  /** Whether the engine must know that the handler may have had its effect. */
  answersFor({ actedIn }: Task): boolean {
    // Only a script's call never runs ahead of the disk, to be forgotten in a crash.
    const isClaimed = this.stay.call !== undefined || this.world.scenario.options.durability === 'step';
    return actedIn !== undefined && (isClaimed || actedIn === this.world.life);
  }

  /** Its undo must come before the other's. */
  isLaterThan(other: Deed): boolean {
    if (this.visit !== other.visit) return this.visit > other.visit;
    return this.#hasTurn && other.#hasTurn && this.#lastSuccess > other.#lastSuccess;
  }

  get #lastSuccess(): number {
    return this.stay.calls.findLastIndex(([name]) => name === this.name);
  }

  /** The timeline does not say when a script left a call, as it may one that a retry has made again. */
  get #hasTurn(): boolean {
    const [, retries] = this.stay.calls[this.#lastSuccess] ?? [];
    return retries !== undefined && !(this.stay.step.tidy && retries < this.run.count('retried'));
  }
}

/** All that the run may have begun, earliest first, with an undo or without. */
export function deedsOf(world: World, run: SavedRun): Deed[] {
  return [...run.completed, ...(run.current ? [run.current] : [])].flatMap((stay, visit) =>
    (stay.step.calls ?? [undefined]).map((call) => new Deed(world, run, { ...stay, call }, visit)),
  );
}
