import type { Dependencies } from '../../rules/dependencies.js';
import { isWaitingFor } from '../../store/awaited-runs.js';
import type { Store } from '../../store/store.js';
import type { Wait } from '../../store/waits.js';
import type { Environment } from '../environment.js';
import type { Run } from './run.js';

/** A wait for more runs than this pauses as it goes through them. */
export function isWide(
  { ids }: Pick<Dependencies, 'ids'>,
  { batchSize }: Pick<Environment, 'batchSize'>,
): boolean {
  return ids.length > batchSize / 8;
}

const MAX_KEPT_IDS = 32;

/** The declared wait that the run is at. */
export function declaredWaitOf({ waits }: Store, run: Run): Wait {
  const { record, wait } = run;
  if (wait !== undefined && wait.number === record.openWait) return wait;
  const read = waits.require(record.id, record.openWait as number);
  if (read.ids.length <= MAX_KEPT_IDS) run.wait = read;
  return read;
}

export function saveWait({ waits }: Store, run: Run, wait: Wait): void {
  waits.put(run.record.id, wait);
  if (wait.number === run.record.openWait) run.wait = wait.ids.length <= MAX_KEPT_IDS ? wait : undefined;
}

/** Whether the run counts that one's outcome, if it is waiting. A script looks among its calls for itself. */
export function counts(store: Store, run: Run, id: string): boolean {
  const { record } = run;
  if (record.kind === 'script') return store.waits.dependents.has(id, record);
  if ((record.context.tally?.total ?? 0) > MAX_KEPT_IDS) return isWaitingFor(store, record, id);
  const { ids, missing } = declaredWaitOf(store, run);
  return ids.includes(id) && !missing.includes(id);
}
