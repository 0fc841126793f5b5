import type { loopChart } from '../../../machines/steps/loop.js';
import type { LoopStep } from '../../definition/definition.js';
import { StepFailure, select } from '../../rules/failure.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { Kind, PhaseOf } from './kind.js';

interface Parts {
  readonly states: RunStates;
  readonly transitions: Transitions;
}

export function loopKind({ states, transitions }: Parts): Kind<LoopStep, PhaseOf<typeof loopChart>> {
  return {
    phases: {
      testing({ run, step: { predicate, repeatsOn } }) {
        const answer = select('the predicate', () => predicate(states.viewOf(run)()));
        if (Boolean(answer) === repeatsOn) transitions.send(run, { type: 'loop.repeated' });
        else transitions.completeStep(run);
      },
      exhausted({ step }) {
        const problem = `the loop has not ended after maxIterations (${step.maxIterations}) passes.`;
        throw new StepFailure('limit_exceeded', `${problem} Retry the run to allow as many again.`);
      },
    },
  };
}
