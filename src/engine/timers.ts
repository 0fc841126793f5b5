import Denque from 'denque';
import type { Work } from '../rules/work.js';
import type { RunTable, Timer } from '../store/run-table.js';
import type { Store } from '../store/store.js';
import type { Environment } from './environment.js';
import type { CatchUp } from './runs/catch-up.js';
import type { Commits } from './runs/commits.js';
import type { Job, Scheduler, Source } from './scheduler.js';

const MAX_PAGE_TIMERS = 256;
// So many timers that are so late are a backlog, which those that come due later need not wait for.
const BACKLOG_TIMERS = 256;
const BACKLOG_MS = 100;
const SECOND_BACKLOG_MS = 2000;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly catchUp: CatchUp;
  /** When the oldest command in the inbox was sent, with every one read that was on disk by the given time. */
  earliestCommand(timerAt: number): number;
}

/** Reads the timers in order, from a given time on. */
class TimerCursor {
  #page = new Denque<Timer>();
  #last: Timer | undefined;
  /** Zero at the end of the index. Pages grow, because mostly only the first timer is wanted. */
  #pageSize = 1;

  constructor(
    private readonly table: RunTable,
    readonly from: number,
  ) {
    this.#last = from > 0 ? { at: from, id: '' } : undefined;
  }

  get first(): Timer | undefined {
    if (this.#page.isEmpty() && this.#pageSize > 0) {
      const timers = this.table.timersAfter(this.#last, this.#pageSize);
      this.#page = new Denque(timers);
      this.#last = timers.at(-1);
      this.#pageSize = timers.length < this.#pageSize ? 0 : Math.min(this.#pageSize * 4, MAX_PAGE_TIMERS);
    }
    return this.#page.peekFront();
  }

  skip(): void {
    this.#page.shift();
  }
}

/** Wakes runs from the store's index of timers, in order, with one alarm for the nearest. */
export class Timers implements Source {
  #oldest: TimerCursor;
  /** While there is a backlog: the timers that have come due since. The two take turns. */
  #newer: TimerCursor | undefined;
  #isNewerNext = false;
  #lateInARow = 0;
  #seenChanges: number | undefined = 0;
  /** Set while the cursors are out of date: no timer is earlier. */
  #bound: number | undefined;
  #alarm: { readonly at: number; readonly cancel: () => void } | undefined;

  constructor(private readonly parts: Parts) {
    this.#oldest = new TimerCursor(parts.store.runs, 0);
  }

  /** Reading the index brings all indexes up to date, so a busy engine does that only once a timer may be due. */
  get nextAt(): number {
    const { store, environment, commits } = this.parts;
    if (this.#bound !== undefined) {
      if (this.#bound > environment.now() && !commits.isSettled) return this.#bound;
      this.#bound = undefined;
      this.#oldest = new TimerCursor(store.runs, 0);
      this.#newer &&= new TimerCursor(store.runs, this.#newer.from);
    }
    return this.#oldest.first?.at ?? Infinity;
  }

  /** Call after each commit, which has put every record that had changed. */
  refresh(): void {
    const { runs } = this.parts.store;
    if (runs.timerChanges === this.#seenChanges) return;
    const known =
      this.#seenChanges === undefined ? -Infinity : (this.#bound ?? this.#oldest.first?.at ?? Infinity);
    this.#bound = Math.min(known, runs.earliestNewTimer);
    this.#seenChanges = runs.timerChanges;
    runs.earliestNewTimer = Infinity;
  }

  next(): Job | undefined {
    const { environment, scheduler, earliestCommand } = this.parts;
    const now = environment.now();
    const { nextAt } = this;
    if (nextAt > now) return void this.#arm(nextAt === Infinity ? undefined : nextAt);
    const cursor = this.#nextCursor(now);
    const timer = cursor.first as Timer;
    // What came before a timer counts, however late the engine gets to it.
    if (scheduler.oldestArrival < timer.at || earliestCommand(timer.at) < timer.at)
      return cursor === this.#oldest ? undefined : this.next();
    cursor.skip();
    // The run may set a timer for the same moment again, which leaves the index as it is.
    this.#seenChanges = undefined;
    return () => this.#fire(timer);
  }

  /** One whose first timer is due. */
  #nextCursor(now: number): TimerCursor {
    const lateness = (cursor: TimerCursor): number => now - (cursor.first?.at ?? now);
    this.#lateInARow = lateness(this.#oldest) > BACKLOG_MS ? this.#lateInARow + 1 : 0;
    if (this.#lateInARow <= BACKLOG_TIMERS) this.#newer = undefined;
    else if (!this.#newer || lateness(this.#newer) > SECOND_BACKLOG_MS)
      this.#newer = new TimerCursor(this.parts.store.runs, Math.max(0, now - BACKLOG_MS));
    this.#isNewerNext = !this.#isNewerNext && (this.#newer?.first?.at ?? Infinity) <= now;
    return (this.#isNewerNext && this.#newer) || this.#oldest;
  }

  *#fire({ id, at }: Timer): Work {
    yield* this.parts.catchUp.loadSound(id, at);
    this.parts.commits.hurry();
  }

  #arm(at: number | undefined): void {
    if (at === this.#alarm?.at) return;
    this.#alarm?.cancel();
    const ring = (): void => {
      this.#alarm = undefined;
    };
    this.#alarm = at === undefined ? undefined : { at, cancel: this.parts.scheduler.alarms.at(at, ring) };
  }
}
