import type { Gate, Mode } from '../../machines/plan.js';
import type { Tally } from '../../machines/tally.js';
import type { Shape } from '../charts/drawing.js';
import type { Explanation, StoreStats, TimelineEvent } from '../contract/insight.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Answer } from '../rules/gates.js';

// What the server and the page say to each other. Times are epoch milliseconds, and every answer is bounded.

export interface Overview extends StoreStats {
  path: string;
  hasEngine: boolean;
}

export interface RunRow {
  id: string;
  workflow: string;
  status: RunStatus;
  step: string | undefined;
  /** Why it failed or is blocked, in brief. */
  problem: string | undefined;
  createdAt: number;
  updatedAt: number;
}

export interface RunRows {
  runs: RunRow[];
  cursor: string | undefined;
}

/** A value, trimmed for showing. */
export interface Preview {
  key: string;
  text: string;
  children?: Preview[];
  /** How many more entries it has than `children`. */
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
  /** Its other fields. */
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
  progress: Progress | undefined;
  /** In a script, the oldest that is open. */
  gate: OpenGate | undefined;
  awaitedSignals: string[];
  wasCompensated: boolean;
  error: Failure | undefined;
  undoErrors: { shown: Failure[]; total: number };
  chart: Shape | undefined;
  dependencies: Shape | undefined;
  timeline: (Omit<TimelineEvent, 'at'> & { at: number })[];
}

export type Action =
  | { type: 'cancel' | 'pause' | 'resume' }
  | { type: 'retry'; dependencies?: boolean }
  | { type: 'signal'; name: string; data?: unknown }
  | { type: Answer; gateId: string; data?: unknown };

export interface Receipt {
  /** False when it was only saved, for the next engine that opens the store. */
  hasEngine: boolean;
}

export interface Refusal {
  code: string;
  message: string;
}
