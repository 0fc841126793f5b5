import type { Actor } from 'xstate';
import { isCompensation } from '../../machines/compensation.js';
import { needAt, type Position, positionOf } from '../../machines/position.js';
import type { RunMachineEvent } from '../../machines/run.js';
import type { WorkflowMachine } from '../../machines/workflow.js';
import type { RunError } from '../contract/errors.js';
import type { FinishedStatus } from '../contract/statuses.js';
import { PARKED, statusAt } from '../rules/status.js';
import type { Layer } from '../state/layers.js';
import { actorOf } from './actors.js';
import type { Host } from './host.js';
import type { Run } from './run.js';

const SUCCEEDED = { type: 'step.succeeded' } as const;

/** The machine decides where the run goes; this only follows it. */
export function send(host: Host, run: Run, event: RunMachineEvent): void {
  actorOf(host, run).send(event);
  follow(host, run);
}

export function completeStep(host: Host, run: Run, event: RunMachineEvent = SUCCEEDED): void {
  const step = run.program?.steps.get(run.record.step as string);
  if (step && 'compensate' in step && step.compensate) addUndo(host, run, host.store.ownStateOf(run.record));
  host.events.record(run, 'stepCompleted');
  send(host, run, event);
}

export function addUndo(host: Host, run: Run, state: Layer): void {
  const { id, step, context } = run.record;
  host.store.undos.put(id, { step: step as string, pass: context.pass, state }, context.undos);
  send(host, run, { type: 'undo.added' });
}

export function failStep(host: Host, run: Run, error: RunError): void {
  run.record.error = error;
  // A handler that kills the process is not run once more to settle it.
  const mustSettle = isHandlerRunning(run) && error.code !== 'crash_loop';
  send(host, run, { type: 'step.failed', isHandlerRunning: mustSettle });
}

/** True also for a handler that a crash cut short: it may have had its effect. */
export function isHandlerRunning(run: Run): boolean {
  return !run.activity?.isOver && run.record.status !== 'blocked' && hasHandlerBegun(run);
}

/** For a pause, a close or a block, after which the next open would not take the handler for interrupted. */
export function rememberHandler(host: Host, run: Run): void {
  const step = run.program?.steps.get(run.record.step as string);
  // Without its code, there is no telling whether the step has an undo.
  const mayHaveUndo = step === undefined || (step.kind === 'step' && step.compensate !== undefined);
  if (!mayHaveUndo || needAt(run.record) !== 'runHandler') return;
  if (!hasHandlerBegun(run)) return;
  run.record.mayHaveActed = true;
  host.snapshots.markDirty(run);
}

function hasHandlerBegun({ activity, wasInterrupted, record }: Run): boolean {
  return (
    activity?.startedAt !== undefined ||
    wasInterrupted ||
    record.recoveries > 0 ||
    record.mayHaveActed === true
  );
}

/** Copies the actor's new position into the record, and arranges what it needs next. */
export function follow(host: Host, run: Run): void {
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
  if (context.wakeAt !== before.wakeAt) host.snapshots.hurry();
  record.context = context;
  touch(host, run);
  if (!hasMoved) return;

  for (const tap of host.taps) tap.moving?.(run, position);
  record.phase = phase;
  record.recoveries = 0;
  if (record.mayHaveActed) record.mayHaveActed = undefined;
  run.wasInterrupted = false;
  const reason =
    phase === 'cancelled' || kind === 'cancelling' ? 'The run was cancelled.' : 'The step is over.';
  if (phase === 'settling') run.activity?.abort?.(reason);
  else stopActivity(run, reason);
  if (kind === undefined) {
    finish(host, run, phase as FinishedStatus);
    return;
  }
  if (isNewStep) record.transitions++;
  enter(host, run, position);
  host.advance(run, isNewPass);
}

export function touch(host: Host, run: Run): void {
  run.record.updatedAt = host.environment.now();
  host.snapshots.markDirty(run);
}

export function stopActivity(run: Run, reason: string): void {
  const { activity } = run;
  run.activity = undefined;
  activity?.stop(reason);
}

/** While it compensates, a run keeps the step that it stopped at, and its error. */
function enter(host: Host, run: Run, position: Position): void {
  const { record } = run;
  const wasCompensating = record.status === 'compensating';
  record.finishOrder = 0;
  record.kind = position.kind;
  record.status = statusAt(position);
  record.blockedReason = undefined;
  if (isCompensation(position.kind)) {
    if (!wasCompensating) host.events.record(run, 'compensating', { error: record.error });
    return;
  }
  record.step = position.step;
  record.error = undefined;
  if (PARKED[needAt(position) ?? 'awaitRetry']) host.events.record(run, 'waiting');
}

function finish(host: Host, run: Run, status: FinishedStatus): void {
  const { record } = run;
  record.status = status;
  // The supervisor has given it its place already, if anyone is waiting.
  record.finishOrder ||= ++host.store.head.order;
  record.blockedReason = undefined;
  if (status === 'completed') record.step = undefined;
  if (status !== 'failed') {
    record.kind = undefined;
    record.error = undefined;
  } else if (isCompensation(record.kind)) {
    record.kind = run.program?.steps.get(record.step as string)?.kind;
  }
  host.events.record(run, status, { error: record.error });
  host.results.announce(record);
}
