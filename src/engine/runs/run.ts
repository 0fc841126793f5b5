import type { Actor } from 'xstate';
import type { WorkflowMachine } from '../../../machines/workflow.js';
import type { Step } from '../../definition/definition.js';
import type { Program } from '../../rules/registry.js';
import type { Layer } from '../../state/layers.js';
import type { IndexEntry } from '../../store/index-entry.js';
import type { Owner } from '../../store/owners.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Chunk } from '../../store/states.js';
import { type Attempt, NO_TASKS, type TaskSource } from '../tasks/task.js';

/** What a step keeps in memory between its needs, and can make again: a script's execution. */
export interface Resident {
  readonly sizeBytes: number;
  /** Nothing in the store would bring the run back in time. */
  readonly mustStay: boolean;
  /** It has more to do, once other work has had a turn. */
  mustGiveWay: boolean;
  /** Reads a little of each of its objects, for `prefetch`. The number means nothing. */
  prefetch(): number;
  /** The run leaves memory, or gets other code. */
  drop(): void;
  /** The run leaves the step. */
  stop(): void;
}

const NO_ATTEMPTS: readonly Attempt[] = [];

/** A run in memory: its record, and what need not outlive the process. */
export class Run {
  /** Made when the first event arrives. */
  actor: Actor<WorkflowMachine> | undefined = undefined;
  /** What its present phase has for the executor. */
  tasks: readonly TaskSource[] = NO_TASKS;
  resident: Resident | undefined = undefined;
  /** Only its script's ledger knows what is in it. */
  openCalls: object | undefined = undefined;
  attempts: readonly Attempt[] = NO_ATTEMPTS;
  /** All layers of the state, merged when first needed. */
  state: Layer | undefined = undefined;
  chunks: readonly Chunk[] | undefined = undefined;
  /** Its position has a need that has yet to be met. */
  isDue = false;
  isNewPass = false;
  /** Set while it is to park without a `waiting` event: the time to show as its last change. */
  quietSince: number | undefined = undefined;
  /** A job is meeting its need, or is about to. Nothing else may move it until then. */
  isHeld = false;
  onRelease: (() => void)[] | undefined = undefined;
  /** The arrival that its next task queues under, while it may start so many more from there. A ticket takes both over. */
  place = 0;
  allowance = 0;
  /** Until then, by the clock that never jumps, its next item does not go to the back of its queue. */
  keepsPlaceUntil = -Infinity;
  /** How much of its state is text that its siblings pay for. */
  sharedBytes = 0;
  /** What it counts for among the runs that have claims. */
  claimedBytes = 0;
  /** Its place among the runs at rest, and what it counts for there. */
  restingBytes = 0;
  older: Run | undefined = undefined;
  newer: Run | undefined = undefined;
  isRecent = false;
  /** The number of the commit that holds its last change. */
  lastCommit = 0;
  /** It has changed since the store last had its record, which the store gets with the next few, or else for the commit. */
  isUnstaged = false;
  isStagedSoon = false;
  isStagedLast = false;
  /** How often the store has had it for the next commit. */
  stagings = 0;
  /** How much of its state the next commit has been charged with. */
  unsavedBytes = 0;
  /** When it was listed among the runs that may be in a deadlock, by the clock that never jumps. */
  suspectedAt: number | undefined = undefined;
  hasSuspectRow = false;

  /** It was read from the store, and not made by this engine just now. */
  readonly wasLoaded: boolean;
  /** The time of the result, call or timer that last moved it, which may be well before the engine got to it. */
  movedAsOf: number;

  constructor(
    readonly owner: Owner,
    readonly record: RunRecord,
    /** Undefined while the code it needs is missing. */
    public program: Program | undefined,
    /** The registry's, when `program` was last found to be right. */
    public revision: number | undefined,
    /** Undefined until it is first saved. */
    public indexEntry: IndexEntry | undefined,
  ) {
    this.wasLoaded = indexEntry !== undefined;
    this.movedAsOf = record.updatedAt;
  }

  /** Of the state that it holds in memory. */
  get sizeBytes(): number {
    return this.state ? Math.max(0, this.state.sizeBytes - this.sharedBytes) : this.record.recent.sizeBytes;
  }

  /** Of all that it holds in memory. */
  get heldBytes(): number {
    return this.sizeBytes + (this.resident?.sizeBytes ?? 0);
  }

  addAttempt(attempt: Attempt): void {
    // A push would make room for many.
    if (this.attempts.length === 0) this.attempts = [attempt];
    else (this.attempts as Attempt[]).push(attempt);
  }

  removeAttempt(attempt: Attempt): void {
    const attempts = this.attempts as Attempt[];
    if (attempts.length === 1) this.attempts = NO_ATTEMPTS;
    else if (attempts.at(-1) === attempt) attempts.pop();
    else attempts.splice(attempts.indexOf(attempt), 1);
  }

  dropResident(): void {
    if (this.resident === undefined) return;
    this.resident.drop();
    this.resident = undefined;
    this.tasks = NO_TASKS;
  }

  /** True also for a handler that a crash or a close cut short: it may have had its effect. */
  get hasHandlerBegun(): boolean {
    const { mayHaveActed, recoveries, kind, script } = this.record;
    if (kind === 'script') return (script?.actingSteps ?? 0) > 0;
    return mayHaveActed || recoveries > 0 || this.attempts.some(({ startedAt }) => startedAt !== undefined);
  }

  /** Whether the work of its step is to be undone, even if that step's code has gone. */
  get isStepCompensable(): boolean {
    const step = this.program?.steps.get(this.record.step as string);
    return step ? hasUndo(step) : this.record.stepHasUndo;
  }

  /** For a failed run: its script has compensable steps that were cut short, and that did not kill the process. */
  get hasUnsettledCalls(): boolean {
    const { kind, error } = this.record;
    return kind === 'script' && this.hasHandlerBegun && error?.code !== 'crash_loop';
  }

  movesAsOf(time: number): void {
    this.movedAsOf = Math.max(this.movedAsOf, time);
  }
}

export function hasUndo(step: Step | undefined): boolean {
  return step !== undefined && 'compensate' in step && step.compensate !== undefined;
}

/** An unfinished run whose code is there, at a step of a known kind. */
export interface Visit<Kind extends Step | undefined = Step> {
  readonly run: Run;
  readonly program: Program;
  readonly step: Kind;
}

/** Why a run leaves its step unfinished. */
export type Interruption = 'cancel' | 'failure' | 'rerun';
