import { quote } from '../contract/text.js';
import type {
  ForEachStep,
  Handler,
  HandlerContext,
  HandlerStep,
  ItemContext,
  ParallelStep,
} from '../definition/definition.js';
import { copyOut } from '../state/copy.js';
import type { Layer } from '../state/layers.js';
import type { ValueLimits } from '../state/measure.js';
import { valueAt } from '../state/state.js';
import type { View } from '../state/views.js';
import { admitStepResult, type StepResult } from './attempts.js';
import { StepFailure } from './failure.js';
import type { HandlerIdentity } from './identity.js';
import type { Program } from './registry.js';
import { admitObject } from './values.js';

/** A user's handler with its arguments. `Value` is its result once checked and copied. */
export interface HandlerCode<Value> {
  invoke(context: HandlerContext & ItemContext): unknown;
  /** Runs as soon as the handler returns, before anything can mutate the result. May throw a `StepFailure`. */
  admit(returned: unknown): Value;
}

/** What an item or a branch gave. */
export interface Output {
  readonly output: unknown;
  readonly sizeBytes: number;
}

/** One attempt of a handler, as data: with the run's id and the workflow's code, all that it takes to run it. */
export interface Task extends HandlerIdentity {
  readonly branch: string | undefined;
  /** Only for a script's call: whether it has an undo. */
  readonly isCompensable?: boolean;
  readonly timeoutMs: number | undefined;
  /** It starts with its signal aborted. */
  readonly isAborted: boolean;
  readonly state: Layer;
}

/** Undefined if the program has no such handler. `view` gives copies of the task's state. */
export function codeOf(
  { definition, steps, limits }: Program,
  task: Task,
  view: View,
): HandlerCode<unknown> | undefined {
  const { role, branch, state } = task;
  const step = steps.get(task.step);
  if (role === undefined) return step?.kind === 'step' ? stepCode(step, view, limits) : undefined;
  if (role === 'cancel') return definition.onCancel && cleanupCode(definition.onCancel, view);
  if (role === 'undo')
    return step && 'compensate' in step ? step.compensate && cleanupCode(step.compensate, view) : undefined;
  if (branch !== undefined)
    return step?.kind === 'parallel' ? branchCode(step, branch, view, limits) : undefined;
  const items = step?.kind === 'forEach' && valueAt(state.values, step.itemsKey);
  return step?.kind === 'forEach' && Array.isArray(items) && typeof role === 'number'
    ? itemCode(step, items, role, view, limits)
    : undefined;
}

function stepCode(step: HandlerStep, view: View, limits: ValueLimits): HandlerCode<StepResult> {
  const { handler } = step;
  return {
    invoke: (context) => handler(view(), context),
    admit: (returned) => admitStepResult(step, returned, limits),
  };
}

function itemCode(
  { handler }: ForEachStep,
  items: readonly unknown[],
  index: number,
  view: View,
  limits: ValueLimits,
): HandlerCode<Output> {
  return {
    invoke: (context) => handler(copyOut(items[index], limits.codecs), view(), context),
    admit(output) {
      const { values, sizeBytes } = admitObject(`the result for item ${index}`, { output }, limits);
      return { output: values.output, sizeBytes };
    },
  };
}

/** A run that is retried may need a branch that a deploy has removed. */
function branchCode(step: ParallelStep, name: string, view: View, limits: ValueLimits): HandlerCode<Output> {
  return {
    invoke: (context) => step.handlers.get(name)?.(view(), context),
    admit(patch) {
      if (!step.handlers.has(name)) {
        const problem = `there is no branch ${quote(name)} any more.`;
        throw new StepFailure('unknown_step', `${problem} Bring it back, or rerun the run from this step.`);
      }
      const { values, sizeBytes } = admitObject(`the result of branch ${quote(name)}`, patch, limits);
      return { output: values, sizeBytes };
    },
  };
}

/** What an undo or `onCancel` returns is ignored. */
function cleanupCode(handler: Handler, view: View): HandlerCode<void> {
  return { invoke: (context) => handler(view(), context), admit() {} };
}
