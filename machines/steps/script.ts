import type { ScriptPlan } from '../plan.js';
import type { StepKindChart } from './kind.js';

/** Its calls lie beside the actor. The machine hears when all that are open are waits, and when one is decided. */
export const scriptChart: StepKindChart<ScriptPlan, 'running' | 'waiting'> = {
  initial: 'running',
  needs: { running: 'runScript', waiting: 'awaitCalls' },
  phases: (_step, exits) => ({
    running: {
      on: {
        'step.succeeded': { target: exits.next, actions: 'forgetStep' },
        'script.parked': 'waiting',
        // For the nearest timer of any open call.
        'timer.set': { actions: 'setTimer' },
        ...exits.settle,
      },
    },
    waiting: {
      // The supervisor delivers only the outcome that decides a wait.
      on: { 'call.decided': 'running', 'dependency.completed': 'running', 'dependency.failed': 'running' },
    },
  }),
};
