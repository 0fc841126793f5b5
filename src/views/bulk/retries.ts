import type { BulkCommand } from '../../rules/commands.js';
import { compensated } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import { awaitedIds } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import { blamedUnlessUndone } from '../downstream.js';
import { replacedAmong } from './replaced.js';
import { type Faults, type Survey, spread } from './survey.js';

/** Skips the matches that `retry` would refuse, and those that a rerun has replaced. Gives the other runs that are retried with the rest. */
export function* surveyRetries(survey: Survey, options: BulkCommand['options']): Work<string[]> {
  const { matches, moved } = survey;
  function* check(run: RunRecord): Work {
    if (run.wasCompensated) throw compensated(run.id);
    yield* survey.checks.checkCommand(run);
  }
  survey.skip(yield* survey.faultsAmong(matches, check));
  const replaced = yield* replacedAmong(survey.source, [...matches]);
  survey.skip([...replaced].map((id) => [id, 'replaced']));
  for (;;) {
    const waiters = options.dependencies ? yield* failedUpstream(survey) : new Map<string, string[]>();
    const roots = new Set([...matches, ...waiters.keys()]);
    const faults: Faults = new Map();
    const downstream = options.dependents
      ? yield* survey.downstreamOf([...roots, ...moved], blamedUnlessUndone, faults)
      : [];
    const spared = yield* replacedAmong(survey.source, downstream);
    const reached = [...roots, ...downstream].filter((id) => !matches.has(id) && !spared.has(id));
    for (const [id, code] of yield* survey.faultsAmong(reached, check)) faults.set(id, code);
    if (options.dependents) yield* spread(faults, (id) => survey.linksOf(id, blamedUnlessUndone));
    yield* spread(faults, (id) => waiters.get(id) ?? []);
    if (!survey.skip(faults)) return reached;
  }
}

/** Each failed run upstream of the matches, with the runs that lead to it. */
function* failedUpstream(survey: Survey): Work<Map<string, string[]>> {
  const waiters = new Map<string, string[]>();
  const found = new Set(survey.matches);
  for (const id of found) {
    for (const other of survey.linksOf(id, awaitedIds)) {
      const dependency = survey.peek(other);
      if (dependency?.status === 'failed' && !dependency.wasCompensated) {
        found.add(other);
        if (!waiters.get(other)?.push(id)) waiters.set(other, [id]);
      }
      yield;
    }
    yield;
  }
  return waiters;
}
