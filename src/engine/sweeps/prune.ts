import { isFinished } from '../../contract/statuses.js';
import type { Work } from '../../rules/work.js';
import { isWaitingFor } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import { statusRanges } from '../../views/list.js';
import type { RunSource } from '../../views/source.js';
import type { DamagedRuns } from '../runs/damaged-runs.js';

/** What pruning needs of an engine, or of a process that has a stopped store to itself. */
export interface PruneTarget extends Pick<RunSource, 'store' | 'peek'> {
  now(): number;
  /** False if something is under way for the run, so that its rows must stay as they are. */
  isFree(id: string, finishOrder?: number): boolean;
  /** Deletes all their records at once, and then their other rows. */
  erase(records: readonly RunRecord[]): Work;
  /** A run that cannot be read stays, and so does any that it may need. */
  readonly damaged: DamagedRuns;
  /** Throws to give up. */
  check?(): void;
}

// Runs are listed in order of creation, but a clock that was wrong puts a few out of order.
const MAX_TOO_NEW_IN_A_ROW = 64;

interface Frame {
  readonly holders: Iterator<RunRecord, void>;
  /** Its place among the open runs, and the lowest such place that it leads back to. */
  readonly place: number;
  lowest: number;
}

/** One pass over the runs that finished by a given time. */
export class Pruning {
  pruned = 0;
  /** Failed runs found to be held. Without this, a long chain would be walked once for each of its links. */
  readonly #held = new Set<string>();
  /** The runs whose holders are being looked at, or that have to go together with such a run. */
  readonly #open: string[] = [];
  readonly #places = new Map<string, number>();
  #hasNewHolder = false;

  constructor(
    private readonly target: PruneTarget,
    private readonly finishedBy: number,
  ) {}

  *run(): Work {
    const { waits, references } = this.target.store;
    const watcher = (id: string): void => {
      this.#hasNewHolder ||= this.#places.has(id);
    };
    const watches = [waits.dependents.watch(watcher), references.watch(watcher)];
    try {
      for (const record of this.#candidates()) {
        if (record && !(yield* this.target.damaged.unlessMetIn(this.#pruneWithHolders(record))))
          this.#keepOpenRuns();
        yield;
        this.target.check?.();
      }
    } finally {
      for (const unwatch of watches) unwatch();
    }
  }

  /** Undefined stands for a run that was read and passed over. */
  *#candidates(): Generator<RunRecord | undefined, void> {
    const { target } = this;
    for (const range of statusRanges(target.store, ({ status }) => isFinished(status))) {
      let tooNew = 0;
      for (const id of target.store.runs.statuses.idsIn(range)) {
        const record = target.damaged.unlessMet(() => target.peek(id));
        if (record && record.createdAt <= this.finishedBy) tooNew = 0;
        else if (record && record.createdAt <= target.now() && ++tooNew > MAX_TOO_NEW_IN_A_ROW) break;
        yield record && this.#mayGo(record) ? record : undefined;
      }
    }
  }

  /**
   * A failed run can be retried, so it goes before those that it holds, and runs that hold each other go at once.
   * These are Tarjan's strongly connected components. False if a run has to stay.
   */
  *#pruneWithHolders(first: RunRecord): Work<boolean> {
    const path = [this.#enter(first)];
    for (let frame = path.at(-1); frame; frame = path.at(-1)) {
      const { done, value: holder } = frame.holders.next();
      if (done) {
        path.pop();
        const above = path.at(-1);
        if (above && frame.lowest < frame.place) above.lowest = Math.min(above.lowest, frame.lowest);
        else if (!(yield* this.#eraseFrom(frame.place))) return false;
        continue;
      }
      const place = this.#places.get(holder.id);
      if (place !== undefined) frame.lowest = Math.min(frame.lowest, place);
      else if (holder.status !== 'completed' && holder.status !== 'cancelled') {
        if (!this.#mayGo(holder)) return false;
        path.push(this.#enter(holder));
      }
      yield;
      this.target.check?.();
    }
    return true;
  }

  #enter(record: RunRecord): Frame {
    const place = this.#open.push(record.id) - 1;
    this.#places.set(record.id, place);
    return { holders: holdersOf(this.target, record), place, lowest: place };
  }

  /** Any of them may have been retried, or pruned by another pass, while their holders were read. */
  *#eraseFrom(place: number): Work<boolean> {
    const records = this.#open.slice(place).flatMap((id) => this.target.peek(id) ?? []);
    if (this.#hasNewHolder || !records.every((record) => this.#mayGo(record))) return false;
    for (const id of this.#open.splice(place)) this.#places.delete(id);
    this.pruned += records.length;
    yield* this.target.erase(records);
    return true;
  }

  #keepOpenRuns(): void {
    for (const id of this.#open.splice(0).slice(1)) this.#held.add(id);
    this.#places.clear();
    this.#hasNewHolder = false;
  }

  #mayGo({ id, status, updatedAt, finishOrder }: RunRecord): boolean {
    return (
      isFinished(status) &&
      updatedAt <= this.finishedBy &&
      !this.#held.has(id) &&
      this.target.isFree(id, finishOrder)
    );
  }
}

/** The runs that started this one, wait for it, or name it literally. */
function* holdersOf(target: PruneTarget, { id, parentId, sequence }: RunRecord): Generator<RunRecord, void> {
  const { store } = target;
  const parent = parentId === undefined ? undefined : target.peek(parentId);
  // A later run under the id of a pruned parent is no relation.
  if (parent && parent.sequence < sequence) yield parent;
  // The links of a run that is being erased outlast its record.
  const holding = (holder: string): RunRecord | undefined =>
    target.peek(holder) ?? (target.isFree(holder) ? store.runs.require(holder) : undefined);
  for (const dependent of store.waits.dependents.of(id)) {
    const record = holding(dependent.id);
    if (record && isWaitingFor(store, record, id)) yield record;
  }
  for (const namer of store.references.holdersOf(id)) {
    const record = holding(namer);
    if (record) yield record;
  }
}
