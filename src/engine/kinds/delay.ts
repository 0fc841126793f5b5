import type { delayChart } from '../../../machines/steps/delay.js';
import type { DelayStep } from '../../definition/definition.js';
import { wakeTime } from '../../rules/time.js';
import type { Environment } from '../environment.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { Kind, PhaseOf } from './kind.js';

interface Parts {
  readonly environment: Environment;
  readonly states: RunStates;
  readonly transitions: Transitions;
}

export function delayKind(parts: Parts): Kind<DelayStep, PhaseOf<typeof delayChart>> {
  const { environment, states, transitions } = parts;
  return {
    phases: {
      scheduling: ({ run, step }) =>
        transitions.send(run, {
          type: 'timer.set',
          wakeAt: wakeTime(step, states.viewOf(run), environment.now()),
        }),
      sleeping: undefined,
      elapsed: ({ run }) => transitions.completeStep(run),
    },
  };
}
