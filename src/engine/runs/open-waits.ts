import type { Dependencies } from '../../rules/dependencies.js';
import { isWaitingFor } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';

/** A wait for more runs than this pauses as it goes through them. */
export function isWide(
  { ids }: Pick<Dependencies, 'ids'>,
  { batchSize }: Pick<Environment, 'batchSize'>,
): boolean {
  return ids.length > batchSize / 8;
}

/** Whether the run counts that one's outcome, if it is waiting. A script looks among its calls for itself. */
export function counts(store: Store, record: RunRecord, id: string): boolean {
  const { lastWait } = record;
  if (record.kind === 'script') return store.waits.dependents.has(id, record);
  if (lastWait === undefined || lastWait.number !== record.openWait) return isWaitingFor(store, record, id);
  return lastWait.ids.includes(id) && !lastWait.missing.includes(id);
}
