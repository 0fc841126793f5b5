import type { Plan, StepKind, StepPlan } from '../../machines/plan.js';
import { createWorkflowMachine, type WorkflowMachine } from '../../machines/workflow.js';
import { quote } from '../contract/text.js';
import type { Definition, Step } from './definition.js';
import { place } from './draft.js';
import { invalidDefinition } from './rules.js';

const machines = new WeakMap<Definition, WorkflowMachine>();

/** Built on first use, so the unfinished links of a builder chain never pay for one. */
export function machineOf(definition: Definition): WorkflowMachine {
  let machine = machines.get(definition);
  if (machine === undefined) {
    checkBranches(definition);
    machine = createWorkflowMachine(planOf(definition));
    machines.set(definition, machine);
  }
  return machine;
}

/** A branch may name a later step, so only the whole workflow shows a wrong one. */
function checkBranches(definition: Definition): void {
  const names = new Set(definition.steps.map((step) => step.name));
  for (const step of definition.steps) {
    const unknown = step.kind === 'step' ? step.branches.find((target) => !names.has(target)) : undefined;
    if (unknown === undefined) continue;
    throw invalidDefinition(
      place(definition, step.name).where,
      `option "branches" lists ${quote(unknown)}, but no step has that name. Add the step, or correct the name.`,
    );
  }
}

/** Leaves out the user's code and literal ids, and all keys but those that tell steps apart. */
export function planOf({ name, version, steps, compensateOnFailure, onCancel }: Definition): Plan {
  return {
    name,
    version,
    steps: steps.map(stepPlanOf),
    compensateOnFailure,
    hasOnCancel: onCancel !== undefined,
  };
}

const TIMED = { timeoutMs: true, onTimeout: true } as const;
const RUNNING = { retry: true, isCompensable: true } as const;

/** Keys rather than lists, so that the compiler notices a field that is left out. */
const PLAN_FIELDS: {
  [Kind in StepKind]: Record<Exclude<keyof Extract<StepPlan, { kind: Kind }>, 'kind' | 'name'>, true>;
} = {
  step: { ...RUNNING, branches: true },
  forEach: { ...RUNNING, mode: true, resultKey: true },
  parallel: { ...RUNNING, branchNames: true },
  start: { resultKey: true },
  wait: { ...TIMED, mode: true, resultKey: true },
  child: { ...TIMED, isCompensable: true, resultKey: true },
  signal: { ...TIMED, signals: true, mode: true, hasSchema: true, resultKey: true },
  gate: { ...TIMED, gate: true },
  delay: { durationMs: true },
  loop: { target: true, maxIterations: true },
  script: { isCompensable: true },
};

function stepPlanOf(step: Step): StepPlan {
  const fields: Record<string, unknown> = {
    ...step,
    isCompensable: step.kind === 'script' || ('compensate' in step && step.compensate !== undefined),
    durationMs: 'until' in step && typeof step.until === 'number' ? step.until : undefined,
    branchNames: 'handlers' in step ? [...step.handlers.keys()].sort() : undefined,
    hasSchema: 'schema' in step && step.schema !== undefined,
  };
  const kept = Object.keys(PLAN_FIELDS[step.kind]).map((field) => [field, fields[field]]);
  return { kind: step.kind, name: step.name, ...Object.fromEntries(kept) };
}
