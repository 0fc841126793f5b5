import { isFinished, type RunStatus } from '../contract/statuses.js';
import type { BulkAction } from './wire.js';

/** A bulk action passes over the runs in any other status. */
export const APPLIES_TO: Record<BulkAction['type'], (status: RunStatus) => boolean> = {
  retryMany: (status) => status === 'failed',
  rerunMany: isFinished,
  cancelMany: (status) => !isFinished(status) && status !== 'compensating',
};
