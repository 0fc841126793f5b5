import { setImmediate } from 'node:timers';
import TinyQueue from 'tinyqueue';
import type { Engine } from '../contract/api.js';
import { startEngine } from '../engine/engine.js';
import { type Environment, systemEnvironment } from '../engine/environment.js';
import type { Internals } from '../engine/internals.js';
import type { Run } from '../engine/runs/run.js';
import type { Tap, TaskWatcher } from '../engine/runs/taps.js';
import type { Settings } from '../engine/settings.js';
import type { Task } from '../rules/handlers.js';
import type { Registry } from '../rules/registry.js';
import type { Database } from '../store/database.js';
import { openOwnedDatabase } from '../store/open.js';

// Well within the default `idleTimeout`.
const LONGEST_REAL_WAIT_MS = 1000;

interface Timer {
  readonly time: number;
  readonly number: number;
  callback: (() => void) | undefined;
}

export interface RunningHandler {
  readonly id: string;
  readonly step: string;
  readonly call: string | undefined;
}

/** What would be one process: an engine from its opening to its close or crash, and all that it has under way. */
export class Life {
  engine!: Engine;
  internals!: Internals;
  isOver = false;
  readonly handlers = new Set<RunningHandler>();
  readonly #system = systemEnvironment();
  readonly #timers = new TinyQueue<Timer>([], (a, b) => a.time - b.time || a.number - b.number);
  readonly #writes = new Set<Promise<unknown>>();
  readonly #realTimers = new Set<() => void>();
  #timerCount = 0;
  #deferred = 0;
  #database!: Database;

  constructor(
    private readonly now: () => number,
    /** Called whenever the engine does something. */
    private readonly onActivity: () => void,
  ) {}

  async open(settings: Settings, registry: Registry): Promise<this> {
    this.#database = await openOwnedDatabase(settings.path, 'reject');
    const tap = (internals: Internals): Tap => {
      this.internals = internals;
      return { watch: this.#track, stopped: () => this.#end() };
    };
    const tapped = { ...settings, taps: [...settings.taps, tap] };
    ({ engine: this.engine } = await startEngine(
      tapped,
      registry,
      this.#watchedDatabase(),
      this.#environment(),
    ));
    return this;
  }

  /** The engine has work queued, or is waiting for the disk or for a replay. */
  get isBusy(): boolean {
    return this.#deferred > 0 || this.#writes.size > 0 || this.#realTimers.size > 0;
  }

  get nextTimerAt(): number {
    while (this.#timers.length > 0 && !this.#timers.peek()?.callback) this.#timers.pop();
    return this.#timers.peek()?.time ?? Infinity;
  }

  fireDueTimers(): void {
    while (this.nextTimerAt <= this.now()) this.#timers.pop()?.callback?.();
  }

  /** Handlers are not told, as they would not be by a real crash. A commit that has begun still lands. */
  async kill(): Promise<void> {
    if (this.isOver) return this.engine.close();
    this.internals.scheduler.enter('stopped');
    for (const tap of this.internals.taps.all) tap.stopped?.(true);
    await new Promise(setImmediate);
    await Promise.allSettled(this.#writes);
    await this.#database.close();
  }

  #end(): void {
    this.isOver = true;
    this.onActivity();
  }

  readonly #track = ({ record }: Run, { step, call }: Task): TaskWatcher => {
    const handler = { id: record.id, step, call };
    return {
      around: (invoke) => {
        this.handlers.add(handler);
        return invoke();
      },
      ended: () => this.handlers.delete(handler),
    };
  };

  #environment(): Environment {
    const defer = (callback: () => void): void => {
      this.#deferred++;
      this.#system.defer(() => {
        this.#deferred--;
        if (this.isOver) return;
        callback();
        this.onActivity();
      });
    };
    const at: Environment['at'] = (time, callback) => {
      const timer: Timer = { time, number: this.#timerCount++, callback };
      this.#timers.push(timer);
      if (time <= this.now()) defer(() => this.fireDueTimers());
      return () => {
        timer.callback = undefined;
      };
    };
    return {
      ...this.#system,
      now: this.now,
      elapsed: this.now,
      // No jitter, so that a backoff is as long as its options say.
      random: () => 0,
      defer,
      at,
      after: (delayMs, callback) => at(this.now() + delayMs, callback),
      afterRealTime: (delayMs, callback) => this.#afterRealTime(delayMs, callback),
    };
  }

  /** The engine is busy meanwhile, so that the clock stands still. */
  #afterRealTime(delayMs: number, callback: () => void): () => void {
    const cancel = (): void => {
      unset();
      if (this.#realTimers.delete(cancel)) this.onActivity();
    };
    const unset = this.#system.after(Math.min(delayMs, LONGEST_REAL_WAIT_MS), () => {
      callback();
      cancel();
    });
    this.#realTimers.add(cancel);
    return cancel;
  }

  #watchedDatabase(): Database {
    const database = this.#database;
    const watched = (write: Promise<void>): Promise<void> => {
      this.#writes.add(write);
      // A turn later, when the engine has heard of it.
      const done = (): void =>
        void setImmediate(() => {
          this.#writes.delete(write);
          this.onActivity();
        });
      write.then(done, done);
      return write;
    };
    return {
      get: (key) => database.get(key),
      scan: (range) => database.scan(range),
      commit: (writes) => watched(database.commit(writes)),
      backup: (directory) => watched(database.backup(directory)),
      close: () => database.close(),
    };
  }
}
