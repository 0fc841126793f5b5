import type { ErrorCode, RunError } from './errors.js';
import type { IdLike } from './ids.js';

/** One call of a script. The calls that had begun before it ended are kept. */
interface CallPlace {
  step: string;
  call: string;
  /** Counts from 1, among the calls of that name. Default 1. */
  occurrence?: number;
}

interface StartOptions {
  /** The step to go back to, with the state that the run had on last entering it. Default: the first. */
  from?: string | CallPlace;
  /** Merged into that state. */
  patch?: object;
}

export interface RerunOptions extends StartOptions {
  /** Replaces the state, and starts at the first step. It needs no history. */
  input?: object;
  /** Also sends back every run that used its result, or failed for want of it, and so on downstream. */
  dependents?: boolean;
  /** Also takes an unfinished run. Its handlers are aborted, and its waiters notice nothing. */
  interrupt?: boolean;
  /** Only lists the runs. */
  dryRun?: boolean;
  /** A second call to this run with the same key sends nothing back. */
  idempotencyKey?: string;
}

export interface RerunResult {
  /** The runs that it sent back, dependencies before their waiters. */
  ids: string[];
  /** Set if dependents changed during the call so that they could not go back: the first 100. They keep their old results. */
  refusals?: { id: string; code: ErrorCode }[];
}

export interface ForkOptions extends StartOptions {
  /** Makes the fork idempotent: a second one with this id starts nothing. */
  id?: IdLike;
}

export interface HistoryOptions {
  /** How many calls to give of each script. Default 1,000. */
  limit?: number;
  /** The `cursor` of a script's entry. Gives only that entry, with its next calls. */
  cursor?: string;
}

/** A call of a script that has ended. */
export interface HistoryCall {
  name: string;
  occurrence: number;
  /** The method of `run`, such as `step`. */
  method: string;
  startedAt: Date;
  endedAt: Date;
  attempts: number;
  /** A call has one of these three. */
  value?: unknown;
  error?: RunError;
  withdrawn?: true;
}

/** A run's last visit to one step. */
export interface HistoryEntry {
  step: string;
  startedAt: Date;
  /** Undefined while the run is at the step. */
  endedAt: Date | undefined;
  attempts: number;
  /** The public keys that it wrote, with the values that it gave them. */
  patch: Record<string, unknown>;
  /** For a script, in the order in which they ended. */
  calls?: HistoryCall[];
  /** Set if the script has more calls. */
  cursor?: string;
}
