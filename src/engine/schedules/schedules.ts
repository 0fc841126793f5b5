import type { BackfillResult } from '../../contract/schedules.js';
import { tickAfter } from '../../rules/schedules/calendar.js';
import { type ScheduleCommand, unknownSchedule } from '../../rules/schedules/commands.js';
import { loadCron } from '../../rules/schedules/cron.js';
import type { Work } from '../../rules/work.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { Job, Source } from '../scheduler.js';
import { backfill, resumeBackfills } from './backfill.js';
import { type LineParts, TickLine } from './line.js';
import { checkTimings, type Schedule } from './options.js';
import { collect, declared, rewind } from './timetable.js';

interface Parts extends LineParts {
  readonly catchUp: CatchUp;
}

/** An engine's schedules. It looks at the wall clock in every round, since that may jump either way. */
export class Schedules implements Source {
  readonly #lines = new Map<string, TickLine>();
  /** Those to look at whatever the time. */
  readonly #changed = new Set<TickLine>();
  readonly #looking = new Set<TickLine>();
  /** Those of `#looking` whose job has yet to begin, last first. One pass finds them all, however many there are. */
  #found: TickLine[] = [];
  readonly #upSince: number;
  /** There is nothing to do while the clock stays in here. */
  #quiet = { from: Infinity, until: -Infinity };
  #cancelAlarm: (() => void) | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly atOpen: readonly Schedule[],
  ) {
    this.#upSince = parts.environment.now();
  }

  /** Call before schedules are declared. Ticks that are still queued may go by a `cron` that has been replaced. */
  async prepare(schedules: readonly Schedule[]): Promise<void> {
    const { store, environment } = this.parts;
    const rows = schedules.flatMap(({ name }) => store.schedules.get(name) ?? []);
    const spans = rows.flatMap(({ queue, backfills }) => [...queue, ...backfills]);
    if (spans.some(({ timing }) => timing.cron !== undefined)) await loadCron();
    await checkTimings(schedules, environment.now());
  }

  restore(): void {
    const { schedules } = this.parts.store;
    this.declare(this.atOpen);
    for (const [name, row] of schedules.all())
      if (row.isDeclared && !this.#lines.has(name)) schedules.put(name, { ...row, isDeclared: false });
  }

  /** Adds schedules, in place of any with their names. */
  declare(schedules: readonly Schedule[]): void {
    const { store, environment } = this.parts;
    for (const schedule of schedules) {
      const known = this.#lines.get(schedule.name);
      const row = declared(known?.row ?? store.schedules.get(schedule.name), schedule, environment.now());
      const line = known ?? new TickLine(this.parts, schedule, row);
      line.schedule = schedule;
      Object.assign(line.row, row);
      this.#lines.set(schedule.name, line);
      if (!known) resumeBackfills(this.parts, line);
      this.#touch(line);
    }
  }

  next(): Job | undefined {
    const { environment, scheduler } = this.parts;
    // A command from the time without an engine may pause a schedule.
    if (this.#lines.size === 0 || !scheduler.mayClaim) return undefined;
    if (this.#found.length === 0) this.#found = this.#find(environment.now()).reverse();
    const line = this.#found.pop();
    return line && (() => this.#look(line));
  }

  /** As of the time that the command was sent. */
  *apply(command: ScheduleCommand, at: number): Work<BackfillResult | undefined> {
    const line = this.#lines.get(command.schedule);
    if (line === undefined) throw unknownSchedule(command.schedule);
    if (command.type === 'backfill') return { ids: yield* backfill(this.parts, line, command, at) };
    const { row } = line;
    const isPaused = command.type === 'pauseSchedule';
    if (row.isPaused === isPaused) return undefined;
    if (isPaused) this.#collect(line, at);
    else Object.assign(row, { nextAt: tickAfter(row.timing, at), seenAt: at, missed: undefined });
    row.isPaused = isPaused;
    this.#touch(line);
    return undefined;
  }

  /** The lines that need a look. With none, it sets the alarm. */
  #find(now: number): TickLine[] {
    if (this.#quiet.from <= now && now < this.#quiet.until) return [];
    const found: TickLine[] = [];
    const quiet = { from: -Infinity, until: Infinity };
    for (const line of this.#lines.values()) {
      if (this.#looking.has(line)) continue;
      const { seenAt, nextAt, isPaused } = line.row;
      const dueAt = isPaused ? Infinity : nextAt;
      if (this.#changed.delete(line) || now < seenAt || now >= dueAt) {
        this.#looking.add(line);
        found.push(line);
      }
      quiet.from = Math.max(quiet.from, seenAt);
      quiet.until = Math.min(quiet.until, dueAt);
    }
    if (found.length > 0) return found;
    this.#quiet = quiet;
    this.#cancelAlarm?.();
    // It only has to bring about another round.
    this.#cancelAlarm =
      quiet.until === Infinity ? undefined : this.parts.scheduler.alarms.at(quiet.until, () => this.#stir());
    return found;
  }

  *#look(line: TickLine): Work {
    const { environment, runs, catchUp, commits } = this.parts;
    const { row } = line;
    // Its last run may lack only a notice or a timer to have finished.
    if (row.runningId !== undefined && line.schedule.overlap === 'skip')
      yield* runs.damaged.unlessMetIn(catchUp.refresh(row.runningId, environment.now()));
    const now = environment.now();
    if (now < row.seenAt) rewind(row, now);
    if (!row.isPaused) this.#collect(line, now);
    line.save();
    line.wake();
    commits.hurry();
    this.#looking.delete(line);
    this.#stir();
  }

  #collect({ row, schedule, isBusy }: TickLine, now: number): void {
    const hasStarted = (at: number): boolean => this.parts.store.schedules.hasStarted(schedule.name, at);
    collect(row, schedule, { now, upSince: this.#upSince, isBusy, hasStarted });
  }

  #touch(line: TickLine): void {
    line.save();
    this.#changed.add(line);
    this.#stir();
  }

  #stir(): void {
    this.#quiet = { from: Infinity, until: -Infinity };
    this.parts.scheduler.wake();
  }
}
