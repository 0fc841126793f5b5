import type { Timed } from '../plan.js';
import type { RunStateConfig } from '../run.js';
import type { Exits } from './kind.js';

/** The guarded exits of any state that waits on a tally. */
export const DECIDE: RunStateConfig['always'] = [
  { guard: 'isMet', target: 'met', actions: 'clearTimer' },
  { guard: 'cannotBeMet', target: 'unmet', actions: 'clearTimer' },
];

/** In `met` the host stores the results, and in `unmet` it finds the cause and sends `step.failed`. */
export function decidedPhases(exits: Exits): Record<'met' | 'unmet', RunStateConfig> {
  return { met: { on: { 'step.succeeded': { target: exits.next, actions: 'forgetStep' } } }, unmet: {} };
}

export function countingPhase(target: string): RunStateConfig {
  return { on: { 'tally.counted': { target, actions: 'takeTally' } } };
}

/** There even without a timeout: a run that was parked with one keeps it across a deploy. */
export function timeoutExit({ onTimeout }: Timed, goOn: string): RunStateConfig['on'] {
  return { 'timer.fired': { target: onTimeout === 'continue' ? goOn : 'timedOut', actions: 'clearTimer' } };
}

export const COUNT_AGAIN = { 'tally.stale': { target: 'counting', actions: 'forgetStep' } } as const;
