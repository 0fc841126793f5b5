import { types } from 'node:util';
import { ambiguityOf, DURATION_HINT, toSignedMilliseconds } from '../../contract/duration.js';
import { WaitstateError } from '../../contract/errors.js';
import { flag, type OptionRule, object, readOptions, readValue, rule, text } from '../../contract/options.js';
import { childWorkflow } from '../../definition/built.js';
import type {
  ChildStep,
  Definition,
  GateStep,
  HandlerStep,
  SignalStep,
  WaitStep,
} from '../../definition/definition.js';
import { childStep } from '../../definition/steps/child.js';
import { gateStep } from '../../definition/steps/gate.js';
import { handlerStep } from '../../definition/steps/handler.js';
import { signalStep } from '../../definition/steps/signal.js';
import { waitStep } from '../../definition/steps/wait.js';
import type { Layer } from '../../state/layers.js';
import { isPlainObject } from '../../state/state.js';
import { admitPrompt } from '../gates.js';
import { checkWidth } from '../reading.js';
import type { Program } from '../registry.js';
import { millisecondsOf } from '../time.js';
import { admitObject } from '../values.js';
import type { CallMethod } from './calls.js';

/** A call's checked arguments. Each is read as the declared step of the same kind would be, into such a step. */
export type CallRequest = { readonly signal?: AbortSignal | undefined } & (
  | StepRequest
  | { readonly kind: 'delay'; readonly until: { readonly at: number } | { readonly afterMs: number } }
  | {
      readonly kind: 'start';
      readonly child: Definition | string;
      readonly inputs: readonly Layer[];
      readonly cancelWithParent: boolean;
    }
  | { readonly kind: 'child'; readonly step: ChildStep; readonly input: Layer }
  | { readonly kind: 'wait'; readonly step: WaitStep }
  | { readonly kind: 'signal'; readonly step: SignalStep }
  | { readonly kind: 'gate'; readonly step: GateStep; readonly prompt: unknown }
);

export class StepRequest {
  readonly kind = 'step';

  constructor(
    /** Its options, which the calls of a loop share. So it has no handler of its own. */
    readonly step: HandlerStep,
    readonly queueKey: string | undefined,
    readonly handler: (context: unknown) => unknown,
  ) {}
}

/** The key under which such a step would store what its call resolves to. */
export const RESULT_KEY = '_value';

interface Given {
  readonly program: Program;
  readonly name: string;
  readonly args: readonly unknown[];
  /** Opens every message. */
  readonly where: string;
}

const NO_HANDLER = (): void => {};

const anything: OptionRule<unknown> = { expected: 'anything', parse: (value) => value };
const abortSignal = rule<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal);
const array = rule<readonly unknown[]>('an array', Array.isArray);
const passing = <Name extends string>(...names: Name[]) =>
  Object.fromEntries(names.map((name) => [name, anything])) as Record<Name, typeof anything>;

const STEP = {
  ...passing('maxAttempts', 'backoff', 'timeout', 'queue', 'compensate', 'args'),
  queueKey: text,
};
const WAIT = { ...passing('timeout', 'onTimeout'), signal: abortSignal };
const CHILD = { ...WAIT, ...passing('select', 'cancelRemaining', 'cancelWithParent', 'compensate', 'args') };
const RUNS = {
  ...WAIT,
  ...passing('select', 'cancelRemaining', 'mode', 'ifMissing'),
  quorum: rule('a number', Number.isFinite),
};
const SIGNAL = { ...WAIT, ...passing('schema', 'match') };
const GATE = { ...WAIT, ...passing('schema'), prompt: anything };

const draftOf = ({ program }: Given): Definition => ({ ...program.definition, steps: [] });

const runs =
  (method: 'waitForWorkflow' | 'waitForWorkflows') =>
  (given: Given): CallRequest => {
    const [ids, options] = given.args;
    const { signal, ...rest } = readOptions(options, RUNS, given.where);
    const copy = Array.isArray(ids) ? [...ids] : isPlainObject(ids) ? { ...ids } : ids;
    const named = { ...rest, name: given.name, resultKey: RESULT_KEY };
    const step = waitStep(draftOf(given), method, () => copy, named);
    return { kind: 'wait', signal, step: { ...step, source: { from: 'call', given: copy } } };
  };

const gate =
  (method: 'waitForApproval' | 'waitForInput' | 'waitForDecision') =>
  (given: Given): CallRequest => {
    const { signal, prompt, ...rest } = readOptions(given.args[0], GATE, given.where);
    const step = gateStep(draftOf(given), method, { ...rest, name: given.name, resultKey: RESULT_KEY });
    return { kind: 'gate', signal, step, prompt: admitPrompt(prompt, given.program.limits) };
  };

const READERS: Record<CallMethod, (given: Given) => CallRequest> = {
  step(given) {
    const { queueKey, args: _args, ...rest } = readOptions(given.args[1], STEP, given.where);
    const options = { ...rest, queueKey: queueKey && (() => queueKey) };
    const step = handlerStep(draftOf(given), given.name, given.args[0], options);
    return new StepRequest({ ...step, handler: NO_HANDLER }, queueKey, step.handler as never);
  },
  delay({ args: [until, options], where }) {
    const { signal } = readOptions(options, { signal: abortSignal }, where);
    const at = types.isDate(until) ? millisecondsOf(until) : Number.NaN;
    if (!Number.isNaN(at)) return { kind: 'delay', signal, until: { at } };
    const duration = {
      expected: `a valid Date or ${DURATION_HINT}`,
      parse: toSignedMilliseconds,
      objection: ambiguityOf,
    };
    return { kind: 'delay', signal, until: { afterMs: readValue(until, duration, `${where}: the delay`) } };
  },
  startWorkflow: (given) => ({
    ...startOf(given),
    inputs: [inputOf(given.program, given.args[1], 'the input')],
  }),
  startWorkflows(given) {
    const list = readValue(given.args[1], array, `${given.where}: the inputs`);
    checkWidth('the list of inputs', list.length, given.program.limits);
    const inputs = Array.from(list, (input, index) =>
      inputOf(given.program, input, `the input for item ${index}`),
    );
    return { ...startOf(given), inputs };
  },
  runWorkflow(given) {
    const { signal, args: _args, ...rest } = readOptions(given.args[2], CHILD, given.where);
    const step = childStep(draftOf(given), given.args[0], {
      ...rest,
      name: given.name,
      resultKey: RESULT_KEY,
    });
    return { kind: 'child', signal, step, input: inputOf(given.program, given.args[1], 'the input') };
  },
  waitForWorkflow: runs('waitForWorkflow'),
  waitForWorkflows: runs('waitForWorkflows'),
  waitForSignal(given) {
    const { signal, ...rest } = readOptions(given.args[0], SIGNAL, given.where);
    const step = signalStep(draftOf(given), 'waitForSignal', given.name, {
      ...rest,
      name: given.name,
      resultKey: RESULT_KEY,
    });
    return { kind: 'signal', signal, step };
  },
  waitForApproval: gate('waitForApproval'),
  waitForInput: gate('waitForInput'),
  waitForDecision: gate('waitForDecision'),
};

/** Copies what the script could still change. Throws a `WaitstateError` or a `StepFailure`. */
export function readCall(method: CallMethod, given: Given): CallRequest {
  try {
    return READERS[method](given);
  } catch (error) {
    if (!(error instanceof WaitstateError) || error.code !== 'invalid_definition') throw error;
    throw new WaitstateError('invalid_argument', error.message);
  }
}

/** Of a step or a start, without checking it: a saved call is not read again. */
export function optionOf(method: CallMethod, args: readonly unknown[], name: 'args' | 'compensate'): unknown {
  const options =
    method === 'step'
      ? args[1]
      : method === 'runWorkflow' || method.startsWith('start')
        ? args[2]
        : undefined;
  return (object.parse(options) as Record<string, unknown> | undefined)?.[name];
}

function startOf({ args, where }: Given): Omit<Extract<CallRequest, { kind: 'start' }>, 'inputs'> {
  const { cancelWithParent = false } = readOptions(
    args[2],
    { cancelWithParent: flag, args: anything },
    where,
  );
  return { kind: 'start', child: readValue(args[0], childWorkflow, `${where}: the child`), cancelWithParent };
}

// The child's own limits are applied as it starts.
export function inputOf(program: Program, input: unknown, what: string): Layer {
  return admitObject(what, input, program.limits);
}

export function compensateOf({
  request,
}: {
  readonly request: CallRequest | undefined;
}): HandlerStep['compensate'] {
  return request?.kind === 'step' || request?.kind === 'child' ? request.step.compensate : undefined;
}
