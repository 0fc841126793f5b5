import { WaitstateError } from '../../contract/errors.js';
import type { Work } from '../../rules/work.js';
import { deleteRecord } from '../../store/erase.js';
import { packRun } from '../../store/run-packing.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Commits } from '../runs/commits.js';
import type { DamagedRuns } from '../runs/damaged-runs.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';
import { type PruneTarget, Pruning } from './prune.js';
import type { Sweeps } from './sweeps.js';

const SHORTEST_INTERVAL_MS = 100;
const LONGEST_INTERVAL_MS = 10 * 60_000;
// The two clocks may drift apart by this much without either having jumped.
const MAX_DRIFT_MS = 1000;
const LONGEST_DOUBT_MS = 24 * 60 * 60_000;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly commits: Commits;
  readonly sweeps: Sweeps;
}

/** Prunes an engine's store, when asked and as its `retention` demands. */
export class Retention implements PruneTarget {
  readonly store: Store;
  readonly damaged: DamagedRuns;
  /** The wall clock's reading when the monotonic one was at zero. */
  #origin: number;
  #jumpSeenAt: number | undefined;
  /** Of passes and compactions. */
  #underWayCount = 0;

  constructor(private readonly parts: Parts) {
    this.store = parts.store;
    this.damaged = parts.runs.damaged;
    this.#origin = parts.environment.now() - parts.environment.elapsed();
  }

  /** Gives how many runs it deleted. Throws `engine_closed` if a close cuts it short. */
  *prune(finishedBy: number): Work<number> {
    // A run would stay while its last step's rows are being deleted, and only saved runs are found.
    yield* this.parts.sweeps.afterCleanUps();
    yield (resume) => this.parts.commits.whenSaved(resume);
    const pruning = new Pruning(this, finishedBy);
    yield* this.#compactAfter(pruning);
    return pruning.pruned;
  }

  /** Prunes now, and again at half the retention, for as long as the engine runs. */
  keep(retentionMs: number): void {
    this.parts.scheduler.sweep(() => this.#pass(retentionMs));
  }

  now(): number {
    return this.parts.environment.now();
  }

  peek(id: string): RunRecord | undefined {
    return this.parts.runs.peek(id);
  }

  isFree(id: string, finishOrder = 0): boolean {
    const { sweeps, runs, commits } = this.parts;
    // A run leaves memory before its finish is on disk.
    return !sweeps.hasAny(id) && finishOrder <= commits.saved.order && runs.unload(id);
  }

  *erase(records: readonly RunRecord[]): Work {
    const { store, sweeps } = this.parts;
    const opened = records.map((record) => {
      deleteRecord(store, record);
      return sweeps.open({ kind: 'erase', id: record.id, record: packRun(record) });
    });
    for (const sweep of opened) yield* sweeps.perform(sweep);
  }

  /** Takes deleted values out of a batch of bundles at once, and the rest later, unless a pass will end with that. */
  compact(): void {
    const { scheduler, environment } = this.parts;
    if (this.#underWayCount > 0) return;
    const compaction = this.store.values.compact();
    for (let left = environment.batchSize; left > 0; left--) if (compaction.next().done) return;
    scheduler.sweep(() => unlessClosed(this.#compactAfter(undefined)));
  }

  check(): void {
    if (this.parts.scheduler.phase === 'open') return;
    throw new WaitstateError('engine_closed', 'The engine was closed before it had finished pruning.');
  }

  *#compactAfter(pruning: Pruning | undefined): Work {
    this.#underWayCount++;
    try {
      if (pruning) yield* pruning.run();
      for (const pause of this.store.values.compact()) {
        yield pause;
        this.check();
      }
    } finally {
      this.#underWayCount--;
    }
  }

  *#pass(retentionMs: number): Work {
    const pruning = new Pruning(this, this.#trustedNow(retentionMs) - retentionMs);
    yield* unlessClosed(this.#compactAfter(pruning));
    const intervalMs = Math.min(Math.max(retentionMs / 2, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    this.parts.scheduler.alarms.after(intervalMs, () => this.keep(retentionMs));
  }

  /** Pruning cannot be undone, so a wall clock that has jumped ahead is believed only once it has stayed there. */
  #trustedNow(retentionMs: number): number {
    const { environment } = this.parts;
    const now = environment.now();
    const elapsed = environment.elapsed();
    const hasJumped = now - elapsed - this.#origin > MAX_DRIFT_MS;
    this.#jumpSeenAt = hasJumped ? (this.#jumpSeenAt ?? elapsed) : undefined;
    if (this.#jumpSeenAt === undefined) return now;
    if (elapsed - this.#jumpSeenAt < Math.min(retentionMs, LONGEST_DOUBT_MS)) return this.#origin + elapsed;
    this.#origin = now - elapsed;
    return now;
  }
}

function* unlessClosed(work: Work): Work {
  try {
    yield* work;
  } catch (error) {
    if (!(error instanceof WaitstateError && error.code === 'engine_closed')) throw error;
  }
}
