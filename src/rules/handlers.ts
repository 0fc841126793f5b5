import { quote } from '../contract/text.js';
import type {
  ForEachStep,
  Handler,
  HandlerStep,
  ItemContext,
  ParallelStep,
} from '../definition/definition.js';
import { copyValue } from '../state/copy.js';
import type { ValueLimits } from '../state/measure.js';
import type { State } from '../state/state.js';
import { admitStepResult, type StepResult } from './attempts.js';
import { admitObject } from './values.js';

/** A user's handler with its arguments. `Value` is its result once checked and copied. */
export interface HandlerCode<Value> {
  invoke(context: ItemContext): unknown;
  /** Runs as soon as the handler returns, before anything can mutate the result. May throw a `StepFailure`. */
  admit(returned: unknown): Value;
}

/** What an item or a branch gave. */
export interface Output {
  readonly output: unknown;
  readonly sizeBytes: number;
}

/** Gives a copy of the state that user code may keep or change. */
type View = () => State;

export function stepCode(step: HandlerStep, view: View, limits: ValueLimits): HandlerCode<StepResult> {
  const { handler } = step;
  return {
    invoke: (context) => handler(view(), context),
    admit: (returned) => admitStepResult(step, returned, limits),
  };
}

export function itemCode(
  { handler }: ForEachStep,
  items: readonly unknown[],
  index: number,
  view: View,
  limits: ValueLimits,
): HandlerCode<Output> {
  return {
    invoke: (context) => handler(copyValue(items[index]), view(), context),
    admit(output) {
      const { values, sizeBytes } = admitObject(`the result for item ${index}`, { output }, limits);
      return { output: values.output, sizeBytes };
    },
  };
}

/** A branch that a deploy has removed does nothing. */
export function branchCode(
  step: ParallelStep,
  name: string,
  view: View,
  limits: ValueLimits,
): HandlerCode<Output> {
  return {
    invoke: (context) => step.handlers.get(name)?.(view(), context),
    admit(patch) {
      const { values, sizeBytes } = admitObject(`the result of branch ${quote(name)}`, patch, limits);
      return { output: values, sizeBytes };
    },
  };
}

/** What an undo or `onCancel` returns is ignored. */
export function cleanupCode(handler: Handler, view: View): HandlerCode<void> {
  return { invoke: (context) => handler(view(), context), admit() {} };
}
