import type { HandlerStep } from '../../../definition/definition.js';
import type { Task } from '../../../rules/handlers.js';
import type { Registry } from '../../../rules/registry.js';
import type { OpenCall } from '../../../rules/script/calls.js';
import { callRole, slotOf } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import { EMPTY_LAYER } from '../../../state/layers.js';
import type { RunRecord } from '../../../store/run-record.js';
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

/** No literal, for the same reason as a run's record. */
export class CallTask implements Task {
  readonly step: string;
  readonly pass: number;
  readonly attempt: number;
  readonly branch = undefined;
  readonly call: string;
  readonly timeoutMs: number | undefined;
  readonly isAborted: boolean;
  readonly isCompensable: boolean;
  readonly state = EMPTY_LAYER;
  firstStartedAt: number;
  /** An earlier start of this attempt was cut short. */
  wasInterrupted: boolean;

  constructor(
    { step, phase, context }: RunRecord,
    readonly alias: string,
    readonly made: Call,
    readonly options: HandlerStep,
    open: OpenCall | undefined,
    now: number,
  ) {
    this.step = step as string;
    this.pass = made.lineage?.pass ?? context.pass;
    this.attempt = open?.step?.attempt ?? 1;
    this.call = made.name;
    this.timeoutMs = options.attemptTimeoutMs;
    this.isAborted = phase === 'settling';
    this.isCompensable = options.compensate !== undefined;
    this.firstStartedAt = open?.startedAt ?? now;
    this.wasInterrupted = open?.step?.mayHaveActed ?? false;
  }

  /** A digest, which most handlers never need. */
  get role(): Task['role'] {
    return callRole(slotOf(this.made));
  }
}
