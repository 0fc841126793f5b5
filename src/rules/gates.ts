import type { Gate } from '../../machines/plan.js';
import type { GateStep } from '../definition/definition.js';
import type { Layer } from '../state/layers.js';
import type { ValueLimits } from '../state/measure.js';
import { StepFailure } from './failure.js';
import { unlikeTimeout } from './timeouts.js';
import { admitObject, adoptObject } from './values.js';

export type Answer = 'approve' | 'reject' | 'submitInput';

/** The calls that each gate takes. */
export const ANSWERS: Readonly<Record<Gate, readonly Answer[]>> = {
  approval: ['approve', 'reject'],
  decision: ['approve', 'reject'],
  input: ['submitInput'],
};

/** Only this answer fails the run. Its data is a reason, which the gate's schema does not describe. */
export function isRejection({ gate }: GateStep, answer: Answer): boolean {
  return gate === 'approval' && answer === 'reject';
}

export function admitPrompt(prompt: unknown, limits: ValueLimits): unknown {
  return admitObject('the prompt', { prompt }, limits).values.prompt;
}

export function rejected(data: unknown): StepFailure {
  const advice = 'Retry the run to ask again.';
  return new StepFailure(
    'rejected',
    `the approval was rejected. ${advice}`,
    data === undefined ? {} : { data },
  );
}

/** With no answer the key is cleared, so that a loop never reads the answer of an earlier pass. */
export function gatePatch(
  step: GateStep,
  answer: Answer | undefined,
  data: unknown,
  limits: ValueLimits,
): Layer {
  const outcome = answer === 'approve' ? 'approved' : 'rejected';
  const value = step.gate === 'decision' ? { outcome, data } : unlikeTimeout(step, data);
  return adoptObject('the answer', { [step.resultKey]: answer && value }, limits);
}
