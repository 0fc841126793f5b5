import type { Gate, Mode } from '../../machines/plan.js';
import type { Tally } from '../../machines/tally.js';
import type { Tone } from '../charts/diagram.js';
import type { Shape } from '../charts/drawing.js';
import type { Explanation, QueueStats, StoreStats, TimelineEvent } from '../contract/insight.js';
import type { RerunOptions } from '../contract/rerun.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Advice } from '../operator/advice.js';
import type { Answer } from '../rules/gates.js';

// What the server and the page say to each other. Times are epoch milliseconds, and every answer is bounded.

export interface Overview extends Omit<StoreStats, 'queues'> {
  path: string;
  hasEngine: boolean;
  queues: Record<
    string,
    Omit<QueueStats, 'oldestQueuedAt' | 'heldUntil'> & { oldestQueuedAt?: string; heldUntil?: string }
  >;
  /** Runs at a gate. */
  asking: Count;
  /** Commands that no engine has applied yet, and how long the oldest has waited. */
  pending: Count & { oldestMs: number };
}

export interface Count {
  count: number;
  /** Counting was cut short, so there may be more. */
  isPartial: boolean;
}

export interface StatusCounts {
  runs: Partial<Record<RunStatus, number>>;
  isPartial: boolean;
}

export interface RunRow {
  id: string;
  workflow: string;
  status: RunStatus;
  tone: Tone;
  step: string | undefined;
  /** Why it failed or is blocked, in brief. */
  problem: string | undefined;
  /** Its gate's prompt, in brief. */
  question: string | undefined;
  tags: Readonly<Record<string, string>> | undefined;
  finishedAt: number | undefined;
  createdAt: number;
  updatedAt: number;
}

export interface RunRows {
  runs: RunRow[];
  cursor: string | undefined;
  /** Ids whose rows cannot be read. */
  damaged: string[];
}

/** A value, trimmed for showing. */
export interface Preview {
  key: string;
  text: string;
  /** For a string that reads badly in quotes: its start, as it is. */
  block?: string;
  /** There is more to read than `text` or `block`. */
  isCut?: boolean;
  children?: Preview[];
  /** How many more entries it has after `children`. */
  omitted?: number;
}

export interface Progress extends Tally {
  mode: Mode;
  of: 'runs' | 'signals' | 'items';
}

export interface Failure {
  code: string;
  message: string;
  step: string;
  stack: string | undefined;
  /** What led to it, nearest first. */
  causes: { name: string; message: string }[];
  /** The paths in the error of the texts above that are cut, joined by dots. */
  cut: string[];
  /** All its other fields. */
  details: Preview;
}

export interface OpenGate {
  kind: Gate;
  gateId: string;
  /** That of its step, or of its call. */
  name: string;
  isInScript: boolean;
  prompt: Preview | undefined;
  answers: readonly Answer[];
}

export interface RunView extends RunRow {
  version: number;
  parentId: string | undefined;
  deadlineAt: number | undefined;
  /** Changes whenever the state may have. */
  revision: string;
  explanation: Explanation;
  advice: Advice[];
  isPaused: boolean;
  forkedFrom: string | undefined;
  childCount: number;
  hasWaited: boolean;
  hasDependents: boolean;
  hasStream: boolean;
  hasUndos: boolean;
  pending: PendingCommand[];
  progress: Progress | undefined;
  /** In a script, the oldest that is open. */
  gate: OpenGate | undefined;
  laterGates: OpenGate[];
  awaitedSignals: string[];
  wasCompensated: boolean;
  error: Failure | undefined;
  undoErrors: { shown: Failure[]; total: number };
  chart: Shape | undefined;
  dependencies: Shape | undefined;
  timeline: (Omit<TimelineEvent, 'at'> & { at: number })[];
}

export interface PendingCommand {
  type: string;
  /** A signal's name. */
  name: string | undefined;
  queue: string | undefined;
  schedule: string | undefined;
  gateId: string | undefined;
  at: number | undefined;
}

/** One visit to a step, or one call of a script. */
export interface Visit {
  name: string;
  startedAt: number;
  durationMs: number | undefined;
  attempts: number;
  /** What it gave, in brief. */
  gist: string;
}

export interface Steps {
  steps: (Visit & { isScript: boolean })[];
}

export interface Calls {
  calls: (Visit & { occurrence: number; hasFailed: boolean })[];
  next: string | undefined;
  /** The cursor of the newest page. */
  last: string | undefined;
}

export interface Chunks {
  /** With no `text`, all that came from the source is void. */
  events: { id: string; step: string; source: string; text?: string }[];
  cursor: string | undefined;
  hasMore: boolean;
}

export interface Schedules {
  schedules: {
    name: string;
    workflow: string;
    timing: string;
    nextAt: number | undefined;
    lastAt: number | undefined;
    lastId: string | undefined;
    skipped: number;
    isPaused: boolean;
  }[];
}

/** A filter as it is typed, and as it stands in the address. */
export type FilterFields = Record<string, string | undefined>;

/** The server reads `json`, as the page would round a long number. */
export type Payload = { data?: unknown; json?: string };

export type Start = { from?: RerunOptions['from']; patch?: string };

export type RunAction = { id: string } & (
  | { type: 'pause' | 'resume' | 'compensate' }
  | { type: 'cancel'; descendants?: boolean }
  | { type: 'retry'; dependencies?: boolean; dependents?: boolean }
  | ({ type: 'signal'; name: string } & Payload)
  | ({ type: Answer; gateId: string } & Payload)
  | ({ type: 'rerun'; input?: string; dependents?: boolean } & Start)
  | ({ type: 'fork'; forkId?: string } & Start)
);

export type BulkAction = { type: 'retryMany' | 'cancelMany' | 'rerunMany'; filter: FilterFields } & {
  options: { dependencies?: boolean; dependents?: boolean; descendants?: boolean; from?: string };
};

export type Action =
  | RunAction
  | BulkAction
  | { type: 'dispatch'; workflow: string; id?: string; input?: string }
  | { type: 'pauseQueue' | 'resumeQueue' | 'pauseSchedule' | 'resumeSchedule'; name: string }
  | { type: 'backfill'; name: string; from: string; to: string };

export interface Receipt {
  /** False when it was only saved, for the next engine that opens the store. */
  hasEngine: boolean;
  /** What came of it, if an engine has applied it. */
  outcome?: Outcome;
}

export interface Outcome {
  text: string;
  hasChanged: boolean;
  /** The run that it started. */
  id?: string;
  /** For a bulk action: a line for each run that it skipped. */
  refusals?: string[];
}

/** What an action would do. */
export interface Forecast extends Count {
  /** The first few of the runs that it would change. */
  ids: string[];
  /** For a bulk action: the filter, narrowed so that it matches no run that comes after the count. */
  filter?: FilterFields;
  /** Also for a bulk action: what else it would change or skip, and a line for each run that it would skip. */
  sentences?: string[];
  refusals?: string[];
}

export interface Refusal {
  code: string;
  message: string;
}
