import { isCompensation } from '../../machines/compensation.js';
import { NEEDS, type Need } from '../../machines/needs.js';
import { needAt, type Position } from '../../machines/position.js';
import { isFinished, type RunStatus } from '../contract/statuses.js';
import type { ScriptProgress } from './script/progress.js';

/** The needs of a parked run, and the status that each shows as. */
export const PARKED: Readonly<Partial<Record<Need, RunStatus>>> = {
  awaitDependencies: 'waiting_for_workflows',
  awaitSignals: 'waiting_for_signal',
  awaitAnswer: 'waiting_for_signal',
  awaitTime: 'sleeping',
  // Unless its oldest wait says otherwise.
  awaitCalls: 'waiting_for_workflows',
};

/** The status of an unfinished run whose code is there. */
export function statusAt(position: Position & { readonly script?: ScriptProgress | undefined }): RunStatus {
  if (isCompensation(position.kind)) return 'compensating';
  const need = needAt(position) as Need;
  // Opening a store goes on with running runs only, and a pause does not hold back what is decided.
  if (NEEDS[need] === 'concludes') return 'running';
  if (position.context.isPaused) return 'paused';
  return (need === 'awaitCalls' ? position.script?.parkedAs : undefined) ?? PARKED[need] ?? 'running';
}

/** A cancel changes nothing for any other run. */
export function isCancellable({ status }: { readonly status: RunStatus }): boolean {
  return !isFinished(status) && status !== 'compensating';
}

/** A cancelled run has undone its steps, so all that is left for it is to try the listed undos again. */
export function mayCompensate(run: {
  readonly status: RunStatus;
  readonly kind: string | undefined;
  readonly undoErrors: number;
}): boolean {
  return (
    run.status === 'failed' || run.kind === 'failing' || (run.status === 'cancelled' && run.undoErrors > 0)
  );
}
