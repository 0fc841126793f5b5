import type { gateChart } from '../../../machines/steps/gate.js';
import type { GateStep } from '../../definition/definition.js';
import { select } from '../../rules/failure.js';
import { admitPrompt, gatePatch } from '../../rules/gates.js';
import { limitAfter } from '../../rules/time.js';
import { waitTimedOut } from '../../rules/wait-failure.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { Kind, PhaseOf } from './kind.js';

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly states: RunStates;
  readonly transitions: Transitions;
}

export function gateKind(parts: Parts): Kind<GateStep, PhaseOf<typeof gateChart>> {
  const { store, environment, states, transitions } = parts;
  return {
    phases: {
      opening({ run, program, step: { prompt, timeoutMs } }) {
        const { record } = run;
        const asked =
          typeof prompt === 'function'
            ? select('the prompt function', () => prompt(states.viewOf(run)()))
            : prompt;
        if (asked === undefined) store.prompts.delete(record.id);
        else store.prompts.put(record.id, { prompt: admitPrompt(asked, program.limits) });
        record.gateCount++;
        transitions.send(run, { type: 'timer.set', wakeAt: limitAfter(environment.now(), timeoutMs) });
      },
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
