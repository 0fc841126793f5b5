import type { RunCounts, StoreStats } from '../contract/insight.js';
import { RUN_STATUSES } from '../contract/statuses.js';
import type { Store } from '../store/store.js';

/** Reads the census, so its cost does not follow the number of runs. */
export function statsOf({ census, plans }: Store): StoreStats {
  const runs = noRuns();
  const byName = new Map(plans.all().map(({ name }) => [name, noRuns()]));
  for (const { workflow, status, count } of census.cohorts()) {
    const own = byName.get(workflow) ?? noRuns();
    byName.set(workflow, own);
    own[status] += count;
    runs[status] += count;
  }
  return { runs, workflows: Array.from(byName, ([name, own]) => ({ name, runs: own })) };
}

function noRuns(): RunCounts {
  return Object.fromEntries(RUN_STATUSES.map((status) => [status, 0])) as RunCounts;
}
