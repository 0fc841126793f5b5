import { isCompensation } from '../../machines/compensation.js';
import { readStore } from '../connect/reader.js';
import type { Connection } from '../contract/api.js';
import { toId } from '../contract/ids.js';
import { isFinished } from '../contract/statuses.js';
import { quote } from '../contract/text.js';
import { isCancellable } from '../rules/status.js';
import { prefixOf } from '../store/ready.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import { UnfinishedSearch } from '../views/descendants.js';
import { unlessDamaged } from './damage.js';

/** The options that bear on whether a command changes anything. */
export interface Given {
  /** Of a signal. */
  readonly name?: string | undefined;
  readonly idempotencyKey?: string | undefined;
  readonly descendants?: boolean | undefined;
}

/** Why a command that succeeds would leave the run as it is, worded to follow its name. */
export type NoChange = (run: RunRecord, store: Store, given: Given) => string | undefined;

const UNDOING = 'is undoing its steps';

export const isDispatched: NoChange = () => 'exists already';

export const hasHadKey =
  (type: string): NoChange =>
  (run, { mailboxes }, { name, idempotencyKey }) =>
    mailboxes.hasReceipt(run, { type, name, idempotencyKey })
      ? 'has had a command with this idempotency key'
      : undefined;

export const isPaused: NoChange = ({ kind, context }) =>
  isCompensation(kind) ? UNDOING : context.isPaused ? 'is paused already' : undefined;

export const isNotPaused: NoChange = ({ kind, context }) =>
  isCompensation(kind) ? UNDOING : context.isPaused ? undefined : 'is not paused';

export const isGivenUp: NoChange = ({ kind, status, wasCompensated, undoErrors }) =>
  status === 'compensating' && kind === 'failing'
    ? UNDOING
    : wasCompensated && undoErrors === 0
      ? 'has been given up on already'
      : undefined;

export const hasNothingToCancel: NoChange = (run, store, { descendants }) => {
  if (isCancellable(run)) return undefined;
  const own = isFinished(run.status) ? 'has finished' : UNDOING;
  if (!descendants) return own;
  const search = new UnfinishedSearch(run);
  let found = search.next(store);
  while (found === 'more') found = search.next(store);
  return found === 'none' ? `${own}, and no run below it is unfinished` : undefined;
};

/** Ask before the command is sent. What is wrong with the id or the run is for the command to tell. */
export function whyNoChange(
  connection: Connection,
  given: Given,
  id: string | undefined,
  why: NoChange | undefined,
): string | undefined {
  if (toId(id) === undefined || why === undefined) return undefined;
  return unlessDamaged(() =>
    readStore(connection, ({ store }) => {
      const run = store.runs.get(id as string);
      return run && why(run, store, given);
    }),
  );
}

export function isQueuePaused(connection: Connection, queue: string): boolean {
  return readStore(connection, ({ store }) => store.ready.summaries.get(prefixOf(queue))?.isPaused === true);
}

export const unchanged = (what: string, name: string, reason: string): string =>
  `Nothing changed: ${what} ${quote(name)} ${reason}.`;
