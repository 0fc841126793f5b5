import { isFinished } from '../contract/statuses.js';
import type { Store } from '../store/store.js';
import type { StreamOwner } from '../store/streams.js';
import { statusRanges } from './list.js';

const BATCH = 64;

/** Whether the run with this id descends from `root`, through runs that are still kept. */
export function isBelow(store: Store, id: string, root: StreamOwner): boolean {
  for (let run = store.runs.get(id); run?.parentId !== undefined && run.sequence > root.sequence; ) {
    const parent = store.runs.get(run.parentId);
    // A later run under the id of a pruned parent is no relation.
    if (parent === undefined || parent.sequence > run.sequence) return run.parentId === root.id;
    if (parent.sequence === root.sequence) return true;
    run = parent;
  }
  return false;
}

/**
 * Looks for an unfinished run below a finished one, a batch at a time. It goes in order of creation, so a run
 * that changes status between batches is not missed, and nor is one that is started meanwhile.
 */
export class UnfinishedSearch {
  #after: number;
  #hasWaited = false;

  constructor(private readonly root: StreamOwner) {
    this.#after = root.sequence;
  }

  /** The sequence number of such a run, or `starting` if one has yet to be made. With `more`, call again. */
  next(store: Store): number | 'starting' | 'more' | 'none' {
    const batch = statusRanges(store, ({ status }) => !isFinished(status))
      .flatMap((range) => store.runs.statuses.oldestIn(range, this.#after, BATCH))
      .sort((a, b) => a.sequence - b.sequence)
      .slice(0, BATCH);
    for (const { id, sequence } of batch) {
      if (isBelow(store, id, this.root)) {
        this.#hasWaited = true;
        return sequence;
      }
      this.#after = sequence;
    }
    if (batch.length === BATCH) return 'more';
    if (this.#isStarting(store)) return 'starting';
    if (!this.#hasWaited) return 'none';
    // A failed run that was passed over may have been retried during the wait.
    this.#hasWaited = false;
    this.#after = this.root.sequence;
    return 'more';
  }

  /** A fan-out goes on after its parent is cancelled. */
  #isStarting(store: Store): boolean {
    for (const [, { kind, id }] of store.intents.all())
      if (kind === 'fanOut' && (id === this.root.id || isBelow(store, id, this.root))) return true;
    return false;
  }
}
