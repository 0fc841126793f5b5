import type { RunError } from './errors.js';

/** A timeline stores a type by its position here, so add only at the end. */
export const RUN_EVENT_TYPES = [
  'started',
  'stepCompleted',
  'attemptFailed',
  'waiting',
  'signalled',
  'answered',
  'paused',
  'resumed',
  'compensating',
  'stepCompensated',
  'blocked',
  'unblocked',
  'retried',
  'completed',
  'failed',
  'cancelled',
] as const;

export type RunEventType = (typeof RUN_EVENT_TYPES)[number];

export interface RunEvent {
  type: RunEventType;
  id: string;
  workflow: string;
  at: Date;
  step?: string;
  /** The name of the script's call that it concerns. */
  call?: string;
  /** With `signalled`, the signal's name. With `answered`, the call: `approve`, `reject` or `submitInput`. */
  signal?: string;
  /** With `waiting`, if a gate has opened. */
  gateId?: string;
  /** With `attemptFailed`. */
  attempt?: number;
  /** With `attemptFailed` and `failed`. */
  error?: RunError;
  /** How many of the run's undos have given up, if any. `status` lists them. */
  failedUndos?: number;
  /** As the run finishes: how many signals of each name it has left unconsumed, if any. */
  unconsumedSignals?: Record<string, number>;
}
