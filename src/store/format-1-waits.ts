import type { RunRecord } from './run-record.js';
import type { Store } from './store.js';

/** The list of a wait that began under format 1, which remembered none. It is gone once the wait is met. */
export function unrememberedWait(store: Store, run: RunRecord): readonly string[] | undefined {
  return run.waitCount === 0 && !store.isIndexed(run) ? store.dependencies.get(run.id)?.ids : undefined;
}

/** The caller goes on to save the record. */
export function rememberWait(store: Store, run: RunRecord): void {
  const ids = unrememberedWait(store, run);
  if (ids) store.pastWaits.begin(run, ids);
}
