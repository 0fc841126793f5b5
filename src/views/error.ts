import type { RunError } from '../contract/errors.js';
import type { RunRecord } from '../store/run-record.js';

// How the engine's own messages end. They are written before it is known whether the run will be undone.
const RETRY_ADVICE = /(?<=\.) Retry (?:the run )?to [^.]*\.$|[;,] then retry the run(?=\.$)/;

/** A run whose steps have been undone cannot be retried, so it is not told to. */
export function shownError<Stored extends Pick<RunError, 'message'> & { code: string }>(
  { wasCompensated }: RunRecord,
  error: Stored,
): Stored {
  if (!wasCompensated || error.code === 'step_failed') return error;
  return { ...error, message: error.message.replace(RETRY_ADVICE, '') };
}
