import type { ListedDependencies } from '../../rules/dependencies.js';
import type { LiteralIds } from '../../rules/literal-ids.js';
import type { Program } from '../../rules/registry.js';
import type { Soon, Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import type { Run } from './run.js';

/** The runs that one step starts together. */
export interface Children {
  readonly program: Program;
  readonly inherited: Layer;
  readonly literals: LiteralIds;
  readonly cancelsWithParent: boolean;
  /** Each id, with the keys that the child has of its own. Reading on may throw a `StepFailure`. */
  readonly inputs: Iterable<readonly [id: string, input: Layer]>;
}

/** How a run reaches others. An engine has them all in its store, and a worker of a cluster sends them messages. */
export interface Peers {
  /** Starts all or none. False if that goes on in a sweep of the parent's. */
  start(parent: Run, children: Children): Work<boolean>;
  /**
   * The wait's dependencies, once their records can be read. Until then undefined: the run is advanced again.
   * `call` is the key of a script's call, or the id of a child that is to be undone.
   */
  fetch(
    waiter: Run,
    read: () => Soon<ListedDependencies>,
    call?: string,
  ): Soon<ListedDependencies | undefined>;
  /** Cancels those that are unfinished, for the run with that id. */
  cancel(id: string, ids: readonly string[], options: { unlessAwaited: boolean }): void;
  /** The same for its own children. It lasts until they have been told, if they are on this host. */
  cancelChildren(id: string, ids: readonly string[]): Soon;
}
