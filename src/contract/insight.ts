import type { RunEventType } from './events.js';
import type { RunStatus } from './statuses.js';

export type ExplanationReason =
  | 'completed'
  | 'failed'
  | 'cancelled'
  /** A handler is running, or the engine is working on the step. */
  | 'running'
  /** A handler is waiting for a slot, or for its queue. */
  | 'queued'
  | 'retry_due'
  | 'dependencies'
  | 'signal'
  | 'gate'
  | 'sleeping'
  | 'paused'
  | 'blocked'
  /** It could go on, but no engine has the store open. */
  | 'no_engine'
  | 'missing'
  /** It stands higher in the tree already. */
  | 'repeated';

/** One run in the tree that `explain` gives. The leaves are the root causes. */
export interface Explanation {
  id: string;
  /** These three are absent for an id that no run has, and for a damaged run. */
  workflow?: string;
  status?: RunStatus;
  step?: string;
  reason: ExplanationReason;
  /** A sentence or two for a person. It may be reworded. */
  message: string;
  /** Its rows cannot be read. The `reason` is then `blocked`. */
  damaged?: true;
  /** The dependencies that hold it up, or made it fail. */
  causes: Explanation[];
  /** How many more of its waiter's dependencies have the same workflow, status and step. */
  similar?: number;
  /** How many runs of a long chain were left out between its waiter and this one. */
  skipped?: number;
  /** How many more causes it has than `causes` stands for. */
  omitted?: number;
}

export interface TimelineEvent {
  /** `refused`: a call that had been accepted could not be applied. No listener hears of that. */
  type: RunEventType | 'refused';
  at: Date;
  step?: string;
  /** The name of the script's call that it concerns. */
  call?: string;
  attempt?: number;
  /** With `signalled`, the signal's name. With `answered` and `refused`, the call. */
  signal?: string;
  /** The message is cut at 500 characters. `id` is the dependent that a rerun has left out. */
  error?: { code: string; message: string; id?: string };
}

export type RunCounts = Record<RunStatus, number>;

export interface QueueStats {
  /** Handlers that are running, or are about to. */
  running: number;
  /** Handlers that are waiting for their turn. */
  queued: number;
  oldestQueuedAt: Date | undefined;
  isPaused: boolean;
  /** Set while a `RetryAfterError` holds the whole queue. */
  heldUntil: Date | undefined;
}

/** As of the last commit. */
export interface StoreStats {
  runs: RunCounts;
  /** By name. Includes those that were registered once and have no runs. */
  workflows: { name: string; runs: RunCounts }[];
  /** The queues of the engine that last opened the store, by name. */
  queues: Record<string, QueueStats>;
}

export interface EngineStats extends StoreStats {
  handlers: { running: number; waiting: number };
  /** Counts every commit, whether to the journal or to the tables. */
  snapshots: {
    /** Since the engine opened. */
    count: number;
    lastAt: Date;
    /** From the start of the last one until it was on disk. */
    lastDurationMs: number;
    /** The age of the oldest change that was not on disk at the time of the call. */
    lagMs: number;
  };
}
