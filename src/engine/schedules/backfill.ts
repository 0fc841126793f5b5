import { WaitstateError } from '../../contract/errors.js';
import { tickAfter } from '../../rules/schedules/calendar.js';
import { type Bound, backwardRange } from '../../rules/schedules/commands.js';
import { startOfDay } from '../../rules/schedules/days.js';
import { ROOM, type Work } from '../../rules/work.js';
import type { TickSpan } from '../../store/schedules.js';
import type { LineParts, TickLine } from './line.js';

const TICKS_PER_PIECE = 64;

/** Gives the ids of the ticks that were never started, all of which are then sure to have their turn. */
export function* backfill(
  parts: LineParts,
  line: TickLine,
  range: { from: Bound; to: Bound },
  now: number,
): Work<string[]> {
  const { timing } = line.schedule;
  const timeOf = (bound: Bound): number =>
    typeof bound === 'number' ? bound : Math.max(0, startOfDay(bound, timing));
  const [from, to] = [timeOf(range.from), timeOf(range.to)];
  if (from > to) throw backwardRange();
  // Later ticks come by themselves.
  const until = Math.min(to - 1, now);
  if (from > until) return [];
  const span = { timing, first: tickAfter(timing, from - 1), until };

  const { maxItems } = parts.registry.limits;
  const times: number[] = [];
  for (const at of ticksIn(span)) {
    if (times.push(at) > maxItems) {
      const problem = `backfill: the range holds more than maxItems (${maxItems}) ticks.`;
      throw new WaitstateError('limit_exceeded', `${problem} Take a shorter one.`);
    }
    yield;
  }

  const ids: string[] = [];
  line.row.backfills.push(span);
  yield* listTicks(parts, line, span, times, ids);
  yield* line.untilStill();
  return ids;
}

/** For the backfills that an earlier engine had not listed to their end. */
export function resumeBackfills(parts: LineParts, line: TickLine): void {
  for (const span of line.row.backfills)
    parts.scheduler.sweep(() => listTicks(parts, line, span, ticksIn(span)));
}

function* ticksIn({ timing, first, until }: TickSpan): Generator<number, void> {
  for (let at = first; at <= until; at = tickAfter(timing, at)) yield at;
}

function* listTicks(
  { store }: LineParts,
  line: TickLine,
  span: TickSpan,
  times: Iterable<number>,
  ids?: string[],
): Work {
  let count = 0;
  for (const at of times) {
    if (count++ % TICKS_PER_PIECE === 0) {
      span.first = at;
      line.save();
      yield ROOM;
    }
    const { name } = line.schedule;
    const id = store.schedules.hasStarted(name, at) ? undefined : listTick(store, line, at);
    if (id !== undefined) ids?.push(id);
  }
  line.row.backfills = line.row.backfills.filter((other) => other !== span);
  line.save();
  line.wake();
}

function listTick(
  { schedules }: LineParts['store'],
  { schedule, starter, row }: TickLine,
  at: number,
): string | undefined {
  const listed = schedules.owedId(schedule.name, at);
  if (listed !== undefined) return listed;
  const id = starter.idOf(schedule, at);
  if (id === undefined || starter.isTaken(id) || schedules.isPromised(id)) return void row.skipped++;
  schedules.owe(schedule.name, at, id);
  return id;
}
