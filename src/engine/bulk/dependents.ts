import type { Work } from '../../rules/work.js';
import { awaitedIds } from '../../store/awaited-runs.js';
import { type BulkIntent, revivedListOf } from '../../store/intents.js';
import { sortable } from '../../store/rows.js';
import { blamedUnlessUndone, downstreamOf, usedBy } from '../../views/downstream.js';
import type { WorkingSet } from '../runs/working-set.js';
import { type RewindParts, sendBackDependents } from '../sweeps/dependents.js';
import type { Sweep } from '../sweeps/sweeps.js';

/**
 * The runs that a bulk call with `dependents` has yet to take along. One that has moved no longer tells what it rested
 * on, so after a crash the search also starts from all that have.
 */
export function* dependentsOfMatches(runs: WorkingSet, sweep: Sweep<BulkIntent>): Work<Set<string>> {
  const { type, options } = sweep.intent;
  const matches = yield* idsIn(runs, sortable(sweep.number));
  const revived = yield* idsIn(runs, revivedListOf(sweep.number));
  const upstream = options.dependencies ? yield* failedUpstreamOf(runs, matches) : [];
  const restsOn = type === 'rerunMany' ? usedBy : blamedUnlessUndone;
  const search = downstreamOf(runs, [...matches, ...revived, ...upstream], restsOn);
  return new Set([...upstream, ...((yield* runs.damaged.unlessMetIn(search)) ?? [])]);
}

/** Runs have gone on meanwhile, and some may have used an old result. Unfit dependents are warned of here. */
export function* endDependents(parts: RewindParts, { number, intent }: Sweep<BulkIntent>): Work {
  const { store, runs } = parts;
  const list = revivedListOf(number);
  if (intent.type === 'rerunMany') {
    const roots = yield* idsIn(runs, list);
    const ids = (yield* runs.damaged.unlessMetIn(downstreamOf(runs, roots, usedBy))) ?? [];
    yield* sendBackDependents(parts, roots, { id: intent.id, ids, tick: number });
  }
  for (const match of store.matches.of(list)) yield store.matches.remove(list, match);
}

function* idsIn({ store }: WorkingSet, list: string): Work<string[]> {
  const ids: string[] = [];
  for (const { id } of store.matches.of(list)) yield void ids.push(id);
  return ids;
}

function* failedUpstreamOf(runs: WorkingSet, ids: readonly string[]): Work<string[]> {
  const found = new Set(ids);
  const { size } = found;
  for (const id of found) {
    const record = runs.peekSound(id);
    for (const other of runs.damaged.unlessMet(() => record && awaitedIds(runs.store, record)) ?? []) {
      const dependency = runs.peekSound(other);
      if (dependency?.status === 'failed' && !dependency.wasCompensated) found.add(other);
      yield;
    }
    yield;
  }
  return [...found].slice(size);
}
