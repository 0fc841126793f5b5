import { compensationsOf, isCompensation } from '../../../machines/compensation.js';
import type { Plan } from '../../../machines/plan.js';
import { STEP_CHARTS } from '../../../machines/steps/index.js';
import { createWorkflowMachine } from '../../../machines/workflow.js';
import { isFinished } from '../../contract/statuses.js';
import { originalName } from '../../rules/identity.js';
import type { Program, Registry } from '../../rules/registry.js';
import { limitAfter } from '../../rules/time.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Kinds } from '../kinds/kind.js';
import { forgetFailedDetours } from '../kinds/script/undoing.js';
import type { Events } from './events.js';
import type { Leftovers } from './leftovers.js';
import type { Notices } from './notices.js';
import type { Run } from './run.js';
import type { Supervisor } from './supervisor.js';
import type { Transitions } from './transitions.js';
import type { UndoStack } from './undo-stack.js';

interface Parts {
  readonly store: Store;
  readonly registry: Registry;
  readonly environment: Environment;
  readonly kinds: Kinds;
  readonly supervisor: Supervisor;
  readonly transitions: Transitions;
  readonly events: Events;
  readonly leftovers: Leftovers;
  readonly notices: Notices;
  readonly undos: UndoStack;
}

const NONE: readonly string[] = [];

/** Cancels or retries one run that is up to date, for a call or for a sweep. */
export class Steering {
  constructor(private readonly parts: Parts) {}

  /** Does nothing to a run that is finished or compensating. Gives the runs to cancel with it. */
  cancel(run: Run): readonly string[] {
    const { kinds, transitions, leftovers, undos } = this.parts;
    const { record, program } = run;
    if (isFinished(record.status) || record.status === 'compensating') return NONE;
    transitions.abandon(run, 'cancel');
    const others = record.kind && kinds[record.kind].cancel?.(run);
    leftovers.dropAll(record);
    if (program === undefined) this.#standIn(run);
    // A deploy has removed every undo, so the machine goes straight to its end.
    else if (!compensationsOf(program.plan).includes('cancelling')) undos.listAll(run);
    transitions.send(run, { type: 'cancel', isHandlerRunning: program !== undefined && run.hasHandlerBegun });
    return others ?? NONE;
  }

  /** For a failed run whose code is there. */
  retry(run: Run): void {
    const { kinds, registry, environment, supervisor, transitions, events } = this.parts;
    registry.follow(run.record);
    const { workflow, version, step } = run.record;
    const program = registry.get(workflow, version);
    if (program !== run.program) supervisor.release(run);
    run.program = program;
    if (run.record.kind) kinds[run.record.kind].retry?.(run);
    this.parts.store.history.resume(run.record, originalName(run.record.aliases, step as string));
    events.record(run, 'retried');
    const deadlineAt = limitAfter(environment.now(), program?.definition.deadlineMs);
    transitions.send(run, { type: 'retry', step: step as string, deadlineAt });
  }

  /** For a failed or cancelled run whose code is there, and can undo its steps. Listed undos are tried again. */
  compensate(run: Run): void {
    const { registry, supervisor, transitions } = this.parts;
    registry.follow(run.record);
    const program = registry.get(run.record.workflow, run.record.version);
    if (program !== run.program) supervisor.release(run);
    run.program = program;
    run.revision = registry.revision;
    const { record } = run;
    record.wasCompensated = true;
    forgetFailedDetours(this.parts.store, record);
    const hasOnCancel = this.parts.undos.reopenListed(run).some(({ undos }) => undos?.length === 0);
    const isHandlerRunning = run.hasUnsettledCalls;
    if (record.context.undos === 0 && !isHandlerRunning && !hasOnCancel) transitions.touch(run);
    else if (record.status === 'failed') transitions.send(run, { type: 'compensate', isHandlerRunning });
    else this.#cancelAgain(run, hasOnCancel);
  }

  /** A final state takes no event, so the run gets a new actor. Its waiters count it as unfinished again. */
  #cancelAgain(run: Run, hasOnCancel: boolean): void {
    const { environment, supervisor, transitions, notices } = this.parts;
    const { record, program } = run;
    const { context } = record;
    record.hasHadOnCancel = !hasOnCancel;
    if (notices.isAwaited(record.id)) notices.announce(record, 'retried', environment.now());
    supervisor.release(run);
    const phase = context.undos > 0 ? 'undoing' : 'onCancel';
    supervisor.start(run, (program as Program).machine, {
      kind: 'cancelling',
      step: undefined,
      phase,
      context,
    });
    transitions.follow(run);
  }

  /** A blocked run's own state is gone from its machine, but any step has the same way out. */
  #standIn(run: Run): void {
    const { registry, supervisor, undos } = this.parts;
    const { workflow, version, kind } = run.record;
    const program = registry.get(workflow, version);
    const canUndo =
      program !== undefined &&
      program.plan.steps.length > 0 &&
      compensationsOf(program.plan).includes('cancelling') &&
      !isCompensation(kind);
    const steps = [{ kind: 'start', name: '' } as const];
    const bare: Plan = { name: workflow, version, steps, compensateOnFailure: false, hasOnCancel: false };
    if (canUndo) {
      run.program = program;
      registry.follow(run.record);
      // Its undos may still lack something, such as a codec.
      run.revision = undefined;
    } else undos.listAll(run);

    const { context } = run.record;
    const first = (canUndo ? program.plan : bare).steps[0] as Plan['steps'][number];
    const position = { kind: first.kind, step: first.name, phase: STEP_CHARTS[first.kind].initial, context };
    supervisor.start(run, canUndo ? program.machine : createWorkflowMachine(bare), position);
  }
}
