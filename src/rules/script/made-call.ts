import { AsyncLocalStorage } from 'node:async_hooks';
import type { CallRequest } from './arguments.js';
import type { CallId, CallMethod, Lineage, Signature } from './calls.js';

/** Marks a step's handler, so that a call from within it can be refused. */
export const handlerCall = new AsyncLocalStorage<Call>();

/** Knows whether anyone has awaited it. What is chained to it is an ordinary promise. */
export class CallPromise extends Promise<unknown> {
  isAwaited = false;

  // `await`, `then` and `Promise.all` each ask for it. A `then` of its own would slow down every promise in the process.
  static {
    Object.defineProperty(CallPromise.prototype, 'constructor', {
      get(this: CallPromise) {
        this.isAwaited = true;
        return Promise;
      },
    });
  }

  /** So that it is no unhandled rejection if nobody awaits it. */
  markHandled(): void {
    const { isAwaited } = this;
    this.catch(() => {});
    this.isAwaited = isAwaited;
  }
}

/** A call that the script has made, and has yet to hear the end of. */
export class Call implements CallId {
  /** Set by its replay. */
  lineage: Lineage | undefined = undefined;
  /** The refusal of a call that came from within its handler. */
  nested: string | undefined = undefined;
  resolve!: (value: unknown) => void;
  reject!: (error: unknown) => void;
  readonly promise: CallPromise;

  constructor(
    readonly name: string,
    readonly occurrence: number,
    readonly key: string,
    readonly method: CallMethod,
    /** The place of the last outcome that the script had been given. */
    readonly after: number,
    /** Undefined for a saved call, unless it has an undo. */
    readonly request: CallRequest | undefined,
    readonly signature: Signature | undefined,
  ) {
    this.promise = new CallPromise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
  }
}
