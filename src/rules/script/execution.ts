import { type RunError, type RunErrorCode, WaitstateError } from '../../contract/errors.js';
import { show } from '../../contract/text.js';
import type { ScriptStep } from '../../definition/definition.js';
import { copyOut } from '../../state/copy.js';
import type { Layer } from '../../state/layers.js';
import type { View } from '../../state/views.js';
import { errorFor, placeOf, StepFailure } from '../failure.js';
import { isolated } from '../isolation.js';
import { LeanMap } from '../lean-map.js';
import type { Program } from '../registry.js';
import { admitObject, asRejection } from '../values.js';
import { type CallRequest, optionOf } from './arguments.js';
import { CallReader } from './call-reader.js';
import { type CallId, type CallMethod, callKey, describeCall, type Ending, type Signature } from './calls.js';
import { Call, handlerCall } from './made-call.js';
import { contain, errorsBehind, rejectAlone, type Unhandled } from './rejections.js';
import { signatureOf } from './signatures.js';

// A script that has made so many calls past its limit, without once yielding, never will.
const CALLS_PAST_LIMIT = 1000;
// A script that catches every error would otherwise go on for ever, once it is over.
const MAX_LATE_CALLS = 100;
const NOTHING = (): void => {};
const EXECUTION = Symbol('execution');
const NO_CALLS: Call[] = [];

const isWork = ({ method }: Call): boolean =>
  method === 'step' || method === 'runWorkflow' || method.startsWith('start');

function reject(call: Call, error: unknown): void {
  call.promise.markHandled();
  call.reject(error);
}

interface Failure {
  readonly place?: number;
  readonly error: RunError;
  readonly isOwed?: boolean;
}

export type ScriptEnding =
  | { readonly patch: Layer }
  | { readonly failure: StepFailure | RunError; readonly blamed: readonly number[] };

export interface ScriptHost {
  readonly id: string;
  readonly program: Program;
  readonly step: ScriptStep;
  readonly view: View;
  /** Calls back in a later turn, and ahead of what is deferred after it. */
  readonly defer: (turn: () => void) => void;
  isSaved(key: string): boolean;
  /** `after` is the place of the last outcome that the script has been given. */
  isPatched(name: string, after: number): boolean;
  /** The script has made a call, or has ended. */
  changed(): void;
  /** A call came from the script after it had been dropped. */
  missed(key: string): void;
}

/** One pass of a script's code from its top. It only gathers the calls, and settles them when it is told to. */
export class Execution {
  #ending: ScriptEnding | undefined;
  #made: Call[] = NO_CALLS;
  #callCount = 0;
  #lateCount = 0;
  #lastPlace = -1;
  #state: 'running' | 'dropped' | 'stopped' | 'aborted' | 'ended' = 'running';
  #controller: AbortController | undefined;
  #isAborted = false;
  readonly #occurrences = new LeanMap<string, number>();
  readonly #reader: CallReader;
  #failures: WeakMap<object, Failure> | undefined;
  #lastFailure: number | undefined;
  /** Steps and starts that have not succeeded. Each had better be awaited by the end, as had those that are open. */
  readonly #failedWork: Call[] = [];
  readonly #open = new LeanMap<Call, Call>();
  readonly #unhandled: Unhandled = new Map();

  constructor(private readonly host: ScriptHost) {
    this.#reader = CallReader.of(host.program);
  }

  /** Read it a turn after the script has ended: only then has Node told which rejections were handled. */
  get ending(): ScriptEnding | undefined {
    return this.#ending === undefined || 'failure' in this.#ending
      ? this.#ending
      : (this.#lostFailure() ?? this.#ending);
  }

  #lostFailure(): ScriptEnding | undefined {
    const isOwed = (error: unknown): boolean => this.#failures?.get(error as object)?.isOwed === true;
    const lost = [...this.#unhandled.values()].find(isOwed);
    return lost === undefined ? undefined : this.#failureBy(lost);
  }

  hasMade({ name, occurrence }: CallId): boolean {
    return (this.#occurrences.get(name) ?? 0) >= occurrence;
  }

  get newCalls(): readonly Call[] {
    return this.#made;
  }

  get openCount(): number {
    return this.#open.size;
  }

  get hasNewCalls(): boolean {
    return this.#made.length > 0;
  }

  start(): void {
    const { step, view } = this.host;
    const run = this.#runObject();
    isolated(async () => step.script(view(), run)).then(
      (returned) => this.#returned(returned),
      (thrown) => this.#end(this.#failureBy(thrown)),
    );
  }

  takeCalls(): Call[] {
    const made = this.#made;
    this.#made = NO_CALLS;
    return made;
  }

  settle(call: Call, place: number, ending: Ending): void {
    this.#lastPlace = place;
    this.#open.delete(call);
    try {
      if ('value' in ending) call.resolve(copyOut(ending.value, this.host.program.limits.codecs));
      else this.#fail(call, place, ending);
    } catch (thrown) {
      this.#reject(call, thrown as Error);
    }
  }

  #fail(call: Call, place: number, ending: Exclude<Ending, { value: unknown }>): void {
    const { id, program } = this.host;
    let rejection: object;
    if (isWork(call)) this.#failedWork.push(call);
    if ('error' in ending) {
      rejection = errorFor(id, copyOut(ending.error, program.limits.codecs.lenient), this.#where(call));
      this.#lastFailure = place;
      this.#noteFailure(rejection, { place, error: ending.error, isOwed: isWork(call) });
    } else
      rejection = new WaitstateError('aborted', `${this.#where(call)}: its signal was aborted.`, {
        id,
        call: call.name,
      });
    this.#reject(call, rejection);
  }

  #reject(call: Call, rejection: object): void {
    rejectAlone(contain(rejection, this.#unhandled), this.host.defer, () => reject(call, rejection));
  }

  /** It leaves memory. Nothing is thrown into it, and its calls never settle. */
  drop(): void {
    if (this.#state === 'running') this.#state = 'dropped';
  }

  /** The replay has served its purpose, and the run goes on. Its calls never settle. */
  stop(): void {
    if (this.#state !== 'ended') this.#state = 'stopped';
  }

  /** Its run has left the script. Its open calls reject, so that it lets go of what it holds in the process. */
  abort(): void {
    if (this.#state !== 'ended') this.#state = 'aborted';
    this.#isAborted = true;
    if (this.#controller) this.#signal();
    const open = this.#open
      .values()
      .map((call) => [call, contain(this.#abortError(call.name), this.#unhandled)] as const);
    if (open[0])
      rejectAlone(open[0][1], setImmediate, () => {
        for (const [call, error] of open) reject(call, error);
      });
    this.#open.clear();
  }

  /** Made when first needed: most scripts never look at it. */
  #signal(): AbortSignal {
    this.#controller ??= new AbortController();
    const { signal } = this.#controller;
    if (this.#isAborted && !signal.aborted)
      this.#controller.abort(new DOMException('The script is over.', 'AbortError'));
    return signal;
  }

  /** Shared, since a getter of its own would make each `run` a hash table. */
  static readonly #SIGNAL = {
    enumerable: true,
    get(this: { [EXECUTION]: Execution }): AbortSignal {
      return this[EXECUTION].#signal();
    },
  };

  #runObject(): object {
    const caller =
      (method: CallMethod) =>
      (name: unknown, ...args: unknown[]): Promise<unknown> =>
        this.#call(method, name, args);
    const run = {
      id: this.host.id,
      step: caller('step'),
      delay: caller('delay'),
      startWorkflow: caller('startWorkflow'),
      startWorkflows: caller('startWorkflows'),
      runWorkflow: caller('runWorkflow'),
      waitForWorkflow: caller('waitForWorkflow'),
      waitForWorkflows: caller('waitForWorkflows'),
      waitForSignal: caller('waitForSignal'),
      waitForApproval: caller('waitForApproval'),
      waitForInput: caller('waitForInput'),
      waitForDecision: caller('waitForDecision'),
      patched: (name: unknown): Promise<unknown> => this.#patched(name),
    } satisfies Record<CallMethod | 'id' | 'patched', unknown>;
    Object.defineProperty(run, EXECUTION, { value: this });
    return Object.defineProperty(run, 'signal', Execution.#SIGNAL);
  }

  #patched(name: unknown): Promise<unknown> {
    const problem = this.#problemWith('patched', name);
    if (problem !== undefined) return this.#refuse(new WaitstateError('invalid_argument', problem), name);
    if (this.#state === 'dropped') this.host.missed('');
    if (this.#state !== 'running') return this.#lateCall(name as string);
    return Promise.resolve(this.host.isPatched((name as string).toWellFormed(), this.#lastPlace));
  }

  #call(method: CallMethod, givenName: unknown, args: readonly unknown[]): Promise<unknown> {
    const { program, isSaved } = this.host;
    // Refused calls count too, or a loop that catches their errors would hold the event loop for good.
    if (++this.#callCount > program.limits.maxCalls) return this.#pastLimit(givenName);
    const problem = this.#problemWith(method, givenName);
    if (problem !== undefined)
      return this.#refuse(new WaitstateError('invalid_argument', problem), givenName);
    const name = (givenName as string).toWellFormed();
    const occurrence = (this.#occurrences.get(name) ?? 0) + 1;
    this.#occurrences.set(name, occurrence);
    const key = callKey({ name, occurrence });
    if (this.#state === 'dropped') this.host.missed(key);
    if (this.#state !== 'running') return this.#lateCall(name);

    let request: CallRequest | undefined;
    let signature: Signature | undefined;
    try {
      if (!isSaved(key) || optionOf(method, args, 'compensate'))
        request =
          this.#reader.recall(method, name, args) ??
          this.#reader.read(method, name, args, this.#where({ name, occurrence }));
    } catch (error) {
      return this.#refuse(asRejection(this.#where({ name, occurrence }), error), name);
    }
    try {
      signature = signatureOf(method, args, request, program.limits);
    } catch (error) {
      // Anything else that is wrong with its arguments, the call itself reports, unless it is saved.
      if (!isSaved(key) && !method.startsWith('wait'))
        return this.#refuse(asRejection(this.#where({ name, occurrence }), error), name);
    }
    const call = new Call(name, occurrence, key, method, this.#lastPlace, request, signature);
    this.#open.set(call, call);
    if (this.#made.length > 0) this.#made.push(call);
    else {
      this.#made = [call];
      this.host.changed();
    }
    return call.promise;
  }

  #problemWith(method: string, name: unknown): string | undefined {
    const outer = handlerCall.getStore();
    if (typeof name === 'string' && outer === undefined) return undefined;
    const call = `${this.#where()}: run.${method}(${show(name)})`;
    if (typeof name !== 'string' || outer === undefined)
      return `${call} needs a name, as its first argument.`;
    outer.nested = `${call} came from within the handler of ${describeCall(outer)}. Make it from the script itself.`;
    return outer.nested;
  }

  /** A turn later, so that a loop which catches the error does not hold the event loop. */
  #lateCall(name: string): Promise<never> {
    const isOver = this.#state === 'aborted' || this.#state === 'ended';
    if (!isOver || ++this.#lateCount > MAX_LATE_CALLS) return new Promise(NOTHING);
    const problem = `${this.#where()}: call ${show(name)} came after the script had ended. Await it within the script.`;
    const error =
      this.#state === 'ended' ? new WaitstateError('invalid_argument', problem) : this.#abortError(name);
    return new Promise((_, reject) =>
      rejectAlone(contain(error, this.#unhandled), setImmediate, () => reject(error)),
    );
  }

  #abortError(call: string): WaitstateError {
    const { id } = this.host;
    return new WaitstateError(
      'aborted',
      `${this.#where()}: call ${show(call)} was aborted, since the script is over.`,
      { id, call },
    );
  }

  /** If the script lets it escape, the run fails with the same code. It is never an unhandled rejection. */
  #refuse(refusal: unknown, name: unknown): Promise<never> {
    if (refusal instanceof WaitstateError) {
      const { code, message, path } = refusal;
      const named = { ...(typeof name === 'string' && { call: name.toWellFormed() }), ...(path && { path }) };
      this.#noteFailure(contain(refusal, this.#unhandled), {
        isOwed: true,
        error: { code: code as RunErrorCode, message, step: this.host.step.name, ...named },
      });
    }
    const promise = Promise.reject(refusal);
    promise.catch(NOTHING);
    return promise;
  }

  #pastLimit(name: unknown): Promise<never> {
    const { maxCalls } = this.host.program.limits;
    const problem = `call ${show(name)} is past maxCalls (${maxCalls}) in one visit to the script.`;
    const advice = 'Go on in a loop of the workflow, or raise the limit.';
    const details = typeof name === 'string' ? { call: name.toWellFormed() } : {};
    this.#end(
      { failure: new StepFailure('limit_exceeded', `${problem} ${advice}`, details), blamed: [] },
      'stopped',
    );
    if (this.#callCount > maxCalls + CALLS_PAST_LIMIT) throw new WaitstateError('limit_exceeded', problem);
    return new Promise(NOTHING);
  }

  #returned(returned: unknown): void {
    const forgotten = [...this.#failedWork, ...this.#open.values()].find(
      (call) => isWork(call) && !call.promise.isAwaited,
    );
    try {
      if (forgotten) {
        const problem = `the script ended without awaiting ${describeCall(forgotten)}, which has not succeeded.`;
        throw new StepFailure('invalid_argument', `${problem} Is an \`await\` missing?`, {
          call: forgotten.name,
        });
      }
      this.#end({ patch: admitObject(`the script's result`, returned, this.host.program.limits) });
    } catch (failure) {
      this.#end({ failure: failure as StepFailure, blamed: [] });
    }
  }

  /** The failed calls that an error leads to are to blame for it. */
  #failureBy(thrown: unknown): ScriptEnding {
    const blamed = [...errorsBehind(thrown)].flatMap(
      (error) => this.#failures?.get(error as object)?.place ?? [],
    );
    return {
      failure: this.#failures?.get(thrown as object)?.error ?? StepFailure.fromThrown(thrown),
      blamed: blamed.length > 0 || this.#lastFailure === undefined ? blamed : [this.#lastFailure],
    };
  }

  #end(ending: ScriptEnding, state: 'ended' | 'stopped' = 'ended'): void {
    if (this.#state === 'dropped') this.host.missed('');
    if (this.#state !== 'running') return;
    this.#state = state;
    this.#ending = ending;
    this.host.changed();
  }

  #noteFailure(error: object, failure: Failure): void {
    this.#failures = (this.#failures ?? new WeakMap<object, Failure>()).set(error, failure);
  }

  #where(call?: CallId): string {
    const { program, step } = this.host;
    return placeOf(program.definition.name, step.name, call && describeCall(call));
  }
}
