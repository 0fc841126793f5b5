import TinyQueue from 'tinyqueue';
import { counting, isDecided, isMet } from '../../../../machines/tally.js';
import { linkedDependencies } from '../../../rules/dependencies.js';
import { LeanMap } from '../../../rules/lean-map.js';
import type { CallRequest } from '../../../rules/script/arguments.js';
import {
  type BegunCall,
  type CallId,
  callKey,
  isWaiting,
  type OpenCall,
  type Verdict,
} from '../../../rules/script/calls.js';
import type { ScriptProgress } from '../../../rules/script/progress.js';
import type { Work } from '../../../rules/work.js';
import type { State } from '../../../state/state.js';
import type { Envelope } from '../../../store/mailboxes.js';
import type { RunRecord } from '../../../store/run-record.js';
import type { Notice, Store } from '../../../store/store.js';
import { endsCountedFault } from '../../runs/notices.js';
import { type Listener, Listeners } from './listeners.js';
import { MailboxIndex } from './mailbox-index.js';

type CallDetails = Pick<OpenCall, 'startedAt'> &
  Partial<Omit<OpenCall, keyof BegunCall | 'number' | 'decision' | 'isDormant'>>;

interface Timer {
  readonly call: OpenCall;
  readonly at: number;
}

/** `message` is for the waits that a signal or an answer ends. */
type TimerKind = 'message' | 'other';

const earlierFirst = (a: Timer, b: Timer): number => a.at - b.at || a.call.number - b.call.number;

function firstWaiting(calls: Iterable<OpenCall>): OpenCall | undefined {
  for (const call of calls) if (isWaiting(call)) return call;
  return undefined;
}

/** One run's open calls. Messages and timers decide them from their rows alone, with no need of the script. */
export class OpenCalls {
  /** Those that have been decided since this was last emptied. */
  readonly decided: OpenCall[] = [];
  /** Oldest first. */
  readonly #byKey = new LeanMap<string, OpenCall>();
  readonly #runWaits = new Set<OpenCall>();
  /** Made only once there are several waits for runs, since it takes reading all of their lists. */
  #byDependency: Map<string, Set<OpenCall>> | undefined;
  /** The waits that something other than a run may end. */
  #otherWaits: Set<OpenCall> | undefined;
  #listeners: Listeners | undefined;
  #mailbox: MailboxIndex | undefined;
  readonly #timers = { message: new TinyQueue([], earlierFirst), other: new TinyQueue([], earlierFirst) };
  readonly #progress: ScriptProgress;

  constructor(
    private readonly store: Store,
    private readonly record: RunRecord,
    /** The record counts these rows, so it has to be saved with them. */
    private readonly recordChanged: () => void,
  ) {
    this.#progress = record.script as ScriptProgress;
    for (const call of store.calls.openOf(record)) this.#index(call);
  }

  /** When the nearest timer is due. */
  get wakeAt(): number | undefined {
    return this.#byKey.size === 0 ? undefined : this.#nextTimer(undefined)?.at;
  }

  get oldestWait(): OpenCall | undefined {
    const { oldest } = this.#byKey;
    return oldest && isWaiting(oldest) ? oldest : firstWaiting(this.#byKey);
  }

  get waitsOnlyForRuns(): boolean {
    return firstWaiting(this.#otherWaits ?? []) === undefined;
  }

  all(): OpenCall[] {
    return this.#byKey.values();
  }

  get(id: CallId): OpenCall | undefined {
    return this.#byKey.size === 0 ? undefined : this.byKey(callKey(id));
  }

  byKey(key: string): OpenCall | undefined {
    return this.#byKey.get(key);
  }

  /** All have one shape, or V8 would be slow to read them. */
  add(made: Omit<BegunCall, 'startedAt'>, details: CallDetails): OpenCall {
    const { name, occurrence, method, after, signature, lineage } = made;
    const { startedAt, wakeAt, endsAt, isAbortable, hasSchema, hasUndo, step, runs, signal, gate } = details;
    const call: OpenCall = {
      name,
      occurrence,
      method,
      startedAt,
      after,
      signature,
      lineage,
      number: this.#progress.opened++,
      wakeAt,
      endsAt,
      decision: undefined,
      isDormant: false,
      isAbortable: isAbortable ?? false,
      hasSchema: hasSchema ?? false,
      hasUndo: hasUndo ?? false,
      step,
      runs,
      signal,
      gate,
    };
    this.#count(call, 1);
    this.store.calls.add(this.record.id, call);
    this.#index(call);
    return call;
  }

  save(call: OpenCall): void {
    this.store.calls.update(this.record.id, call);
    if (call.signal) this.#listeners?.changed(call as Listener);
  }

  /** A replay has reached it, in code that a deploy may have changed. */
  madeAgain(call: OpenCall, request: CallRequest): void {
    const hasSchema =
      (request.kind === 'gate' || request.kind === 'signal') && request.step.schema !== undefined;
    if (call.isDormant || hasSchema !== call.hasSchema)
      this.save(Object.assign(call, { isDormant: false, hasSchema }));
  }

  setTimer(call: OpenCall, at: number | undefined): void {
    call.wakeAt = at;
    this.#arm(call);
    this.save(call);
  }

  setStep(call: OpenCall, step: NonNullable<OpenCall['step']>, retryAt: number | undefined): void {
    this.#count(call, -1);
    Object.assign(call, { step });
    this.#count(call, 1);
    this.setTimer(call, retryAt);
  }

  /** Call once a wait for runs has saved its list. */
  listed(call: OpenCall): void {
    if (this.#byDependency) this.#link(this.#byDependency, call);
  }

  remove(call: OpenCall): void {
    const index = this.#byDependency;
    for (const id of index ? this.#dependenciesOf(call) : []) {
      const waits = index?.get(id);
      if (waits?.delete(call) && waits.size === 0) index?.delete(id);
    }
    this.#byKey.delete(callKey(call));
    this.#runWaits.delete(call);
    this.#otherWaits?.delete(call);
    if (call.signal) this.#listeners?.remove(call as Listener);
    call.wakeAt = undefined;
    this.#count(call, -1);
    this.store.calls.remove(this.record.id, call);
  }

  decide(call: OpenCall, as: Verdict, cycle?: string[]): void {
    call.decision = { place: this.#progress.places++, as, cycle };
    this.recordChanged();
    this.decided.push(call);
    this.setTimer(call, undefined);
  }

  /** Its `signal` has been aborted before the script was given its outcome, so it consumes nothing. */
  withdraw(call: OpenCall): void {
    const { decision, signal, name } = call;
    const number = signal?.matched;
    if (signal) signal.matched = undefined;
    if (decision) this.save(Object.assign(call, { decision: { place: decision.place, as: 'withdrawn' } }));
    else this.decide(call, 'withdrawn');
    if (number !== undefined) this.passOn({ name, number });
  }

  /** A wait has let go of a signal. The next in line takes it, and lets go of any later one that it had. */
  passOn({ name, number }: Envelope): void {
    const turnOf = ({ decision }: OpenCall): number => decision?.place ?? Number.MAX_SAFE_INTEGER;
    for (let free = number, turn = -1; ; ) {
      const [call] = this.#fitting(name, this.store.mailboxes.dataOf(this.record, free))
        .filter(({ decision }) => (decision?.as ?? 'met') === 'met')
        .filter(
          (one) => turnOf(one) > turn && one.signal.next <= free && (one.signal.matched ?? free) >= free,
        )
        .sort((a, b) => turnOf(a) - turnOf(b));
      if (call === undefined) return;
      const { signal } = call;
      if (signal.matched === undefined) {
        this.match(call, { name, number: free });
        return;
      }
      [signal.matched, free] = [free, signal.matched];
      turn = turnOf(call);
      this.save(call);
    }
  }

  /** What decided it has turned out not to fit its schema. */
  undecide(call: OpenCall): void {
    call.decision = undefined;
    if (call.signal) call.signal.matched = undefined;
    if (call.gate) call.gate.answer = undefined;
    this.setTimer(call, call.endsAt);
  }

  /** Saves a wait for runs whose tally has changed, and decides it if that does. */
  judge(call: OpenCall): void {
    const tally = call.runs?.tally;
    if (tally && isDecided(tally)) this.decide(call, isMet(tally) ? 'met' : 'unmet');
    else this.save(call);
  }

  /** Fires the timers that are due by then, in order: all, or those of one kind. */
  expire(time: number, kind?: TimerKind): void {
    if (this.#byKey.size === 0) return;
    for (let timer = this.#nextTimer(kind); timer && timer.at <= time; timer = this.#nextTimer(kind)) {
      const { call } = timer;
      if (!call.step) this.decide(call, call.method === 'delay' ? 'met' : 'timedOut');
      else {
        this.decided.push(call);
        this.setTimer(call, undefined);
      }
    }
  }

  /** True if the outcome decides a wait. */
  hear(notice: Notice): boolean {
    const { id, outcome, order, at, fault } = notice;
    // A signal or an answer that came in time may still be on its way, so those waits are left to their timers.
    this.expire(at - 1, 'other');
    const before = this.decided.length;
    for (const call of this.waitsFor(id)) {
      const { runs } = call;
      if (!runs?.tally || runs.seenOrder >= order) continue;
      if (call.decision === undefined) {
        runs.tally = counting(runs.tally, outcome);
        runs.seenOrder = order;
        this.judge(call);
      } else if (fault && endsCountedFault(notice, runs.seenOrder)) {
        const listed = this.store.waits.require(this.record, runs.number);
        this.store.waits.put(this.record, { ...listed, faults: [...(listed.faults ?? []), fault] });
        this.recordChanged();
      }
    }
    return this.decided.length > before;
  }

  waitsFor(id: string): Iterable<OpenCall> {
    const [only] = this.#runWaits;
    const last =
      this.#runWaits.size === 1 ? this.store.waits.dependents.lastWaitOf(id, this.record) : undefined;
    if (only?.runs && typeof last === 'number' && last <= only.runs.number)
      return last === only.runs.number ? [only] : [];
    return this.#dependencyIndex().get(id) ?? [];
  }

  /** The oldest undecided wait that would take such a signal. */
  listenerFor(name: string, data: unknown): OpenCall | undefined {
    return this.#fitting(name, data).find(({ decision }) => !decision);
  }

  hasListener(name: string, match: State | undefined): boolean {
    return (
      this.#listeners?.withMatch(name, match).some(({ decision }) => decision?.as !== 'withdrawn') ?? false
    );
  }

  /**
   * A signal that came earlier, and that no other wait has matched. Look before the wait is saved as open:
   * a commit may come meanwhile, and after a crash nothing would look again.
   */
  *earlySignal(name: string, signal: NonNullable<OpenCall['signal']>): Work<Envelope | undefined> {
    const { mailboxes } = this.store;
    if (this.record.signalsBuffered === 0) return undefined;
    if (this.#mailbox?.isStale !== false) this.#mailbox = new MailboxIndex(mailboxes, this.record);
    const isFree = (number: number): boolean => number >= signal.next && !this.#listeners?.isTaken(number);
    return yield* this.#mailbox.find(name, signal.match, isFree);
  }

  /** Other code may have a schema that takes a signal which this wait has turned down. */
  *lookAgain(call: OpenCall): Work {
    const { name, signal, decision } = call;
    if (!signal?.next || (decision && decision.as !== 'met')) return;
    const early = yield* this.earlySignal(name, { ...signal, next: 0 });
    const { matched } = signal;
    signal.next = 0;
    if (early && matched === undefined) return this.match(call, early);
    if (early && matched !== undefined && early.number < matched) {
      signal.matched = early.number;
      this.passOn({ name, number: matched });
    }
    this.save(call);
  }

  match(call: OpenCall, { number }: Envelope): void {
    if (call.signal) call.signal.matched = number;
    this.decide(call, 'met');
  }

  #fitting(name: string, data: unknown): Listener[] {
    return this.#listeners?.fitting(name, data) ?? [];
  }

  #count({ runs, step }: OpenCall, change: number): void {
    this.#progress.openCount += change;
    this.#progress.awaitedRuns += change * (runs?.width ?? 0);
    if (step?.mayHaveActed) this.#progress.actingSteps += change;
    this.recordChanged();
  }

  #index(call: OpenCall): void {
    this.#byKey.set(callKey(call), call);
    if (call.runs) this.#runWaits.add(call);
    if (!call.step && (!call.runs || call.isAbortable))
      this.#otherWaits = (this.#otherWaits ?? new Set()).add(call);
    if (call.signal) {
      this.#listeners ??= new Listeners();
      this.#listeners.add(call as Listener);
    }
    this.#arm(call);
  }

  #arm(call: OpenCall): void {
    if (call.wakeAt !== undefined)
      this.#timers[call.signal || call.gate ? 'message' : 'other'].push({ call, at: call.wakeAt });
  }

  #nextTimer(kind: TimerKind | undefined): Timer | undefined {
    if (kind === undefined) {
      const a = this.#nextTimer('message');
      const b = this.#nextTimer('other');
      return a && b && earlierFirst(b, a) < 0 ? b : (a ?? b);
    }
    const timers = this.#timers[kind];
    for (let next = timers.peek(); next && next.call.wakeAt !== next.at; next = timers.peek()) timers.pop();
    return timers.peek();
  }

  #dependencyIndex(): Map<string, Set<OpenCall>> {
    if (this.#byDependency) return this.#byDependency;
    this.#byDependency = new Map();
    for (const call of this.#runWaits) this.#link(this.#byDependency, call);
    return this.#byDependency;
  }

  #link(index: Map<string, Set<OpenCall>>, call: OpenCall): void {
    for (const id of this.#dependenciesOf(call)) index.set(id, (index.get(id) ?? new Set()).add(call));
  }

  #dependenciesOf(call: OpenCall): string[] {
    return linkedDependencies(this.store.waits.ofCall(this.record, call));
  }
}
