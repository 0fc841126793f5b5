import Denque from 'denque';
import type { EngineStats } from '../../contract/insight.js';
import type { Head, Store } from '../../store/store.js';
import type { StatusMove } from '../../views/stats.js';
import type { Unsaved } from '../budget.js';
import type { Environment } from '../environment.js';
import type { Job, Saving, Scheduler } from '../scheduler.js';
import { prefetch } from './prefetch.js';
import type { Run } from './run.js';
import type { WorkingSet } from './working-set.js';

type Callback = () => void;

/** A task whose handler begins once its claim is on disk. */
export interface Claim {
  readonly run: Run;
  begin(): void;
}

type Effect = Callback | Claim;

// Fewer callbacks than this take less time than the commit that they would overlap.
const SHARE_OF_BATCH_TO_OVERLAP = 1 / 8;

// Enough to keep the encoder's code in the processor's cache, and few enough to keep the runs there.
const SHARE_OF_BATCH_TO_STAGE = 1 / 16;

// These bound what a reader and a recovery must do, and how long a snapshot holds up the event loop.
const JOURNAL_BUDGET = { intervals: 10, batchesOfRows: 96, bytesPerBatchedRow: 16_384 };
// After a burst, a pause of this long takes the snapshot that would otherwise hold up the next one.
const PAUSE = { intervals: 0.1, batchesOfRows: 16 };
// A snapshot costs about as much for each row as writing so many bytes a second time would.
const BYTES_WORTH_A_ROW = 2048;
const SMALLEST_SNAPSHOT_ROWS = 4;
// A run that changes more often within one commit is encoded once more, at its end.
const MOST_STAGINGS = 4;
const MOST_ROUNDS_WAITED = 4;
const PREFETCHED_AT_ONCE = 16;

interface Parts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly scheduler: Scheduler;
  readonly environment: Environment;
  readonly intervalMs: number;
  /** Without one, each commit is a snapshot. */
  readonly hasJournal: boolean;
  hasRunningHandlers(): boolean;
  notices(): { readonly hasUnsaved: boolean; save(): void };
  fail(error: unknown): void;
}

/** Saves everything that changed in one transaction, and only then lets its effects show. */
export class Commits implements Saving, Unsaved {
  readonly unsaved: Unsaved = this;
  stateBytes = 0;
  /** How many have begun. */
  begunCount = 0;
  /** Of the runs that have changed since the last one began. */
  runs = 0;
  /** The store's counters as they are on disk. */
  saved: Readonly<Head>;
  onSaved: () => void = () => {};
  beforeSnapshot: () => void = () => {};
  /** Called with each run whose finish the next commit holds. */
  onFinished: (run: Run) => void = () => {};
  #justChanged: Run[] = [];
  #changing: Run[] = [];
  #moves: StatusMove[] = [];
  /** Waiting for the next commit, and for the one being written. */
  #waiting: Effect[] = [];
  #committing: Effect[] | undefined;
  /** Those whose commit is on disk. */
  readonly #released = new Denque<Effect>();
  /** How many of those, from the first, have been brought into the processor's cache. */
  #prefetchedCount = 0;
  #isDue = false;
  #cancelInterval: Callback | undefined;
  /** When the first change was seen, of those waiting and of those being written. */
  #changedAt: number | undefined;
  #committingSince: number | undefined;
  /** When the journal got its first entry. What an earlier engine left there is overdue. */
  #journalSince = -Infinity;
  #isAwaitingPause = false;
  #roundsWaited = 0;
  #last = { count: 0, at: 0, durationMs: 0 };

  constructor(private readonly parts: Parts) {
    this.saved = { ...parts.store.head };
  }

  get rows(): number {
    return this.parts.store.pending.rows;
  }

  get rowBytes(): number {
    const { pending, values } = this.parts.store;
    return pending.bytes + values.pendingBytes;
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

  /** Those that no commit has begun to save. A connection may see a commit before the engine hears of its end. */
  unsavedMoves(): readonly StatusMove[] {
    return this.#moves;
  }

  isDirty(run: Run): boolean {
    return run.lastCommit > this.begunCount;
  }

  /** Whether the run has ever been on disk. */
  isStored({ record }: Run): boolean {
    return record.sequence <= this.saved.sequence;
  }

  markDirty(run: Run): void {
    const { sizeBytes } = run;
    if (run.lastCommit <= this.begunCount) {
      run.lastCommit = this.begunCount + 1;
      run.unsavedBytes = run.stagings = 0;
      this.runs++;
    }
    if (sizeBytes > run.unsavedBytes) {
      this.stateBytes += sizeBytes - run.unsavedBytes;
      run.unsavedBytes = sizeBytes;
    }
    run.isUnstaged = true;
    if (run.isStagedSoon) return;
    run.isStagedSoon = true;
    this.#justChanged.push(run);
  }

  /** What has just changed is still in the processor's cache, and costs several times more to encode later. */
  betweenJobs(): void {
    if (this.#justChanged.length >= this.parts.environment.batchSize * SHARE_OF_BATCH_TO_STAGE)
      this.#stageJustChanged();
  }

  #stageJustChanged(): void {
    const changed = this.#justChanged;
    this.#justChanged = [];
    for (const run of changed) {
      run.isStagedSoon = false;
      if (!run.isHeld && run.stagings++ < MOST_STAGINGS) this.#stage(run);
      else if (!run.isStagedLast) {
        run.isStagedLast = true;
        this.#changing.push(run);
      }
    }
  }

  /** Calls back once all changes so far are on disk, and brings that commit forward. */
  whenSaved(callback: Callback): void {
    if (this.#hasChanges()) this.hurry();
    this.afterSave(callback);
  }

  /** Mark its run as dirty first, or no commit would be due. */
  claim(claim: Claim): void {
    this.hurry();
    this.#waiting.push(claim);
  }

  /** Like `whenSaved`, in no hurry. */
  afterSave(callback: Callback): void {
    if (this.#hasChanges()) this.#waiting.push(callback);
    else if (this.#committing) this.#committing.push(callback);
    else if (this.#released.isEmpty()) callback();
    else this.#released.push(callback);
  }

  isHalfway(results: number): boolean {
    const left = this.#released.length + results;
    return (
      this.#waiting.length >= left && left >= this.#groupSize && this.isReady && !this.#hasUnsavedNotices
    );
  }

  /** The claims of scripts that are about to go on would need a commit of their own, as would the rest of a narrow wake-up. */
  givesWay(hasTurns: boolean, hasResults: boolean): boolean {
    const mayGain = hasTurns || (hasResults && this.#hasUnsavedNotices);
    return this.isReady && mayGain && this.#roundsWaited++ < MOST_ROUNDS_WAITED;
  }

  /** The next commit would have to save a finish that its waiters have yet to hear. */
  get #hasUnsavedNotices(): boolean {
    return this.parts.notices().hasUnsaved;
  }

  get savedCount(): number {
    return this.#released.length;
  }

  nextSaved(): Job | undefined {
    if (this.#prefetchedCount === 0) this.#prefetch();
    const effect = this.#released.shift();
    if (effect === undefined) return undefined;
    this.#prefetchedCount--;
    return typeof effect === 'function' ? effect : () => effect.begin();
  }

  #prefetch(): void {
    const released = this.#released;
    this.#prefetchedCount = Math.min(released.length, PREFETCHED_AT_ONCE);
    for (let index = 0; index < this.#prefetchedCount; index++) {
      const effect = released.peekAt(index) as Effect;
      if (typeof effect !== 'function') prefetch(effect.run);
    }
  }

  /** Brings the store's records up to date, for a read that goes by its indexes. Call it from a job of its own. */
  stage(): void {
    this.#stageJustChanged();
    for (const run of this.#changing.splice(0)) {
      run.isStagedLast = false;
      if (run.isUnstaged) this.#stage(run);
    }
  }

  hurry(): void {
    this.#isDue = true;
  }

  /** Starts a commit if one is due, or else the timer for one. */
  consider(): void {
    const { environment, scheduler, runs, intervalMs } = this.parts;
    runs.trim();
    if (!this.#hasChanges()) {
      this.#awaitPause();
      return;
    }
    this.#changedAt ??= environment.elapsed();
    if (this.isReady) this.#write();
    else if (!this.#isDue) this.#cancelInterval ??= scheduler.alarms.after(intervalMs, () => this.hurry());
  }

  #awaitPause(): void {
    const { store, scheduler, environment, intervalMs } = this.parts;
    const isWorthwhile = store.unsaved.rows >= PAUSE.batchesOfRows * environment.batchSize;
    if (!isWorthwhile || !this.isSettled || this.#isAwaitingPause) return;
    const { begunCount } = this;
    this.#isAwaitingPause = true;
    scheduler.alarms.after(PAUSE.intervals * intervalMs, () => {
      this.#isAwaitingPause = false;
      if (!this.isSettled || begunCount !== this.begunCount) return;
      this.#journalSince = -Infinity;
      this.#write();
    });
  }

  get #groupSize(): number {
    return Math.ceil(this.parts.environment.batchSize * SHARE_OF_BATCH_TO_OVERLAP);
  }

  #stage(run: Run): void {
    const { store, runs } = this.parts;
    const { workflow, status } = run.record;
    if (run.indexEntry?.status !== status) this.#moves.push([workflow, run.indexEntry?.status, status]);
    // A new run may have the id of one that has just been pruned.
    const isWhole =
      run.indexEntry === undefined || !this.parts.hasJournal || !run.program?.definition.keepsHistory;
    run.indexEntry = store.runs.put(run.record, run.indexEntry, run.owner, isWhole);
    run.isUnstaged = false;
    if (run.record.finishOrder > 0) this.onFinished(run);
    runs.staged(run);
  }

  #hasChanges(): boolean {
    return this.runs > 0 || this.parts.store.hasChanges;
  }

  #write(): void {
    const { store, scheduler, environment, fail } = this.parts;
    const startedAt = environment.elapsed();
    this.stage();
    this.parts.notices().save();
    this.#cancelInterval?.();
    this.#cancelInterval = undefined;
    this.begunCount++;
    const head = { ...store.head };
    this.runs = this.stateBytes = this.#roundsWaited = 0;
    this.#committing = this.#waiting;
    this.#waiting = [];
    this.#moves = [];
    this.#isDue = false;
    this.#committingSince = this.#changedAt;
    this.#changedAt = undefined;
    if (store.journal.isEmpty) this.#journalSince = startedAt;
    const amidHandlers = this.parts.hasRunningHandlers();
    const isSnapshot = this.#isSnapshotDue(startedAt);
    if (isSnapshot) this.beforeSnapshot();
    (isSnapshot ? store.snapshot(amidHandlers) : store.commit(amidHandlers)).then(() => {
      const durationMs = Math.round(environment.elapsed() - startedAt);
      this.#last = { count: this.#last.count + 1, at: environment.now(), durationMs };
      this.#committingSince = undefined;
      scheduler.result(() => this.#finish(head));
    }, fail);
  }

  #isSnapshotDue(now: number): boolean {
    const {
      store,
      environment: { batchSize },
      intervalMs,
      hasJournal,
    } = this.parts;
    const { pending, unsaved, journal, head, runs, values } = store;
    return (
      !hasJournal ||
      head.closed ||
      values.hasRewritten ||
      now - this.#journalSince >= JOURNAL_BUDGET.intervals * intervalMs ||
      unsaved.rows * (runs.isAtLull ? 2 : 1) >= JOURNAL_BUDGET.batchesOfRows * batchSize ||
      Math.max(journal.sizeBytes / 2, unsaved.bytes) >= JOURNAL_BUDGET.bytesPerBatchedRow * batchSize ||
      pending.bytes >= BYTES_WORTH_A_ROW * (unsaved.rows + SMALLEST_SNAPSHOT_ROWS)
    );
  }

  #finish(head: Head): void {
    const { runs } = this.parts;
    runs.savedCommit = this.begunCount;
    this.saved = head;
    runs.trim();
    for (const effect of this.#committing ?? []) this.#released.push(effect);
    this.#committing = undefined;
    this.onSaved();
  }
}
