import type { RunStatus } from '../../../contract/statuses.js';
import { quote } from '../../../contract/text.js';
import type { ScriptStep } from '../../../definition/definition.js';
import { StepFailure } from '../../../rules/failure.js';
import { LeanMap } from '../../../rules/lean-map.js';
import { LeanQueue } from '../../../rules/lean-queue.js';
import type { Program, Registry } from '../../../rules/registry.js';
import type { CallRequest, StepRequest } from '../../../rules/script/arguments.js';
import { callKey, describeCall, type Ending, type OpenCall } from '../../../rules/script/calls.js';
import type { ScriptEnding } from '../../../rules/script/execution.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { Work } from '../../../rules/work.js';
import type { Resident, Run, Visit } from '../../runs/run.js';
import { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';
import { type Ready, Replay } from './replay.js';
import { type StepCallOwner, type StepEnd, StepSources } from './step-calls.js';
import { WaitCalls } from './wait-calls.js';
import type { Withdrawals } from './withdrawals.js';

// After so many new outcomes, calls to the run and other work get a turn.
const OUTCOMES_PER_TURN = 64;
const STEPS_AT_ONCE = 32;
const DUE = { isDue: true };

/** A script in memory. It begins the calls that its execution makes, and gives it their outcomes. */
export class LiveScript implements Resident, StepCallOwner {
  readonly run: Run;
  readonly program: Program;
  readonly ledger: Ledger;
  readonly replay: Replay;
  /** A call that an earlier execution made after it was dropped. This one stays in memory until it has made it too. */
  missedCall: string | undefined;
  mustGiveWay = false;
  readonly #waits: WaitCalls;
  readonly #unbegun = new LeanQueue<Call>();
  readonly #sources: StepSources;
  /** Steps that are running, queued or between attempts, oldest first. */
  readonly #steps = new LeanMap<Call, Call>();
  /** The waits that it has begun. One that is decided has its place in the replay, and is `isPlaced`. */
  readonly #begunWaits = new LeanMap<
    Call,
    { isPlaced: boolean; readonly unlisten: (() => void) | undefined }
  >();
  /** Those of them that have a `signal`, and the gates that nobody has been told of. */
  readonly #abortable = new LeanMap<Call, Call>();
  readonly #newGates: OpenCall[] = [];
  readonly #onRest: (() => void)[] = [];
  readonly #mark: string;
  #isDriven = false;
  #hasParked = false;
  #abortsSeen = 0;

  constructor(
    private readonly parts: ScriptParts,
    { run, program, step }: Visit<ScriptStep>,
    private readonly withdrawals: Withdrawals,
    missed: (key: string) => void,
    /** The script has ended, or has left the path of its saved calls. */
    private readonly stopped: (live: LiveScript, ending: ScriptEnding | undefined) => void,
  ) {
    this.run = run;
    this.program = program;
    this.#mark = parts.registry.markOf(program, parts.environment);
    this.ledger = new Ledger(parts, run);
    this.#sources = new StepSources(parts, this);
    this.#waits = new WaitCalls(parts, run, program, this.ledger);
    const host = {
      id: run.record.id,
      program,
      step,
      view: parts.states.viewOf(run),
      changed: this.#changed,
      missed,
    };
    this.replay = new Replay(parts, host);
  }

  get sizeBytes(): number {
    return this.replay.sizeBytes;
  }

  get mustStay(): boolean {
    return (
      (this.ledger.progress.isBusy && !this.run.record.context.isPaused) || this.missedCall !== undefined
    );
  }

  prefetch(): number {
    const { ledger, replay } = this;
    const call = this.#steps.oldest;
    const own = this.#unbegun.length + this.#abortable.size + this.#newGates.length + this.#onRest.length;
    const saved = ledger.progress.places + ledger.open.decided.length + (ledger.open.wakeAt ?? 0);
    const made = replay.unsaved.size + replay.newPatches.length + replay.execution.openCount;
    return own + saved + made + (call ? call.key.length + Number(call.promise.isAwaited) : 0);
  }

  drop(): void {
    this.replay.execution.drop();
    this.#tellOfRest();
  }

  stop(): void {
    for (const { unlisten } of this.#begunWaits.values()) unlisten?.();
    this.#sources.clear();
    this.replay.execution.abort();
    this.#tellOfRest();
  }

  /** Whether steps stand between the script and wherever it will park. */
  get hasSteps(): boolean {
    return this.#steps.size > 0;
  }

  /** Calls back once it has next done all that it can, or has left memory. */
  whenAtRest(callback: () => void): void {
    this.#onRest.push(callback);
  }

  /** Goes on until the script ends, or has nothing to do without a handler, a message or a timer. */
  *drive(): Work {
    const { replay, ledger } = this;
    this.#isDriven = true;
    ledger.progress.isBusy = true;
    ledger.progress.isAdrift = false;
    try {
      for (let fresh = 0; fresh < OUTCOMES_PER_TURN; ) {
        for (let turn = replay.nextTurn(); turn; turn = replay.nextTurn()) yield turn;
        for (const call of replay.takeMade()) this.#admit(call);
        if (replay.conflict) return this.stopped(this, undefined);
        if (replay.newPatches.length > 0) this.#savePatches();
        if (replay.diverged || replay.execution.ending) return this.stopped(this, replay.execution.ending);
        this.#takeDecided();
        // New calls wait for the end of a replay, which may show that the script had moved past them.
        if (!replay.hasSavedReady && !this.#beginSteps() && !(yield* this.#beginCalls()))
          return this.#giveWay();
        const next = replay.takeReady();
        const hasNews = next !== undefined || this.#hasNews || ledger.open.decided.length > 0;
        if (!hasNews) return this.#rest();
        if (next && replay.unsaved.has(next.call.key)) fresh++;
        if (next?.ending) replay.handOver(next, next.ending);
        else if (next?.savedAs) replay.handOver(next, replay.read(next) ?? lost(next));
        else if (next) yield* this.#conclude(next);
      }
      return this.#giveWay();
    } finally {
      this.#isDriven = false;
    }
  }

  stepEnded(call: Call, ending: Ending | undefined, { attempts, startedAt }: StepEnd): void {
    const { ledger, replay } = this;
    // A timer that was due before the handler ended wins the race, however late the engine gets to it.
    ledger.open.expire(this.run.movedAsOf - 1, 'other');
    if (ending) {
      const place = ledger.end(call, ending, { attempts, startedAt });
      this.#steps.delete(call);
      replay.add({ place, call, ending });
    }
    ledger.goOn(DUE);
  }

  get #hasNews(): boolean {
    const { execution, newPatches } = this.replay;
    return execution.hasNewCalls || execution.ending !== undefined || newPatches.length > 0;
  }

  readonly #changed = (): void => {
    if (this.#isDriven) return;
    this.parts.scheduler.result(() => {
      // A drive may have dealt with it meanwhile, and parked the run.
      if (!this.#hasNews) return;
      if (this.run.resident === this && this.run.record.kind === 'script') this.ledger.goOn(DUE);
    });
  };

  #admit(call: Call): void {
    const { replay, ledger } = this;
    if (call.key === this.missedCall) this.missedCall = undefined;
    if (!replay.unsaved.has(call.key)) return;
    const open = ledger.open.get(call);
    if (replay.conflict) return;
    if (open) ledger.open.madeAgain(open, call.request as CallRequest);
    if (open?.decision) this.#beginWait(call, open);
    else this.#unbegun.push(call);
  }

  #savePatches(): void {
    const { replay, ledger } = this;
    for (const { name, after, value } of replay.newPatches.splice(0))
      ledger.save({ name, occurrence: 0, method: 'patched', after }, ledger.progress.places++, {
        ending: { value, sizeBytes: 0 },
      });
  }

  #takeDecided(): void {
    const { replay, ledger } = this;
    if (ledger.open.decided.length === 0) return;
    for (const open of ledger.open.decided.splice(0)) {
      const call = replay.unsaved.get(callKey(open));
      // One that has yet to begin in this execution is looked at then.
      if (call === undefined) continue;
      if (call.request?.kind !== 'step') this.#place(call, open);
      else if (this.#steps.has(call)) this.#sources.add(call, call.request);
    }
  }

  /** Begins the steps that come first among its new calls, which takes no pause. True if that was all of them. */
  #beginSteps(): boolean {
    for (let left = STEPS_AT_ONCE; left > 0; left--) {
      const call = this.#unbegun.first;
      if (call?.request?.kind !== 'step' || this.#abortable.size > 0) break;
      this.#beginStep(call, call.request);
      this.#unbegun.take();
    }
    return this.#unbegun.length === 0;
  }

  #beginStep(call: Call, request: StepRequest): void {
    const open = this.ledger.open.get(call);
    const refusal = queueRefusal(this.parts.registry, request.step.queue);
    if (open === undefined) this.run.quietSince = undefined;
    if (refusal) this.#end(call, { error: this.ledger.errorOf(call, refusal) });
    else {
      this.#steps.set(call, call);
      if (open?.wakeAt === undefined) this.#sources.add(call, request);
    }
  }

  /** False if it has to wait for a sweep. */
  *#beginCalls(): Work<boolean> {
    const { ledger } = this;
    // First, so that the next pass of a loop may wait for the same signal.
    if (this.#unbegun.length > 0 && this.#abortsSeen !== this.withdrawals.abortCount) {
      this.#abortsSeen = this.withdrawals.abortCount;
      for (const call of this.#abortable.values()) this.#withdrawIfAborted(call);
    }
    let skipped = 0;
    for (let call = this.#unbegun.first; call; call = this.#unbegun.at(skipped)) {
      if (call.method !== 'step' && this.parts.sweeps.hasAny(this.run.record.id)) return false;
      let begun: boolean | 'later' = true;
      try {
        begun = yield* this.#begin(call, call.request as CallRequest, skipped > 0);
      } catch (failure) {
        if (!(failure instanceof StepFailure)) throw failure;
        this.#end(call, { error: ledger.errorOf(call, failure) });
      }
      if (!begun) return false;
      if (begun === 'later') skipped++;
      else this.#unbegun.take(skipped);
      yield;
    }
    this.#takeDecided();
    return true;
  }

  /** Only in a cluster is a call left for `later`, when the run is advanced again. */
  *#begin(call: Call, request: CallRequest, isBehind: boolean): Work<boolean | 'later'> {
    const { ledger } = this;
    // Before it counts as begun, or what has been decided for it would be taken twice.
    this.#takeDecided();
    if (request.kind === 'step') {
      this.#beginStep(call, request);
      return true;
    }
    const open = ledger.open.get(call);
    if (open === undefined) this.run.quietSince = undefined;
    // There a paused script is replayed too, to find the steps that are under way.
    if (this.run.record.context.isPaused) return 'later';
    if (request.kind === 'start') {
      const ending = yield* this.#waits.start(call, request);
      if (ending) this.#end(call, ending);
      return ending !== undefined;
    }
    // A crash cut its count short.
    if (open?.runs && open.runs.tally === undefined) {
      // Until the call is open again, nothing else would tell a failure of its child.
      ledger.leaveChild(open);
      ledger.open.remove(open);
      return false;
    }
    if (open === undefined && request.signal?.aborted) this.#end(call, { isWithdrawn: true });
    else if (open) this.#beginWait(call, open);
    else if (yield* this.#waits.open(call, request, isBehind)) {
      const opened = ledger.open.get(call) as OpenCall;
      if (opened.gate) this.#newGates.push(opened);
      this.#beginWait(call, opened);
    } else return 'later';
    return true;
  }

  #beginWait(call: Call, open: OpenCall): void {
    const signal = call.request?.signal;
    const unlisten = signal && this.withdrawals.listen(signal, this.run, call.key, open.number);
    this.#begunWaits.set(call, { isPlaced: false, unlisten });
    if (signal) this.#abortable.set(call, call);
    this.#withdrawIfAborted(call);
    this.#place(call, open);
  }

  #endWait(call: Call): void {
    this.#begunWaits.get(call)?.unlisten?.();
    this.#begunWaits.delete(call);
    this.#abortable.delete(call);
  }

  #withdrawIfAborted(call: Call): void {
    if (!call.request?.signal?.aborted) return;
    this.#abortable.delete(call);
    this.ledger.open.withdraw(this.ledger.open.get(call) as OpenCall);
  }

  #place(call: Call, { decision }: OpenCall): void {
    const wait = this.#begunWaits.get(call);
    if (wait === undefined || wait.isPlaced || decision === undefined) return;
    wait.isPlaced = true;
    this.replay.add({ place: decision.place, call, ending: undefined });
  }

  #end(call: Call, ending: Ending): void {
    this.replay.add({ place: this.ledger.end(call, ending), call, ending });
  }

  /** A wait's ending is worked out only when its turn comes. */
  *#conclude(ready: Ready): Work {
    const { ledger, replay } = this;
    const { call, place } = ready;
    const open = ledger.open.get(call) as OpenCall;
    let ending: Ending | 'stale' | undefined;
    try {
      ending = yield* this.#waits.conclude(open, call.request as CallRequest);
    } catch (failure) {
      if (!(failure instanceof StepFailure)) throw failure;
      ending = { error: ledger.errorOf(call, failure) };
    }
    if (ending === undefined)
      return void Object.assign(this.#begunWaits.get(call) ?? {}, { isPlaced: false });
    this.#endWait(call);
    if (ending === 'stale') {
      ledger.open.remove(open);
      this.#unbegun.push(call);
      return;
    }
    this.run.quietSince = undefined;
    if (open.decision?.as !== 'met' || 'error' in ending) ledger.leaveChild(open);
    ledger.end(call, ending, { place });
    replay.handOver(ready, ending);
  }

  #giveWay(): void {
    this.mustGiveWay = true;
    this.#offer();
    this.parts.transitions.advance(this.run);
  }

  /** Parks the run if all of its open calls are waits. With none open, it waits for something else, and stays busy. */
  #rest(): void {
    const { run, ledger, replay } = this;
    const { progress, open } = ledger;
    const hasNewGates = this.#newGates.length > 0;
    this.#offer();
    this.#tellOfRest();
    progress.isAdrift = replay.unsaved.size === 0;
    // What it awaits may yet lead it to kill the process.
    if (!progress.isAdrift) progress.replays = 0;
    progress.isBusy = progress.isAdrift;
    progress.mark = this.#mark;
    if (progress.isBusy || this.#steps.size > 0 || this.#unbegun.length > 0) return;
    // Any call that opens later is one that it has made.
    for (const call of this.#hasParked ? [] : open.all())
      if (!call.isDormant && !replay.unsaved.has(callKey(call)))
        open.save(Object.assign(call, { isDormant: true }));
    this.#hasParked = true;
    progress.parkedAs = statusFor(open.oldestWait as OpenCall);
    progress.waitsOnlyForRuns = open.waitsOnlyForRuns;
    // Each gate has had its own event.
    if (hasNewGates) run.quietSince = run.record.updatedAt;
    this.parts.transitions.send(run, { type: 'script.parked' });
    if (run.quietSince !== undefined) run.record.updatedAt = run.quietSince;
    run.quietSince = undefined;
    this.parts.suspect(run);
    this.parts.parked(run);
  }

  #tellOfRest(): void {
    if (this.#onRest.length > 0) for (const callback of this.#onRest.splice(0)) callback();
  }

  #offer(): void {
    const { run, ledger } = this;
    const oldest = this.#steps.oldest;
    for (const { name, gate, decision } of this.#newGates.length > 0 ? this.#newGates.splice(0) : [])
      if (!decision) this.parts.events.record(run, 'waiting', { call: name, gateId: gate?.id });
    ledger.progress.current = oldest?.key;
    ledger.progress.isBehind = oldest !== undefined && this.replay.isBehind;
    run.tasks = this.#sources.inUse();
    this.parts.executor.offer(run);
    this.parts.transitions.touch(run);
    ledger.setTimer();
  }
}

function queueRefusal(registry: Registry, queue: string | undefined): StepFailure | undefined {
  if (queue === undefined || registry.hasQueue(queue)) return undefined;
  const problem = `there is no queue ${quote(queue)}. Add it to the option "queues" of openEngine().`;
  return registry.queues.refusal ?? new StepFailure('invalid_argument', problem);
}

function lost({ call }: Ready): never {
  throw new StepFailure('store_corrupt', `the saved outcome of ${describeCall(call)} is missing.`);
}

function statusFor({ runs, method }: OpenCall): RunStatus {
  return runs ? 'waiting_for_workflows' : method === 'delay' ? 'sleeping' : 'waiting_for_signal';
}
