import type { ChildPlan, WaitPlan } from '../plan.js';
import type { StepKindChart } from './kind.js';
import { COUNT_AGAIN, countingPhase, DECIDE, decidedPhases, timeoutExit } from './tallied.js';

export const waitChart: StepKindChart<
  WaitPlan | ChildPlan,
  'counting' | 'waiting' | 'met' | 'unmet' | 'timedOut'
> = {
  initial: 'counting',
  needs: {
    counting: 'countDependencies',
    waiting: 'awaitDependencies',
    met: 'collectDependencies',
    unmet: 'reportDependencies',
    timedOut: 'reportTimeout',
  },
  phases: (step, exits) => ({
    counting: countingPhase('waiting'),
    waiting: {
      always: DECIDE,
      on: {
        'dependency.completed': { actions: 'countSuccess' },
        'dependency.failed': { actions: 'countFailure' },
        'dependency.retried': { actions: 'uncountFailure' },
        'dependency.reopened': { actions: 'uncountSuccess' },
        // A run hears nothing while it is blocked, and counts again when its code is back.
        'tally.counted': { actions: 'takeTally' },
        ...timeoutExit(step, 'met'),
      },
    },
    // A rerun has taken back a result that it counted, or a winner that it was waiting for again has failed.
    met: { on: { ...decidedPhases(exits).met.on, ...COUNT_AGAIN } },
    unmet: { on: COUNT_AGAIN },
    timedOut: {},
  }),
};

/** A wait for the one run that it starts. */
export const childChart: typeof waitChart = {
  ...waitChart,
  needs: { ...waitChart.needs, counting: 'startChild' },
};
