import { needAt } from '../../../machines/position.js';
import { emptyTally } from '../../../machines/tally.js';
import type { SignalStep } from '../../definition/definition.js';
import { StepFailure } from '../../rules/failure.js';
import { type AwaitedSignals, fitsStep, isOpen, readAwaited, signalPatch } from '../../rules/signals.js';
import { dueAt, limitAfter } from '../../rules/time.js';
import type { Work } from '../../rules/work.js';
import type { Envelope } from '../../store/mailboxes.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Host } from '../host.js';
import type { Visit } from '../run.js';
import { applyPatch, stateOf } from '../run-state.js';
import { completeStep, send } from '../transitions.js';

export function countSignals(host: Host, visit: Visit<SignalStep>): Work {
  const { run, step } = visit;
  const awaited = readAwaited(step, stateOf(host, run));
  return sendTally(host, visit, awaited, limitAfter(host.environment.now(), step.timeoutMs));
}

/** For a parked run that has not been listening. */
export function recountSignals(host: Host, visit: Visit<SignalStep>): Work {
  const { id, context } = visit.run.record;
  return sendTally(host, visit, host.store.awaited.require(id), context.wakeAt);
}

/** Tells a parked run of a signal that has just been put in its mailbox, and gives true, if it waits for that one. */
export function offerSignal(host: Host, visit: Visit<SignalStep>, envelope: Envelope): boolean {
  const { run } = visit;
  const awaited = host.store.awaited.require(run.record.id);
  if (!take(host, visit, awaited, envelope)) return false;
  host.store.awaited.put(run.record.id, awaited);
  send(host, run, { type: 'signal.received' });
  return true;
}

/** A blocked run's timer cannot fire, so its recount must be told which signals came too late. */
export function markIfLate({ store, environment }: Host, record: RunRecord, { number }: Envelope): void {
  if (needAt(record) !== 'awaitSignals' || environment.now() < (dueAt(record.context) ?? Infinity)) return;
  store.awaited.put(record.id, { firstLate: number, ...store.awaited.require(record.id) });
}

export function collectSignals(host: Host, { run, program, step }: Visit<SignalStep>): void {
  const { mailboxes, awaited } = host.store;
  const { record } = run;
  const { names, matched } = awaited.require(record.id);
  const envelopes = names
    .filter((name) => matched.has(name))
    .map((name) => ({ name, number: matched.get(name) as number }));
  const received = envelopes.map(({ name, number }) => [name, mailboxes.dataOf(record, number)] as const);
  applyPatch(host, run, signalPatch(step, received, program.limits), program.limits);
  for (const envelope of envelopes) mailboxes.remove(record, envelope);
  awaited.delete(record.id);
  completeStep(host, run);
}

export function reportSignals({ store }: Host, { run }: Visit<SignalStep>): never {
  const { names, quorum } = store.awaited.require(run.record.id);
  const message = `the wait for ${quorum} of ${names.length} signals cannot be met.`;
  throw new StepFailure('wait_unsatisfiable', message, { dependencies: [] });
}

function* sendTally(
  host: Host,
  visit: Visit<SignalStep>,
  awaited: AwaitedSignals,
  wakeAt: number | undefined,
): Work {
  const { run } = visit;
  const { names, mode, quorum, matched, firstLate = Infinity } = awaited;
  const most = mode === 'any' ? 1 : names.length;
  for (const envelope of host.store.mailboxes.of(run.record)) {
    if (matched.size === most || envelope.number >= firstLate) break;
    take(host, visit, awaited, envelope);
    yield;
  }
  host.store.awaited.put(run.record.id, awaited);
  const tally = { ...emptyTally(mode, names.length, quorum), succeeded: matched.size };
  send(host, run, { type: 'tally.counted', tally, wakeAt });
}

function take(
  host: Host,
  { run, step }: Visit<SignalStep>,
  awaited: AwaitedSignals,
  { name, number }: Envelope,
): boolean {
  if (!isOpen(awaited, name)) return false;
  if (!fitsStep(step, stateOf(host, run), host.store.mailboxes.dataOf(run.record, number))) return false;
  awaited.matched.set(name, number);
  return true;
}
