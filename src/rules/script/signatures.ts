import { definitionOf } from '../../definition/built.js';
import { fingerprint } from '../../state/fingerprint.js';
import type { ValueLimits } from '../../state/measure.js';
import { admitObject } from '../values.js';
import { type CallRequest, optionOf } from './arguments.js';
import type { BegunCall, CallMethod, Signature } from './calls.js';

type Signed = Pick<BegunCall, 'method' | 'signature'>;

/** `given` follows the call's name. Throws a `StepFailure` for a value that state cannot hold. */
export function signatureOf(
  method: CallMethod,
  given: readonly unknown[],
  request: CallRequest | undefined,
  limits: ValueLimits,
): Signature | undefined {
  if (method === 'step' && given[1] === undefined) return undefined;
  const [first, second] = given;
  const digestOf = (what: string, value: unknown): string =>
    fingerprint(admitObject(what, { value }, limits).values.value);
  if (method === 'waitForWorkflow' || method === 'waitForWorkflows')
    return { ids: digestOf('the ids', first) };
  const option = optionOf(method, given, 'args');
  const args = option === undefined ? undefined : { args: digestOf('option "args"', option) };
  if (method !== 'runWorkflow' && !method.startsWith('start')) return args;
  const inputs =
    request?.kind === 'start'
      ? request.inputs
      : request?.kind === 'child'
        ? [request.input]
        : Array.from(method === 'startWorkflows' ? (second as unknown[]) : [second], (input) =>
            admitObject('the input', input, limits),
          );
  return {
    child: definitionOf(first)?.name ?? String(first),
    inputs: inputs.map(({ values }) => fingerprint(values)),
    ...args,
  };
}

/** Equal for two calls of one name that are known to be the same work. */
export function workOf({ signature }: Pick<BegunCall, 'signature'>): string | undefined {
  const { child, inputs, args, ids } = signature ?? {};
  return inputs ? `${args} ${inputs.length === 1 ? inputs[0] : fingerprint(inputs)} ${child}` : (args ?? ids);
}

export interface Difference {
  /** Follows "has changed" and the call. */
  readonly text: string;
  /** It counts only under a name that is used more than once. Otherwise an input may hold the time, say. */
  readonly isForRepeats?: true;
}

export function differenceOf(saved: Signed, made: Signed): Difference | undefined {
  if (saved.method !== made.method)
    return {
      text: `from run.${saved.method}() to run.${made.method}(). Give the new call a name of its own`,
    };
  const { signature: was } = saved;
  const { signature: is } = made;
  if (was === undefined || is === undefined) return undefined;
  const advice = 'Bring the old code back, or rerun from that call with the option "interrupt"';
  if (was.child !== is.child)
    return { text: `to start ${JSON.stringify(is.child)}, not ${JSON.stringify(was.child)}. ${advice}` };
  if (was.isLoose) return undefined;
  if (was.args !== undefined && is.args !== undefined)
    return was.args === is.args ? undefined : { text: `to have other "args". ${advice}` };
  if (was.args !== undefined || is.args !== undefined || workOf(saved) === workOf(made)) return undefined;
  return {
    text: `to ${is.inputs ? 'give another input' : 'wait for other runs'}. ${advice}`,
    isForRepeats: true,
  };
}
