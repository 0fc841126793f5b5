import type { HandlerStep } from '../../../definition/definition.js';
import type { Task } from '../../../rules/handlers.js';
import type { Registry } from '../../../rules/registry.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { Store } from '../../../store/store.js';
import type { Commits } from '../../runs/commits.js';
import type { Run } from '../../runs/run.js';
import type { Supervisor } from '../../runs/supervisor.js';
import type { Scheduler } from '../../scheduler.js';
import type { Sweeps } from '../../sweeps/sweeps.js';
import type { StepParts } from '../step.js';
import type { WaitParts } from '../wait.js';

export interface ScriptParts extends StepParts, WaitParts {
  readonly store: Store;
  readonly registry: Registry;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly supervisor: Supervisor;
  readonly sweeps: Sweeps;
  /** Its script has parked, though a branch of it may still be busy with something other than a call. */
  parked(run: Run): void;
}

export interface CallTask extends Task {
  readonly made: Call;
  readonly options: HandlerStep;
  readonly firstStartedAt: number;
  /** An earlier start of this attempt was cut short. */
  readonly wasInterrupted: boolean;
}
