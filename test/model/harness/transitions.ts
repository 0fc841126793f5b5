import { getStateNodes } from '@xstate/graph';
import type { Plan, StepKind } from '../../../machines/plan.js';
import { createWorkflowMachine } from '../../../machines/workflow.js';
import { SUBJECT } from './model.js';

// What must be covered comes from the machines of every combination of options, and not from the scenarios.

const retry = { maxAttempts: 2, initialMs: 0, factor: 1, maxMs: 0, jitter: false };
const onTimeout = ['fail', 'continue'];

/** The values of each field of a step's plan that its chart reads. */
export const STEP_OPTIONS: Record<StepKind, Record<string, unknown[]>> = {
  step: { retry: [retry], branches: [[], ['before', SUBJECT, 'after']], isCompensable: [false, true] },
  forEach: {},
  parallel: {},
  start: {},
  wait: { onTimeout },
  child: { onTimeout },
  signal: { onTimeout },
  gate: { onTimeout, gate: ['approval', 'input', 'decision'] },
  delay: {},
  loop: { target: ['before'], maxIterations: [2] },
  script: {},
};

function combinations(options: Record<string, unknown[]>): object[] {
  return Object.entries(options).reduce(
    (sofar, [key, values]) => sofar.flatMap((one) => values.map((value) => ({ ...one, [key]: value }))),
    [{}],
  );
}

export function plansOf(kind: string): Plan[] {
  const flags = [false, true];
  const settings = combinations({ compensateOnFailure: flags, hasOnCancel: flags, isCompensable: flags });
  return settings.flatMap(({ isCompensable, ...setting }) =>
    combinations(STEP_OPTIONS[kind]).map((options) => {
      const plain = (name: string) => ({ kind: 'step', name, retry, branches: [], isCompensable });
      // Any script may make a call that has an undo.
      const subject = { kind, name: SUBJECT, isCompensable: kind === 'script', ...options };
      const steps = [plain('before'), subject, plain('after')];
      return { name: 'model', version: 1, steps, ...setting };
    }),
  );
}

/**
 * The labels of a step kind's transitions, or of `compensation` or the `root`. Each guarded branch is one,
 * and so is each phase's use of a transition that it inherits from its step.
 */
export function transitionsRequired(part: string): Set<string> {
  const machines = plansOf(part in STEP_OPTIONS ? part : 'step').map(createWorkflowMachine);
  return new Set(
    machines.flatMap(({ root, states }) => {
      if (part === 'root') return own(root).map((transition) => labelOf(root, transition));
      if (part === 'compensation') return [states.failing, states.cancelling].flatMap(labelsWithin);
      const retries = own(states.failed).filter(({ target }) => target[0].key === SUBJECT);
      return [...labelsWithin(states[SUBJECT]), ...retries.map((one) => labelOf(states.failed, one))];
    }),
  );
}

function labelsWithin(node): string[] {
  return (node ? getStateNodes(node) : []).flatMap((phase) => {
    const isShadowed = ({ eventType }) => own(phase).some((one) => one.eventType === eventType && !one.guard);
    const inherited = own(node).filter((transition) => !isShadowed(transition));
    return [...own(phase), ...inherited].map((transition) => labelOf(phase, transition));
  });
}

function own(node) {
  return [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
}

export function leafOf(snapshot) {
  return snapshot._nodes.find(({ type }) => type === 'atomic' || type === 'final');
}

export function labelOf(phase, transition): string {
  const { source, eventType, guard, target } = transition;
  const from = source.parent ? phase.path.join('.') : 'root';
  const branches = own(source).filter((other) => other.eventType === eventType);
  const branch = guard ? ` [${guard.type ?? (guard.name || guard)}]` : branches.length > 1 ? ' [else]' : '';
  const to = target?.map(({ path }) => path.join('.')).join(', ') ?? 'itself';
  const twins = branches.filter((other) => other.target?.[0] === target?.[0]);
  const number = twins.length > 1 ? ` #${twins.indexOf(transition) + 1}` : '';
  return `${from} --${eventType || 'always'}${branch}${number}--> ${to}`;
}
