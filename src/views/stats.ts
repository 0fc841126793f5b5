import type { RunCounts, StoreStats } from '../contract/insight.js';
import { RUN_STATUSES, type RunStatus } from '../contract/statuses.js';
import type { Store } from '../store/store.js';
import type { Circumstances } from './reasons.js';

export type StatusMove = readonly [workflow: string, from: RunStatus | undefined, to: RunStatus];

/** Reads the census, so its cost does not follow the number of runs. It counts them as they were before `unsaved`. */
export function statsOf(
  store: Store,
  circumstances: Circumstances,
  unsaved: readonly StatusMove[] = [],
): StoreStats {
  const { census, plans } = store;
  const runs = noRuns();
  const byName = new Map(Array.from(plans.names(), (name) => [name, noRuns()]));
  const add = (workflow: string, status: RunStatus, count: number): void => {
    const own = byName.get(workflow) ?? noRuns();
    byName.set(workflow, own);
    // A run may have been pruned since it moved.
    const change = Math.max(count, -own[status]);
    own[status] += change;
    runs[status] += change;
  };
  for (const { workflow, status, count } of census.groups()) add(workflow, status, count);
  for (const [workflow, from, to] of unsaved.toReversed()) {
    add(workflow, to, -1);
    if (from) add(workflow, from, 1);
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

const NO_RUNS = Object.fromEntries(RUN_STATUSES.map((status) => [status, 0])) as RunCounts;

const noRuns = (): RunCounts => ({ ...NO_RUNS });
