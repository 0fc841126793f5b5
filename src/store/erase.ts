import { allIds } from '../rules/literal-ids.js';
import type { Work } from '../rules/work.js';
import type { CleanUpIntent } from './intents.js';
import { PAGE_PLACES, pageOf } from './outcome-pages.js';
import type { RunRecord } from './run-record.js';
import type { Store } from './store.js';

export function* deleteStepRows(store: Store, { id, itemCount, calls }: CleanUpIntent): Work {
  for (let index = 0; index < itemCount; index++) yield store.items.delete(id, index);
  for (let [first, end] = calls ?? [0, 0]; first < end; ) {
    const next = Math.min(end, (pageOf(first) + 1) * PAGE_PLACES);
    yield store.calls.outcomes.delete(id, first, next - 1);
    first = next;
  }
}

/** Leaves the run's other rows to `eraseRows`. */
export function deleteRecord(store: Store, record: RunRecord): void {
  if (record.inherited !== undefined) store.inherited.addHeirs(record.inherited, -1);
  if (record.parentId !== undefined) store.children.remove(record.parentId, record);
  store.runs.delete(record);
}

/** Safe to begin again, from any point. */
export function* eraseRows(store: Store, record: RunRecord): Work {
  const { id, itemCount } = record;
  yield* deleteStepRows(store, { kind: 'cleanUp', id, itemCount });
  store.branches.delete(id);
  if (record.gateCount > 0) store.prompts.delete(id);
  if (record.script)
    yield* eraseCalls(store, record, Math.ceil(record.script.places / PAGE_PLACES) * PAGE_PLACES);
  if (record.hasLiterals) {
    for (const named of allIds(store.literals.get(id) ?? new Map())) yield store.references.remove(named, id);
    store.literals.delete(id);
  }
  yield* store.mailboxes.delete(record);
  yield* store.waits.delete(record);
  yield* store.history.delete(record);
  yield* store.taken.delete(record);
  yield* store.streams.delete(record);
  for (let index = 0; index < Math.max(record.context.undos, record.undoErrors); index++) {
    store.undos.delete(id, index);
    store.listedUndos.delete(id, index);
    yield store.undoErrors.delete(id, index);
  }
  for (let number = 0; number < record.chunkCount; number++) yield store.states.deleteChunk(id, number);
  store.timelines.delete(record);
}

function* eraseCalls(store: Store, record: RunRecord, places: number): Work {
  const { id } = record;
  for (const call of store.calls.openOf(record)) yield store.calls.remove(id, call);
  yield* deleteStepRows(store, { kind: 'cleanUp', id, itemCount: 0, calls: [0, places] });
  store.calls.visits.delete(id);
}
