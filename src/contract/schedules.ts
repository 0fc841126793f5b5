import type { Duration } from './duration.js';
import type { IdLike } from './ids.js';
import type { AnyWorkflow, InputOf } from './workflow.js';

/** One of the times that a schedule names. */
export interface Tick {
  at: Date;
  /** `YYYY-MM-DD` in the schedule's time zone: the day that the tick is for, even if a clock change delays it. */
  date: string;
}

/** Write `satisfies ScheduleOptions<typeof flow>` to have `input` checked against the workflow. */
export type ScheduleOptions<W extends AnyWorkflow = AnyWorkflow> = {
  /** A definition, which is then registered, or the name of one in `workflows`. */
  workflow: W | string;
  /** An IANA name. Default `'UTC'`. */
  timeZone?: string;
  input?: InputOf<W> | ((tick: Tick) => InputOf<W>);
  /** Default `<name>@<ISO time>`. */
  id?: (tick: Tick) => IdLike;
  /** What a tick does while the last run is unfinished. Default `'skip'`. */
  overlap?: 'skip' | 'queue' | 'allow';
  /** Which ticks start, of those missed while down or asleep. Default `'latest'`. */
  catchUp?: 'none' | 'latest' | 'all';
} & (
  | {
      /** Five fields, or six with seconds first. */
      cron: string;
      every?: undefined;
    }
  | {
      /** Counted from the Unix epoch. */
      every: Duration;
      cron?: undefined;
    }
);

export interface ScheduleSummary {
  name: string;
  workflow: string;
  /** Undefined while it is paused. */
  nextAt: Date | undefined;
  /** The newest tick that started a run, and that run. */
  lastAt: Date | undefined;
  lastId: string | undefined;
  /** Ticks that started nothing: for an overlap, a taken id, or an `input` or `id` that failed. */
  skipped: number;
  isPaused: boolean;
}

/** Each is a `Date`, epoch milliseconds, an ISO time with its offset, or a day in the schedule's time zone. */
export interface BackfillOptions {
  from: Date | number | string;
  /** Not included. */
  to: Date | number | string;
}

export interface BackfillResult {
  /** Oldest tick first. `result` waits for a run whose turn has yet to come. */
  ids: string[];
  /** From a connection with no engine running: the next engine does it, so `ids` is empty. */
  queued?: true;
}

export interface ScheduleCalls {
  /** By name. */
  schedules(): Promise<ScheduleSummary[]>;
  /** Its ticks start nothing until `resumeSchedule`, across restarts, and are not caught up then. */
  pauseSchedule(name: string): Promise<void>;
  resumeSchedule(name: string): Promise<void>;
  /** Starts the past ticks in a range that were never started. Resolves once they are queued on disk. */
  backfill(name: string, options: BackfillOptions): Promise<BackfillResult>;
}
