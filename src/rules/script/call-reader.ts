import { areIdentical } from '../../state/identical.js';
import { EMPTY_LAYER } from '../../state/layers.js';
import { isPlainObject, type State } from '../../state/state.js';
import type { Program } from '../registry.js';
import { type CallRequest, inputOf, readCall, StepRequest } from './arguments.js';
import type { CallMethod } from './calls.js';

const MAX_KNOWN = 64;

/** For the calls whose other arguments are quick to read: where their options stand. */
const OPTIONS_AT: Partial<Record<CallMethod, number>> = {
  step: 1,
  runWorkflow: 2,
  waitForSignal: 0,
  waitForApproval: 0,
  waitForInput: 0,
  waitForDecision: 0,
};

interface Known {
  readonly method: CallMethod;
  readonly child: unknown;
  readonly options: State | undefined;
  /** With neither a handler nor an input. */
  readonly request: CallRequest;
}

const readers = new WeakMap<Program, CallReader>();

/** A workflow's runs make the same few calls again and again, which mostly differ only in their handlers and inputs. */
export class CallReader {
  readonly #byName = new Map<string, Known>();

  private constructor(private readonly program: Program) {}

  static of(program: Program): CallReader {
    const reader = readers.get(program) ?? new CallReader(program);
    readers.set(program, reader);
    return reader;
  }

  /** Undefined unless it has read one with the same options. */
  recall(method: CallMethod, name: string, args: readonly unknown[]): CallRequest | undefined {
    const known = this.#byName.get(name);
    const options = args[OPTIONS_AT[method] as number];
    if (known?.method !== method || !arePlain(options) || !areIdentical(known.options, options))
      return undefined;
    const { request } = known;
    const [first, second] = args;
    if (request.kind === 'step')
      return typeof first === 'function'
        ? new StepRequest(request.step, request.queueKey, first as never)
        : undefined;
    if (request.kind !== 'child') return request;
    if (first !== known.child) return undefined;
    return {
      kind: 'child',
      signal: undefined,
      step: request.step,
      input: inputOf(this.program, second, 'the input'),
    };
  }

  /** `where` opens every message. */
  read(method: CallMethod, name: string, args: readonly unknown[], where: string): CallRequest {
    const request = readCall(method, { program: this.program, name, args, where });
    const place = OPTIONS_AT[method];
    const options = args[place as number];
    if (place === undefined || !arePlain(options)) return request;
    if (this.#byName.size >= MAX_KNOWN) this.#byName.clear();
    const child = request.kind === 'child' ? args[0] : undefined;
    this.#byName.set(name, { method, child, options: options && { ...options }, request: bare(request) });
    return request;
  }
}

/** They hold nothing of the script's that could change, or keep its data in memory. */
function arePlain(options: unknown): options is State | undefined {
  if (options === undefined) return true;
  return (
    isPlainObject(options) &&
    !('args' in options || 'prompt' in options) &&
    Object.values(options).every(isScalar)
  );
}

const isScalar = (value: unknown): boolean =>
  typeof value === 'number' || typeof value === 'string' || typeof value === 'boolean';

function bare(request: CallRequest): CallRequest {
  if (request.kind === 'step')
    return new StepRequest(request.step, request.queueKey, request.step.handler as never);
  return request.kind === 'child' ? { ...request, input: EMPTY_LAYER } : request;
}
