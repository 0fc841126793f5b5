import { needAt } from '../../../machines/position.js';
import type { RunMachineEvent } from '../../../machines/run.js';
import type { signalChart } from '../../../machines/steps/signal.js';
import { emptyTally } from '../../../machines/tally.js';
import type { SignalStep } from '../../definition/definition.js';
import { StepFailure } from '../../rules/failure.js';
import { type AwaitedSignals, fitsStep, isOpen, readAwaited, signalPatch } from '../../rules/signals.js';
import { dueAt, limitAfter } from '../../rules/time.js';
import { waitTimedOut } from '../../rules/wait-failure.js';
import type { Work } from '../../rules/work.js';
import { awaitedSignalsOf } from '../../store/awaited-signals.js';
import type { Envelope } from '../../store/mailboxes.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { sortSignals } from '../../views/waits.js';
import type { Environment } from '../environment.js';
import { checkHeld, consumeSignal } from '../runs/messages.js';
import type { Visit } from '../runs/run.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { Scheduler } from '../scheduler.js';
import type { Kind, PhaseOf } from './kind.js';
import { SignalIndexes } from './signal-index.js';

export interface SignalParts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly states: RunStates;
  readonly transitions: Transitions;
}

export function signalKind(parts: SignalParts): Kind<SignalStep, PhaseOf<typeof signalChart>> {
  const { store, environment, states, transitions } = parts;
  const indexes = new SignalIndexes(store.mailboxes);

  function* count(visit: Visit<SignalStep>, before: AwaitedSignals, wakeAt?: number): Work<RunMachineEvent> {
    const { run, step } = visit;
    // A commit may save the record meanwhile.
    const awaited = { ...before, matched: new Map(before.matched), wakeAt };
    const { names, mode, quorum, matched, firstLate = Infinity } = awaited;
    const most = mode === 'any' ? 1 : names.length;
    const passes = ({ number }: Envelope): Work<boolean> => passesSchema(parts, visit, number);
    for (const envelope of yield* indexes.candidates(run.record, step, states.of(run), passes)) {
      if (matched.size === most || envelope.number >= firstLate) break;
      if (isOpen(awaited, envelope.name) && (yield* passes(envelope))) take(parts, visit, awaited, envelope);
    }
    run.record.awaited = awaited;
    return {
      type: 'tally.counted',
      tally: { ...emptyTally(mode, names.length, quorum), succeeded: matched.size },
      wakeAt,
    };
  }

  return {
    phases: {
      *counting(visit) {
        const { run, step } = visit;
        const awaited = readAwaited(step, states.of(run), states.viewOf(run));
        const earlier = run.record.awaited;
        const wakeAt =
          (earlier?.isStale ? earlier.wakeAt : undefined) ?? limitAfter(environment.now(), step.timeoutMs);
        transitions.send(run, yield* count(visit, awaited, wakeAt));
      },
      waiting: undefined,
      met: (visit) => collect(parts, visit),
      unmet({ run }) {
        const { names, quorum } = awaitedSignalsOf(run.record);
        const message = `the wait for ${quorum} of ${names.length} signals cannot be met.`;
        throw new StepFailure('wait_unsatisfiable', message, { dependencies: [] });
      },
      timedOut({ run }) {
        throw waitTimedOut('signal', sortSignals(awaitedSignalsOf(run.record)).remaining);
      },
    },
    recount(visit) {
      const { record } = visit.run;
      return count(visit, awaitedSignalsOf(record), record.context.wakeAt);
    },
  };
}

/** Tells a parked run of a signal that has just been put in its mailbox, and gives true, if it waits for that one. */
export function offerSignal(parts: SignalParts, visit: Visit<SignalStep>, envelope: Envelope): boolean {
  const { run } = visit;
  if (!take(parts, visit, awaitedSignalsOf(run.record), envelope)) return false;
  parts.transitions.send(run, { type: 'signal.received' });
  return true;
}

/** A blocked run's timer cannot fire, so its recount must be told which signals came too late. */
export function markIfLate(record: RunRecord, { number }: Envelope, sentAt: number): void {
  if (needAt(record) !== 'awaitSignals' || sentAt < (dueAt(record.context) ?? Infinity)) return;
  const awaited = awaitedSignalsOf(record);
  record.awaited = { ...awaited, firstLate: awaited.firstLate ?? number };
}

function* collect(parts: SignalParts, visit: Visit<SignalStep>): Work {
  const { store, states, transitions } = parts;
  const { run, program, step } = visit;
  const { record } = run;
  const awaited = awaitedSignalsOf(record);
  const { names, matched } = awaited;
  const envelopes = names
    .filter((name) => matched.has(name))
    .map((name) => ({ name, number: matched.get(name) as number }));
  // A deploy may have added the schema since they were matched.
  for (const { number } of envelopes) {
    if (yield* passesSchema(parts, visit, number)) continue;
    record.awaited = { ...awaited, isStale: true };
    return transitions.send(run, { type: 'tally.stale' });
  }
  const received = envelopes.map(({ name, number }) => ({
    name,
    data: store.mailboxes.dataOf(record, number),
  }));
  states.applyResult(visit, signalPatch(step, states.of(run), received, program.limits));
  for (const envelope of envelopes) consumeSignal(store, run, envelope);
  record.awaited = undefined;
  transitions.completeStep(run);
}

/** A signal that was sent before its schema was deployed is checked here, and keeps the schema's output. */
function* passesSchema(
  { store: { mailboxes }, scheduler }: SignalParts,
  { run: { record }, program, step: { schema } }: Visit<SignalStep>,
  number: number,
): Work<boolean> {
  if (schema === undefined) return true;
  const { data, isChecked = true } = mailboxes.contentsOf(record, number);
  if (isChecked) return true;
  const checked = yield* checkHeld(scheduler, schema, data, program.limits);
  if (checked) mailboxes.replace(record, number, { data: checked.output, isChecked: true });
  return checked !== undefined;
}

function take(
  { store, states }: SignalParts,
  { run, step }: Visit<SignalStep>,
  awaited: AwaitedSignals,
  { name, number }: Envelope,
): boolean {
  if (!isOpen(awaited, name)) return false;
  if (!fitsStep(step, states.of(run), store.mailboxes.dataOf(run.record, number))) return false;
  awaited.matched.set(name, number);
  return true;
}
