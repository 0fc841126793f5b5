import type { RerunCommand } from '../../rules/commands.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import { dependentsOf, usedBy } from '../downstream.js';
import { fartherOf, planRerun, type WayBack, wayBackFor } from '../way-back.js';
import { addReplaced, replacedAmong } from './replaced.js';
import { codeOf, mayHaveChildren, type SkipCode } from './skipping.js';
import { type Faults, type Survey, spread } from './survey.js';

export interface Reach {
  /** The runs that change, other than as matches. */
  readonly reached: readonly string[];
  /** Replaced runs that stay as they are, even as dependents. */
  readonly spared?: ReadonlySet<string>;
}

/**
 * Skips the matches that `rerun` would refuse, and those that an ancestor replaces. To skip one may change how far
 * other runs go back, so it looks again until nothing changes. A run that a call has `named` is never replaced.
 */
export function* surveyReruns(survey: Survey, command: RerunCommand, named?: string): Work<Reach> {
  survey.skip(
    yield* survey.faultsAmong(survey.matches, function* (run) {
      yield* askedWay(survey, command, run);
      yield* survey.checks.checkCommand(run);
    }),
  );
  const matches = [...survey.matches].filter((id) => id !== named);
  survey.skip([...(yield* replacedAmong(survey.source, matches))].map((id) => [id, 'replaced']));
  for (let assumed: ReadonlySet<string> | undefined; ; ) {
    const { faults, below, ...reach } = yield* rehearse(survey, command, assumed ?? new Set());
    if (survey.skip(faults)) {
      assumed = undefined;
      continue;
    }
    const replaced: string[] = [...(assumed ?? [...survey.matches, ...reach.reached])].filter(
      (id) => below.has(id) && id !== named,
    );
    if (!command.dependents || replaced.length === (assumed?.size ?? 0)) {
      survey.skip(replaced.map((id) => [id, 'replaced']));
      return reach;
    }
    assumed = new Set(replaced);
  }
}

/** What would happen without the `replaced` runs. `below` has the runs that would be replaced then. */
function* rehearse(
  survey: Survey,
  command: RerunCommand,
  replaced: ReadonlySet<string>,
): Work<Reach & { faults: Faults; below: Set<string> }> {
  const { source, matches, moved } = survey;
  const faults: Faults = new Map();
  const spared = yield* unusedAmong(survey, replaced);
  const roots = [...matches].filter((id) => !replaced.has(id));
  const restsOn: typeof usedBy = (store, run) => (spared.has(run.id) ? [] : usedBy(store, run));
  const downstream = command.dependents
    ? yield* survey.downstreamOf([...roots, ...moved], restsOn, faults)
    : [];
  const stale = new Set(command.dependents ? [...roots, ...moved, ...downstream] : []);
  const staleUsedBy = (id: string): string[] => survey.linksOf(id, usedBy).filter((used) => stale.has(used));
  const reached: string[] = [];
  const below = new Set<string>();

  function* follow(run: RunRecord): Work {
    const isRoot = matches.has(run.id) && !replaced.has(run.id);
    // A match that starts again takes back all its waits anyway.
    const isDependent = command.dependents && !(isRoot && command.from === undefined);
    const needed = isDependent ? yield* neededWay(survey, run, staleUsedBy(run.id), faults) : undefined;
    if (needed && !isRoot) reached.push(run.id);
    if (!mayHaveChildren(run) || below.has(run.id)) return;
    const asked = isRoot ? yield* askedWay(survey, command, run) : undefined;
    const way = asked && needed ? fartherOf(asked, needed) : (asked ?? needed);
    if (way) yield* addReplaced(source.store, run, way, below);
  }
  for (const [id, code] of yield* survey.faultsAmong([...roots, ...downstream], follow)) faults.set(id, code);
  yield* spread(faults, staleUsedBy);
  return { reached, spared, faults, below };
}

function* askedWay({ source, checks }: Survey, command: RerunCommand, { id }: RunRecord): Work<WayBack> {
  return (yield* planRerun(source, checks.code, { ...command, id, dependents: false })).way;
}

/**
 * The way back for the `stale` runs that it used, which are in the order of its waits. If there is none, the faults
 * go to the earliest of them: as many as it takes for the rest to have a way.
 */
function* neededWay(
  { source, checks }: Survey,
  run: RunRecord,
  stale: readonly string[],
  faults: Faults,
): Work<WayBack | undefined> {
  const ids = [...new Set(stale)];
  function* wayWithout(count: number): Work<{ way?: WayBack | undefined; code?: SkipCode }> {
    const rest = new Set(ids.slice(count));
    try {
      return { way: yield* wayBackFor(source, checks.code, run, (used) => rest.has(used)) };
    } catch (error) {
      return { code: codeOf(error) };
    }
  }
  const { way, code } = ids.length > 0 ? yield* wayWithout(0) : {};
  if (code === undefined) return way;
  let [tooFew, enough] = [0, ids.length];
  while (enough - tooFew > 1) {
    const middle = (tooFew + enough) >>> 1;
    if ((yield* wayWithout(middle)).code) tooFew = middle;
    else enough = middle;
    yield;
  }
  for (const id of ids.slice(0, enough)) faults.set(id, code);
  return undefined;
}

/** Those whose results went only to their parents and to each other. The rest must follow what they have used. */
function* unusedAmong(survey: Survey, replaced: ReadonlySet<string>): Work<Set<string>> {
  const used: Faults = new Map();
  for (const id of replaced) {
    const parentId = survey.peek(id)?.parentId;
    for (const waiter of dependentsOf(survey.source.store, id))
      yield void (waiter === parentId || replaced.has(waiter) || used.set(id, 'replaced'));
    yield;
  }
  yield* spread(used, (id) => survey.linksOf(id, usedBy).filter((other) => replaced.has(other)));
  return new Set([...replaced].filter((id) => !used.has(id)));
}
