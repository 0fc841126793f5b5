import type { Running } from '../definition/definition.js';
import type { Setback } from '../rules/attempts.js';
import type { ListedDependencies } from '../rules/dependencies.js';
import type { HandlerCode } from '../rules/handlers.js';
import type { HandlerIdentity } from '../rules/invocation.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import type { Program } from '../rules/registry.js';
import type { Work } from '../rules/work.js';
import type { Layer } from '../state/layers.js';
import type { Activity, Run } from './run.js';

/** One call of a user's handler, and what its end means for the run. */
export interface HandlerCall<Value> extends HandlerIdentity {
  readonly options: Partial<Pick<Running, 'attemptTimeoutMs' | 'queue'>>;
  readonly code: HandlerCode<Value>;
  /** What `code` was made from, for a host that runs it in another process. */
  readonly state: Layer;
  readonly branch?: string | undefined;
  /** One of these two runs as a job, unless the attempt was stopped first. */
  succeeded(value: Value): void;
  failed(setback: Setback): void;
  stopped?(reason: string): void;
}

/** Children that one step starts together. */
export interface Brood {
  readonly parentId: string;
  readonly program: Program;
  readonly inherited: Layer;
  /** By id, the keys that each has of its own. */
  readonly inputs: ReadonlyMap<string, Layer>;
  readonly literals: LiteralIds;
  readonly priority: number;
}

/**
 * How a run reaches handlers and other runs. This is all that differs between an engine that holds every
 * run and a worker of a cluster, which holds one at a time.
 */
export interface Reach {
  beginAttempt<Value>(run: Run, call: HandlerCall<Value>): Activity;
  /** The run's handlers that are running already, and that its need must take up again. */
  underWay(run: Run): readonly HandlerIdentity[];
  startRuns(brood: Brood): Work;
  /** The wait's dependencies, once their records can be read. Until then undefined: the run is advanced again. */
  fetch(waiter: Run, read: () => ListedDependencies): ListedDependencies | undefined;
  /** Cancels those that are unfinished. */
  cancelRuns(ids: readonly string[], options: { unlessAwaited: boolean }): Work;
}
