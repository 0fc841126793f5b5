export const RUN_STATUSES = [
  'running',
  'waiting_for_workflows',
  'waiting_for_signal',
  'sleeping',
  'paused',
  'compensating',
  'blocked',
  'completed',
  'failed',
  'cancelled',
] as const;

export type RunStatus = (typeof RUN_STATUSES)[number];

export const FINISHED_STATUSES = ['completed', 'failed', 'cancelled'] as const;
export type FinishedStatus = (typeof FINISHED_STATUSES)[number];

export function isFinished(status: RunStatus): status is FinishedStatus {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}
