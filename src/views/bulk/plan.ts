import type { BulkResult } from '../../contract/finding.js';
import type { BulkCommand, RerunCommand } from '../../rules/commands.js';
import { isCancellable } from '../../rules/status.js';
import type { Work } from '../../rules/work.js';
import type { BulkTally } from '../../store/intents.js';
import type { Relative } from '../../store/relation.js';
import type { RunRecord } from '../../store/run-record.js';
import type { RunSource } from '../source.js';
import { type Reach, surveyReruns } from './reruns.js';
import { surveyRetries } from './retries.js';
import { leadsBelow, listRefusal, mayHaveChildren, resultOf, whyNotDue } from './skipping.js';
import { type Checks, Survey } from './survey.js';

/** `rerun` is the command that a `rerunMany` gives to each match, but for its id. */
export type BulkCall = Pick<BulkCommand, 'type' | 'options'> & { readonly rerun: RerunCommand | undefined };

/** Whether what becomes of this match may depend on other runs, or the other way round. */
export function concernsOthers(call: BulkCall, run: RunRecord): boolean {
  const { dependents, dependencies, descendants } = call.options;
  if (dependents || dependencies || descendants) return true;
  if (call.type === 'retryMany') return run.parentId !== undefined;
  return call.type === 'rerunMany' && (run.parentId !== undefined || mayHaveChildren(run));
}

/** Decides which matches are skipped and which other runs change, for a call and for its dry run alike. */
export function* planBulk(survey: Survey, { type, options, rerun }: BulkCall): Work<Reach> {
  if (rerun) return yield* surveyReruns(survey, rerun);
  if (type === 'retryMany') return { reached: yield* surveyRetries(survey, options) };
  return { reached: options.descendants ? yield* cancellableBelow(survey) : [] };
}

/** A descendant that matches is left to count as a match. */
function* cancellableBelow(survey: Survey): Work<string[]> {
  const reached = new Set<string>();
  for (const id of survey.matches) {
    const match = survey.peek(id);
    const left: Relative[] = match ? [match] : [];
    for (let next = left.pop(); next; next = left.pop()) {
      for (const child of survey.source.store.children.of(next.id, next.sequence)) {
        yield;
        if (survey.matches.has(child.id)) continue;
        const run = survey.peek(child.id);
        if (run && isCancellable(run)) reached.add(run.id);
        left.push(child);
      }
    }
    yield;
  }
  return [...reached];
}

/** Is given each match, and then tells what the call would do. */
export class DryRun {
  readonly #tally: BulkTally = { matched: 0, changed: 0 };
  readonly #matches = new Set<string>();

  constructor(
    private readonly call: BulkCall,
    private readonly order: number,
  ) {}

  take(run: RunRecord): void {
    const code = whyNotDue(this.call.type, run, this.order);
    this.#tally.matched++;
    if (code) listRefusal(this.#tally, run, code);
    else this.#tally.changed++;
    if (!code || leadsBelow(this.call, run)) this.#matches.add(run.id);
  }

  *result(source: RunSource, checks: Checks): Work<BulkResult> {
    const survey = new Survey(source, checks, this.#matches);
    const { reached } = yield* planBulk(survey, this.call);
    for (const [id, code] of survey.skipped) {
      const run = survey.peek(id);
      yield run && listRefusal(this.#tally, run, code);
    }
    const changed = this.#tally.changed - survey.skipped.size;
    return resultOf({ ...this.#tally, changed, alsoChanged: reached.length });
  }
}
