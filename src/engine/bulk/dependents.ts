import { isRefusal } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import { type BulkIntent, bulkListsOf } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import { listRefusal } from '../../views/bulk/skipping.js';
import { downstreamOf, usedBy } from '../../views/downstream.js';
import { sendBackDependents, sendBackIfStale, type Witness } from '../sweeps/dependents.js';
import type { Sweep } from '../sweeps/sweeps.js';
import { type BulkParts, idsIn } from './plan.js';

/** One that has become unfit is tried again with the stragglers, and listed then. */
export function* sendBackDependent(parts: BulkParts, sweep: Sweep<BulkIntent>, run: RunRecord): Work {
  const witness = witnessOf(parts, sweep);
  try {
    if (witness.spares(run.id) || !(yield* sendBackIfStale(parts, run.id, sweep.number))) return;
    witness.moved();
    parts.store.matches.add(bulkListsOf(sweep.number).revived, run);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    parts.runs.damaged.report(error);
  }
}

/** Runs have gone on meanwhile, and some may have used an old result. */
export function* sendBackStragglers(parts: BulkParts, sweep: Sweep<BulkIntent>): Work {
  const { store, runs } = parts;
  const { number, intent } = sweep;
  const roots = yield* idsIn(store, bulkListsOf(number).revived);
  const ids = (yield* runs.damaged.unlessMetIn(downstreamOf(runs, roots, usedBy))) ?? [];
  yield* sendBackDependents(parts, roots, { id: intent.id, ids, tick: number }, witnessOf(parts, sweep));
}

function witnessOf({ store, runs }: BulkParts, { number, intent }: Sweep<BulkIntent>): Required<Witness> {
  const { spared } = bulkListsOf(number);
  return {
    spares(id) {
      const run = runs.peekSound(id);
      return run !== undefined && store.matches.has(spared, run);
    },
    moved() {
      intent.alsoChanged = (intent.alsoChanged ?? 0) + 1;
      store.intents.put(number, intent);
    },
    leftOut(id, { code }) {
      listRefusal(intent, { id, sequence: runs.peekSound(id)?.sequence ?? 0 }, code);
      store.intents.put(number, intent);
    },
  };
}
