import type { Places } from '../../rules/script/calls.js';
import { drain } from '../../rules/work.js';
import { deleteStepRows } from '../../store/erase.js';
import type { CleanUpIntent } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Sweeps } from '../sweeps/sweeps.js';

/** Deletes the rows that a step keeps beside its run's record. A failed run keeps them, for a retry. */
export class Leftovers {
  constructor(
    private readonly store: Store,
    private readonly sweeps: Sweeps,
    private readonly batchSize: number,
  ) {}

  dropAll(record: RunRecord): void {
    record.openWait = record.awaited = undefined;
    this.dropItems(record);
  }

  /** Those of an earlier visit to a script. */
  dropCalls(id: string, calls: Places): void {
    this.#cleanUp({ kind: 'cleanUp', id, itemCount: 0, calls });
  }

  /** False if a sweep has to finish it. */
  dropItems(record: RunRecord): boolean {
    const { id } = record;
    const itemCount = record.itemCount - (record.items?.unbegun ?? 0);
    record.itemCount = 0;
    record.items = undefined;
    this.store.branches.delete(id);
    return this.#cleanUp({ kind: 'cleanUp', id, itemCount });
  }

  #cleanUp(intent: CleanUpIntent): boolean {
    const [from, to] = intent.calls ?? [0, 0];
    const isNarrow = intent.itemCount + to - from <= this.batchSize;
    if (isNarrow) drain(deleteStepRows(this.store, intent));
    else this.sweeps.start(intent);
    return isNarrow;
  }
}
