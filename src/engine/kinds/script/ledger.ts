import type { RunError } from '../../../contract/errors.js';
import type { StepFailure } from '../../../rules/failure.js';
import { originalName } from '../../../rules/identity.js';
import { type CallId, describeCall, type Ending, type OpenCall } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/execution.js';
import type { ScriptProgress } from '../../../rules/script/progress.js';
import type { Run } from '../../runs/run.js';
import { OpenCalls } from './open-calls.js';
import type { ScriptParts } from './parts.js';

const openCalls = new WeakMap<Run, OpenCalls>();

/** Writes what becomes of one run's calls, and keeps its machine up to date with them. */
export class Ledger {
  readonly progress: ScriptProgress;
  readonly open: OpenCalls;

  constructor(
    private readonly parts: ScriptParts,
    private readonly run: Run,
  ) {
    this.progress = run.record.script as ScriptProgress;
    this.open =
      openCalls.get(run) ?? new OpenCalls(parts.store, run.record, () => parts.snapshots.markDirty(run));
    openCalls.set(run, this.open);
  }

  /** The fields that every open call has. */
  begun({
    name,
    occurrence,
    method,
    after,
  }: Call): Pick<OpenCall, 'name' | 'occurrence' | 'method' | 'after' | 'startedAt'> {
    return { name, occurrence, method, after, startedAt: this.parts.environment.now() };
  }

  errorOf(call: CallId, failure: StepFailure): RunError {
    const { workflow, step } = this.run.record;
    return { ...failure.at(workflow, step as string, describeCall(call)), call: call.name };
  }

  /** Saves a call's outcome, at the next place unless it has one, and closes it if it is open. */
  end(
    call: Call,
    ending: Ending,
    how: { place?: number; attempts?: number; startedAt?: number; hadUndo: boolean },
  ): number {
    const { store, environment, events, transitions } = this.parts;
    const { run, progress } = this;
    const open = this.open.get(call);
    const { place = progress.places++, attempts = 1, startedAt = open?.startedAt ?? environment.now() } = how;
    const step = call.request && 'step' in call.request ? call.request.step : undefined;
    const gainsUndo =
      'value' in ending && !how.hadUndo && step && 'compensate' in step && step.compensate !== undefined;
    const hasUndo = how.hadUndo || gainsUndo === true;
    const { name, occurrence, method, after } = call;
    const endedAt = environment.now();
    store.calls.outcomes.put(
      run.record.id,
      { name, occurrence, method, startedAt, after, from: progress.from, endedAt, attempts, hasUndo, ending },
      place,
    );
    if (open) this.close(open);
    progress.replays = 0;
    if ('value' in ending) events.record(run, 'stepCompleted', { call: call.name });
    if (gainsUndo)
      transitions.addUndo(run, undefined, {
        name: call.name,
        occurrence: call.occurrence,
        from: progress.from,
      });
    transitions.touch(run);
    return place;
  }

  close(call: OpenCall): void {
    this.parts.leftovers.dropLinks(this.run.record.id, this.open.remove(call));
  }

  closeAll(isKept: (call: OpenCall) => boolean = () => false): void {
    const unlinked = this.open.all().flatMap((call) => (isKept(call) ? [] : this.open.remove(call)));
    this.open.decided.length = 0;
    this.parts.leftovers.dropLinks(this.run.record.id, unlinked);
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
