import type { EngineStats } from '../contract/insight.js';
import type { Work } from '../rules/work.js';
import type { Host } from './host.js';
import type { Run } from './run.js';

type Callback = () => void;

// Past this many changed runs, waiting out the interval would only use memory.
const EAGER_RUNS = 5000;

/** Saves everything that changed in one transaction, and only then lets its effects show. */
export class Snapshots {
  #dirty: Run[] = [];
  /** Waiting for the next snapshot, and for the one being written. */
  #waiting: Callback[] = [];
  #committing: Callback[] | undefined;
  #isDue = false;
  #isBusy = false;
  #cancelInterval: Callback | undefined;
  /** When the first change was seen, of those waiting and of those being written. */
  #changedAt: number | undefined;
  #committingSince: number | undefined;
  #last = { count: 0, at: 0, durationMs: 0 };

  constructor(private readonly host: Host) {}

  /** Nothing is unsaved, or being saved. */
  get isSettled(): boolean {
    return !this.#hasChanges() && this.#committing === undefined;
  }

  stats(): EngineStats['snapshots'] {
    const { count, at, durationMs } = this.#last;
    const now = this.host.environment.now();
    const lagMs = Math.max(0, now - (this.#committingSince ?? this.#changedAt ?? now));
    return { count, lastAt: new Date(at), lastDurationMs: durationMs, lagMs };
  }

  markDirty(run: Run): void {
    if (run.isDirty) return;
    run.isDirty = true;
    if (this.#dirty.push(run) >= EAGER_RUNS) this.#isDue = true;
  }

  /** Calls back once all changes so far are on disk, and brings that snapshot forward. */
  whenSaved(callback: Callback): void {
    if (this.#hasChanges()) this.hurry();
    this.afterSave(callback);
  }

  /** The same, in no hurry. */
  afterSave(callback: Callback): void {
    if (this.#hasChanges()) this.#waiting.push(callback);
    else if (this.#committing) this.#committing.push(callback);
    else callback();
  }

  hurry(): void {
    this.#isDue = true;
  }

  /** Starts a snapshot if one is due, or else the timer for one. */
  consider(): void {
    if (!this.#hasChanges()) return;
    const { environment, jobs, settings } = this.host;
    this.#changedAt ??= environment.now();
    if (!this.#isDue) {
      this.#cancelInterval ??= environment.at(environment.now() + settings.snapshotIntervalMs, () =>
        jobs.addFirst(() => {
          this.#cancelInterval = undefined;
          this.hurry();
        }),
      );
    } else if (!this.#isBusy) {
      this.#isBusy = true;
      jobs.addFirst(() => this.#write());
    }
  }

  stop(): void {
    this.#cancelInterval?.();
    this.#cancelInterval = undefined;
  }

  #hasChanges(): boolean {
    return this.#dirty.length > 0 || this.host.store.hasChanges;
  }

  *#write(): Work {
    const { store, jobs, environment } = this.host;
    const startedAt = environment.now();
    const runs = this.#dirty;
    for (const run of runs) {
      run.filing = store.runs.put(run.record, run.filing);
      run.isDirty = false;
      run.isSaving = true;
      yield;
    }
    this.stop();
    this.#dirty = [];
    this.#committing = this.#waiting;
    this.#waiting = [];
    this.#isDue = false;
    this.#committingSince = this.#changedAt;
    this.#changedAt = undefined;
    store.commit().then(
      () => {
        const at = environment.now();
        this.#last = { count: this.#last.count + 1, at, durationMs: Math.max(0, at - startedAt) };
        this.#committingSince = undefined;
        jobs.addFirst(() => this.#finish(runs));
      },
      (error) => this.host.fail(error),
    );
  }

  *#finish(saved: readonly Run[]): Work {
    const { runs, timers } = this.host;
    for (const run of saved) {
      run.isSaving = false;
      run.isStored = true;
      runs.saved(run);
      yield;
    }
    runs.trim();
    const callbacks = this.#committing ?? [];
    this.#committing = undefined;
    for (const callback of callbacks) {
      callback();
      yield;
    }
    this.#isBusy = false;
    timers.arm();
  }
}
