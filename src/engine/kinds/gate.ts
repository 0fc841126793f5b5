import type { gateChart } from '../../../machines/steps/gate.js';
import type { GateStep } from '../../definition/definition.js';
import { gatePatch } from '../../rules/gates.js';
import { limitAfter } from '../../rules/time.js';
import { waitTimedOut } from '../../rules/wait-failure.js';
import type { Environment } from '../environment.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { Kind, PhaseOf } from './kind.js';

interface Parts {
  readonly environment: Environment;
  readonly states: RunStates;
  readonly transitions: Transitions;
}

export function gateKind(parts: Parts): Kind<GateStep, PhaseOf<typeof gateChart>> {
  const { environment, states, transitions } = parts;
  return {
    phases: {
      opening: ({ run, step }) =>
        transitions.send(run, { type: 'timer.set', wakeAt: limitAfter(environment.now(), step.timeoutMs) }),
      waiting: undefined,
      unanswered({ run, program: { limits }, step }) {
        states.apply(run, gatePatch(step, undefined, undefined, limits), limits);
        transitions.completeStep(run);
      },
      timedOut() {
        throw waitTimedOut('an answer', []);
      },
    },
  };
}
