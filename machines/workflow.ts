import type { EventObject, ParameterizedObject, StateMachine, StateSchema, StateValue } from 'xstate';
import { type Compensation, compensationChart, compensationsOf } from './compensation.js';
import type { Plan, StepKind, StepPlan } from './plan.js';
import {
  FRESH_CONTEXT,
  type RunContext,
  type RunMachineEvent,
  type RunStateConfig,
  runSetup,
} from './run.js';
import { STEP_CHARTS } from './steps/index.js';
import type { JumpExit } from './steps/kind.js';

export type WorkflowMachine = StateMachine<
  RunContext,
  RunMachineEvent,
  Record<never, never>,
  never,
  ParameterizedObject,
  ParameterizedObject,
  never,
  StateValue,
  string,
  unknown,
  unknown,
  EventObject,
  { kind?: StepKind | Compensation; step?: string },
  StateSchema
>;

/** One state for each step, in order, then those that undo steps, then the three ways to finish. */
export function createWorkflowMachine(plan: Plan): WorkflowMachine {
  const id = withoutPathSyntax(plan.name);
  const keys = stateKeys(plan);
  const idOf = (key: string): string => `${id}:${key}`;
  const targetOf = (index: number): string => `#${idOf(keys[index] ?? 'completed')}`;
  const indexOf = (step: string): number => plan.steps.findIndex(({ name }) => name === step);

  const compensations = compensationsOf(plan);
  const onFailure = plan.compensateOnFailure && compensations.includes('failing') ? 'failing' : 'failed';
  const onCancel = compensations.includes('cancelling') ? 'cancelling' : 'cancelled';
  const settleIn = (key: string) =>
    ({ guard: 'isHandlerRunning', target: `#${idOf(key)}.settling` }) as const;
  const settle = {
    cancel: settleIn('cancelling'),
    ...(onFailure === 'failing' && { 'step.failed': settleIn('failing') }),
  };

  const jump = (from: number, to: number): JumpExit => {
    const encloses = (step: StepPlan, end: number): boolean =>
      step.kind === 'loop' && indexOf(step.target) <= Math.min(from, to) && Math.max(from, to) <= end;
    const loops = plan.steps.filter(encloses).map(({ name }) => name);
    return { target: targetOf(to), beginPass: { type: 'beginPass', params: { loops } } };
  };

  const steps = plan.steps.map((step, index): [string, RunStateConfig] => {
    const key = keys[index] as string;
    const { initial, phases } = STEP_CHARTS[step.kind];
    const states = phases(step, {
      next: targetOf(index + 1),
      failed: `#${idOf(onFailure)}`,
      jumpTo: (name) => jump(index, indexOf(name)),
      settle,
    });
    const on = { 'step.failed': onFailure, cancel: onCancel };
    return [key, { id: idOf(key), meta: { kind: step.kind, step: step.name }, initial, states, on }];
  });

  const undoing = compensations.map((kind): [string, RunStateConfig] => {
    const end = `#${idOf(kind === 'failing' ? 'failed' : 'cancelled')}`;
    return [kind, { id: idOf(kind), meta: { kind }, ...compensationChart(kind, plan, end) }];
  });

  // Only a script remembers, once it has failed, which of its handlers were cut short.
  const hasScript = plan.steps.some(({ kind }) => kind === 'script');
  const compensate = hasScript ? [settleIn('failing'), { target: 'failing' }] : 'failing';

  // Not final, because a final state accepts no events and `retry` is one.
  const failed: RunStateConfig = {
    id: idOf('failed'),
    entry: ['leaveSteps', { type: 'report', params: { outcome: 'failed' } }],
    exit: { type: 'report', params: { outcome: 'retried' } },
    on: {
      retry: plan.steps.map((step, index) => ({
        guard: { type: 'namesStep', params: { step: step.name } },
        target: targetOf(index),
        actions: 'renewDeadline',
      })),
      ...(compensations.includes('failing') && { compensate }),
    },
  };

  return runSetup.createMachine({
    id,
    version: String(plan.version),
    context: FRESH_CONTEXT,
    initial: keys[0] ?? 'completed',
    on: {
      pause: { actions: 'pause' },
      resume: { actions: 'resume' },
      ...(compensations.length > 0 && { 'undo.added': { actions: 'countUndo' } }),
    },
    states: {
      ...Object.fromEntries([...steps, ...undoing]),
      completed: { id: idOf('completed'), type: 'final', output: 'completed' },
      failed,
      cancelled: { id: idOf('cancelled'), type: 'final', output: 'cancelled', entry: 'leaveSteps' },
    },
    output: ({ event }) => event.output,
  }) as unknown as WorkflowMachine;
}

/** Any text may name a step, but not an XState state. Keys are never stored, so they need not be stable. */
function stateKeys(plan: Plan): string[] {
  const taken = new Set(['', 'completed', 'failing', 'failed', 'cancelling', 'cancelled']);
  return plan.steps.map(({ name }) => {
    let key = withoutPathSyntax(name);
    while (taken.has(key) || key in Object.prototype) key += '_';
    taken.add(key);
    return key;
  });
}

function withoutPathSyntax(name: string): string {
  return name.replace(/[.#\\]/g, '_');
}
