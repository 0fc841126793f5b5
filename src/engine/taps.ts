import type { Position } from '../../machines/position.js';
import { WaitstateError } from '../contract/errors.js';
import { show } from '../contract/text.js';
import type { Setback } from '../rules/attempts.js';
import type { RunTrace } from '../rules/trace.js';
import type { Host } from './host.js';
import type { HandlerCall } from './reach.js';
import type { Run } from './run.js';

/** How an inspector, a tracer or a test follows an engine. It hears of things before they are on disk, and must not throw. */
export interface Tap {
  /** Called in the context of whoever dispatches. What it gives is the new run's `trace`. */
  dispatching?(): RunTrace | undefined;
  started?(run: Run): void;
  /** The record still holds the position that the run is leaving. */
  moving?(run: Run, to: Position): void;
  wrap?<Value>(run: Run, call: HandlerCall<Value>): HandlerCall<Value>;
  /** The run has left memory. */
  released?(run: Run): void;
  /** Only a test can report a crash. */
  stopped?(hasCrashed: boolean): void;
}

export type TapMaker = (host: Host) => Tap;

/** From what `waitstate/otel` gives the user, which is opaque, to what it does. */
export const tapMakers = new WeakMap<object, TapMaker>();

export const hosts = new WeakMap<object, Host>();

export function hostOf(engine: unknown, call: string): Host {
  const host = hosts.get(engine as object);
  if (host) return host;
  throw new WaitstateError('invalid_argument', `${call}: expected an open engine, but got ${show(engine)}.`);
}

/** Gives a function that removes it. The list is replaced, not changed, because it may be in use. */
export function addTap(host: Host, tap: Tap): () => void {
  host.taps = [...host.taps, tap];
  return () => {
    host.taps = host.taps.filter((other) => other !== tap);
  };
}

interface CallWatcher {
  /** Must call the handler, and give what it returns or throws. */
  around(handler: () => unknown): unknown;
  /** Also for a call that was stopped before its handler started. */
  ended(how: { readonly setback?: Setback; readonly stopReason?: string }): void;
}

export function watchCall<Value>(
  call: HandlerCall<Value>,
  { around, ended }: CallWatcher,
): HandlerCall<Value> {
  const { step, pass, role, attempt, options, code, state, branch } = call;
  return {
    ...{ step, pass, role, attempt, options, state, branch },
    code: {
      invoke: (context) => around(() => code.invoke(context)),
      admit: (returned) => code.admit(returned),
    },
    succeeded(value) {
      ended({});
      call.succeeded(value);
    },
    failed(setback) {
      ended({ setback });
      call.failed(setback);
    },
    stopped(stopReason) {
      ended({ stopReason });
      call.stopped?.(stopReason);
    },
  };
}
