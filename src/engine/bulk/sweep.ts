import type { RunCommand } from '../../rules/commands.js';
import { isRefusal } from '../../rules/refusals.js';
import { awaiting, type Work } from '../../rules/work.js';
import { type BulkIntent, type Intent, revivedListOf } from '../../store/intents.js';
import { sortable } from '../../store/rows.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { blamedBy } from '../../views/downstream.js';
import { Postponed } from '../commands/checked.js';
import { execute } from '../commands/index.js';
import type { Environment } from '../environment.js';
import type { Snapshots } from '../runs/snapshots.js';
import type { WorkingSet } from '../runs/working-set.js';
import { sendBackIfStale } from '../sweeps/dependents.js';
import { actInOrder } from '../sweeps/in-order.js';
import type { Sweep, Sweeps } from '../sweeps/sweeps.js';
import { BULK_ACTIONS } from './actions.js';
import { dependentsOfMatches, endDependents } from './dependents.js';

type Parts = Parameters<typeof execute>[0] & {
  readonly store: Store;
  readonly environment: Environment;
  readonly runs: WorkingSet;
  readonly snapshots: Snapshots;
  readonly sweeps: Sweeps;
};

/**
 * Applies a command to each run that has a mark. The mark leaves the store in the commit that holds the effect.
 * Dependents take their turns in the same order, so a run that rests on many matches moves once, after them all.
 */
export function* applyToMatches(parts: Parts, sweep: Sweep<BulkIntent>): Work {
  const { store, runs, snapshots, environment } = parts;
  const { intent } = sweep;
  const action = BULK_ACTIONS[intent.type];
  const list = sortable(sweep.number);
  // Marks are read in order only once they are saved.
  yield (resume) => snapshots.whenSaved(resume);
  const hasDependents = intent.isMatched && intent.options.dependents === true;
  const dependents = hasDependents ? yield* dependentsOfMatches(runs, sweep) : new Set<string>();
  const order = {
    ahead: (record: RunRecord) => action.ahead(store, record),
    isDue: (record: RunRecord) => store.matches.has(list, record) || dependents.has(record.id),
    *act(record: RunRecord): Work {
      dependents.delete(record.id);
      const isDone = store.matches.has(list, record) && (yield* applyToMatch(parts, sweep, record));
      if (hasDependents && !isDone) yield* applyToDependent(parts, sweep, record);
    },
  };
  for (const match of action.isNewestFirst ? store.matches.newestAfter(list, 0) : store.matches.of(list)) {
    const record = intent.isMatched ? runs.peekSound(match.id) : undefined;
    if (record?.sequence === match.sequence) yield* actInOrder(runs, record, order);
    yield store.matches.remove(list, match);
  }
  for (const id of dependents) {
    const record = runs.peekSound(id);
    if (record) yield* actInOrder(runs, record, order);
  }
  if (hasDependents) yield* endDependents(parts, sweep);
  const { letter, isMatched, matched, changed } = intent;
  if (letter === undefined || !isMatched) return;
  store.inbox.settle(letter, { at: environment.now(), result: { matched, changed } });
  snapshots.hurry();
}

/** False if it is passed over. */
function* applyToMatch(parts: Parts, { number, intent }: Sweep<BulkIntent>, match: RunRecord): Work<boolean> {
  const { store, runs, catchUp, sweeps } = parts;
  const action = BULK_ACTIONS[intent.type];
  const { id, sequence } = match;
  const command = action.commandFor(id, intent.options, number);
  let applies = false;
  try {
    const record = (yield* catchUp.load(id, intent.at))?.record;
    if (record?.sequence !== sequence) return false;
    applies = action.appliesTo(record, intent.order);
    const counts = applies || action.wasCarriedAlong?.(record, intent.order);
    const outcome =
      (applies || action.leadsOn?.(record, intent.options)) && (yield* execute(parts, command, intent.at));
    if (outcome instanceof Postponed)
      yield* execute(parts, (yield* awaiting(outcome.command)) as RunCommand, intent.at);
    if (applies && intent.options.dependents) store.matches.add(revivedListOf(number), match);
    if (counts) intent.changed++;
    store.intents.put(number, intent);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    runs.damaged.report(error);
    applies = false;
  } finally {
    store.matches.remove(sortable(number), match);
  }
  // The command may have left other runs to a sweep of its own. One at a time keeps their number bounded.
  const kind = command.type as Intent['kind'];
  if (sweeps.hasAny(id, kind)) yield (resume) => sweeps.afterAll(id, resume, kind);
  return applies;
}

function* applyToDependent(parts: Parts, { number, intent }: Sweep<BulkIntent>, run: RunRecord): Work {
  const { store, runs } = parts;
  try {
    if (intent.type === 'rerunMany') {
      if (!(yield* sendBackIfStale(parts, run.id, number))) return;
    } else {
      const blamed = blamedBy(store, run);
      const wouldFailAgain =
        blamed.length > 0 && blamed.every((id) => runs.peekSound(id)?.status === 'failed');
      if (wouldFailAgain || !BULK_ACTIONS.retryMany.appliesTo(run, intent.order)) return;
      yield* execute(parts, BULK_ACTIONS.retryMany.commandFor(run.id, intent.options, number), intent.at);
    }
    store.matches.add(revivedListOf(number), run);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    runs.damaged.report(error);
  }
}
