import Denque from 'denque';
import type { EngineStats } from '../../contract/insight.js';
import type { Store } from '../../store/store.js';
import type { Unsaved } from '../budget.js';
import type { Environment } from '../environment.js';
import type { Job, Saving, Scheduler } from '../scheduler.js';
import type { Run } from './run.js';
import type { WorkingSet } from './working-set.js';

type Callback = () => void;

// Fewer callbacks than this take less time than the commit that they would overlap.
const SHARE_OF_BATCH_TO_OVERLAP = 1 / 8;

// These bound what a reader and a recovery must do, and how long a snapshot holds up the event loop.
const JOURNAL_BUDGET = { intervals: 10, batchesOfRows: 96, bytesPerBatchedRow: 16_384 };
// A snapshot costs about as much for each row as writing so many bytes a second time would.
const BYTES_WORTH_A_ROW = 2048;
const SMALLEST_SNAPSHOT_ROWS = 4;

interface Parts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly scheduler: Scheduler;
  readonly environment: Environment;
  readonly intervalMs: number;
  /** Without one, each commit is a snapshot. */
  readonly hasJournal: boolean;
  hasRunningHandlers(): boolean;
  fail(error: unknown): void;
}

/** Saves everything that changed in one transaction, and only then lets its effects show. */
export class Commits implements Saving, Unsaved {
  readonly unsaved: Unsaved = this;
  stateBytes = 0;
  /** How many have begun. */
  begunCount = 0;
  /** Called after each commit, with the runs that it held. */
  onSaved: (runs: readonly Run[]) => void = () => {};
  #dirty: Run[] = [];
  #unstaged: Run[] = [];
  /** Those that have changed again since they were staged, and so may well go on changing. */
  #changing: Run[] = [];
  /** Waiting for the next commit, and for the one being written. */
  #waiting: Callback[] = [];
  #committing: Callback[] | undefined;
  /** Those whose commit is on disk. */
  readonly #released = new Denque<Callback>();
  #isDue = false;
  #isStageDue = false;
  #cancelInterval: Callback | undefined;
  /** When the first change was seen, of those waiting and of those being written. */
  #changedAt: number | undefined;
  #committingSince: number | undefined;
  /** When the journal got its first entry. What an earlier engine left there is overdue. */
  #journalSince = -Infinity;
  #last = { count: 0, at: 0, durationMs: 0 };

  constructor(private readonly parts: Parts) {}

  get runs(): number {
    return this.#dirty.length;
  }

  get rows(): number {
    return this.parts.store.pending.rows;
  }

  get rowBytes(): number {
    return this.parts.store.pending.bytes;
  }

  get isReady(): boolean {
    return this.#isDue && this.#committing === undefined && this.#hasChanges();
  }

  /** Nothing is unsaved, or being saved. */
  get isSettled(): boolean {
    return !this.#hasChanges() && this.#committing === undefined;
  }

  stats(): EngineStats['snapshots'] {
    const { count, at, durationMs } = this.#last;
    const now = this.parts.environment.elapsed();
    const lagMs = Math.round(now - (this.#committingSince ?? this.#changedAt ?? now));
    return { count, lastAt: new Date(at), lastDurationMs: durationMs, lagMs };
  }

  markDirty(run: Run): void {
    const { sizeBytes } = run;
    if (sizeBytes > run.unsavedBytes) {
      this.stateBytes += sizeBytes - run.unsavedBytes;
      run.unsavedBytes = sizeBytes;
    }
    if (run.isStaged) this.#changing.push(run);
    else if (!run.isDirty) this.#unstaged.push(run);
    run.isStaged = false;
    if (run.isDirty) return;
    run.isDirty = true;
    this.#dirty.push(run);
  }

  /** Calls back once all changes so far are on disk, and brings that commit forward. */
  whenSaved(callback: Callback): void {
    if (this.#hasChanges()) this.hurry();
    this.#isStageDue = true;
    this.afterSave(callback);
  }

  /** The same, in no hurry. */
  afterSave(callback: Callback): void {
    if (this.#hasChanges()) this.#waiting.push(callback);
    else if (this.#committing) this.#committing.push(callback);
    else if (this.#released.isEmpty()) callback();
    else this.#released.push(callback);
  }

  isHalfway(results: number): boolean {
    const left = this.#released.length + results;
    return this.#waiting.length >= left && left >= this.#groupSize && this.isReady;
  }

  /** A run that waits for the commit will hardly change before it, and is still in the processor's cache. */
  betweenJobs(): void {
    if (!this.#isStageDue) return;
    this.#isStageDue = false;
    for (const run of this.#unstaged) {
      if (run.isHeld) this.#changing.push(run);
      else this.#stage(run);
    }
    this.#unstaged.length = 0;
  }

  nextSaved(): Job | undefined {
    const callback = this.#released.shift();
    return callback && (() => void callback());
  }

  /** Brings the store's records up to date, for a read that goes by its indexes. Call it from a job of its own. */
  stage(): void {
    this.#isStageDue = false;
    this.#stageAll(this.#unstaged);
    this.#stageAll(this.#changing);
  }

  hurry(): void {
    this.#isDue = true;
  }

  /** Starts a commit if one is due, or else the timer for one. */
  consider(): void {
    const { environment, scheduler, runs, intervalMs } = this.parts;
    runs.trim();
    if (!this.#hasChanges()) return;
    this.#changedAt ??= environment.elapsed();
    if (this.isReady) this.#write();
    else if (!this.#isDue) this.#cancelInterval ??= scheduler.after(intervalMs, () => this.hurry());
  }

  get #groupSize(): number {
    return Math.ceil(this.parts.environment.batchSize * SHARE_OF_BATCH_TO_OVERLAP);
  }

  #stageAll(runs: Run[]): void {
    for (const run of runs) this.#stage(run);
    runs.length = 0;
  }

  #stage(run: Run): void {
    run.indexEntry = this.parts.store.runs.put(run.record, run.indexEntry);
    run.isStaged = true;
  }

  #hasChanges(): boolean {
    return this.#dirty.length > 0 || this.parts.store.hasChanges;
  }

  #write(): void {
    const { store, scheduler, environment, fail } = this.parts;
    const startedAt = environment.elapsed();
    const runs = this.#dirty;
    this.stage();
    for (const run of runs) {
      run.isDirty = run.isStaged = false;
      run.isSaving = true;
      run.unsavedBytes = 0;
    }
    this.#cancelInterval?.();
    this.#cancelInterval = undefined;
    this.begunCount++;
    this.#dirty = [];
    this.stateBytes = 0;
    this.#committing = this.#waiting;
    this.#waiting = [];
    this.#isDue = false;
    this.#committingSince = this.#changedAt;
    this.#changedAt = undefined;
    if (store.journal.isEmpty) this.#journalSince = startedAt;
    const amidHandlers = this.parts.hasRunningHandlers();
    (this.#isSnapshotDue(startedAt) ? store.snapshot(amidHandlers) : store.commit(amidHandlers)).then(() => {
      const durationMs = Math.round(environment.elapsed() - startedAt);
      this.#last = { count: this.#last.count + 1, at: environment.now(), durationMs };
      this.#committingSince = undefined;
      scheduler.result(() => this.#finish(runs));
    }, fail);
  }

  #isSnapshotDue(now: number): boolean {
    const {
      store,
      environment: { batchSize },
      intervalMs,
      hasJournal,
    } = this.parts;
    const { pending, unsaved, journal, head } = store;
    return (
      !hasJournal ||
      head.closed ||
      now - this.#journalSince >= JOURNAL_BUDGET.intervals * intervalMs ||
      unsaved.rows >= JOURNAL_BUDGET.batchesOfRows * batchSize ||
      Math.max(journal.sizeBytes / 2, unsaved.bytes) >= JOURNAL_BUDGET.bytesPerBatchedRow * batchSize ||
      pending.bytes >= BYTES_WORTH_A_ROW * (unsaved.rows + SMALLEST_SNAPSHOT_ROWS)
    );
  }

  #finish(saved: readonly Run[]): void {
    const { runs } = this.parts;
    for (const run of saved) {
      run.isSaving = false;
      run.isStored = true;
      runs.saved(run);
    }
    runs.trim();
    for (const callback of this.#committing ?? []) this.#released.push(callback);
    this.#committing = undefined;
    this.onSaved(saved);
  }
}
