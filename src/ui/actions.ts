import { isCompensation } from '../../machines/compensation.js';
import { readId } from '../client/arguments.js';
import type { RerunOptions } from '../contract/rerun.js';
import type { BackfillOptions } from '../contract/schedules.js';
import { isFinished } from '../contract/statuses.js';
import { quote, show } from '../contract/text.js';
import { restOfBulk } from '../operator/bulk.js';
import { parseJson } from '../operator/json.js';
import { leftOutNotes } from '../operator/left-out.js';
import { mistake } from '../operator/mistake.js';
import {
  hasNothingToCancel,
  isDispatched,
  isGivenUp,
  isNotPaused,
  isPaused,
  unchanged,
  whyNoChange,
} from '../operator/no-change.js';
import { counted } from '../operator/text.js';
import { parseBound } from '../operator/times.js';
import { readFilter } from './filter.js';
import type { OpenStore } from './watched-store.js';
import type { Action, BulkAction, Outcome, Payload, Receipt, RunAction, Start } from './wire.js';

const DONE = {
  pause: 'Paused.',
  resume: 'Resumed.',
  approve: 'Approved.',
  reject: 'Rejected.',
  submitInput: 'Input submitted.',
  pauseQueue: 'Queue paused.',
  resumeQueue: 'Queue resumed.',
  pauseSchedule: 'Schedule paused.',
  resumeSchedule: 'Schedule resumed.',
  retryMany: 'Retried',
  cancelMany: 'Cancelled',
  rerunMany: 'Sent back',
};

const did = (text: string, id?: string): Outcome => ({ text, hasChanged: true, id });
const didNot = (id: string, reason: string): Outcome => ({
  text: unchanged('run', id, reason),
  hasChanged: false,
});
const didTo = (count: number, text: string): Outcome =>
  count > 0 ? did(text) : { text: 'Nothing changed.', hasChanged: false };

/** The action is as the page sent it. The client's calls check what it holds. */
export async function perform(store: OpenStore, action: Action): Promise<Receipt> {
  const { queuedCount } = store;
  const outcome = await apply(store, action);
  return store.queuedCount > queuedCount ? { hasEngine: false } : { hasEngine: true, outcome };
}

async function apply(store: OpenStore, action: Action): Promise<Outcome> {
  const { client } = store;
  switch (action.type) {
    case 'dispatch': {
      const reason = whyNoChange(client, {}, action.id, isDispatched);
      const id = await client.dispatch(action.workflow, objectIn(action.input, 'The input'), {
        id: action.id,
      });
      return reason ? { ...didNot(id, reason), id } : did('Started.', id);
    }
    case 'pauseQueue':
    case 'resumeQueue':
    case 'pauseSchedule':
    case 'resumeSchedule':
      await client[action.type](action.name);
      return did(DONE[action.type]);
    case 'backfill': {
      const { ids } = await client.backfill(action.name, rangeOf(action));
      return didTo(ids.length, `Backfilling ${counted(ids.length, 'tick')}.`);
    }
    case 'retryMany':
    case 'cancelMany':
    case 'rerunMany':
      return applyToMany(store, action);
    default:
      return steer(store, { ...action, id: readId(action.id, 'action') });
  }
}

async function applyToMany({ client }: OpenStore, { type, filter, options }: BulkAction): Promise<Outcome> {
  const result = await client[type](readFilter(filter ?? {}) as object, options);
  const { matched, changed, alsoChanged } = result;
  const hasChanged = changed + alsoChanged > 0;
  const done = `${DONE[type]} ${changed < matched ? `${changed} of ` : ''}${counted(matched, 'run')}.`;
  const { sentences, refusals } = restOfBulk(result, false);
  const text = [hasChanged ? done : 'Nothing changed.', ...sentences].join(' ');
  return { text, hasChanged, ...(refusals.length > 0 && { refusals }) };
}

async function steer(store: OpenStore, action: RunAction): Promise<Outcome> {
  const { client } = store;
  const { id } = action;
  switch (action.type) {
    case 'cancel':
      return cancel(store, id, action.descendants);
    case 'pause':
    case 'resume': {
      const reason = whyNoChange(client, {}, id, action.type === 'pause' ? isPaused : isNotPaused);
      await client[action.type](id);
      return reason ? didNot(id, reason) : did(DONE[action.type]);
    }
    case 'retry':
      await client.retry(id, { dependencies: action.dependencies, dependents: action.dependents });
      return did('Retried.');
    case 'compensate': {
      const reason = whyNoChange(client, {}, id, isGivenUp);
      await client.compensate(id);
      return reason ? didNot(id, reason) : did('Its steps are being undone.');
    }
    case 'signal':
      await client.signal(id, action.name, dataOf(action), {});
      return did('Signal sent.');
    case 'approve':
    case 'reject':
    case 'submitInput':
      // A step's name is not enough: a loop comes back to a gate of the same name, with something else to decide.
      if (action.gateId === undefined)
        throw mistake('The action must give the id of the gate that it answers.');
      await client[action.type](id, dataOf(action), { gateId: action.gateId });
      return did(DONE[action.type]);
    case 'rerun': {
      const { ids, refusals } = await client.rerun(id, rerunOptionsOf(action));
      return did([`Sent back ${counted(ids.length, 'run')}.`, ...leftOutNotes(refusals)].join(' '));
    }
    case 'fork': {
      const reason = whyNoChange(client, {}, action.forkId, isDispatched);
      const forkId = await client.fork(id, { ...startOf(action), id: action.forkId });
      return reason ? { ...didNot(forkId, reason), id: forkId } : did('Forked.', forkId);
    }
    default:
      throw mistake(`The action has the unknown type ${show((action as { type: unknown }).type)}.`);
  }
}

/** The run may fail while the command is on its way, so only a look afterwards tells what happened. */
async function cancel(store: OpenStore, id: string, descendants: boolean | undefined): Promise<Outcome> {
  const reason = whyNoChange(store.client, { descendants }, id, hasNothingToCancel);
  await store.client.cancel(id, { descendants });
  const run = store.read((source) => source.peek(id));
  const isCancelled = run === undefined || run.status === 'cancelled' || run.kind === 'cancelling';
  if (isCancelled && reason) return didNot(id, 'was cancelled already');
  if (isCancelled)
    return did(run && !isFinished(run.status) ? 'Cancelled. It is undoing its steps.' : 'Cancelled.');
  const fate =
    isCompensation(run.kind) && !isFinished(run.status)
      ? 'is undoing a failure, and will end failed'
      : `has ${run.status}`;
  return descendants && !reason
    ? did(`Cancelled the runs below it. Run ${quote(id)} ${fate}.`)
    : didNot(id, fate);
}

function dataOf({ data, json }: Payload): unknown {
  return json === undefined ? data : parseJson(String(json), 'The data');
}

function objectIn(json: string | undefined, source: string): object | undefined {
  return json === undefined ? undefined : (parseJson(String(json), source) as object);
}

function startOf({ from, patch }: Start): RerunOptions {
  return { from, patch: objectIn(patch, 'The patch') };
}

export function rerunOptionsOf(action: Extract<Action, { type: 'rerun' }>): RerunOptions {
  return { ...startOf(action), input: objectIn(action.input, 'The input'), dependents: action.dependents };
}

export function rangeOf({
  from,
  to,
}: Extract<Action, { type: 'backfill' }>): Record<keyof BackfillOptions, Date | string> {
  const now = Date.now();
  return {
    from: parseBound(String(from).trim(), '“From”', now),
    to: parseBound(String(to).trim(), '“Until”', now),
  };
}
