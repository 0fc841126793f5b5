import { isFinished } from '../../contract/statuses.js';
import { isParked } from '../../rules/deadlocks.js';
import { linkedDependencies } from '../../rules/dependencies.js';
import type { RunRecord } from '../run-record.js';
import type { Copy } from './copy.js';
import type { Losses } from './losses.js';

const DECIDED_BY_TALLY = ['waiting', 'met', 'unmet'];
const RECOUNT =
  'Its store was salvaged. It counts its dependencies again when an engine opens with its workflow.';

/**
 * Makes a wait agree with the runs that are left, and gives the lost ones, which it now takes for missing. No
 * notice is copied, since some may be lost: a wait that has yet to hear of an outcome counts again instead.
 */
export function mendWait(copy: Copy, losses: Losses, run: RunRecord): ReadonlySet<string> {
  const { store } = copy.source;
  const gone = new Set<string>();
  const isOver = run.status === 'completed' || run.status === 'cancelled';
  const dependencies = isOver ? undefined : store.dependencies.get(run.id);
  if (dependencies === undefined) return gone;
  copy.cover({ order: dependencies.order });
  const { tally } = run.context;
  const actual = { succeeded: 0, failed: dependencies.missing.length };
  let hasNews = false;
  let mayBeInCycle = false;
  for (const id of linkedDependencies(dependencies)) {
    const record = losses.has(id) ? undefined : store.runs.get(id);
    if (record === undefined) {
      if (losses.mayInclude(id) || (tally && !dependencies.awaitsMissing)) gone.add(id);
      continue;
    }
    if (isFinished(record.status)) actual[record.status === 'completed' ? 'succeeded' : 'failed']++;
    hasNews ||= record.finishOrder > run.seenOrder;
    mayBeInCycle ||= isParked(record);
  }
  if (gone.size > 0)
    copy.store.dependencies.put(run.id, { ...dependencies, missing: [...dependencies.missing, ...gone] });
  // The marks of those that were yet to be searched may be lost too.
  if (mayBeInCycle && isParked(run)) copy.store.suspects.put(run.id, null);

  const isBehind = hasNews || tally?.succeeded !== actual.succeeded || tally.failed !== actual.failed;
  // One that is decided keeps its outcome, unless that rests on a lost run.
  const mustCount = gone.size > 0 || (isBehind && run.phase === 'waiting');
  if (tally && mustCount && DECIDED_BY_TALLY.includes(run.phase)) countAgain(run);
  return gone;
}

/** A blocked wait counts from the records when its code is back, and an engine that opens finds that it is. */
function countAgain(run: RunRecord): void {
  run.phase = 'waiting';
  run.status = 'blocked';
  run.blockedReason ??= RECOUNT;
}
