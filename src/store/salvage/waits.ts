import type { Tally } from '../../../machines/tally.js';
import { isFinished } from '../../contract/statuses.js';
import { isParked } from '../../rules/deadlocks.js';
import { type Dependencies, linkedDependencies } from '../../rules/dependencies.js';
import { openCallsOf } from '../audit/owned-rows.js';
import type { RunRecord } from '../run-record.js';
import type { Copy } from './copy.js';
import type { Losses } from './losses.js';

const DECIDED_BY_TALLY = ['waiting', 'met', 'unmet'];
const RECOUNT =
  'Its store was salvaged. It counts its dependencies again when an engine opens with its workflow.';

/** What was done to one run's waits. */
export interface Mended {
  /** The lost runs, which they now take for missing. */
  readonly gone: Set<string>;
  /** The keys of the rows that are in the copy already. */
  readonly rewritten: Set<string>;
}

/** A declared wait for runs, or a script's. */
interface Wait {
  readonly dependencies: Dependencies;
  readonly tally: Tally | undefined;
  readonly seenOrder: number;
}

interface Review {
  /** Its list, if that has changed. */
  readonly relisted: Dependencies | undefined;
  /** It has yet to hear of some outcome. */
  readonly isBehind: boolean;
}

/**
 * Makes a run's waits agree with the runs that are left. No notice is copied, since some may be lost: a wait that
 * has yet to hear of an outcome counts again instead. One that is decided keeps its outcome, unless that rests on a lost run.
 */
export function mendWaits(copy: Copy, losses: Losses, run: RunRecord): Mended {
  const mended: Mended = { gone: new Set(), rewritten: new Set() };
  if (run.status === 'completed' || run.status === 'cancelled') return mended;
  const reviewed = (wait: Wait): Review => review(copy, losses, run, wait, mended.gone);
  const isDeclaredDue = mendDeclaredWait(copy, run, reviewed, mended.rewritten);
  if (mendCalls(copy, run, reviewed, mended.rewritten) || isDeclaredDue) {
    // A blocked run counts from the records when its code is back, and an engine that opens finds that it is.
    run.status = 'blocked';
    run.blockedReason ??= RECOUNT;
  }
  return mended;
}

/** True if it has to count again. */
function mendDeclaredWait(
  copy: Copy,
  run: RunRecord,
  reviewed: (wait: Wait) => Review,
  rewritten: Set<string>,
): boolean {
  const { id, seenOrder, phase, context } = run;
  const dependencies = copy.source.store.waits.declaredOf(run);
  if (dependencies === undefined) return false;
  const { relisted, isBehind } = reviewed({ dependencies, tally: context.tally, seenOrder });
  if (relisted) {
    copy.store.waits.put(run, relisted);
    rewritten.add(`part/${id}\0wait/${relisted.number}`);
  }
  const mustCount = relisted !== undefined || (isBehind && phase === 'waiting');
  if (!context.tally || !mustCount || !DECIDED_BY_TALLY.includes(phase)) return false;
  run.phase = 'waiting';
  return true;
}

/** True if some call of its script has to count again. */
function mendCalls(
  copy: Copy,
  run: RunRecord,
  reviewed: (wait: Wait) => Review,
  rewritten: Set<string>,
): boolean {
  const { id, kind, status } = run;
  const { store } = copy.source;
  let mustCount = false;
  for (const call of openCallsOf(store, run)) {
    const { runs, number, decision } = call;
    if (runs === undefined) continue;
    const dependencies = store.waits.require(run, runs.number);
    const { relisted, isBehind } = reviewed({ dependencies, ...runs });
    if (relisted) {
      copy.store.waits.put(run, relisted);
      rewritten.add(`part/${id}\0wait/${runs.number}`);
    }
    if (relisted && (decision?.as === 'met' || decision?.as === 'unmet')) {
      copy.store.calls.update(id, { ...call, decision: undefined, wakeAt: call.endsAt });
      rewritten.add(`part/${id}\0openCall/${number}`);
    }
    mustCount ||= runs.tally !== undefined && (relisted !== undefined || (isBehind && !decision));
  }
  return mustCount && kind === 'script' && !isFinished(status);
}

function review(copy: Copy, losses: Losses, run: RunRecord, wait: Wait, allGone: Set<string>): Review {
  const { dependencies, tally, seenOrder } = wait;
  copy.cover({ order: Math.max(dependencies.order, seenOrder) });
  const actual = { succeeded: 0, failed: dependencies.missing.length };
  const gone: string[] = [];
  let hasNews = false;
  let mayBeInCycle = false;
  for (const id of linkedDependencies(dependencies)) {
    const record = losses.has(id) ? undefined : copy.source.store.runs.get(id);
    if (record === undefined) {
      if (losses.mayInclude(id) || (tally && !dependencies.awaitsMissing)) gone.push(id);
      continue;
    }
    if (isFinished(record.status)) actual[record.status === 'completed' ? 'succeeded' : 'failed']++;
    hasNews ||= record.finishOrder > seenOrder;
    mayBeInCycle ||= isParked(record);
  }
  for (const id of gone) allGone.add(id);
  // The marks of those that were yet to be searched may be lost too.
  if (mayBeInCycle && isParked(run)) copy.store.suspects.put(run.id, null);
  return {
    relisted: gone.length > 0 ? { ...dependencies, missing: [...dependencies.missing, ...gone] } : undefined,
    isBehind: hasNews || tally?.succeeded !== actual.succeeded || tally.failed !== actual.failed,
  };
}
