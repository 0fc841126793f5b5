import { sharedByCopies } from '../contract/copies.js';
import { WaitstateError } from '../contract/errors.js';
import { show } from '../contract/text.js';
import type { Registry } from '../rules/registry.js';
import type { Store } from '../store/store.js';
import type { Environment } from './environment.js';
import type { Commits } from './runs/commits.js';
import type { Supervisor } from './runs/supervisor.js';
import type { Tap, Taps } from './runs/taps.js';
import type { WorkingSet } from './runs/working-set.js';
import type { Scheduler } from './scheduler.js';

/** What the inspector, the tracer and the test engine may reach of an engine. */
export interface Internals {
  readonly environment: Environment;
  readonly store: Store;
  readonly registry: Registry;
  readonly runs: WorkingSet;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly supervisor: Supervisor;
  readonly taps: Taps;
}

export type TapMaker = (engine: Internals) => Tap;

/** From what `waitstate/otel` gives the user, which is opaque, to what it does. */
export const tapMakers = sharedByCopies('tapMakers', () => new WeakMap<object, TapMaker>());

export const internals = sharedByCopies('internals', () => new WeakMap<object, Internals>());

export function internalsOf(engine: unknown, call: string): Internals {
  const found = internals.get(engine as object);
  if (found) return found;
  throw new WaitstateError('invalid_argument', `${call}: expected an open engine, but got ${show(engine)}.`);
}
