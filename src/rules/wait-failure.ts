import type { RootCause } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import type { Dependencies, Fault } from './dependencies.js';
import { StepFailure } from './failure.js';
import { clip } from './thrown.js';

const MAX_CAUSE_LENGTH = 500;
const FAULTS = { failed: 'failed', cancelled: 'was cancelled', missing: 'does not exist' };

export function unsatisfiable({ ids, mode, quorum }: Dependencies, faults: readonly Fault[]): StepFailure {
  const wanted = mode === 'quorum' ? `${quorum} of ${ids.length}` : `${mode} of ${ids.length}`;
  const isSingle = ids.length === 1 && faults.length === 1;
  const summary = isSingle ? 'the wait cannot be met' : `the wait for ${wanted} cannot be met`;
  const dependencies = faults.map(({ id, status }) => ({ id, status }));
  if (faults.length === 0) {
    return new StepFailure('wait_unsatisfiable', `${summary}: too few dependencies.`, { dependencies });
  }
  const first = faults.reduce((earliest, fault) => (fault.order < earliest.order ? fault : earliest));
  const rootCause = rootCauseOf(first);
  const others = faults.length > 1 ? `, and ${faults.length - 1} more cannot complete` : '';
  const fault = `run ${quote(first.id)} ${FAULTS[first.status]}${others}`;
  const message = `${summary}: ${fault}.${adviceOrCause(first, rootCause)}`;
  return new StepFailure('wait_unsatisfiable', message, { dependencies, rootCause });
}

function adviceOrCause({ status }: Fault, { id, step, message }: RootCause): string {
  if (status === 'missing') return ` Dispatch it first, or set ifMissing: 'wait'.`;
  if (status === 'cancelled') return '';
  const origin = `run ${quote(id)}${step === undefined ? '' : `, step ${quote(step)}`}`;
  return ` First cause, in ${origin}: ${clip(message, MAX_CAUSE_LENGTH)}`;
}

// Each failed waiter hands its root cause on, so the end of a long chain costs no more than its start.
function rootCauseOf({ id, status, step, error }: Fault): RootCause {
  if (error) return error.rootCause ?? { id, step: error.step || undefined, message: error.message };
  if (status === 'missing') return { id, message: `No run has the id ${quote(id)}.` };
  return { id, step, message: `Run ${quote(id)} was cancelled.` };
}

const MAX_NAMED = 5;

/** `remaining` holds the run ids or signal names that it was still waiting for. */
export function waitTimedOut(what: string, remaining: readonly string[]): StepFailure {
  const advice = `Retry the run to wait again, or set onTimeout: 'continue'.`;
  const names = remaining.length === 0 ? '' : ` ${nameSome(remaining, ', ')}`;
  return new StepFailure('wait_timeout', `the wait timed out without ${what}${names}. ${advice}`);
}

export function deadlock(cycle: string[]): StepFailure {
  const chain = nameSome([...cycle, cycle[0] as string], ' waits for ');
  return new StepFailure('deadlock', `the wait can never be met, because ${chain}.`, { cycle });
}

function nameSome(names: readonly string[], separator: string): string {
  const more = names.length > MAX_NAMED ? `, and so on for ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).map(quote).join(separator) + more;
}
