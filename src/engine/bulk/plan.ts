import { bulkCallOf } from '../../client/bulk-call.js';
import { awaiting, type Work } from '../../rules/work.js';
import { type BulkIntent, bulkListsOf } from '../../store/intents.js';
import type { Store } from '../../store/store.js';
import { type BulkCall, concernsOthers, planBulk } from '../../views/bulk/plan.js';
import { listRefusal } from '../../views/bulk/skipping.js';
import { type Checks, Survey } from '../../views/bulk/survey.js';
import { Postponed } from '../commands/checked.js';
import { execute } from '../commands/index.js';
import { checkRetriable } from '../commands/retry.js';
import type { Environment } from '../environment.js';
import type { Commits } from '../runs/commits.js';
import { codeIn } from '../runs/rewinding.js';
import type { Sweep } from '../sweeps/sweeps.js';

export type BulkParts = Parameters<typeof execute>[0] & {
  readonly environment: Environment;
  readonly commits: Commits;
};

export function checksFor(parts: BulkParts, { rerun }: BulkCall, at: number): Checks {
  return {
    code: codeIn(parts.registry),
    *checkCommand(run) {
      if (rerun === undefined) return yield* checkRetriable(parts, run);
      // Only the schema is left to ask.
      if (rerun.input === undefined) return;
      const outcome = yield* execute(parts, { ...rerun, id: run.id, dependents: false, dryRun: true }, at);
      if (outcome instanceof Postponed) yield* awaiting(outcome.command);
    },
  };
}

/**
 * Before any run changes, takes the marks from the matches to skip and marks the other runs to change. After a crash
 * it begins again with the matches that are left.
 */
export function* markPlan(parts: BulkParts, { number, intent }: Sweep<BulkIntent>): Work {
  const { store, runs } = parts;
  const lists = bulkListsOf(number);
  const call = bulkCallOf(intent);
  const matches = new Set<string>();
  for (const { id, sequence } of store.matches.of(lists.matched)) {
    const run = runs.peekSound(id);
    yield void (run?.sequence === sequence && concernsOthers(call, run) && matches.add(id));
  }
  const moved = yield* idsIn(store, lists.revived);
  const survey = new Survey(runs, checksFor(parts, call, intent.at), matches, moved);
  const { reached, spared = [] } = yield* planBulk(survey, call);
  function* mark(list: string, ids: Iterable<string>): Work {
    for (const id of ids) {
      const run = runs.peekSound(id);
      yield run && store.matches.add(list, run);
    }
  }
  yield* mark(lists.reached, reached);
  yield* mark(lists.spared, spared);
  for (const [id, code] of survey.skipped) {
    const run = runs.peekSound(id);
    if (run) {
      store.matches.remove(lists.matched, run);
      listRefusal(intent, run, code);
      store.intents.put(number, intent);
    }
    yield;
  }
  intent.isPlanned = true;
  store.intents.put(number, intent);
}

export function* idsIn({ matches }: Store, list: string): Work<string[]> {
  const ids: string[] = [];
  for (const { id } of matches.of(list)) yield void ids.push(id);
  return ids;
}
