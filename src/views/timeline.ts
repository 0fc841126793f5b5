import type { TimelineEvent } from '../contract/insight.js';
import { unknownRun } from '../rules/refusals.js';
import type { RunRecord } from '../store/run-record.js';
import type { TimelineEntry } from '../store/timeline.js';
import { shownError } from './error.js';
import type { RunSource } from './source.js';

/** Oldest first. */
export function timelineOf(source: RunSource, id: string): TimelineEvent[] {
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  return source.store.timelines.read(run).map((entry) => eventOf(run, entry));
}

/** A command that was queued with no engine running, and that the next engine refused. */
export interface RefusalEvent extends Omit<TimelineEvent, 'type'> {
  type: 'refused';
}

/** The same with those refusals, for a person. `signal` is the command's type. */
export function timelineWithRefusalsOf(source: RunSource, id: string): (TimelineEvent | RefusalEvent)[] {
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  return source.store.timelines.readAll(run).map((entry) => eventOf(run, entry));
}

function eventOf<Type>(
  run: RunRecord,
  [type, at, step, attempt, error, signal, call]: TimelineEntry<Type>,
): Omit<TimelineEvent, 'type'> & { type: Type } {
  return {
    type,
    at: new Date(at),
    ...(step !== undefined && { step }),
    ...(call !== undefined && { call }),
    ...(attempt !== undefined && { attempt }),
    ...(signal !== undefined && { signal }),
    ...(error !== undefined && { error: { ...shownError(run, error) } }),
  };
}
