import type { Actor } from 'xstate';
import { isCompensation } from '../../../machines/compensation.js';
import { needAt, type Position, positionOf } from '../../../machines/position.js';
import type { RunMachineEvent } from '../../../machines/run.js';
import type { WorkflowMachine } from '../../../machines/workflow.js';
import type { RunError } from '../../contract/errors.js';
import type { FinishedStatus } from '../../contract/statuses.js';
import { gateIdOf, originalName } from '../../rules/identity.js';
import { PARKED, statusAt } from '../../rules/status.js';
import { EMPTY_LAYER, type Layer, overlay } from '../../state/layers.js';
import type { Store } from '../../store/store.js';
import type { Undo } from '../../store/undos.js';
import type { Scheduler } from '../scheduler.js';
import type { Executor } from '../tasks/executor.js';
import type { Attempt } from '../tasks/task.js';
import type { Commits } from './commits.js';
import type { Events } from './events.js';
import type { Results } from './results.js';
import { hasUndo, type Interruption, type Run } from './run.js';
import type { Supervisor } from './supervisor.js';
import type { Taps } from './taps.js';

const SUCCEEDED = { type: 'step.succeeded' } as const;

interface Parts {
  readonly store: Store;
  readonly scheduler: Scheduler;
  readonly supervisor: Supervisor;
  readonly commits: Commits;
  readonly executor: Executor;
  readonly events: Events;
  readonly results: Results;
  readonly taps: Taps;
  /** The run has come to a position that may have a need. */
  advance(run: Run): void;
  /** It is about to leave its step unfinished. */
  abandon(run: Run, cause: Interruption): void;
  /** It has failed or been cancelled, and has started children that go with it. */
  abandonChildren(run: Run): void;
}

function abortCompensable({ attempts }: Run, reason: string): Attempt[] {
  const compensable = attempts.filter(({ task }) => task.isCompensable !== false);
  for (const attempt of compensable) attempt.abort(reason);
  return compensable;
}

/** The machine decides where a run goes. This sends it events, and copies what it decided into the record. */
export class Transitions {
  constructor(private readonly parts: Parts) {}

  send(run: Run, event: RunMachineEvent): void {
    this.parts.supervisor.actorOf(run).send(event);
    this.follow(run);
  }

  completeStep(run: Run, event: RunMachineEvent = SUCCEEDED): void {
    if (hasUndo(run.program?.steps.get(run.record.step as string))) this.addUndo(run);
    this.parts.events.record(run, 'stepCompleted');
    this.send(run, event);
  }

  /** The undo sees the present state, with the patch over it. */
  addUndo(run: Run, fields: Partial<Undo> = {}, patch: Layer = EMPTY_LAYER): void {
    const { states, undos } = this.parts.store;
    const { id, step, aliases, context } = run.record;
    const { chunks, recent } = states.pin(run.record);
    undos.put(
      id,
      {
        step: originalName(aliases, step as string),
        pass: context.pass,
        state: overlay(recent, patch),
        chunks,
        ...fields,
      },
      context.undos,
    );
    this.send(run, { type: 'undo.added' });
  }

  abandon(run: Run, cause: Interruption): void {
    this.parts.abandon(run, cause);
  }

  failStep(run: Run, error: RunError): void {
    run.record.error = error;
    this.abandon(run, 'failure');
    // A handler that kills the process is not run once more to settle it.
    this.send(run, {
      type: 'step.failed',
      isHandlerRunning: run.hasHandlerBegun && error.code !== 'crash_loop',
    });
  }

  touch(run: Run): void {
    run.record.updatedAt = this.parts.scheduler.now;
    this.parts.commits.markDirty(run);
  }

  /** Has the run's need met again, though it has not moved. */
  advance(run: Run): void {
    this.parts.advance(run);
  }

  /** Call after the run's actor has had an event. */
  follow(run: Run): void {
    const snapshot = (run.actor as Actor<WorkflowMachine>).getSnapshot();
    // Only a bug could cause this, and the record on disk must outlive it.
    if (snapshot.status === 'error') throw snapshot.error;
    const { record } = run;
    const position = positionOf(snapshot);
    const { kind, step, phase, context } = position;
    const before = record.context;
    const isNewPass = context.pass !== before.pass;
    const isNewStep = step !== undefined && (step !== record.step || isNewPass);
    // One undo follows another in the same phase.
    const hasMoved = isNewStep || phase !== record.phase || context.undos < before.undos;
    // Timers are read from the index, which a commit brings up to date.
    if (context.wakeAt !== before.wakeAt) this.parts.commits.hurry();
    record.context = context;
    this.touch(run);
    if (!hasMoved) return;

    for (const tap of this.parts.taps.all) tap.moving?.(run, position);
    if (isNewStep || step === undefined)
      this.parts.store.history.end(record, before.attempt, record.updatedAt);
    if (record.kind === 'script' && (kind !== 'script' || isNewStep))
      this.parts.store.forgetParked(record.id);
    this.#leavePhase(run, position, isNewStep);
    const isGivingUp = step === undefined && phase !== 'completed' && !isCompensation(record.kind);
    if (isGivingUp && record.hasBoundChildren) this.parts.abandonChildren(run);
    if (kind === undefined) {
      this.#finish(run, phase as FinishedStatus);
      return;
    }
    if (isNewStep) this.#beginVisit(run, step);
    this.#enter(run, position);
    run.isNewPass = isNewPass;
    this.parts.advance(run);
  }

  #beginVisit({ record, program }: Run, step: string): void {
    const { history, head } = this.parts.store;
    record.stepHasUndo = hasUndo(program?.steps.get(step));
    record.transitions++;
    history.begin(record, originalName(record.aliases, step), ++head.sequence, record.updatedAt);
  }

  #leavePhase(run: Run, { kind, phase }: Position, isNewStep: boolean): void {
    const { record } = run;
    const reason =
      phase === 'cancelled' || kind === 'cancelling' ? 'The run was cancelled.' : 'The step is over.';
    const { executor } = this.parts;
    const isSettling = phase === 'settling';
    if (isSettling) executor.withdraw(run);
    if (run.resident && (kind !== 'script' || isNewStep)) {
      run.resident.stop();
      run.resident = undefined;
    }
    const settling = isSettling ? abortCompensable(run, reason) : undefined;
    executor.stop(run, reason, settling);
    record.phase = phase;
    record.recoveries = 0;
    record.suspicion = undefined;
    record.mayHaveActed = false;
    record.arrival = undefined;
    if (record.items) record.items.retryAt = undefined;
  }

  /** While it compensates, a run keeps the step that it stopped at, and its error. */
  #enter(run: Run, position: Position): void {
    const { events } = this.parts;
    const { record } = run;
    const wasCompensating = record.status === 'compensating';
    record.finishOrder = 0;
    record.finishedAsOf = undefined;
    record.kind = position.kind;
    record.status = statusAt(record.script ? { ...position, script: record.script } : position);
    record.blockedReason = undefined;
    if (isCompensation(position.kind)) {
      if (!wasCompensating) events.record(run, 'compensating', { error: record.error });
      return;
    }
    record.step = position.step;
    record.error = undefined;
    const need = needAt(position) ?? 'awaitRetry';
    if (!PARKED[need] || (need === 'awaitCalls' && run.quietSince !== undefined)) return;
    const gate = need === 'awaitAnswer' ? { gateId: gateIdOf(record.nonce, record.gateCount) } : undefined;
    events.record(run, 'waiting', gate);
  }

  #finish(run: Run, status: FinishedStatus): void {
    const { store, events, results } = this.parts;
    const { record } = run;
    record.status = status;
    // A suspect that was waiting for its turn would never leave memory, and so never be pruned.
    run.isDue = false;
    // Its notice has given it its place already, if anyone is waiting.
    record.finishOrder ||= ++store.head.order;
    record.blockedReason = undefined;
    if (status === 'completed') record.step = undefined;
    if (status !== 'failed') {
      record.kind = undefined;
      record.error = undefined;
    } else if (isCompensation(record.kind)) {
      record.kind = run.program?.steps.get(record.step as string)?.kind;
    }
    events.record(run, status, { error: record.error });
    results.announce(run);
  }
}
