import Denque from 'denque';
import type { Work } from '../rules/work.js';
import type { Timer } from '../store/run-table.js';
import type { Store } from '../store/store.js';
import type { Environment } from './environment.js';
import type { CatchUp } from './runs/catch-up.js';
import type { Snapshots } from './runs/snapshots.js';
import type { Job, Scheduler, Source } from './scheduler.js';

const MAX_PAGE_TIMERS = 256;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly snapshots: Snapshots;
  readonly catchUp: CatchUp;
  /** When the oldest command in the inbox was sent, with every one read that was on disk by the given time. */
  earliestCommand(timerAt: number): number;
}

/** Wakes runs from the store's index of timers, in order, with one alarm for the nearest. */
export class Timers implements Source {
  #page = new Denque<Timer>();
  #last: Timer | undefined;
  /** Zero at the end of the index. Pages grow, because mostly only the first timer is wanted. */
  #pageSize = 1;
  #seenChanges: number | undefined = 0;
  #alarm: { readonly at: number; readonly cancel: () => void } | undefined;

  constructor(private readonly parts: Parts) {}

  get nextAt(): number {
    return this.#first()?.at ?? Infinity;
  }

  /** Call after each commit, since the index is read from disk. */
  refresh(): void {
    const { timerChanges } = this.parts.store.runs;
    if (timerChanges === this.#seenChanges) return;
    this.#seenChanges = timerChanges;
    this.#page = new Denque();
    this.#last = undefined;
    this.#pageSize = 1;
  }

  next(): Job | undefined {
    const { environment, scheduler, earliestCommand } = this.parts;
    const timer = this.#first();
    if (timer === undefined || timer.at > environment.now()) return void this.#arm(timer?.at);
    // What came before a timer counts, however late the engine gets to it.
    if (scheduler.oldestArrival < timer.at || earliestCommand(timer.at) < timer.at) return undefined;
    this.#page.shift();
    // The run may set a timer for the same moment again, which leaves the index as it is.
    this.#seenChanges = undefined;
    return () => this.#fire(timer);
  }

  *#fire({ id, at }: Timer): Work {
    yield* this.parts.catchUp.loadSound(id, at);
    this.parts.snapshots.hurry();
  }

  #first(): Timer | undefined {
    if (this.#page.isEmpty() && this.#pageSize > 0) {
      const timers = this.parts.store.runs.timersAfter(this.#last, this.#pageSize);
      this.#page = new Denque(timers);
      this.#last = timers.at(-1);
      this.#pageSize = timers.length < this.#pageSize ? 0 : Math.min(this.#pageSize * 4, MAX_PAGE_TIMERS);
    }
    return this.#page.peekFront();
  }

  #arm(at: number | undefined): void {
    if (at === this.#alarm?.at) return;
    this.#alarm?.cancel();
    const ring = (): void => {
      this.#alarm = undefined;
    };
    this.#alarm = at === undefined ? undefined : { at, cancel: this.parts.scheduler.at(at, ring) };
  }
}
