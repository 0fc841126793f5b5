import { WaitstateError } from '../contract/errors.js';
import { quote, show } from '../contract/text.js';
import { admit, adopt, EMPTY_LAYER, type Layer } from '../state/layers.js';
import { Refusal, type ValueLimits } from '../state/measure.js';
import { isPlainObject, type State } from '../state/state.js';
import { StepFailure } from './failure.js';
import { describeThrown, isInstance } from './thrown.js';

/** Takes in an object that user code returned. `what` names it for the message. */
export function admitObject(what: string, value: unknown, limits: ValueLimits): Layer {
  if (value === undefined || value === null) return EMPTY_LAYER;
  try {
    if (isPlainObject(value)) return admit(value, limits);
  } catch (thrown) {
    throw refusal(what, thrown);
  }
  throw new StepFailure('invalid_value', `${what} must be a plain object or nothing, but is ${show(value)}.`);
}

/** Checks values that the engine put together from state. */
export function adoptObject(what: string, values: State, limits: ValueLimits): Layer {
  try {
    return adopt(values, limits);
  } catch (thrown) {
    throw refusal(what, thrown);
  }
}

export function admitInput(workflow: string, input: unknown, limits: ValueLimits): Layer {
  try {
    return admitObject('the input', input, limits);
  } catch (failure) {
    throw asRejection(`Workflow ${quote(workflow)}`, failure);
  }
}

/** Takes in the data of a signal or an answer. */
export function admitData(where: string, data: unknown, limits: ValueLimits): unknown {
  try {
    return admitObject('the data', { data }, limits).values.data;
  } catch (failure) {
    throw asRejection(where, failure);
  }
}

/** Turns what would fail a step into what refuses a call. Anything else is given back as it is. */
export function asRejection(where: string, thrown: unknown): unknown {
  if (!(thrown instanceof StepFailure)) return thrown;
  return new WaitstateError(thrown.code, `${where}: ${thrown.message}`, { path: thrown.details.path });
}

export function refusal(what: string, thrown: unknown): StepFailure {
  if (!isInstance(thrown, Refusal)) {
    return new StepFailure('invalid_value', `${what} could not be read: ${describeThrown(thrown).message}`);
  }
  return new StepFailure(thrown.code, `${what} ${thrown.message}`, thrown.path ? { path: thrown.path } : {});
}
