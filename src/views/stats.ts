import type { RunCounts, StoreStats } from '../contract/insight.js';
import { RUN_STATUSES } from '../contract/statuses.js';
import type { Store } from '../store/store.js';
import type { Circumstances } from './reasons.js';

/** Reads the census, so its cost does not follow the number of runs. */
export function statsOf(store: Store, circumstances: Circumstances): StoreStats {
  const { census, plans } = store;
  const runs = noRuns();
  const byName = new Map(plans.all().map(({ name }) => [name, noRuns()]));
  for (const { workflow, status, count } of census.groups()) {
    const own = byName.get(workflow) ?? noRuns();
    byName.set(workflow, own);
    own[status] += count;
    runs[status] += count;
  }
  const workflows = Array.from(byName, ([name, own]) => ({ name, runs: own }));
  return { runs, workflows, queues: queuesOf(store, circumstances) };
}

function queuesOf({ ready }: Store, { now, hasOwner }: Circumstances): StoreStats['queues'] {
  const declared = [...ready.summaries.all()].flatMap(({ value: queue }) => (queue.isDeclared ? queue : []));
  declared.sort((a, b) => (a.name < b.name ? -1 : 1));
  return Object.fromEntries(
    declared.map(({ name, running, queued, isPaused, hold }) => {
      const oldest = ready.oldestQueuedAt(name);
      const oldestQueuedAt = oldest === undefined ? undefined : new Date(oldest);
      const heldUntil = hold && hold.until > now ? new Date(hold.until) : undefined;
      return [name, { running: hasOwner ? running : 0, queued, oldestQueuedAt, isPaused, heldUntil }];
    }),
  );
}

function noRuns(): RunCounts {
  return Object.fromEntries(RUN_STATUSES.map((status) => [status, 0])) as RunCounts;
}
