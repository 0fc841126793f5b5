import { needAt } from '../../../machines/position.js';
import { isFinished } from '../../contract/statuses.js';
import type { Registry } from '../../rules/registry.js';
import { ROOM, type Work } from '../../rules/work.js';
import { isWaitingFor, waitsForRuns } from '../../store/awaited-runs.js';
import type { AbandonIntent, CancelIntent, RetryIntent } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { Notices } from '../runs/notices.js';
import type { Peers } from '../runs/peers.js';
import type { Steering } from '../runs/steering.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Sweeps } from './sweeps.js';

export interface BulkParts {
  readonly sweeps: Sweeps;
  readonly store: Store;
  readonly registry: Registry;
  readonly runs: WorkingSet;
  readonly notices: Notices;
  readonly catchUp: CatchUp;
  readonly steering: Steering;
  readonly peers: Peers;
}

export function* cancelAll(parts: BulkParts, intent: CancelIntent): Work {
  for (const id of intent.ids) {
    yield* parts.runs.damaged.unlessMetIn(cancelOne(parts, id, intent));
    yield ROOM;
  }
}

export function* abandon(parts: BulkParts, { id, after }: AbandonIntent): Work {
  const { store, runs, sweeps } = parts;
  while (sweeps.hasAny(id, 'fanOut')) yield (resume) => sweeps.afterAll(id, resume, 'fanOut');
  for (const child of store.children.of(id, after)) {
    const record = runs.peekSound(child.id);
    const goesWithIt = record?.cancelsWithParent && !isFinished(record.status);
    if (goesWithIt) yield* runs.damaged.unlessMetIn(cancelOne(parts, child.id, { id, unlessAwaited: true }));
    yield goesWithIt ? ROOM : undefined;
  }
}

export function* cancelOne(
  parts: BulkParts,
  id: string,
  { id: owner, unlessAwaited }: Pick<CancelIntent, 'id' | 'unlessAwaited'>,
): Work {
  const { catchUp, steering, peers } = parts;
  const run = unlessAwaited && (yield* isAwaited(parts, id)) ? undefined : yield* catchUp.load(id);
  const others = run ? steering.cancel(run) : [];
  if (others.length > 0) peers.cancel(owner, others, { unlessAwaited: false });
}

/** In order, so that each finds those that it waits for under way again. */
export function* retryAll({ registry, catchUp, steering }: BulkParts, { ids, order }: RetryIntent): Work {
  const isStillFailed = (record: RunRecord): boolean =>
    record.status === 'failed' && record.finishOrder <= order && !record.wasCompensated;
  for (const id of ids) {
    const run = yield* catchUp.loadSound(id);
    if (run && isStillFailed(run.record) && registry.whyBlocked(run.record) === undefined)
      steering.retry(run);
    yield ROOM;
  }
}

function* isAwaited({ store, runs, notices, catchUp }: BulkParts, id: string): Work<boolean> {
  for (const { id: waiter } of store.waits.dependents.of(id)) {
    let record = runs.peek(waiter);
    // What it has yet to hear may end its wait.
    if (record && notices.arePending && waitsForRuns(record) && notices.dueTo(record).length > 0)
      record = (yield* catchUp.load(waiter))?.record;

    const isWaiting = record && (waitsForRuns(record) || needAt(record) === 'countDependencies');
    if (record && isWaiting && isWaitingFor(store, record, id)) return true;
    yield;
  }
  return false;
}
