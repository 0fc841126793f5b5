import ms from 'ms';
import { isCompensation } from '../../machines/compensation.js';
import { needAt } from '../../machines/position.js';
import { isDecided, type Tally } from '../../machines/tally.js';
import type { RunEventType } from '../contract/events.js';
import type { Explanation } from '../contract/insight.js';
import { isFinished } from '../contract/statuses.js';
import { quote } from '../contract/text.js';
import { ANSWERS } from '../rules/gates.js';
import { presentName } from '../rules/identity.js';
import { unlessDamaged } from '../rules/refusals.js';
import { callIn, describeCall } from '../rules/script/calls.js';
import { isOpen } from '../rules/signals.js';
import { clip } from '../rules/thrown.js';
import { awaitedSignalsOf } from '../store/awaited-signals.js';
import type { Envelope } from '../store/mailboxes.js';
import { prefixOf, UNNAMED } from '../store/ready.js';
import type { RunRecord, Ticket } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import { shownError } from './error.js';
import { failedUndosNote } from './failed-undos.js';
import type { RunSource } from './source.js';
import type { Unheard } from './unheard.js';
import { sortSignals } from './waits.js';

export interface Circumstances {
  readonly now: number;
  readonly hasOwner: boolean;
  /** When the run's handler, or its first one, began. Only the engine knows this. */
  handlerStart?(id: string): number | undefined;
}

/** All that one explanation goes by, besides the runs. */
export interface Known extends Circumstances {
  readonly unheard: Unheard;
}

type Reason = Pick<Explanation, 'reason' | 'message'>;

const MAX_MESSAGE_LENGTH = 500;
const MAX_NAMES = 5;
const ATTEMPT_BOUNDS: readonly RunEventType[] = ['attemptFailed', 'stepCompleted', 'retried'];

/** Says what one run is doing, without looking at any other. */
export function reasonOf(source: RunSource, run: RunRecord, known: Known): Reason {
  const { reason, message } = statusReason(source, run, known);
  const notes = heldSignalsNote(source, run) + refusalsNote(source, run) + failedUndosNote(source.store, run);
  // A handler's error need not end as a sentence does.
  const stop = notes === '' || /[.!?…]$/.test(message) ? '' : '.';
  return { reason, message: message + stop + notes };
}

/** Its caller was told that it had been accepted. */
function refusalsNote({ store }: RunSource, run: RunRecord): string {
  const refusals = unlessDamaged(() => store.timelines.readAll(run))?.filter(([type]) => type === 'refused');
  const [, at = 0, , , error, call] = refusals?.at(-1) ?? [];
  if (!refusals || !error) return '';
  const earlier = refusals.length > 1 ? ` Its timeline has ${refusals.length - 1} more.` : '';
  return ` A call of ${call}() was accepted, but refused at ${new Date(at).toISOString()} with ${error.code}: ${error.message}${earlier}`;
}

/** A mistyped name, data that does not fit, and a signal that came too late all show here. */
function heldSignalsNote({ store }: RunSource, run: RunRecord): string {
  if (run.signalsBuffered === 0) return '';
  const { awaits, hasMatched } = signalWaitsOf(store, run);
  const unused = new Set<string>();
  for (const envelope of store.mailboxes.of(run)) if (!hasMatched(envelope)) unused.add(envelope.name);
  const holds = (what: string, names: string[]): string =>
    names.length > 0 ? ` It holds signals ${what}: ${listed(names)}.` : '';
  const others = [...unused].filter((name) => !awaits?.(name));
  if (!awaits) return holds(`that it ${isFinished(run.status) ? 'never' : 'has not yet'} consumed`, others);
  return (
    holds("whose data does not fit the wait's schema, match or correlationKey", [...unused].filter(awaits)) +
    holds('that this wait does not take', others)
  );
}

/** `awaits` is undefined for a run that is waiting for no signal. */
function signalWaitsOf(
  store: Store,
  run: RunRecord,
): { awaits: ((name: string) => boolean) | undefined; hasMatched(envelope: Envelope): boolean } {
  if (run.status !== 'blocked' && !isFinished(run.status) && needAt(run) === 'awaitSignals') {
    const awaited = awaitedSignalsOf(run);
    return {
      awaits: (name) => isOpen(awaited, name),
      hasMatched: ({ name, number }) => awaited.matched.get(name) === number,
    };
  }
  const names = new Set(store.calls.waitsOf(run).flatMap(({ name, signal }) => (signal ? [name] : [])));
  const open = run.kind === 'script' && !isFinished(run.status) ? [...store.calls.openOf(run)] : [];
  const matched = new Set(open.map(({ signal }) => signal?.matched));
  return {
    awaits: names.size > 0 ? (name) => names.has(name) : undefined,
    hasMatched: ({ number }) => matched.has(number),
  };
}

function statusReason(source: RunSource, run: RunRecord, known: Known): Reason {
  const { status, error } = run;
  if (status === 'completed') return { reason: status, message: 'It has completed.' };
  if (status === 'cancelled') return { reason: status, message: 'It was cancelled.' };
  if (status === 'blocked')
    return {
      reason: status,
      message: `${run.blockedReason}${run.context.isPaused ? ' It is also paused.' : ''}`,
    };
  if (status === 'paused') return { reason: status, message: 'It is paused. Resume it to go on.' };
  if (error && status === 'failed')
    return {
      reason: status,
      message: `It failed with ${error.code}: ${clip(shownError(run, error).message, MAX_MESSAGE_LENGTH)}`,
    };
  const { reason, message } = activeReason(source, run, known);
  const undoing = isCompensation(run.kind) ? `It is undoing its steps, with ${run.context.undos} left. ` : '';
  return { reason, message: undoing + message };
}

function activeReason(source: RunSource, run: RunRecord, known: Known): Reason {
  const { now, hasOwner, unheard } = known;
  const { wakeAt, attempt, tally } = run.context;
  const due = wakeAt === undefined ? '' : describeTime(wakeAt, now);
  const timeout = due && ` It times out ${due}.`;
  const need = needAt(run);
  const counted =
    need === 'awaitDependencies' &&
    unheard.addedTo(tally as Tally, run.seenOrder, () => source.store.waits.declaredOf(run));
  const isOverdue = (wakeAt !== undefined && wakeAt <= now) || (counted && isDecided(counted));
  const isAwake = run.status === 'running' || run.status === 'compensating';
  if (!hasOwner && (isOverdue || (isAwake && (wakeAt === undefined || need === 'runScript'))))
    return { reason: 'no_engine', message: 'No engine has the store open. It goes on when one does.' };
  if (run.suspicion?.isWaiting)
    return {
      reason: 'queued',
      message: `Crashes have interrupted it ${run.suspicion.crashes} times. It is waiting for its turn among such runs, which go on one at a time.`,
    };

  switch (need) {
    case 'awaitDependencies':
      return {
        reason: 'dependencies',
        message: `It is waiting for ${awaitedRuns(counted as Tally)}.${timeout}`,
      };
    case 'awaitSignals':
      return { reason: 'signal', message: awaitedSignals(run) + timeout };
    case 'awaitAnswer':
      return { reason: 'gate', message: `It is waiting for ${awaitedAnswer(source, run)}.${timeout}` };
    case 'awaitTime':
      return { reason: 'sleeping', message: `It is sleeping, and wakes ${due}.` };
    case 'awaitRetry':
      return {
        reason: 'retry_due',
        message: `Attempt ${attempt + 1} is due ${due}.${lastFailure(source, run)}`,
      };
    case 'awaitCalls':
      return awaitedCalls(source, run, known);
    case 'runScript':
      return scripting(source, run, known);
    case 'runUndo':
      return awaitedHandler(source, run) ?? working(source, run, known);
    default:
      return working(source, run, known);
  }
}

function awaitedHandler({ store }: RunSource, run: RunRecord): Reason | undefined {
  if (run.hasClaim || run.tickets.length > 0) return undefined;
  const { step, call, fate } = store.undos.require(run.id, run.context.undos - 1);
  if (fate?.is !== 'running' && fate?.is !== 'pieces') return undefined;
  const whose = call ? `its ${describeCall(call)}` : `step ${quote(presentName(run.aliases, step) ?? step)}`;
  return {
    reason: 'running',
    message: `It is waiting for an aborted handler of ${whose} to end, which may yet succeed.`,
  };
}

function awaitedCalls({ store }: RunSource, run: RunRecord, { now, unheard }: Known): Reason {
  const waits = store.calls.waitsOf(run);
  const sentences = waits.slice(0, MAX_NAMES).map((call) => {
    const { runs, gate, signal, name, wakeAt } = call;
    const due = wakeAt === undefined ? '' : describeTime(wakeAt, now);
    if (!runs && !gate && !signal) return `Its ${describeCall(call)} is sleeping, and wakes ${due}.`;
    const message = gate ? `an answer: ${ANSWERS[gate.kind].join(' or ')}` : `the signal ${quote(name)}`;
    const tally =
      runs?.tally && unheard.addedTo(runs.tally, runs.seenOrder, () => store.waits.ofCall(run, call));
    const what = tally ? awaitedRuns(tally) : message;
    return `Its ${describeCall(call)} is waiting for ${what}.${due && ` It times out ${due}.`}`;
  });
  if (waits.length > MAX_NAMES) sentences.push(`It has ${waits.length - MAX_NAMES} more waits open.`);
  const { runs, gate, signal } = waits[0] ?? {};
  return {
    reason: runs ? 'dependencies' : gate ? 'gate' : signal ? 'signal' : 'sleeping',
    message: sentences.join(' '),
  };
}

function scripting(source: RunSource, run: RunRecord, known: Known): Reason {
  const { script, hasClaim, tickets, updatedAt } = run;
  const { now } = known;
  if (hasClaim || tickets.length > 0)
    return working(
      source,
      run,
      known,
      script?.current ? `The handler of its ${describeCall(callIn(script.current))}` : 'Its script',
    );
  const retrying = [...source.store.calls.openOf(run)].find(
    ({ step, wakeAt }) => step && wakeAt !== undefined,
  );
  if (retrying?.wakeAt !== undefined) {
    const attempt = `Attempt ${retrying.step?.attempt} of its ${describeCall(retrying)}`;
    return {
      reason: 'retry_due',
      message: `${attempt} is due ${describeTime(retrying.wakeAt, now)}.${lastFailure(source, run)}`,
    };
  }
  if (!script?.isAdrift) return { reason: 'running', message: 'Its script is running.' };
  const problem = `Its script has been stuck for ${span(now - updatedAt)} on something other than a run call.`;
  return {
    reason: 'running',
    message: `${problem} Put I/O inside run.step(), and use run.delay() to sleep.`,
  };
}

function working(
  source: RunSource,
  run: RunRecord,
  { now, handlerStart }: Known,
  subject = 'Its handler',
): Reason {
  const { id, updatedAt, context } = run;
  const ticket = run.hasClaim ? undefined : run.tickets[0];
  const reason = ticket ? 'queued' : 'running';
  const obstacle = ticket ? queueNote(source, ticket, now) : '';
  const idle = span(now - updatedAt);
  if (context.tally) {
    const message = `It needs ${progressOf(context.tally, 'item')}. The last change was ${idle} ago.`;
    return { reason, message: message + obstacle + lastFailure(source, run) };
  }
  if (run.kind === 'start') return { reason, message: `It has been starting its children for ${idle}.` };
  const handler = context.attempt > 1 ? `Attempt ${context.attempt} of its handler` : subject;
  const start = handlerStart?.(id);
  const doing = ticket
    ? `waiting for its turn for ${idle}`
    : `running for ${span(now - (start ?? updatedAt))}`;
  return { reason, message: `${handler} has been ${doing}.${obstacle}` };
}

function queueNote({ store: { ready } }: RunSource, { queue, key }: Ticket, now: number): string {
  if (queue === UNNAMED) return '';
  const summary = ready.summaries.get(prefixOf(queue));
  const name = `queue ${quote(queue)}`;
  if (summary?.isPaused) return ` The ${name} is paused.`;
  const heldUntil = Math.max(summary?.hold?.until ?? 0, ready.holds.get(prefixOf(queue) + key) ?? 0);
  return heldUntil > now
    ? ` A hold in the ${name} ends ${describeTime(heldUntil, now)}.`
    : ` It is in the ${name}.`;
}

/** Only since the run last entered its step. */
function lastFailure({ store }: RunSource, run: RunRecord): string {
  const error = store.timelines.read(run).findLast(([type]) => ATTEMPT_BOUNDS.includes(type))?.[4];
  return error ? ` The last attempt to fail said: ${error.message}` : '';
}

function awaitedRuns(tally: Tally): string {
  return isDecided(tally) ? 'its wake-up, since enough runs have finished' : progressOf(tally, 'run');
}

function progressOf({ total, needed, succeeded, failed, settles }: Tally, noun: string): string {
  const short = needed - succeeded - (settles ? failed : 0);
  if (total === 1) return `1 ${noun} to ${settles ? 'finish' : 'succeed'}`;
  const failures = failed > 0 ? `, ${failed} did not` : '';
  return `${short} more of ${total} ${noun}s to ${settles ? 'finish' : 'succeed'} (${succeeded} succeeded${failures})`;
}

function awaitedSignals(run: RunRecord): string {
  const awaited = awaitedSignalsOf(run);
  const { remaining } = sortSignals(awaited);
  const { needed, succeeded } = run.context.tally as Tally;
  const which = remaining.length === 1 ? 'the signal' : `${needed - succeeded} of the signals`;
  return `It is waiting for ${which} ${listed(remaining)}.`;
}

function awaitedAnswer({ store }: RunSource, run: RunRecord): string {
  const step = store.plans.stepOf(run);
  return step?.kind === 'gate' ? `an answer: ${ANSWERS[step.gate].join(' or ')}` : 'an answer';
}

function listed(names: readonly string[]): string {
  return names.slice(0, MAX_NAMES).map(quote).join(', ') + (names.length > MAX_NAMES ? ' and more' : '');
}

function describeTime(time: number, now: number): string {
  const relative = time > now ? `in ${span(time - now)}` : `${span(now - time)} ago`;
  return `at ${new Date(time).toISOString()} (${relative})`;
}

function span(milliseconds: number): string {
  return ms(Math.max(0, milliseconds), { long: true });
}
