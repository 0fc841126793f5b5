import { compensated, neverBegan, notFailed, unknownRun } from '../rules/refusals.js';
import type { Work } from '../rules/work.js';
import { awaitedIds } from '../store/awaited-runs.js';
import { type RunRecord, wasRefused } from '../store/run-record.js';
import type { RunSource } from './source.js';

/** The run, and if asked the failed runs upstream of it. Each comes after those that it waits for. */
export function* runsToRetry(source: RunSource, id: string, withDependencies: boolean): Work<string[]> {
  const record = source.peek(id);
  if (record === undefined) throw unknownRun(id);
  if (record.status !== 'failed') throw notFailed(record);
  if (record.wasCompensated) throw compensated(id);
  if (wasRefused(record)) throw neverBegan(id);
  if (!withDependencies) return [id];

  const visit = (run: RunRecord) => ({ run: run.id, left: awaitedIds(source.store, run).values() });
  const ordered: string[] = [];
  const seen = new Set([id]);
  const path = [visit(record)];
  for (let last = path.at(-1); last; last = path.at(-1)) {
    yield;
    const { done, value: next } = last.left.next();
    if (done) {
      ordered.push(last.run);
      path.pop();
    } else if (!seen.has(next)) {
      seen.add(next);
      const dependency = source.peek(next);
      if (dependency?.status === 'failed' && !dependency.wasCompensated && !wasRefused(dependency))
        path.push(visit(dependency));
    }
  }
  return ordered;
}
