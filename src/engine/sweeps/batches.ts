import { ROOM, type Work } from '../../rules/work.js';
import type { Batch } from '../../store/batches.js';
import type { Store } from '../../store/store.js';
import type { RunFactory } from '../runs/create.js';
import type { Claim } from '../runs/expected-runs.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';

export interface BatchParts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly factory: RunFactory;
  readonly scheduler: Scheduler;
}

/** Creates the runs of a sealed batch, and throws any other away. A page leaves in the commit that holds its runs. */
export function* finishBatch(
  { store, runs, factory }: BatchParts,
  number: number,
  batch: Batch,
  claim: Claim,
): Work {
  while (batch.nextPage < batch.pageCount) {
    for (const entry of batch.isSealed ? store.batches.page(number, batch.nextPage) : [])
      if (claim.ids.has(entry.id)) factory.create(entry, entry.id, entry.input);
    store.batches.deletePage(number, batch.nextPage++);
    if (batch.nextPage === batch.pageCount) break;
    store.batches.put(number, batch);
    yield ROOM;
  }
  store.batches.delete(number);
  runs.expected.close(claim);
}

/** Call before any run moves, or it could find one missing that is still to come. */
export function* restoreBatches(parts: BatchParts): Work {
  const { store, runs, scheduler } = parts;
  const restored: (() => Work)[] = [];
  for (const [number, batch] of store.batches.all()) {
    const claim = runs.expected.open();
    for (let page = batch.nextPage; batch.isSealed && page < batch.pageCount; page++) {
      for (const { id, workflow, inputDigest } of store.batches.page(number, page)) {
        // Another call may have come first while the pages were being saved.
        const isFree = runs.damaged.unlessMet(() => runs.peek(id) === undefined);
        if (isFree) claim.ids.set(id, { workflow, inputDigest });
        yield;
      }
    }
    runs.expected.seal(claim);
    restored.push(() => finishBatch(parts, number, batch, claim));
  }
  for (const job of restored) scheduler.sweep(job);
}
