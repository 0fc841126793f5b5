import { AsyncLocalStorage } from 'node:async_hooks';
import type { CallRequest } from './arguments.js';
import type { CallId, CallMethod, Lineage, Signature } from './calls.js';

export const handlerCall = new AsyncLocalStorage<Call>();

/** Marks a step's handler, so that a call from within it can be refused. */
export function withinCall<Result>(call: Call, handler: () => Result): Result {
  return handlerCall.run(call, handler);
}

/** Knows whether anyone has awaited it. What is chained to it is an ordinary promise. */
export class CallPromise extends Promise<unknown> {
  static override readonly [Symbol.species] = Promise;
  isAwaited = false;

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then: Promise<unknown>['then'] = (onValue, onError) => {
    this.isAwaited = true;
    return super.then(onValue, onError);
  };
}

/** A call that the script has made, and has yet to hear the end of. */
export interface Call extends CallId {
  readonly key: string;
  readonly method: CallMethod;
  /** The place of the last outcome that the script had been given. */
  readonly after: number;
  /** Undefined for a saved call, unless it has an undo. */
  readonly request: CallRequest | undefined;
  readonly signature: Signature | undefined;
  /** Set by its replay. */
  lineage: Lineage | undefined;
  readonly promise: CallPromise;
  /** The refusal of a call that came from within its handler. */
  nested?: string;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}
