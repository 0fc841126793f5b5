import type { TimelineEvent } from '../contract/insight.js';
import { unknownRun } from '../rules/refusals.js';
import { shownError } from './error.js';
import type { RunSource } from './source.js';

/** Oldest first. */
export function timelineOf(source: RunSource, id: string): TimelineEvent[] {
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  return source.store.timelines.readAll(run).map(([type, at, step, attempt, error, signal, call]) => ({
    type,
    at: new Date(at),
    ...(step !== undefined && { step }),
    ...(call !== undefined && { call }),
    ...(attempt !== undefined && { attempt }),
    ...(signal !== undefined && { signal }),
    ...(error !== undefined && { error: { ...shownError(run, error) } }),
  }));
}
