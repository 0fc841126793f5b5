import type { SignalPlan } from '../plan.js';
import type { StepKindChart } from './kind.js';
import { COUNT_AGAIN, countingPhase, DECIDE, decidedPhases, timeoutExit } from './tallied.js';

export const signalChart: StepKindChart<SignalPlan, 'counting' | 'waiting' | 'met' | 'unmet' | 'timedOut'> = {
  initial: 'counting',
  needs: {
    counting: 'countSignals',
    waiting: 'awaitSignals',
    met: 'collectSignals',
    unmet: 'reportSignals',
    timedOut: 'reportTimeout',
  },
  phases: (step, exits) => ({
    counting: countingPhase('waiting'),
    waiting: {
      always: DECIDE,
      on: {
        'signal.received': { actions: 'countSuccess' },
        // After being blocked, for the signals that came meanwhile.
        'tally.counted': { actions: 'takeTally' },
        ...timeoutExit(step, 'met'),
      },
    },
    // A schema that was deployed meanwhile has refused a signal that it counted.
    met: { on: { ...decidedPhases(exits).met.on, ...COUNT_AGAIN } },
    unmet: {},
    timedOut: {},
  }),
};
