import { cannotBeMet, emptyTally } from '../../machines/tally.js';
import type { Explanation } from '../contract/insight.js';
import { wasRefused } from '../store/run-record.js';
import type { RunSource } from '../views/source.js';

/** The run, this one or one upstream, because of which no retry can succeed: it is cancelled, undone, refused or in a deadlock. */
export function obstacleToRetry(source: RunSource, node: Explanation): Explanation | undefined {
  if (node.reason === 'cancelled') return node;
  const run = node.reason === 'failed' ? source.peek(node.id) : undefined;
  if (run === undefined) return undefined;
  if (run.wasCompensated || wasRefused(run) || run.error?.code === 'deadlock') return node;
  let first: Explanation | undefined;
  let lost = 0;
  for (const cause of node.causes) {
    const obstacle = obstacleToRetry(source, cause);
    first ??= obstacle;
    if (obstacle) lost += 1 + (cause.similar ?? 0);
  }
  // A wait for any or a quorum may be met by the others, once they are retried.
  const list = source.store.waits.declaredOf(run);
  const tally = list && { ...emptyTally(list.mode, list.ids.length, list.quorum), failed: lost };
  return !tally || cannotBeMet(tally) ? first : undefined;
}
