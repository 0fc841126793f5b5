import { sortable } from '../../store/keys.js';
import {
  type Arrival,
  prefixOf,
  priorityIn,
  type QueueSummary,
  type ReadyRun,
  rankBehind,
  rankOf,
  UNNAMED,
} from '../../store/ready.js';
import type { RunRecord, Ticket } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';
import { KeyHolds } from './key-holds.js';
import { KeyTurns } from './key-turns.js';
import { Limiter } from './limiter.js';
import { type Limit, type QueueSettings, UNLIMITED } from './limits.js';
import { LineFront } from './line-front.js';
import { RateWindow } from './rate-window.js';

/** The run that is next in a queue. Lower ranks go first. */
export interface NextInLine {
  readonly queue: Queue;
  readonly key: string;
  /** Its rank within the queue, and among the heads of all queues. */
  readonly place: string;
  readonly rank: string;
  readonly run: ReadyRun;
}

export interface QueueParts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
}

// From so many tasks in a row, a queue has a backlog, and lets other queues take turns with it.
const BACKLOG_STREAK = 256;

/** One queue: the tasks that wait in it, which are in the store, and the limits that they wait for. */
export class Queue {
  readonly summary: QueueSummary;
  readonly keys: KeyTurns;
  readonly whole: Limiter;
  /** Its head is being brought into memory. */
  isLoading = false;
  readonly #prefix: string;
  readonly #perKey: Limiter;
  readonly #holds: KeyHolds;
  /** Of the tasks that have no key. */
  readonly #front: LineFront;
  /** The store's count when a task was last taken, and one with no key. */
  #servedAt = 0;
  #unkeyedServedAt = 0;
  #streak = 0;
  /** Of a key. It is asked for far more often than it changes. */
  #lastHead: { readonly rank: string; readonly run: ReadyRun } | undefined;
  #cancelHoldAlarm: (() => void) | undefined;

  constructor(
    name: string,
    settings: QueueSettings | undefined,
    private readonly parts: QueueParts,
  ) {
    const { store, environment, scheduler } = parts;
    const index = store.ready;
    const prefix = prefixOf(name);
    const isDeclared = settings !== undefined;
    const saved = index.summaries.get(prefix) ?? { name, queued: 0, isPaused: false, hold: undefined };
    // Nobody could resume a queue that has been removed, and its runs have yet to find their new one.
    this.summary = { ...saved, isDeclared, running: 0, isPaused: isDeclared && saved.isPaused };
    this.#prefix = prefix;
    const reopen = (key: string): void => {
      if (key !== UNNAMED) this.keys.reopen(key);
      if (!isDeclared) this.#save();
    };
    const limiter = (scope: string, limit: Limit): Limiter => {
      const windowParts = { table: index.rates, environment, scheduler, expired: reopen };
      return new Limiter(
        limit,
        new RateWindow(`${prefix}${scope}/`, limit.rateLimit?.perMs ?? 0, windowParts),
      );
    };
    this.whole = limiter('whole', (settings ?? UNLIMITED).whole);
    this.#perKey = limiter('perKey', (settings ?? UNLIMITED).perKey);
    this.#holds = new KeyHolds(prefix, { index, environment, scheduler, released: reopen });
    this.keys = new KeyTurns(
      index,
      prefix,
      () => ++store.head.sequence,
      (key) => this.#hasRoomFor(key),
    );
    this.#front = new LineFront(index.tasks, `${prefix}/`);
    this.#watchHold();
    this.#save();
  }

  /** Undefined if none of its tasks may start now. A key whose first task does not fit is passed over. */
  head(fits: (run: ReadyRun, key: string) => boolean): NextInLine | undefined {
    if (this.summary.queued === 0 || this.isLoading || !this.#isOpen()) return undefined;
    const keyed = this.keys.first((key, rank) => fits(this.#runAt(key, rank), key));
    const { first } = this.#front;
    const isUnkeyed =
      first !== undefined &&
      (!keyed || rankBehind(first.rank, this.#unkeyedServedAt + 1) <= keyed.turn) &&
      fits(first.run, UNNAMED);
    const next = isUnkeyed ? { key: UNNAMED, rank: first.rank } : keyed;
    if (next === undefined) return undefined;
    const { key, rank } = next;
    return {
      queue: this,
      key,
      place: rank,
      run: isUnkeyed ? first.run : this.#runAt(key, rank),
      rank: this.#streak < BACKLOG_STREAK ? rank : `${rankBehind(rank, this.#servedAt)}~`,
    };
  }

  /** Whether its limits would let a new task start, with none of the same key ahead of it. */
  admits(key: string): boolean {
    if (this.isLoading || !this.#isOpen()) return false;
    return key === UNNAMED || (this.#hasRoomFor(key) && !this.keys.hasTasks(key));
  }

  /** Whether a task that was claimed earlier should not start after all. */
  isHeld(key: string): boolean {
    const { isPaused, hold } = this.summary;
    return isPaused || hold !== undefined || (key !== UNNAMED && this.#holds.has(key));
  }

  list({ priority }: RunRecord, { key, arrival, count }: Ticket, run: ReadyRun, since: Arrival): void {
    const { store } = this.parts;
    const rank = rankOf(priority, arrival);
    store.ready.tasks.add(`${this.#prefix}${key}/${rank}`, run);
    store.ready.arrivals.add(this.#prefix + sortable(arrival), since);
    if (key !== UNNAMED) this.keys.listed(key, rank);
    else this.#front.listed(rank, run);
    this.count(count);
  }

  unlist(key: string, rank: string, count: number): void {
    const { tasks, arrivals } = this.parts.store.ready;
    tasks.delete(`${this.#prefix}${key}/${rank}`);
    arrivals.delete(this.#prefix + rank.slice(priorityIn(rank).length));
    this.#lastHead = undefined;
    if (key !== UNNAMED) this.keys.unlisted(key, rank);
    else this.#front.unlisted(rank);
    this.count(-count);
  }

  /** The tickets in it stand for so many more tasks. */
  count(change: number): void {
    this.summary.queued += change;
    this.#save();
  }

  /** A task has been taken from its head. */
  served(key: string): void {
    const { head } = this.parts.store;
    this.#servedAt = ++head.sequence;
    this.#streak = this.summary.queued === 0 ? 0 : this.#streak + 1;
    if (key === UNNAMED) this.#unkeyedServedAt = head.sequence;
    else this.keys.served(key);
  }

  claim(key: string): void {
    this.reserve(key);
    this.#countRunning(1);
  }

  /** Takes up room under its limits, until `free`. */
  reserve(key: string): void {
    this.whole.claim(UNNAMED);
    if (key !== UNNAMED) this.#perKey.claim(key);
  }

  start(key: string): void {
    this.whole.start(UNNAMED);
    if (key !== UNNAMED) this.#perKey.start(key);
  }

  release(key: string, hadStarted: boolean): void {
    this.free(key, hadStarted);
    this.#countRunning(-1);
  }

  free(key: string, hadStarted: boolean): void {
    this.whole.release(UNNAMED, hadStarted);
    if (key === UNNAMED) return;
    this.#perKey.release(key, hadStarted);
    this.keys.reopen(key);
  }

  setPaused(isPaused: boolean): void {
    this.summary.isPaused = isPaused;
    this.#save();
  }

  /** Holds the key, or with none the whole queue. The unnamed queue is not one that can be held. */
  hold(key: string, until: number): void {
    const { summary } = this;
    const since = this.parts.environment.now();
    if (!summary.isDeclared || until <= since) return;
    if (key !== UNNAMED) this.#holds.add(key, until);
    else if (until > (summary.hold?.until ?? 0)) {
      summary.hold = { since, until };
      this.#watchHold();
      this.#save();
    }
  }

  /** A hold that began by a clock that was ahead lasts as long as it was meant to. */
  #watchHold(): void {
    const { environment, scheduler } = this.parts;
    const { summary } = this;
    this.#cancelHoldAlarm?.();
    if (summary.hold === undefined) return;
    const since = Math.min(summary.hold.since, environment.now());
    summary.hold = { since, until: since + summary.hold.until - summary.hold.since };
    const end = (): void => {
      summary.hold = undefined;
      this.#save();
    };
    const leftMs = summary.hold.until - environment.now();
    if (leftMs > 0) this.#cancelHoldAlarm = scheduler.alarms.after(leftMs, end);
    else end();
  }

  #runAt(key: string, rank: string): ReadyRun {
    if (this.#lastHead?.rank !== rank)
      this.#lastHead = { rank, run: this.parts.store.ready.tasks.require(`${this.#prefix}${key}/${rank}`) };
    return this.#lastHead.run;
  }

  #isOpen(): boolean {
    return !this.summary.isPaused && this.summary.hold === undefined && this.whole.hasRoom(UNNAMED);
  }

  #hasRoomFor(key: string): boolean {
    return this.#perKey.hasRoom(key) && !this.#holds.has(key);
  }

  #countRunning(change: number): void {
    if (!this.summary.isDeclared) return;
    this.summary.running += change;
    this.#save();
  }

  /** A queue that is not declared has a row only while it has others. */
  #save(): void {
    const { summaries } = this.parts.store.ready;
    const { isDeclared, queued } = this.summary;
    const isEmpty =
      queued === 0 && this.#holds.isEmpty && this.whole.window.isEmpty && this.#perKey.window.isEmpty;
    if (isDeclared || !isEmpty) summaries.put(this.#prefix, this.summary);
    else if (summaries.get(this.#prefix)) summaries.delete(this.#prefix);
  }
}
