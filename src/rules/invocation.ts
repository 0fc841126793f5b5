import { setImmediate } from 'node:timers/promises';
import { inspect } from 'node:util';
import { WaitstateError } from '../contract/errors.js';
import type { HandlerContext, ItemContext } from '../definition/definition.js';
import { type LateEnding, type Setback, setbackFrom, timedOut } from './attempts.js';
import { StepFailure } from './failure.js';
import type { HandlerCode } from './handlers.js';
import { type HandlerIdentity, idempotencyKey, visitId } from './identity.js';
import { isolated } from './isolation.js';

interface RunIdentity {
  readonly id: string;
  readonly nonce: string;
}

export interface Clock {
  now(): number;
  elapsed(): number;
  /** Goes by a clock that never jumps. Gives a function that cancels. */
  after(delayMs: number, callback: () => void): () => void;
}

export type AttemptResult<Value> = { readonly value: Value } | { readonly setback: Setback };

/** Its signal and key each cost more than the rest of a step, so they are getters. */
class Context implements HandlerContext {
  readonly id: string;
  readonly step: string;
  readonly attempt: number;
  readonly emit: HandlerContext['emit'];
  declare readonly index?: number;
  readonly #invocation: Invocation<unknown>;
  readonly #nonce: string;
  readonly #identity: HandlerIdentity;

  constructor(invocation: Invocation<unknown>, { id, nonce }: RunIdentity, identity: HandlerIdentity) {
    this.id = id;
    this.step = identity.step;
    this.attempt = identity.attempt;
    this.emit = (data) => invocation.emit(data);
    this.#invocation = invocation;
    this.#nonce = nonce;
    this.#identity = identity;
    if (identity.call === undefined && typeof identity.role === 'number') this.index = identity.role;
  }

  get signal(): AbortSignal {
    return this.#invocation.controller.signal;
  }

  get idempotencyKey(): string {
    const { step, alias = step, pass, role } = this.#identity;
    return idempotencyKey(visitId(this.#nonce, alias, pass), role);
  }

  /** `console.log` would look past its proxy. */
  [inspect.custom](): object {
    return { ...this };
  }
}

/** To survive a spread the getters have to be the context's own, which is slow too. So that waits until someone lists them. */
const AS_OWN: ProxyHandler<Context> = {
  get: (context, key) => context[key as keyof Context],
  ownKeys: (context) => Reflect.ownKeys(withOwnGetters(context)),
  getOwnPropertyDescriptor: (context, key) => Reflect.getOwnPropertyDescriptor(withOwnGetters(context), key),
  preventExtensions: (context) => Reflect.preventExtensions(withOwnGetters(context)),
};

function withOwnGetters(context: Context): Context {
  for (const key of ['signal', 'idempotencyKey'])
    if (!Object.hasOwn(context, key))
      Object.defineProperty(context, key, {
        enumerable: true,
        get: () => Reflect.get(Context.prototype, key, context),
      });
  return context;
}

/** The one way to call a handler. It ends once, whatever the handler returns or throws, unless it is dropped. */
export abstract class Invocation<Value> {
  /** Undefined until its handler is called. */
  startedAt: number | undefined = undefined;
  hasEnded = false;
  #controller: AbortController | undefined;
  #cancelTimeout: (() => void) | undefined;
  #timesOutAt = Infinity;
  /** How the handler itself ended, which a timeout or a drop does not decide, and who is waiting to hear. */
  #hasSettled = false;
  #actual: LateEnding;
  #onActual: ((ending: LateEnding) => void) | undefined;

  constructor(
    private readonly owner: RunIdentity,
    private readonly identity: HandlerIdentity,
    private readonly clock: Clock,
  ) {}

  /** Made when first needed: most handlers never look at their signal. */
  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  protected abstract ended(ending: AttemptResult<Value>): void;

  /** Throws a `StepFailure` for a chunk that it refuses. */
  protected abstract append(data: unknown): Promise<void>;

  /** A refused chunk fails the handler at once, since nobody need be awaiting it. */
  emit(data: unknown): Promise<void> {
    // A turn later, or a dropped handler that emits in a loop would hold the event loop for ever.
    if (this.hasEnded) return setImmediate();
    try {
      return this.append(data);
    } catch (thrown) {
      const failure = thrown instanceof StepFailure ? thrown : StepFailure.fromThrown(thrown);
      const { code, message, details } = failure;
      const error = new WaitstateError(code, `emit: ${message}`, { id: this.owner.id, path: details.path });
      this.#end({ setback: { failure, isRetryable: false, mayHaveActed: true } });
      this.controller.abort(error);
      const refusal = Promise.reject(error);
      refusal.catch(() => {});
      return refusal;
    }
  }

  /** It still reports how the handler ends. */
  abort(reason: string, name = 'AbortError'): void {
    if (this.hasEnded) return;
    this.controller.abort(new DOMException(reason, name));
  }

  /** Aborts it, and ignores how the handler ends. */
  drop(reason: string): void {
    this.abort(reason);
    this.hasEnded = true;
    this.#cancelTimeout?.();
  }

  /** For a handler that has begun, and for one caller. */
  late(): NonNullable<Setback['late']> {
    const ending = new Promise<LateEnding>((resolve) => {
      if (this.#hasSettled) resolve(this.#actual);
      else this.#onActual = resolve;
    });
    return { ending, timesOutAt: this.#timesOutAt };
  }

  /** Nobody will ask how it ended. It may have grown old, and would keep that alive when dead. */
  forgetEnding(): void {
    this.#actual = undefined;
  }

  invoke(code: HandlerCode<Value>, timeoutMs: number | undefined): void {
    this.startedAt = this.clock.now();
    this.#timesOutAt = this.startedAt + (timeoutMs ?? Infinity);
    const calledAt = timeoutMs === undefined ? 0 : this.clock.elapsed();
    let returned: unknown;
    try {
      returned = isolated(() =>
        code.invoke(new Proxy(new Context(this, this.owner, this.identity), AS_OWN) as Context & ItemContext),
      );
      if (typeof (returned as PromiseLike<unknown> | undefined)?.then === 'function') {
        this.#await(code, returned, timeoutMs, calledAt);
        return;
      }
    } catch (thrown) {
      this.threw(thrown);
      return;
    }
    this.#returned(code, returned);
  }

  /** No timer could have interrupted the handler so far, but the time that it took counts. */
  #await(code: HandlerCode<Value>, returned: unknown, timeoutMs: number | undefined, calledAt: number): void {
    if (timeoutMs !== undefined && !this.hasEnded) {
      const leftMs = Math.max(0, calledAt + timeoutMs - this.clock.elapsed());
      this.#cancelTimeout = this.clock.after(leftMs, () => this.#timeOut(timeoutMs));
    }
    Promise.resolve(returned).then(
      (value) => this.#returned(code, value),
      (thrown) => this.threw(thrown),
    );
  }

  protected threw(thrown: unknown): void {
    this.#settle(undefined);
    if (!this.hasEnded) this.#end({ setback: setbackFrom(thrown, this.clock.now()) });
  }

  #returned(code: HandlerCode<Value>, returned: unknown): void {
    let ending: { value: Value } | { refusal: StepFailure };
    try {
      ending = { value: code.admit(returned) };
    } catch (failure) {
      ending = { refusal: failure as StepFailure };
    }
    this.#settle(ending);
    this.#end(
      'value' in ending
        ? ending
        : { setback: { failure: ending.refusal, isRetryable: false, mayHaveActed: true } },
    );
  }

  #settle(ending: LateEnding): void {
    this.#hasSettled = true;
    this.#actual = ending;
    this.#onActual?.(ending);
  }

  #timeOut(timeoutMs: number): void {
    this.abort(`The handler did not finish within ${timeoutMs} ms.`, 'TimeoutError');
    this.#end({ setback: timedOut(timeoutMs) });
  }

  #end(ending: AttemptResult<Value>): void {
    // User code that ran on the way here, such as an abort listener, may have had a chunk refused.
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.#cancelTimeout?.();
    this.ended(ending);
  }
}
