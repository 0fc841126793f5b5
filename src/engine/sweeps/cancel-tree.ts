import { isCancellable } from '../../rules/status.js';
import { ROOM, type Work } from '../../rules/work.js';
import { waitersOf } from '../../store/awaited-runs.js';
import type { CancelTreeIntent } from '../../store/intents.js';
import type { Relative } from '../../store/relation.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { cancel } from '../commands/cancel.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';
import { actInOrder } from './in-order.js';
import type { Sweeps } from './sweeps.js';

type Parts = Parameters<typeof cancel>[0] & {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly catchUp: CatchUp;
  readonly sweeps: Sweeps;
};

/** Cancels the run if it is unfinished, and leaves those below it to a sweep. */
export function cancelTree(parts: Parts, run: Run, at: number): void {
  const { id, sequence } = run.record;
  if (isCancellable(run.record)) cancel(parts, run, at);
  parts.sweeps.start({ kind: 'cancelTree', id, sequence, at });
}

/**
 * Each run is cancelled before its children are read, so it can start no more behind the sweep's back. After a crash
 * it walks the tree again, and finds nothing to do where it has been.
 */
export function* cancelBelow(parts: Parts, root: CancelTreeIntent): Work {
  const { runs, catchUp } = parts;

  const order = {
    // A run would fail, and not be cancelled, if one that it waits for went first.
    ahead: ({ id }: RunRecord) => waitersOf(runs, id),
    *act({ id }: RunRecord): Work {
      const run = yield* catchUp.load(id, root.at);
      if (run && isCancellable(run.record)) cancel(parts, run, root.at);
    },
  };
  const path = [childrenOf(parts, root)];
  for (let last = path.at(-1); last; last = path.at(-1)) {
    const { done, value: child } = last.next();
    if (done) path.pop();
    else if (child) {
      const record = runs.peekSound(child.id);
      const isDue = (other: RunRecord): boolean =>
        isCancellable(other) && (other.sequence === child.sequence || descends(runs, other, root));
      if (record && isDue(record)) yield* actInOrder(runs, record, { ...order, isDue });
      path.push(childrenOf(parts, child));
    }
    yield done || child ? undefined : ROOM;
  }
}

/**
 * Newest first, so that a queued child does not get the slot of one that has just been cancelled. Undefined stands
 * for children that a fan-out has yet to make.
 */
function* childrenOf(
  { store, sweeps }: Parts,
  { id, sequence }: Relative,
): Generator<Relative | undefined, void> {
  for (let after = sequence; ; ) {
    const isStarting = sweeps.hasAny(id, 'fanOut');
    const upTo = store.head.sequence;
    yield* store.children.of(id, after, { reverse: true });
    if (!isStarting) return;
    after = upTo;
    yield undefined;
  }
}

function descends(runs: WorkingSet, record: RunRecord, root: Relative): boolean {
  for (let run = record; run.parentId !== undefined && run.sequence > root.sequence; ) {
    if (run.parentId === root.id) return true;
    const parent = runs.peekSound(run.parentId);
    // A later run under the id of a pruned parent is no relation.
    if (parent === undefined || parent.sequence > run.sequence) return false;
    run = parent;
  }
  return false;
}
