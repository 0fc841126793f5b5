import { readProperty } from '../thrown.js';

const MAX_CAUSES = 1000;

/** The promises that have rejected because of a script's calls, and that nothing has handled yet, with those calls' errors. */
export type Unhandled = Map<Promise<unknown>, unknown>;

const owners = new WeakMap<object, Unhandled>();
const kept = new WeakMap<object, Unhandled>();
const ownEmitters = new WeakSet<object>();
/** The error that has been given to a script in this turn of the event loop, in which nothing else has run. */
let travelling: object | undefined;

/** An error, and all that it leads to by `cause` and `errors`. */
export function errorsBehind(thrown: unknown): Set<unknown> {
  const errors = new Set([thrown]);
  for (const error of errors) {
    const others = readProperty(error, 'errors');
    if (errors.size > MAX_CAUSES) break;
    for (const next of [readProperty(error, 'cause'), ...(Array.isArray(others) ? others : [])])
      errors.add(next);
  }
  return errors;
}

/**
 * Keeps a call's error from ending the process, whichever promise it reaches. Nothing but Node knows that a promise is
 * unhandled, and a listener for that would change what happens to every other rejection. So the event is intercepted.
 */
export function contain<Rejection extends object>(error: Rejection, unhandled: Unhandled): Rejection {
  owners.set(error, unhandled);
  if (ownEmitters.has(process.emit)) return error;
  const { emit } = process;
  process.emit = function (this: unknown, ...event: [string, unknown, unknown]): boolean {
    return intercept(...event) || Reflect.apply(emit, this, event);
  } as typeof process.emit;
  ownEmitters.add(process.emit);
  return error;
}

/** Rejects in a turn of its own, so that what else rejects in that turn is known to come of it, even as a new error. */
export function rejectAlone(error: object, defer: (turn: () => void) => void, reject: () => void): void {
  const end = (): void => {
    if (travelling === error) travelling = undefined;
  };
  defer(() => {
    travelling = error;
    // In case the engine's own turns have stopped.
    setImmediate(end);
    reject();
  });
  defer(end);
}

function intercept(type: string, first: unknown, second: unknown): boolean {
  if (type === 'rejectionHandled')
    return kept.get(first as object)?.delete(first as Promise<unknown>) ?? false;
  if (type !== 'unhandledRejection') return false;
  for (const error of [...errorsBehind(first), travelling]) {
    const unhandled = owners.get(error as object);
    if (unhandled === undefined) continue;
    kept.set(second as object, unhandled.set(second as Promise<unknown>, error));
    return true;
  }
  return false;
}
