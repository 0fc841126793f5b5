import { FINISHED_STATUSES, isFinished } from '../contract/statuses.js';
import { allIds } from '../rules/literal-ids.js';
import type { Work } from '../rules/work.js';
import type { RunRecord } from '../store/run-record.js';
import { shelvesOf } from '../views/list.js';
import type { Host } from './host.js';
import { forgetStep } from './leftovers.js';

const BATCH_SIZE = 2000;

/** One pass over the runs that finished by a given time, a batch at a time so that other jobs go on. */
export class Pruning {
  pruned = 0;
  readonly #candidates: Iterator<RunRecord, void>;
  /** Failed runs found to be held. Without this, a long chain would be walked once for each of its links. */
  readonly #held: Set<string>;

  constructor(
    private readonly host: Host,
    private readonly finishedBy: number,
    kept: Iterable<string> = [],
  ) {
    this.#held = new Set(kept);
    this.#candidates = this.#oldRuns();
  }

  /** Gives false once there is no more to do. */
  *batch(): Work<boolean> {
    for (let seen = 0; seen < BATCH_SIZE; seen++) {
      const { done, value } = this.#candidates.next();
      if (done) return false;
      for (const record of yield* this.#withHolders(value)) {
        yield* deleteRun(this.host, record);
        this.pruned++;
      }
    }
    return true;
  }

  *#oldRuns(): Generator<RunRecord, void> {
    const { store, runs } = this.host;
    for (const shelf of shelvesOf(store, { statuses: FINISHED_STATUSES, workflow: undefined })) {
      for (const id of store.runs.idsOn(shelf)) {
        const record = runs.peek(id);
        if (record && record.createdAt > this.finishedBy) break;
        if (record) yield record;
      }
    }
  }

  /** The run and the failed runs that hold it, which must go together. None, if any of them has to stay. */
  *#withHolders(run: RunRecord): Work<RunRecord[]> {
    const found = new Map<string, { record: RunRecord; holds?: string }>([[run.id, { record: run }]]);
    for (const { record } of found.values()) {
      let mustStay = this.#mustStay(record);
      for (const holder of mustStay ? [] : holdersOf(this.host, record)) {
        mustStay = !isFinished(holder.status);
        if (mustStay) break;
        if (holder.status === 'failed' && !found.has(holder.id))
          found.set(holder.id, { record: holder, holds: record.id });
        yield;
      }
      yield;
      if (!mustStay) continue;
      for (let link = found.get(record.id); link?.holds; link = found.get(link.holds))
        this.#held.add(link.record.id);
      return [];
    }
    return Array.from(found.values(), ({ record }) => record);
  }

  #mustStay({ id, status, updatedAt }: RunRecord): boolean {
    if (!isFinished(status) || updatedAt > this.finishedBy) return true;
    return this.#held.has(id) || !this.host.runs.unload(id);
  }
}

/** The runs that started this one, wait for it, or name it literally. */
function* holdersOf({ store, runs }: Host, { id, parentId, sequence }: RunRecord): Generator<RunRecord> {
  const parent = parentId === undefined ? undefined : runs.peek(parentId);
  // A later run under the id of a pruned parent is no relation.
  if (parent && parent.sequence < sequence) yield parent;
  for (const links of [store.waiters, store.namers])
    for (const holder of links.holdersOf(id)) yield runs.require(holder);
}

function* deleteRun(host: Host, record: RunRecord): Work {
  const { store } = host;
  const { id } = record;
  yield* forgetStep(host, record);
  if (record.hasLiterals) {
    for (const named of allIds(store.literals.require(id))) {
      store.namers.remove(named, id);
      yield;
    }
    store.literals.delete(id);
  }
  yield* store.mailboxes.delete(record);
  for (let index = 0; index < Math.max(record.context.undos, record.undoErrors); index++) {
    store.undos.delete(id, index);
    store.undoErrors.delete(id, index);
    yield;
  }
  if (record.hasBulk) store.bulk.delete(id);
  if (record.inherited !== undefined) store.inherited.removeHeir(record.inherited);
  store.timelines.delete(record);
  store.runs.delete(record);
}
