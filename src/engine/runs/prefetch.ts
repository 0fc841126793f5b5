// A run that has waited is no longer in the processor's cache, and its step would stall at each of its objects in turn.
// The processor overlaps reads that do not depend on each other, so it is far quicker to fetch several runs first.
import { ENTRY_FIELDS } from '../../store/timeline.js';
import type { Run } from './run.js';

/** Keeps the compiler from leaving the reads out. */
const sink = new Float64Array(1);

export function prefetch(run: Run): void {
  const { record, attempts } = run;
  const { timeline, visits } = record;
  const attempt = attempts.length > 0 ? attempts[0] : undefined;
  // A record spans many lines of the cache, and these lie in different ones.
  const counts = record.sequence + record.chunkCount + record.transitions + record.signalsBuffered;
  const more = record.edition + record.waitCount + record.pastCount + record.timelinePages;
  sink[0] =
    counts +
    more +
    run.place +
    run.lastCommit +
    run.tasks.length +
    record.recent.sizeBytes +
    record.context.attempt +
    (run.resident?.prefetch() ?? 0) +
    (run.indexEntry?.sequence ?? 0) +
    (run.owner.record?.fieldCount ?? 0) +
    (timeline.length > 0 ? (timeline[timeline.length - ENTRY_FIELDS] as number) : 0) +
    (visits.at(-1)?.[1] ?? 0) +
    (attempt ? attempt.task.attempt + attempt.source.readyCount : 0);
}
