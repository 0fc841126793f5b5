import type { Registry } from '../../../rules/registry.js';
import type { Store } from '../../../store/store.js';
import type { Snapshots } from '../../runs/snapshots.js';
import type { Supervisor } from '../../runs/supervisor.js';
import type { Scheduler } from '../../scheduler.js';
import type { Sweeps } from '../../sweeps/sweeps.js';
import type { StepParts } from '../step.js';
import type { WaitParts } from '../wait.js';

export interface ScriptParts extends StepParts, WaitParts {
  readonly store: Store;
  readonly registry: Registry;
  readonly scheduler: Scheduler;
  readonly snapshots: Snapshots;
  readonly supervisor: Supervisor;
  readonly sweeps: Sweeps;
}
