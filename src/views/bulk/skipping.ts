import type { BulkRefusal, BulkResult } from '../../contract/finding.js';
import { isFinished } from '../../contract/statuses.js';
import type { BulkCommand } from '../../rules/commands.js';
import { isRefusal } from '../../rules/refusals.js';
import { isCancellable } from '../../rules/status.js';
import type { BulkTally } from '../../store/intents.js';
import type { Relative } from '../../store/relation.js';
import type { RunRecord } from '../../store/run-record.js';

export type SkipCode = BulkRefusal['code'];

const MAX_LISTED = 100;
/** Nothing is amiss with these runs, and there may be many. They must not crowd out the others. */
const ROUTINE: ReadonlySet<SkipCode> = new Set([
  'not_failed',
  'not_finished',
  'already_finished',
  'replaced',
]);

/** What a match's status alone tells. `order` is the store's count of finishes at the call: one that ended later has had its turn. */
export function whyNotDue(type: BulkCommand['type'], run: RunRecord, order: number): SkipCode | undefined {
  const hadFinished = isFinished(run.status) && run.finishOrder <= order;
  if (type === 'retryMany') return hadFinished && run.status === 'failed' ? undefined : 'not_failed';
  if (type === 'rerunMany') return hadFinished ? undefined : 'not_finished';
  if (isCancellable(run)) return undefined;
  return isFinished(run.status) ? 'already_finished' : 'compensating';
}

/** Whether the call goes on to the runs below this one, whatever its own status. */
export function leadsBelow({ options }: Pick<BulkCommand, 'options'>, run: RunRecord): boolean {
  return options.descendants === true && mayHaveChildren(run);
}

/** A rerun forgets the count of the children that it discards. */
export function mayHaveChildren(run: RunRecord): boolean {
  return run.startedChildren > 0 || run.sentBack !== undefined;
}

/** Anything but a refusal is thrown on. */
export function codeOf(error: unknown): SkipCode {
  if (!isRefusal(error)) throw error;
  return error.code;
}

/** Keeps the same runs in the same order, however they come. The first word on a run stands. */
export function listRefusal(tally: BulkTally, { id, sequence }: Relative, code: SkipCode): void {
  tally.refusals ??= [];
  const { refusals } = tally;
  if (refusals.some((other) => other.id === id)) return;
  const isRoutine = ROUTINE.has(code);
  const before = refusals.findIndex((other) =>
    ROUTINE.has(other.code) === isRoutine ? other.sequence > sequence : !isRoutine,
  );
  refusals.splice(before < 0 ? refusals.length : before, 0, { id, sequence, code });
  if (refusals.length > MAX_LISTED) refusals.pop();
}

export function resultOf({ matched, changed, alsoChanged = 0, refusals = [] }: BulkTally): BulkResult {
  return {
    matched,
    changed,
    alsoChanged,
    skipped: matched - changed,
    refusals: refusals.map(({ id, code }) => ({ id, code })),
  };
}
