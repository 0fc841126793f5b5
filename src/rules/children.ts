import { isDeepStrictEqual } from 'node:util';
import type { ChildStep, StartStep } from '../definition/definition.js';
import { copyOut } from '../state/copy.js';
import { EMPTY_LAYER, type Layer, overlay } from '../state/layers.js';
import { isPlainObject, isPrivateKey, type State, valueAt } from '../state/state.js';
import { viewsOf } from '../state/views.js';
import { isRefusedClone, StepFailure, select } from './failure.js';
import type { Program } from './registry.js';
import { checkAgainst } from './schemas.js';
import { admitObject, adoptObject } from './values.js';

/** The part of the parent's state that all its children start from. */
export function inheritedState(step: StartStep | ChildStep, parent: Layer, child: Program): Layer {
  if (step.input !== undefined || (step.kind === 'start' && !step.inheritState)) return EMPTY_LAYER;
  const itemsKey = step.kind === 'start' ? step.itemsKey : undefined;
  const entries = Object.entries(parent.values).filter(
    ([key]) => !isPrivateKey(key) && key !== itemsKey && key !== step.resultKey,
  );
  if (entries.length === 0) return EMPTY_LAYER;
  return adoptObject('the inherited state', Object.fromEntries(entries), child.limits);
}

/** Gives a function from an item to the keys that its child has of its own. */
export function childInputs(
  { input, itemsKey, payloadKey }: StartStep,
  parent: Layer,
  inherited: Layer,
  child: Program,
): (item: unknown, index: number) => Layer {
  const { codecs } = child.limits;
  let view = input && viewsOf(parent, codecs, (valueAt(parent.values, itemsKey) as unknown[]).length);
  const build = (item: unknown): unknown =>
    select('the input function', () => view && input?.(copyOut(item, codecs), view()));
  const buildOrRepeat = (item: unknown): unknown => {
    try {
      return build(item);
    } catch (failure) {
      if (!isRefusedClone((failure as StepFailure).details)) throw failure;
      view = viewsOf(parent, codecs);
      return build(item);
    }
  };
  const check = inputCheck(inherited, child);
  return (item, index) => {
    const what = `the input for item ${index}`;
    try {
      let values = isPlainObject(item) ? item : { [payloadKey]: item };
      if (input) values = admitObject(what, buildOrRepeat(item), child.limits).values;
      return check(what, { ...values, startItemIndex: index });
    } catch (failure) {
      if (!(failure instanceof StepFailure)) throw failure;
      throw new StepFailure(failure.code, failure.message, { ...failure.details, index });
    }
  };
}

/** The keys that the child of `runWorkflow` has of its own. */
export function childInput({ input }: ChildStep, parent: Layer, inherited: Layer, child: Program): Layer {
  const what = `the child's input`;
  const built = input && select('the input function', () => input(viewsOf(parent, child.limits.codecs)()));
  return inputCheck(inherited, child)(what, admitObject(what, built, child.limits).values);
}

export function inputCheck(
  inherited: Layer,
  { definition, limits }: Program,
): (what: string, own: State) => Layer {
  const schema = definition.input;
  const view = schema && viewsOf(inherited, limits.codecs);

  // What the schema leaves as it was stays shared, and so is not merged back into the parent.
  const changesBy = (what: string, output: unknown): State => {
    const entries = Object.entries(admitObject(what, output, limits).values);
    return Object.fromEntries(
      entries.filter(([key, value]) => !isDeepStrictEqual(value, valueAt(inherited.values, key))),
    );
  };

  return (what, given) => {
    let values = given;
    if (schema && view) {
      const whole = (): State => Object.assign(view(), copyOut(given, limits.codecs));
      const changes = checkAgainst(schema, what, whole, (output) => changesBy(what, output));
      if (changes instanceof Promise) throw asyncSchema(what, changes);
      values = { ...given, ...changes };
    }
    const own = adoptObject(what, values, limits);
    const mayBeTooLarge = inherited.sizeBytes + own.sizeBytes > limits.maxStateBytes;
    if (mayBeTooLarge) adoptObject(what, overlay(inherited, own).values, limits);
    return own;
  };
}

function asyncSchema(what: string, check: Promise<unknown>): StepFailure {
  check.catch(() => {});
  const advice = `Do the asynchronous part in the child's first step.`;
  return new StepFailure('invalid_input', `${what} needs a schema that answers at once. ${advice}`);
}
