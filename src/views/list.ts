import type { RunPage } from '../contract/api.js';
import type { RunStatus } from '../contract/statuses.js';
import { isRunDamage } from '../rules/refusals.js';
import type { CensusGroup } from '../store/census.js';
import { type StatusRange, statusPrefix } from '../store/run-table.js';
import type { Store } from '../store/store.js';
import type { RunSource } from './source.js';
import { summaryOf } from './status.js';

export interface RunQuery<Cursor = number> {
  readonly statuses: readonly RunStatus[] | undefined;
  readonly workflow: string | undefined;
  readonly limit: number;
  /** Only runs created before the one at this place, which in a store is its sequence number. */
  readonly before: Cursor | undefined;
}

/** Reads the last snapshot. Its cost follows the page and the number of workflows, not the number of runs. */
export function listRuns({ store, decoder }: RunSource, query: RunQuery): RunPage {
  const isWanted = ({ status, workflow }: CensusGroup): boolean =>
    query.statuses?.includes(status) !== false && (query.workflow ?? workflow) === workflow;
  const newest = statusRanges(store, isWanted)
    .flatMap((range) => store.runs.newestIn(range, query.before, query.limit + 1))
    .sort((a, b) => b.sequence - a.sequence);
  const page = newest.slice(0, query.limit);
  const listed: RunPage = {
    runs: [],
    cursor: newest.length > page.length ? String(page.at(-1)?.sequence) : undefined,
  };
  for (const { id, isStale } of page) {
    try {
      const run = isStale ? store.runs.get(id) : store.runs.require(id);
      if (run) listed.runs.push(summaryOf(run, decoder));
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      listed.damaged = [...(listed.damaged ?? []), id];
    }
  }
  return listed;
}

/** The stretches of the index by status that hold any runs. */
export function statusRanges(store: Store, isWanted: (group: CensusGroup) => boolean): StatusRange[] {
  const groups = store.census.groups().filter(isWanted);
  return [...new Map(groups.map((group) => [statusPrefix(group), group])).values()];
}
