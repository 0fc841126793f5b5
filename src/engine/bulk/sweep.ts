import { isRefusal } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import type { BulkIntent, Intent } from '../../store/intents.js';
import { sortable } from '../../store/rows.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { execute } from '../commands/index.js';
import type { Environment } from '../environment.js';
import type { Snapshots } from '../runs/snapshots.js';
import type { WorkingSet } from '../runs/working-set.js';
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
  const { letter, isMatched, matched, changed } = intent;
  if (letter === undefined || !isMatched) return;
  store.inbox.settle(letter, { at: environment.now(), result: { matched, changed } });
  snapshots.hurry();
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
    if (applies || action.leadsOn?.(record, intent.options)) yield* execute(parts, command, intent.at);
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
