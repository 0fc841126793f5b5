import type { RunError } from '../../../contract/errors.js';
import type { StepFailure } from '../../../rules/failure.js';
import { originalName } from '../../../rules/identity.js';
import { compensateOf } from '../../../rules/script/arguments.js';
import {
  type BegunCall,
  type CallId,
  type CallOutcome,
  callKey,
  describeCall,
  type Ending,
  type KnownCall,
  type OpenCall,
} from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { ScriptProgress } from '../../../rules/script/progress.js';
import type { Undo } from '../../../store/undos.js';
import type { Run } from '../../runs/run.js';
import { OpenCalls } from './open-calls.js';
import type { CallTask, ScriptParts } from './parts.js';

/** Writes what becomes of one run's calls, and keeps its machine up to date with them. */
export class Ledger {
  readonly progress: ScriptProgress;
  readonly open: OpenCalls;

  constructor(
    private readonly parts: ScriptParts,
    private readonly run: Run,
  ) {
    this.progress = run.record.script as ScriptProgress;
    run.openCalls ??= new OpenCalls(parts.store, run.record, () => parts.commits.markDirty(run));
    this.open = run.openCalls as OpenCalls;
  }

  errorOf(call: CallId, failure: StepFailure): RunError {
    const { workflow, step } = this.run.record;
    return { ...failure.at(workflow, step as string, describeCall(call)), call: call.name };
  }

  /** Saves a call's outcome, at the next place unless it has one, and closes it if it is open. */
  end(
    call: Call,
    ending: Ending,
    how: { place?: number; attempts?: number; startedAt?: number } = {},
  ): number {
    const { events, transitions } = this.parts;
    const { run, progress } = this;
    const open = this.open.get(call);
    const { place = progress.places++, attempts = 1, startedAt = open?.startedAt } = how;
    const hasUndo = 'value' in ending && compensateOf(call) !== undefined;
    this.save(call, place, { attempts, hasUndo, ending, startedAt });
    if (open) this.open.remove(open);
    progress.replays = 0;
    if ('value' in ending) events.record(run, 'stepCompleted', { call: call.name });
    if (hasUndo) transitions.addUndo(run, this.undoOf(call));
    return place;
  }

  save(call: Omit<BegunCall, 'startedAt'>, place: number, fields: Partial<CallOutcome>): void {
    const { store, transitions } = this.parts;
    const { record } = this.run;
    transitions.touch(this.run);
    const outcome: CallOutcome = {
      name: call.name,
      occurrence: call.occurrence,
      method: call.method,
      startedAt: fields.startedAt ?? record.updatedAt,
      after: call.after,
      from: fields.from ?? this.progress.from,
      endedAt: record.updatedAt,
      attempts: fields.attempts ?? 1,
      hasUndo: fields.hasUndo ?? false,
      ending: fields.ending,
      signature: call.signature,
      lineage: call.lineage,
      reopened: fields.reopened,
      isDetour: fields.isDetour,
    };
    store.calls.outcomes.add(record.id, place, outcome);
  }

  /** What finds the call again, and what its keys derive from. */
  undoOf({ name, occurrence, lineage }: KnownCall): Pick<Undo, 'call' | 'pass'> {
    const { from, retries } = this.progress;
    const call = {
      name,
      occurrence,
      from,
      retries,
      ...(lineage?.slot !== undefined && { slot: lineage.slot }),
    };
    return { call, pass: lineage?.pass ?? this.run.record.context.pass };
  }

  /** Closes calls that were cut short. Each leaves a row, for a retry, a rerun or an undo to know it by. */
  cutShort(isKept: (call: OpenCall) => boolean = () => false): void {
    const { progress } = this;
    for (const call of this.open.all().filter((one) => !isKept(one)))
      this.save(call, progress.places++, {
        startedAt: call.startedAt,
        reopened: { retries: progress.retries },
      });
    this.closeAll(isKept);
  }

  /** Gives the steps whose handlers are running a row each, if they have none. */
  saveRunning(): void {
    for (const { task, startedAt } of this.run.attempts) {
      const { made, attempt } = task as CallTask;
      if (startedAt !== undefined && !this.open.get(made))
        this.open.add(made, { startedAt, step: { attempt, mayHaveActed: false } });
    }
  }

  /** For a `runWorkflow` that is over, or is about to be, without its child having completed. One that failed may yet be retried. */
  leaveChild(call: OpenCall): void {
    const { store, undos } = this.parts;
    const id = call.method === 'runWorkflow' && store.waits.ofCall(this.run.record, call)?.ids[0];
    if (id && (call.hasUndo || call.decision?.as !== 'unmet'))
      undos.push(this.run, {
        ...this.undoOf(call),
        fate: { is: 'child', id, hasUndo: call.hasUndo },
      });
  }

  /** Follows the compensable steps that have begun to their ends, without the script. */
  leaveSteps({ onlyRunning }: { onlyRunning: boolean }): void {
    const { stragglers } = this.parts;
    const running = new Set(stragglers.followAll(this.run).map((task) => (task as CallTask).made.key));
    for (const call of this.open.all()) {
      const isRunning = running.has(callKey(call));
      if (!call.step?.mayHaveActed || (onlyRunning && !isRunning)) continue;
      if (!isRunning) stragglers.follow(this.run, this.undoOf(call), undefined);
      this.open.setStep(call, { ...call.step, mayHaveActed: false }, call.wakeAt);
    }
  }

  closeAll(isKept: (call: OpenCall) => boolean = () => false): void {
    for (const call of this.open.all()) if (!isKept(call)) this.open.remove(call);
    this.open.decided.length = 0;
  }

  /** Call after anything that may have decided a call or changed a timer. */
  goOn({ isDue = this.open.decided.length > 0 } = {}): void {
    const { transitions } = this.parts;
    const { run } = this;
    transitions.touch(run);
    if (isDue) this.progress.isBusy = true;
    // A blocked run has no machine to tell. It looks at all of its calls when its code is back.
    if (run.program === undefined) return;
    if (isDue && run.record.phase === 'waiting') transitions.send(run, { type: 'call.decided' });
    else if (isDue) transitions.advance(run);
    this.setTimer();
  }

  /** Has the script replayed, in case its code does more than is saved. Unless it does, nothing shows. */
  review(): void {
    const { run } = this;
    if (run.record.context.isPaused || !run.program) return;
    if (run.record.phase === 'waiting') run.quietSince = run.record.updatedAt;
    this.goOn({ isDue: true });
  }

  setTimer(): void {
    const { wakeAt } = this.open;
    if (wakeAt !== this.run.record.context.wakeAt)
      this.parts.transitions.send(this.run, { type: 'timer.set', wakeAt });
  }

  /** What the keys and children of this visit's calls derive from. */
  get stepName(): string {
    const { aliases, step } = this.run.record;
    return originalName(aliases, step as string);
  }
}
