import { isFinished } from '../contract/statuses.js';
import type { Registry } from '../rules/registry.js';
import type { RunRecord } from '../store/run-record.js';
import { filingOf } from '../store/run-table.js';
import type { Store } from '../store/store.js';
import type { RunSource } from '../views/source.js';
import { Run } from './run.js';

/** The runs in memory: all that are busy or unsaved, and the parked ones that were touched last. */
export class WorkingSet implements RunSource {
  readonly #runs = new Map<string, Run>();
  /** Oldest first. One that has become busy since is skipped, and comes back after its next snapshot. */
  readonly #parked = new Set<Run>();

  constructor(
    readonly store: Store,
    private readonly registry: Registry,
    private readonly maxParked: number,
    private readonly release: (run: Run) => void,
  ) {}

  get(id: string): Run | undefined {
    return this.#runs.get(id);
  }

  all(): Run[] {
    return [...this.#runs.values()];
  }

  /** Reads a record without keeping it. */
  peek(id: string): RunRecord | undefined {
    return this.#runs.get(id)?.record ?? this.store.runs.get(id);
  }

  /** For an id that a link vouches for. */
  require(id: string): RunRecord {
    return this.#runs.get(id)?.record ?? this.store.runs.require(id);
  }

  /** Brings a run into memory, to change it. */
  load(id: string): Run | undefined {
    const known = this.#runs.get(id);
    if (known) return known;
    const record = this.store.runs.get(id);
    if (record === undefined) return undefined;
    const canRun = record.status !== 'blocked' && this.registry.whyBlocked(record) === undefined;
    const run = new Run(
      record,
      canRun ? this.registry.get(record.workflow, record.version) : undefined,
      filingOf(record),
    );
    this.add(run);
    this.#parked.add(run);
    return run;
  }

  add(run: Run): void {
    this.#runs.set(run.record.id, run);
  }

  /** Call from a job of its own: any other may be holding a run. */
  saved(run: Run): void {
    if (!isAtRest(run)) return;
    this.#parked.delete(run);
    if (isFinished(run.record.status)) this.drop(run);
    else this.#parked.add(run);
  }

  /** False if the run is busy or unsaved, and so stays in memory. */
  unload(id: string): boolean {
    const run = this.#runs.get(id);
    if (run && isAtRest(run)) this.drop(run);
    return !this.#runs.has(id);
  }

  trim(): void {
    if (this.#parked.size <= this.maxParked) return;
    for (const run of this.#parked) {
      this.#parked.delete(run);
      if (isAtRest(run)) this.drop(run);
      if (this.#parked.size <= this.maxParked) return;
    }
  }

  drop(run: Run): void {
    this.#parked.delete(run);
    this.#runs.delete(run.record.id);
    this.release(run);
  }
}

function isAtRest(run: Run): boolean {
  return !run.isDirty && !run.isSaving && !run.isAdvancing && run.activity === undefined;
}
