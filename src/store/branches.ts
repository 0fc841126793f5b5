import type { RunRecord } from './run-record.js';
import type { Store } from './store.js';

const NONE: readonly string[] = [];

/** Those that have yet to succeed, if the run is in the middle of a `parallel`. */
export function unfinishedBranchesOf(store: Store, { id, kind, phase }: RunRecord): readonly string[] {
  if (kind !== 'parallel' || phase !== 'running') return NONE;
  return (
    store.branches.get(id)?.filter((_, index) => store.items.get(id, index)?.[0] !== 'succeeded') ?? NONE
  );
}
