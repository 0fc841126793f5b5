import { ROOM, type Work } from '../../rules/work.js';
import { rememberWait, unrememberedWait } from '../../store/format-1-waits.js';
import type { BackfillIntent } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import { indexEntryOf } from '../../store/run-table.js';
import type { Store } from '../../store/store.js';
import type { Snapshots } from '../runs/snapshots.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Sweep, Sweeps } from './sweeps.js';

// No run has this id.
const OWNER = '';
const LINKS_PER_BATCH = 256;

interface Parts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly snapshots: Snapshots;
  readonly sweeps: Sweeps;
}

export function startBackfill({ store, sweeps }: Pick<Parts, 'store' | 'sweeps'>): void {
  if (store.unindexed > 0 && !sweeps.hasAny(OWNER))
    sweeps.start({ kind: 'backfill', id: OWNER, after: undefined });
}

/** Lasts until every run is in every index. */
export function* afterBackfill({ sweeps }: Pick<Parts, 'sweeps'>): Work {
  if (sweeps.hasAny(OWNER)) yield (resume) => sweeps.afterAll(OWNER, resume);
}

/** Gives the runs of format 1 their entries by parent, dependency, gate and time. It goes by id, which never changes. */
export function* backfill(parts: Parts, { number, intent }: Sweep<BackfillIntent>): Work {
  const { store, runs } = parts;
  for (const id of store.runs.idsAfter(intent.after)) {
    yield* runs.damaged.unlessMetIn(indexRun(parts, id));
    intent.after = id;
    store.intents.put(number, intent);
    yield;
  }
  // Children are read newest first only once their links are saved.
  yield (resume) => parts.snapshots.whenSaved(resume);
  store.markUnindexed(0);
}

function* indexRun({ store, runs, snapshots }: Parts, id: string): Work {
  // The saved record, since the next snapshot moves the run's entries from where that puts them.
  const saved = store.runs.get(id);
  if (saved === undefined || store.isIndexed(saved)) return;
  store.search.update(saved, undefined, indexEntryOf(saved));
  if (saved.parentId !== undefined) store.children.add(saved.parentId, saved);

  let record: RunRecord = runs.get(id)?.record ?? saved;
  if (unrememberedWait(store, record)) {
    const run = runs.admit(record);
    record = run.record;
    rememberWait(store, record);
    snapshots.markDirty(run);
  }
  let count = 0;
  for (const dependency of store.pastWaits.dependenciesOf(record)) {
    store.pastWaits.dependents.add(dependency, record);
    if (++count % LINKS_PER_BATCH > 0) continue;
    yield ROOM;
    // Nothing would delete the links of a run that has been pruned meanwhile.
    if (runs.peek(id)?.sequence !== record.sequence) return;
  }
}
