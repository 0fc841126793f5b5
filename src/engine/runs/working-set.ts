import Denque from 'denque';
import { isFinished } from '../../contract/statuses.js';
import { afterCrash, isSuspect, wasRunning } from '../../rules/crashes.js';
import type { Registry } from '../../rules/registry.js';
import type { Work } from '../../rules/work.js';
import type { Decoder } from '../../state/codecs.js';
import { unfinishedBranchesOf } from '../../store/branches.js';
import { indexEntryOf } from '../../store/index-entry.js';
import type { RunRecord } from '../../store/run-record.js';
import type { StatusRange } from '../../store/status-index.js';
import type { Store } from '../../store/store.js';
import type { RunSource } from '../../views/source.js';
import { DamagedRuns } from './damaged-runs.js';
import { ExpectedRuns } from './expected-runs.js';
import { ReplayRoom } from './replay-room.js';
import { RestingRuns } from './resting-runs.js';
import { Run } from './run.js';

// About what its record and its actor take.
const RUN_OVERHEAD_BYTES = 3072;
// The same for a parked script, with its closures and promises.
const RESIDENT_OVERHEAD_BYTES = 10_240;

const MAX_FINISHED = 2048;
const KEPT_FOR_EACH_MISS = 16;

export interface RestingLimits {
  readonly count: number;
  readonly sizeBytes: number;
}

/** The runs in memory: all that are busy, the unsaved ones that can still move, and of those at rest, the ones that were touched last. */
export class WorkingSet implements RunSource {
  hasAllRuns = true;
  /** The number of the last commit that is on disk. */
  savedCommit = 0;
  readonly damaged = new DamagedRuns();
  readonly expected = new ExpectedRuns();
  /** Replays take their room from the runs at rest. */
  readonly replays: ReplayRoom;
  /** One that has become busy since is skipped, and comes back when it rests. */
  readonly #resting = new RestingRuns();
  /** The runs that finished last, of those whose results are likely to be read. */
  readonly #finished = new Denque<string>();
  /** Of runs that have neither waiters nor a parent. Keeping those costs the collector, and pays only if they are read. */
  #finishesToKeep = 0;
  /** The runs that the last crash interrupted, until they are read, and how many there were. */
  readonly #crash = { ids: new Set<string>(), runs: 0, suspects: 0 };

  constructor(
    readonly store: Store,
    readonly decoder: Decoder,
    private readonly registry: Registry,
    private readonly limits: RestingLimits,
    private readonly releaseActor: (run: Run) => void,
    private readonly left: (run: Run) => void,
  ) {
    this.replays = new ReplayRoom(limits.sizeBytes);
  }

  get(id: string): Run | undefined {
    return this.store.owners.get(id)?.live as Run | undefined;
  }

  all(): Run[] {
    return [...this.store.owners.all()].flatMap(({ live }) => (live as Run | undefined) ?? []);
  }

  /** Reads a record without keeping it. */
  peek(id: string): RunRecord | undefined {
    return this.get(id)?.record ?? this.#missed(this.store.runs.get(id));
  }

  /** For an id that a run is about to wait for. */
  peekAwaited(id: string): RunRecord | undefined {
    return this.get(id)?.record ?? this.#missed(this.store.runs.getAwaited(id));
  }

  /** `peek` for a sweep, which passes over a damaged run. */
  peekSound(id: string): RunRecord | undefined {
    return this.damaged.unlessMet(() => this.peek(id));
  }

  /** For an id that a link vouches for. */
  require(id: string): RunRecord {
    return this.get(id)?.record ?? this.store.runs.require(id);
  }

  /** Brings a run into memory. It may leave again whenever the caller yields, unless it is held, or has changed and is neither finished nor blocked. */
  load(id: string): Run | undefined {
    const known = this.get(id);
    if (known) return known;
    const record = this.store.runs.get(id);
    return record && this.admit(record);
  }

  /** The same, for a record that `peek` has just given. */
  admit(record: RunRecord): Run {
    const known = this.get(record.id);
    if (known) return known;
    const { registry } = this;
    const reason = registry.whyStopped(record, unfinishedBranchesOf(this.store, record));
    const canRun = reason === undefined && record.status !== 'blocked';
    const isSettled =
      isFinished(record.status) ||
      (reason === record.blockedReason && !(canRun && registry.isBehind(record)));
    const program = canRun ? registry.get(record.workflow, record.version) : undefined;
    const run = new Run(
      this.store.owners.open(record.id),
      record,
      program,
      isSettled ? registry.revision : undefined,
      indexEntryOf(record),
    );
    if (this.#crash.ids.delete(record.id)) this.#blame(record);
    if (record.hasClaim) this.#noteInterruption(record);
    this.add(run);
    this.rest(run);
    return run;
  }

  /** Call before any run is loaded, since what a crash says of one depends on the others. */
  *noteCrash(busy: readonly StatusRange[]): Work {
    for (const range of busy) {
      for (const id of this.store.runs.statuses.idsIn(range)) {
        yield;
        const record = this.peekSound(id);
        if (record === undefined || !wasRunning(record)) continue;
        this.#crash.ids.add(id);
        this.#crash.runs++;
        if (isSuspect(record)) this.#crash.suspects++;
      }
    }
  }

  add(run: Run): void {
    run.owner.live = run;
  }

  /** Call when a run may no longer be busy. */
  rest(run: Run): void {
    // A new one is quicker to make than an old one is to keep.
    if (!run.isHeld) this.releaseActor(run);
    if (!isIdle(run)) return;
    // It has parked, and so gives up its place in line.
    if (run.record.tickets.length === 0) run.allowance = 0;
    // It comes back here once the store has it, if it is to stay.
    if (run.isUnstaged && run.record.finishOrder > 0) return;
    this.#resting.add(run, RUN_OVERHEAD_BYTES + (run.resident ? RESIDENT_OVERHEAD_BYTES : 0) + run.heldBytes);
  }

  /** The store has its record. Call from a job of its own: any other may be using the run. */
  staged(run: Run): void {
    const { status, finishedAsOf } = run.record;
    // Nothing moves a blocked run until a deploy, which reads it from the store.
    if ((!isFinished(status) && status !== 'blocked') || !isIdle(run)) return;
    if (finishedAsOf === undefined && (status === 'blocked' || !this.#mayBeRead(run))) {
      this.#drop(run);
      return;
    }
    // Its result is about to be read.
    this.rest(run);
    const oldest =
      this.#finished.push(run.record.id) > MAX_FINISHED
        ? this.get(this.#finished.shift() as string)
        : undefined;
    if (oldest && oldest.record.finishOrder > 0 && this.#isAtRest(oldest)) this.#drop(oldest);
  }

  /** False if the run has to stay in memory. */
  unload(id: string): boolean {
    const run = this.get(id);
    if (run && this.#isAtRest(run)) this.#drop(run);
    return this.get(id) === undefined;
  }

  /** Some of the runs at rest have to go. */
  get isFull(): boolean {
    const { count, sizeBytes } = this.#resting;
    return (
      count > this.limits.count || sizeBytes > Math.max(0, this.limits.sizeBytes - this.replays.activeBytes)
    );
  }

  /** Call between jobs. */
  trim(): void {
    const resting = this.#resting;
    while (this.isFull) {
      const run = resting.next;
      if (this.#isAtRest(run)) this.#drop(run);
      else if (isIdle(run)) return;
      else resting.delete(run);
    }
  }

  /** For a finished run with no waiters. */
  #mayBeRead({ record }: Run): boolean {
    if (record.parentId !== undefined && this.get(record.parentId)) return true;
    if (this.#finishesToKeep === 0 || record.chunks.length > 0) return false;
    this.#finishesToKeep--;
    return true;
  }

  /** If it has only just finished, those that follow it are likely to be read too. */
  #missed(record: RunRecord | undefined): RunRecord | undefined {
    const isRecent = record?.finishOrder && this.store.head.order - record.finishOrder < MAX_FINISHED;
    if (isRecent) this.#finishesToKeep = Math.min(MAX_FINISHED, this.#finishesToKeep + KEPT_FOR_EACH_MISS);
    return record;
  }

  #blame(record: RunRecord): void {
    const { runs, suspects } = this.#crash;
    const others = { runs: runs - 1, suspects: suspects - Number(isSuspect(record)) };
    record.suspicion = afterCrash(record.suspicion, others);
  }

  /** A run with a claim never leaves memory, so one that is read from the store belongs to a process that has gone. */
  #noteInterruption(record: RunRecord): void {
    record.hasClaim = false;
    // It was ahead of all that are waiting, and its own number is lower than theirs.
    record.arrival = record.sequence;
    if (this.store.head.closed) return;
    record.mayHaveActed = true;
    record.recoveries++;
  }

  #isAtRest(run: Run): boolean {
    return run.lastCommit <= this.savedCommit && isIdle(run);
  }

  #drop(run: Run): void {
    this.#resting.delete(run);
    run.owner.live = undefined;
    this.store.owners.release(run.owner);
    run.dropResident();
    this.releaseActor(run);
    this.left(run);
  }
}

function isIdle(run: Run): boolean {
  return run.attempts.length === 0 && !run.isDue && !run.isHeld && !run.resident?.mustStay;
}
