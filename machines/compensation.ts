import type { Need } from './needs.js';
import type { Plan } from './plan.js';
import type { RunStateConfig } from './run.js';

/** The two states in which a run undoes its steps, named for how it will finish. */
export type Compensation = 'failing' | 'cancelling';

export const COMPENSATION_NEEDS: Readonly<Record<string, Need>> = {
  settling: 'settleHandler',
  undoing: 'runUndo',
  undoBackoff: 'awaitRetry',
  onCancel: 'runOnCancel',
  onCancelBackoff: 'awaitRetry',
};

export function isCompensation(kind: string | undefined): kind is Compensation {
  return kind === 'failing' || kind === 'cancelling';
}

/** Those that a workflow's machine has. */
export function compensationsOf({ steps, hasOnCancel }: Plan): Compensation[] {
  const canUndo = steps.some((step) => 'isCompensable' in step && step.isCompensable);
  const compensations: Compensation[] = canUndo ? ['failing'] : [];
  return canUndo || hasOnCancel ? [...compensations, 'cancelling'] : compensations;
}

/** `end` is the id of the state to finish in. */
export function compensationChart(kind: Compensation, { hasOnCancel }: Plan, end: string): RunStateConfig {
  const last = kind === 'cancelling' && hasOnCancel ? 'onCancel' : end;
  return {
    entry: 'leaveSteps',
    initial: 'choosing',
    states: {
      settling: { on: { 'handler.ended': 'choosing' } },
      choosing: { always: [{ guard: 'hasUndos', target: 'undoing' }, { target: last }] },
      ...retried('undoing', 'undoBackoff', { target: 'choosing', actions: 'uncountUndo' }),
      ...(kind === 'cancelling' && retried('onCancel', 'onCancelBackoff', { target: end })),
    },
  };
}

/** `handler.ended` means that it succeeded or gave up: either way the rest go on. */
function retried(
  phase: string,
  backoff: string,
  ended: { target: string; actions?: 'uncountUndo' },
): Record<string, RunStateConfig> {
  return {
    [phase]: {
      on: { 'handler.ended': ended, 'attempt.failed': { target: backoff, actions: 'scheduleRetry' } },
    },
    [backoff]: { on: { 'timer.fired': { target: phase, actions: 'nextAttempt' } } },
  };
}
