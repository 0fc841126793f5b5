import type { RunCommand } from '../../rules/commands.js';
import { awaiting, type Work } from '../../rules/work.js';
import { type BulkIntent, bulkListsOf, type Intent } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import { codeOf, leadsBelow, listRefusal, resultOf, whyNotDue } from '../../views/bulk/skipping.js';
import { Postponed } from '../commands/checked.js';
import { execute } from '../commands/index.js';
import { actInOrder } from '../sweeps/in-order.js';
import type { Sweep } from '../sweeps/sweeps.js';
import { BULK_ACTIONS } from './actions.js';
import { sendBackDependent, sendBackStragglers } from './dependents.js';
import { type BulkParts, markPlan } from './plan.js';

/**
 * Applies a command to each run that has a mark. The mark leaves the store in the commit that holds the effect.
 * All take their turns in one order, so a run that rests on many matches moves once, after them all.
 */
export function* applyToMatches(parts: BulkParts, sweep: Sweep<BulkIntent>): Work {
  const { store, runs, commits, environment } = parts;
  const { matches } = store;
  const { intent } = sweep;
  const action = BULK_ACTIONS[intent.type];
  const { matched, reached, revived, spared } = bulkListsOf(sweep.number);
  const sendsBackDependents = intent.type === 'rerunMany' && intent.options.dependents === true;
  if (intent.isMatched && !intent.isPlanned) yield* markPlan(parts, sweep);
  // Marks are read in order only once they are saved.
  yield (resume) => commits.whenSaved(resume);
  const order = {
    ahead: (record: RunRecord) => action.ahead(parts.runs, record),
    isDue: (record: RunRecord) => matches.has(matched, record) || matches.has(reached, record),
    *act(record: RunRecord): Work {
      const isMatch = matches.has(matched, record);
      const isDone = (isMatch || !sendsBackDependents) && (yield* applyTo(parts, sweep, record, isMatch));
      if (sendsBackDependents && !isDone) yield* sendBackDependent(parts, sweep, record);
      matches.remove(reached, record);
    },
  };
  for (const list of [matched, reached])
    for (const mark of action.isNewestFirst ? matches.of(list, 0, { reverse: true }) : matches.of(list)) {
      const record = intent.isMatched ? runs.peekSound(mark.id) : undefined;
      if (record?.sequence === mark.sequence) yield* actInOrder(runs, record, order);
      else if (list === matched) listRefusal(intent, mark, 'unknown_run');
      yield matches.remove(list, mark);
    }
  if (sendsBackDependents) yield* sendBackStragglers(parts, sweep);
  for (const list of [revived, spared]) for (const mark of matches.of(list)) yield matches.remove(list, mark);
  if (intent.letter === undefined || !intent.isMatched) return;
  store.inbox.settle(intent.letter, { at: environment.now(), result: resultOf(intent) });
  commits.hurry();
}

/** False if the run stays as it is. */
function* applyTo(
  parts: BulkParts,
  { number, intent }: Sweep<BulkIntent>,
  run: RunRecord,
  isMatch: boolean,
): Work<boolean> {
  const { store, runs, catchUp, sweeps } = parts;
  const { type, options, at, order } = intent;
  const action = BULK_ACTIONS[type];
  const lists = bulkListsOf(number);
  const { id, sequence } = run;
  const command = action.commandFor(id, isMatch ? options : {}, number);
  let code: ReturnType<typeof whyNotDue> = 'unknown_run';
  try {
    const record = (yield* catchUp.load(id, at))?.record;
    if (record?.sequence === sequence) {
      code = whyNotDue(type, record, order);
      const isDue = code === undefined || (isMatch && leadsBelow(intent, record));
      if (action.wasCarriedAlong?.(record, order)) code = undefined;
      const outcome = isDue && (yield* execute(parts, command, at));
      if (outcome instanceof Postponed)
        yield* execute(parts, (yield* awaiting(outcome.command)) as RunCommand, at);
    }
  } catch (error) {
    code = codeOf(error);
    runs.damaged.report(error);
  }
  if (code === undefined && isMatch) intent.changed++;
  else if (code === undefined) intent.alsoChanged = (intent.alsoChanged ?? 0) + 1;
  // Any other run may just have gone on by itself.
  else if (isMatch || code !== whyNotDue(type, runs.peekSound(id) ?? run, order))
    listRefusal(intent, run, code);
  if (code === undefined && type === 'rerunMany' && options.dependents) store.matches.add(lists.revived, run);
  store.matches.remove(isMatch ? lists.matched : lists.reached, run);
  store.intents.put(number, intent);
  // The command may have left other runs to a sweep of its own. One at a time keeps their number bounded.
  const kind = command.type as Intent['kind'];
  if (sweeps.hasAny(id, kind)) yield (resume) => sweeps.afterAll(id, resume, kind);
  return code === undefined;
}
