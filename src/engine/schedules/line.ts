import { isFinished } from '../../contract/statuses.js';
import { SCHEDULE_TAG } from '../../contract/tags.js';
import { tickAfter } from '../../rules/schedules/calendar.js';
import { asWork, ROOM, type Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { ScheduleRow } from '../../store/schedules.js';
import type { Store } from '../../store/store.js';
import type { Commits } from '../runs/commits.js';
import type { Results } from '../runs/results.js';
import type { Schedule } from './options.js';
import { Starter, type StarterParts } from './starter.js';

export interface LineParts extends StarterParts {
  readonly store: Store;
  readonly commits: Commits;
  readonly results: Results;
}

/** One schedule, and its ticks that wait to start. A tick leaves the line in the commit that holds its run. */
export class TickLine {
  readonly starter: Starter;
  #isMoving = false;
  /** It is waiting for a schema, which no call should have to. */
  #isAsking = false;
  #onStill: (() => void)[] = [];
  #watchedId: string | undefined;

  constructor(
    private readonly parts: LineParts,
    public schedule: Schedule,
    readonly row: ScheduleRow,
  ) {
    this.starter = new Starter(parts);
  }

  get isBusy(): boolean {
    return this.#first() !== undefined || this.#unfinishedRun() !== undefined;
  }

  save(): void {
    this.parts.store.schedules.put(this.schedule.name, this.row);
  }

  /** Call when a tick may be able to start. */
  wake(): void {
    if (this.#isMoving) return;
    this.#isMoving = true;
    this.parts.scheduler.sweep(() => this.#move());
  }

  /** Lasts until every tick has started that has nothing to wait for. */
  *untilStill(): Work {
    this.wake();
    if (!this.#isAsking) yield (resume) => void this.#onStill.push(resume);
  }

  *#move(): Work {
    while (this.parts.scheduler.phase === 'open') {
      const at = this.#first();
      if (at === undefined || this.#waitsForLastRun()) break;
      yield* this.#take(at);
      yield ROOM;
    }
    this.#isMoving = false;
    this.#release();
  }

  #release(): void {
    for (const resume of this.#onStill.splice(0)) resume();
  }

  readonly #onAsking = (): void => {
    this.#isAsking = true;
    this.#release();
  };

  /** A pause holds the schedule's own ticks, but not a backfill's. */
  #first(): number | undefined {
    const { queue, isPaused } = this.row;
    const owed = this.parts.store.schedules.firstOwed(this.schedule.name);
    const queued = isPaused ? undefined : queue[0]?.first;
    return owed === undefined || queued === undefined ? (owed ?? queued) : Math.min(owed, queued);
  }

  #unfinishedRun(): RunRecord | undefined {
    const { runningId } = this.row;
    const run = runningId === undefined ? undefined : this.parts.runs.peekSound(runningId);
    // The id of a pruned run may have gone to another.
    return run?.tags?.[SCHEDULE_TAG] === this.schedule.name && !isFinished(run.status) ? run : undefined;
  }

  #waitsForLastRun(): boolean {
    const run = this.schedule.overlap === 'allow' ? undefined : this.#unfinishedRun();
    if (run === undefined || run.id === this.#watchedId) return run !== undefined;
    const ended = (): void => {
      if (this.#watchedId === run.id) this.#watchedId = undefined;
      this.wake();
    };
    this.#watchedId = run.id;
    this.parts.results.watch(run, { resolve: ended, reject: ended });
    return true;
  }

  *#take(at: number): Work {
    const { store, scheduler, commits, results } = this.parts;
    const { schedule, starter, row } = this;
    const { name } = schedule;
    const isNew = !store.schedules.hasStarted(name, at);
    const id = store.schedules.owedId(name, at) ?? (isNew ? starter.idOf(schedule, at) : undefined);
    const mayStart = isNew && id !== undefined && !starter.isTaken(id);
    const command = mayStart ? yield* starter.prepare(schedule, at, id, this.#onAsking) : undefined;
    this.#isAsking = false;
    // While its schema was asked, there may have been a pause or a close.
    if (scheduler.phase !== 'open' || this.#first() !== at) return;

    const owedId = store.schedules.owedId(name, at);
    const isOwed = store.schedules.firstOwed(name) === at;
    if (isOwed) store.schedules.settle(name, at, owedId ?? id);
    const isOwn = this.#dequeue(at);
    if (command && !starter.isTaken(id as string)) {
      yield* asWork(starter.start(command));
      store.schedules.markStarted(name, at);
      row.runningId = id;
      if (isOwn || at > (row.last?.at ?? -1)) row.last = { at, id: id as string };
    } else if (isNew) row.skipped++;
    if (owedId !== undefined) results.settleExpected(owedId);
    this.save();
    commits.hurry();
  }

  /** False if the tick is not the first of the schedule's own. */
  #dequeue(at: number): boolean {
    const [span] = this.row.queue;
    if (span?.first !== at) return false;
    span.first = tickAfter(span.timing, at);
    if (span.first > span.until) this.row.queue.shift();
    return true;
  }
}
