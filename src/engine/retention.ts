import type { Work } from '../rules/work.js';
import type { Host } from './host.js';
import { Pruning } from './prune.js';

const SHORTEST_INTERVAL_MS = 100;
const LONGEST_INTERVAL_MS = 10 * 60_000;

/** Prunes now, and again at half the retention, for as long as the engine runs. */
export function keepPruning(host: Host, retentionMs: number): void {
  const { environment, snapshots, alarms, jobs, slots } = host;
  const intervalMs = Math.min(Math.max(retentionMs / 2, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);

  function* goOn(pruning: Pruning): Work {
    if (slots.isClosed) return;
    if (yield* pruning.batch()) snapshots.whenSaved(() => jobs.add(() => goOn(pruning)));
    else alarms.at(environment.now() + intervalMs, begin);
  }
  const begin = (): Work => goOn(new Pruning(host, environment.now() - retentionMs));
  jobs.add(begin);
}
