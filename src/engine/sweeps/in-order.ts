import { ROOM, type Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { WorkingSet } from '../runs/working-set.js';

interface Order {
  /** The ids of the runs that must be dealt with before this one, if they are to be at all. */
  ahead(record: RunRecord): Iterable<string>;
  /** Must be false once `act` has had the run. */
  isDue(record: RunRecord): boolean;
  act(record: RunRecord): Work;
}

/** Acts on a run, after those that must go ahead of it, however long the chain. Damaged runs are passed over. */
export function* actInOrder(runs: WorkingSet, first: RunRecord, { ahead, isDue, act }: Order): Work {
  const enter = (record: RunRecord): { id: string; left: Iterator<string> } => ({
    id: record.id,
    left: (runs.damaged.unlessMet(() => ahead(record)) ?? [])[Symbol.iterator](),
  });
  const seen = new Set([first.id]);
  const path = [enter(first)];
  for (let last = path.at(-1); last; last = path.at(-1)) {
    const { done, value } = last.left.next();
    if (done) path.pop();
    const record = !done && seen.has(value) ? undefined : runs.peekSound(done ? last.id : value);
    const due = record && isDue(record) ? record : undefined;
    if (due && done) {
      yield* runs.damaged.unlessMetIn(act(due));
      yield ROOM;
      continue;
    }
    if (due) {
      seen.add(due.id);
      path.push(enter(due));
    }
    yield;
  }
}
