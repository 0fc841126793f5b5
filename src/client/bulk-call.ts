import type { BulkCommand } from '../rules/commands.js';
import { NO_LIMITS } from '../state/measure.js';
import type { BulkCall } from '../views/bulk/plan.js';
import { readRerun } from './rerun.js';

/** For a command whose options have been checked. */
export function bulkCallOf({ type, options }: Pick<BulkCommand, 'type' | 'options'>): BulkCall {
  return { type, options, rerun: type === 'rerunMany' ? readRerun('any', options, NO_LIMITS) : undefined };
}
