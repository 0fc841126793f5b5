import type { Codec } from './codec.js';
import type { AnyWorkflow } from './workflow.js';

export interface CheckDeployOptions {
  /** The store's directory. */
  path: string;
  /** All that the new code will pass to `openEngine`, those of its schedules too. */
  workflows: readonly AnyWorkflow[];
  codecs?: readonly Codec[];
}

/** An unfinished run that the code would block, or whose rows are damaged. */
export interface BlockedRun {
  id: string;
  /** Undefined, as are `version` and `step`, if the run's record cannot be read. */
  workflow: string | undefined;
  version: number | undefined;
  step: string | undefined;
  /** What its `blockedReason` would be. */
  reason: string;
}
