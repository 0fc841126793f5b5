import type { RunPage } from '../contract/api.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Shelf } from '../store/run-table.js';
import type { Store } from '../store/store.js';
import { summaryOf } from './status.js';

export interface RunQuery<Cursor = number> {
  readonly statuses: readonly RunStatus[] | undefined;
  readonly workflow: string | undefined;
  readonly limit: number;
  /** Only runs created before the one at this place, which in a store is its sequence number. */
  readonly before: Cursor | undefined;
}

/** Reads the last snapshot. Its cost follows the page and the number of workflows, not the number of runs. */
export function listRuns(store: Store, query: RunQuery): RunPage {
  const newest = shelvesOf(store, query)
    .flatMap((shelf) => store.runs.newestOn(shelf, query.before, query.limit + 1))
    .sort((a, b) => b.sequence - a.sequence);
  const page = newest.slice(0, query.limit);
  // A run that is being pruned is still on its shelf.
  const runs = page.flatMap(({ id }) => store.runs.get(id) ?? []).map(summaryOf);
  return { runs, cursor: newest.length > page.length ? String(page.at(-1)?.sequence) : undefined };
}

/** The shelves that hold any runs. */
export function shelvesOf(
  store: Store,
  { statuses, workflow }: Pick<RunQuery, 'statuses' | 'workflow'>,
): Shelf[] {
  const shelves = new Map<string, Shelf>();
  for (const cohort of store.census.cohorts()) {
    if (statuses?.includes(cohort.status) === false) continue;
    if (workflow === undefined || workflow === cohort.workflow)
      shelves.set(`${cohort.status} ${cohort.workflow}`, cohort);
  }
  return [...shelves.values()];
}
