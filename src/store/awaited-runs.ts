import { needAt } from '../../machines/position.js';
import { isFinished } from '../contract/statuses.js';
import type { Dependencies } from '../rules/dependencies.js';
import type { RunRecord } from './run-record.js';
import type { Store } from './store.js';

/** At a declared wait, or through any of its script's calls. */
export function waitsForRuns(run: RunRecord): boolean {
  if (run.kind !== 'script') return needAt(run) === 'awaitDependencies';
  return (run.script?.awaitedRuns ?? 0) > 0 && !isFinished(run.status);
}

/** The lists of the waits for runs that it is at, or failed at. */
export function dependencyListsOf({ dependencies, calls }: Store, run: RunRecord): Dependencies[] {
  const declared = dependencies.get(run.id);
  if (declared) return [declared];
  const open = [...calls.openOf(run)].flatMap(({ runs, number }) =>
    runs ? (calls.dependencies.get(run.id, number) ?? []) : [],
  );
  // A call that has failed keeps no list, but its error names the runs at fault.
  const blamed = (run.script?.blamed ?? []).flatMap((place): Dependencies[] => {
    const ending = calls.outcomes.get(run.id, place)?.ending;
    const error = ending && 'error' in ending ? ending.error : undefined;
    const ids = error?.cycle?.slice(1, 2) ?? error?.dependencies?.map(({ id }) => id);
    return ids
      ? [
          {
            ids,
            names: undefined,
            mode: 'all',
            quorum: undefined,
            missing: [],
            awaitsMissing: true,
            order: 0,
          },
        ]
      : [];
  });
  return [...blamed, ...open];
}

export function awaitedIds(store: Store, run: RunRecord): readonly string[] {
  const lists = dependencyListsOf(store, run);
  return lists.length === 1 ? (lists[0] as Dependencies).ids : [...new Set(lists.flatMap(({ ids }) => ids))];
}
