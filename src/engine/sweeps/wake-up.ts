import { isFinished } from '../../contract/statuses.js';
import { ROOM, type Work } from '../../rules/work.js';
import { isWaitingFor } from '../../store/awaited-runs.js';
import type { LinkList, ListedDependents } from '../../store/dependents.js';
import { LINK_FIELDS, MANY } from '../../store/dependents.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Notice, Store } from '../../store/store.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { Commits } from '../runs/commits.js';
import { endsCountedFault, isListening, type Notices } from '../runs/notices.js';
import type { Taps } from '../runs/taps.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';

// A record that names more runs than this is not decoded again for the notice of each.
const FEW_FAULTS = 16;

interface Parts {
  readonly store: Store;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly notices: Notices;
  readonly catchUp: CatchUp;
  readonly commits: Commits;
  readonly taps: Taps;
}

/** A few waiters hear in the next round, each of all that has finished by then. Otherwise a sweep takes it round. */
export function scheduleWakeUp(parts: Parts, notice: Notice, known: ListedDependents): void {
  parts.scheduler.result(() => {
    if (known !== MANY && notice.fault === undefined && tellAtOnce(parts, notice, known))
      return parts.notices.delivered(notice);

    parts.scheduler.sweep(() => wakeUp(parts, notice));
  }, notice.at);
}

/** False unless all have heard. */
function tellAtOnce(
  { scheduler, runs, catchUp, commits, taps }: Parts,
  notice: Notice,
  waiters: LinkList,
): boolean {
  // An observer sees each waiter go on before the next hears, whether or not they are in memory.
  if (waiters.length > LINK_FIELDS && taps.all.length > 0) return false;
  const { mayFollowUp } = scheduler;
  try {
    for (let place = 0; place < waiters.length; place += LINK_FIELDS) {
      const id = waiters[place] as string;
      const live = runs.get(id);
      const record = live?.record ?? (mayFollowUp ? runs.peek(id) : undefined);
      if (record === undefined) return false;
      if (!isListening(record, notice)) continue;
      const run = live ?? runs.admit(record);
      // To tell a waiter that is unsaved anyway adds nothing to the next commit.
      if (!((mayFollowUp || commits.isDirty(run)) && catchUp.notify(run))) return false;
    }
    return true;
  } catch (error) {
    if (runs.damaged.report(error)) return false;
    throw error;
  }
}

/** Takes a notice to each waiter that has yet to hear it. A commit that comes first saves the notice, as its intent. */
function* wakeUp(parts: Parts, notice: Notice): Work {
  const { store, runs, notices, catchUp } = parts;
  let hasWoken = false;
  for (const { id } of store.waits.dependents.of(notice.id)) {
    // Between two waiters, so that the last one's commit can take the notice with it.
    yield hasWoken ? ROOM : undefined;
    const record = runs.peekSound(id);
    if (record === undefined) continue;
    if ((record.error?.dependencies?.length ?? 0) > FEW_FAULTS) runs.admit(record);
    hasWoken = isListening(record, notice);
    if (hasWoken && runs.damaged.unlessMet(() => catchUp.notify(runs.admit(record))) === false)
      yield* catchUp.loadSound(id);
    if (hasMissed(runs.get(id)?.record ?? record, notice))
      yield* runs.damaged.unlessMetIn(keepFault(parts, id, notice));
  }

  notices.delivered(notice);
}

/** The waiter counted a failure, and is past hearing that the run has been retried. */
function hasMissed({ status, context, seenOrder }: RunRecord, notice: Notice): boolean {
  return endsCountedFault(notice, seenOrder) && context.tally !== undefined && !isFinished(status);
}

function* keepFault({ store, catchUp, commits }: Parts, id: string, notice: Notice): Work {
  const run = yield* catchUp.load(id);
  const dependencies = run && store.waits.declaredOf(run.record);
  if (
    !run ||
    !dependencies ||
    !notice.fault ||
    !hasMissed(run.record, notice) ||
    !isWaitingFor(store, run.record, notice.id)
  )
    return;
  const others = dependencies.faults?.filter((fault) => fault.id !== notice.id) ?? [];
  store.waits.put(run.record, { ...dependencies, faults: [...others, notice.fault] });
  commits.markDirty(run);
}
