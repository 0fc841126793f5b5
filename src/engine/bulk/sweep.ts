import type { RunCommand } from '../../rules/commands.js';
import { isRefusal } from '../../rules/refusals.js';
import { awaiting, type Work } from '../../rules/work.js';
import { type BulkIntent, type Intent, rerunListOf } from '../../store/intents.js';
import { sortable } from '../../store/rows.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { downstreamOf, usedBy } from '../../views/downstream.js';
import { Postponed } from '../commands/checked.js';
import { execute } from '../commands/index.js';
import type { Environment } from '../environment.js';
import type { Snapshots } from '../runs/snapshots.js';
import type { WorkingSet } from '../runs/working-set.js';
import { sendBackDependents } from '../sweeps/dependents.js';
import { actInOrder } from '../sweeps/in-order.js';
import type { Sweep, Sweeps } from '../sweeps/sweeps.js';
import { BULK_ACTIONS } from './actions.js';

type Parts = Parameters<typeof execute>[0] & {
  readonly store: Store;
  readonly environment: Environment;
  readonly runs: WorkingSet;
  readonly snapshots: Snapshots;
  readonly sweeps: Sweeps;
};

/** Applies a command to each run that has a mark. The mark leaves the store in the commit that holds the effect. */
export function* applyToMatches(parts: Parts, sweep: Sweep<BulkIntent>): Work {
  const { store, runs, snapshots, environment } = parts;
  const { intent } = sweep;
  const action = BULK_ACTIONS[intent.type];
  const list = sortable(sweep.number);
  const order = {
    ahead: (record: RunRecord) => action.ahead(store, record),
    isDue: (record: RunRecord) => store.matches.has(list, record),
    act: (record: RunRecord) => applyTo(parts, sweep, record),
  };
  // Marks are read in order only once they are saved.
  yield (resume) => snapshots.whenSaved(resume);
  for (const match of action.isNewestFirst ? store.matches.newestAfter(list, 0) : store.matches.of(list)) {
    const record = intent.isMatched ? runs.peekSound(match.id) : undefined;
    if (record?.sequence === match.sequence) yield* actInOrder(runs, record, order);
    yield store.matches.remove(list, match);
  }
  if (hasDependents(intent)) yield* followDependents(parts, sweep);
  const { letter, isMatched, matched, changed } = intent;
  if (letter === undefined || !isMatched) return;
  store.inbox.settle(letter, { at: environment.now(), result: { matched, changed } });
  snapshots.hurry();
}

function hasDependents({ type, options }: BulkIntent): boolean {
  return type === 'rerunMany' && options.dependents === true;
}

function* followDependents(parts: Parts, { number, intent }: Sweep<BulkIntent>): Work {
  const { store, runs } = parts;
  const rerun = [...store.matches.of(rerunListOf(number))];
  const roots = rerun.map(({ id }) => id);
  const ids = (yield* runs.damaged.unlessMetIn(downstreamOf(runs, roots, usedBy))) ?? [];
  yield* sendBackDependents(parts, roots, { id: intent.id, ids, tick: number });
  for (const match of rerun) yield store.matches.remove(rerunListOf(number), match);
}

function* applyTo(parts: Parts, { number, intent }: Sweep<BulkIntent>, match: RunRecord): Work {
  const { store, runs, catchUp, sweeps } = parts;
  const action = BULK_ACTIONS[intent.type];
  const { id, sequence } = match;
  const command = action.commandFor(id, intent.options);
  try {
    const record = (yield* catchUp.load(id, intent.at))?.record;
    if (record?.sequence !== sequence) return;
    const applies = action.appliesTo(record, intent.order);
    const counts = applies || action.wasCarriedAlong?.(record, intent.order);
    const outcome =
      (applies || action.leadsOn?.(record, intent.options)) && (yield* execute(parts, command, intent.at));
    if (outcome instanceof Postponed)
      yield* execute(parts, (yield* awaiting(outcome.command)) as RunCommand, intent.at);
    if (applies && hasDependents(intent)) store.matches.add(rerunListOf(number), match);
    if (counts) intent.changed++;
    store.intents.put(number, intent);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    runs.damaged.report(error);
  } finally {
    store.matches.remove(sortable(number), match);
  }
  // The command may have left other runs to a sweep of its own. One at a time keeps their number bounded.
  const kind = command.type as Intent['kind'];
  if (sweeps.hasAny(id, kind)) yield (resume) => sweeps.afterAll(id, resume, kind);
}
