import type { Gate } from '../../machines/plan.js';
import type { ErrorCode } from './errors.js';
import type { IdLike } from './ids.js';
import type { RunStatus } from './statuses.js';
import type { AnyWorkflow } from './workflow.js';

export type WaitType = 'workflow' | 'signal' | Gate;

/** A run matches if it meets every condition that is given. */
export interface RunFilter {
  status?: RunStatus | readonly RunStatus[];
  workflow?: string | AnyWorkflow;
  /** It has each of these tags, with this value. */
  tags?: Readonly<Record<string, string>>;
  /** The children of this run. */
  parentId?: IdLike;
  /** The runs that wait or waited for this id. */
  dependsOn?: IdLike;
  /** The runs that this one waits or waited for. */
  dependencyOf?: IdLike;
  /** Ignores case. */
  idContains?: string;
  /** It is at such a wait. In a script, any of its open waits counts. */
  waitType?: WaitType | readonly WaitType[];
  errorCode?: ErrorCode | readonly ErrorCode[];
  /** At this time or later. */
  createdAfter?: Date;
  /** Earlier than this time. */
  createdBefore?: Date;
  /** At this time or later. */
  finishedAfter?: Date;
  /** Earlier than this time. */
  finishedBefore?: Date;
}

export interface CancelOptions {
  /** Also cancels the unfinished runs below it, even if it has finished itself. */
  descendants?: boolean;
}

export interface BulkOptions {
  /** Gives the result that the call would, and changes no run. */
  dryRun?: boolean;
}

export interface BulkRefusal {
  id: string;
  /**
   * What the single call would reject with. Or `replaced`: the run is below one that goes, or went, back far enough to start
   * another in its place. Or `compensating`: there is nothing to cancel.
   */
  code: ErrorCode | 'replaced' | 'compensating';
}

export interface BulkResult {
  matched: number;
  /** How many of those the call applied to. */
  changed: number;
  /** The runs that it changed through `dependents`, `dependencies` or `descendants`. */
  alsoChanged: number;
  /** The rest of the matches, such as finished runs for a cancel. */
  skipped: number;
  /** The first 100 skipped runs, and any dependent that became unfit during the call. */
  refusals: BulkRefusal[];
  /** From a connection with no engine running: the next engine matches the runs again, and changes them. */
  queued?: true;
}
