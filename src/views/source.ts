import type { Decoder } from '../state/codecs.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';

/** What the read calls need: an engine's memory over its store, or a store alone. */
export interface RunSource {
  readonly store: Store;
  /** For the values that the calls give. */
  readonly decoder: Decoder;
  /** False in a cluster, where a run that is not here has not been pruned. */
  readonly hasAllRuns?: boolean;
  peek(id: string): RunRecord | undefined;
}
