import type { Work } from '../rules/work.js';
import type { RunRecord } from '../store/run-record.js';
import type { Host } from './host.js';

/** Deletes the rows that a run's current step keeps beside its record. A failed run keeps them, for a retry. */
export function* forgetStep(host: Host, record: RunRecord): Work {
  yield* forgetDependencies(host, record);
  yield* forgetItems(host, record);
  host.store.awaited.delete(record.id);
}

export function* forgetDependencies({ store }: Host, { id }: RunRecord): Work {
  const dependencies = store.dependencies.get(id);
  if (dependencies === undefined) return;
  for (const dependency of dependencies.ids) {
    store.waiters.remove(dependency, id);
    yield;
  }
  store.dependencies.delete(id);
}

export function* forgetItems({ store }: Host, record: RunRecord): Work {
  for (let index = 0; index < record.itemCount; index++) {
    store.items.delete(record.id, index);
    yield;
  }
  record.itemCount = 0;
  store.branches.delete(record.id);
}
