import { isSameTiming, tickAfter } from '../../rules/schedules/calendar.js';
import { firstToCatchUp, wereMissed } from '../../rules/schedules/ticks.js';
import type { ScheduleRow } from '../../store/schedules.js';
import type { Schedule } from './options.js';

// How a schedule's row follows the clock. These only queue ticks, and start nothing.

/** The row for a schedule that is declared now. Time in which it was not declared has no ticks. */
export function declared(
  row: ScheduleRow | undefined,
  { workflow, timing }: Schedule,
  now: number,
): ScheduleRow {
  const kept = {
    ...{ isPaused: false, missed: undefined, last: undefined, runningId: undefined, skipped: 0 },
    ...{ queue: [], backfills: [], ...row, workflow, timing, isDeclared: true },
  };
  if (!row?.isDeclared) return { ...kept, missed: undefined, nextAt: tickAfter(timing, now), seenAt: now };
  if (isSameTiming(row.timing, timing)) return { ...kept, nextAt: row.nextAt, seenAt: row.seenAt };
  // A new timing has no past either, but it makes up for the ticks that the old one missed.
  const seenAt = Math.min(now, row.nextAt - 1);
  return { ...kept, missed: undefined, nextAt: tickAfter(timing, seenAt), seenAt };
}

/** For a clock that has gone back. Ticks come round again, and those that have started are passed over. */
export function rewind(row: ScheduleRow, now: number): void {
  const [first = Infinity, until = 0] = row.missed ?? [];
  // If it had jumped ahead, the ticks that were due meanwhile have been missed.
  row.nextAt = first <= now && now <= until ? first : tickAfter(row.timing, now);
  row.seenAt = now;
  row.missed = undefined;
  row.queue = row.queue.filter((span) => span.first <= now);
  for (const span of row.queue) span.until = Math.min(span.until, now);
}

interface Circumstances {
  readonly now: number;
  readonly upSince: number;
  /** Its last run is unfinished, or another is about to start. */
  readonly isBusy: boolean;
  hasStarted(at: number): boolean;
}

/** Queues, skips or drops each tick that has come. */
export function collect(row: ScheduleRow, { overlap, catchUp }: Schedule, around: Circumstances): void {
  const { timing, nextAt: first } = row;
  const { now, upSince } = around;
  if (first > now) return;
  row.nextAt = tickAfter(timing, now);
  row.seenAt = now;
  const due = { timing, first, now, upSince };
  if (wereMissed(due)) {
    row.missed = [first, now];
    enqueue(row, firstToCatchUp(due, catchUp), now);
  } else if (overlap !== 'skip') enqueue(row, first, now);
  else {
    let { isBusy } = around;
    for (let at = first; at <= now; at = tickAfter(timing, at)) {
      if (around.hasStarted(at)) continue;
      if (isBusy) row.skipped++;
      else enqueue(row, at, at);
      isBusy = true;
    }
  }
}

/** Ticks in a row share a span, so a queue of any length stays small. */
function enqueue({ queue, timing }: ScheduleRow, first: number, until: number): void {
  if (first > until) return;
  const last = queue.at(-1);
  if (last && isSameTiming(last.timing, timing) && tickAfter(timing, last.until) === first)
    last.until = until;
  else queue.push({ timing, first, until });
}
