import type { Tags } from '../contract/tags.js';
import type { Layer } from '../state/layers.js';
import type { Filter } from './filter.js';
import type { Answer } from './gates.js';
import type { LiteralIds } from './literal-ids.js';
import type { ScheduleCommand } from './schedules/commands.js';
import type { CheckedForCall } from './signals.js';
import type { RunTrace } from './trace.js';

/** A call that changes runs, with its arguments checked and copied. Plain data, so it can be stored or sent. */
export type Command = RunCommand | QueueCommand | BulkCommand | ScheduleCommand | DispatchManyCommand;

export type RunCommand =
  | DispatchCommand
  | SignalCommand
  | AnswerCommand
  | RerunCommand
  | ForkCommand
  | { readonly type: 'cancel' | 'cancelTree' | 'pause' | 'resume' | 'compensate'; readonly id: string }
  | {
      readonly type: 'retry';
      readonly id: string;
      readonly dependencies: boolean;
      readonly dependents?: boolean;
    };

export interface QueueCommand {
  readonly type: 'pauseQueue' | 'resumeQueue';
  readonly queue: string;
  /** It names no run. */
  readonly id?: undefined;
}

export interface BulkCommand {
  readonly type: 'retryMany' | 'cancelMany' | 'rerunMany';
  readonly filter: Filter;
  readonly dryRun: boolean;
  /** Those of the single call. */
  readonly options: Readonly<Record<string, unknown>>;
  /** It names no run. */
  readonly id?: undefined;
}

interface Checkable {
  /** Set by the host once the value is a schema's output. */
  readonly isChecked?: boolean;
}

export interface DispatchCommand extends Checkable {
  readonly type: 'dispatch';
  readonly workflow: string;
  /** Undefined for the highest. */
  readonly version: number | undefined;
  readonly id: string | undefined;
  readonly input: Layer;
  /** Set by the host along with `isChecked`: of the input as it was given. */
  readonly inputDigest?: string;
  readonly ifExists?: 'ignore' | undefined;
  /** Undefined for those of the registered definition. */
  readonly literals: LiteralIds | undefined;
  readonly priority: number;
  readonly tags?: Tags | undefined;
  /** The span that was active in the caller. */
  readonly trace?: RunTrace | undefined;
}

export interface DispatchManyCommand {
  readonly type: 'dispatchMany';
  /** An array when it is stored. Otherwise it may be good for one pass only. */
  readonly entries: Iterable<DispatchCommand>;
  /** The engine's own call, which lasts until the runs exist, and gives their ids. */
  readonly isOwn?: boolean;
  readonly id?: undefined;
}

interface Message extends Checkable {
  readonly id: string;
  readonly data: unknown;
  readonly idempotencyKey: string | undefined;
  /** Set by the host once the schema of the script's call that is open for it has had its say. */
  readonly wasPutToCall?: boolean;
}

export interface SignalCommand extends Message {
  readonly type: 'signal';
  readonly name: string;
  /** Set by the host with `wasPutToCall`. */
  readonly forCall?: CheckedForCall;
}

export interface AnswerCommand extends Message {
  readonly type: Answer;
  readonly step: string | undefined;
  readonly gateId?: string | undefined;
  /** Set with `isChecked`, so that an answer cannot slip into a later pass while its schema runs. */
  readonly pass?: number;
}

export interface StartingPoint {
  readonly step: string;
  readonly call?: { readonly name: string; readonly occurrence: number } | undefined;
}

interface Restart {
  readonly id: string;
  /** Undefined for the first step. */
  readonly from: StartingPoint | undefined;
  readonly patch: Layer | undefined;
}

export interface RerunCommand extends Restart, Checkable {
  readonly type: 'rerun';
  readonly input: Layer | undefined;
  readonly dependents: boolean;
  readonly interrupt?: boolean;
  readonly dryRun: boolean;
  readonly idempotencyKey: string | undefined;
  /** Set for each match of a `rerunMany`, which marks all that it sends back with one tick. */
  readonly bulk?: { readonly tick: number; readonly hasDependents: boolean };
}

export interface ForkCommand extends Restart {
  readonly type: 'fork';
  readonly forkId: string;
}
