import TinyQueue from 'tinyqueue';
import { quote } from '../../../contract/text.js';
import { LeanMap } from '../../../rules/lean-map.js';
import {
  type CallOutcome,
  callKey,
  describeCall,
  type Ending,
  type OpenCall,
} from '../../../rules/script/calls.js';
import { EarlierCalls } from '../../../rules/script/earlier-calls.js';
import { Execution, type ScriptHost } from '../../../rules/script/execution.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { ScriptProgress } from '../../../rules/script/progress.js';
import { isLeftOut, type SavedCall, SavedCalls } from '../../../rules/script/saved-calls.js';
import { differenceOf } from '../../../rules/script/signatures.js';
import { type Pause, TURN, type Work } from '../../../rules/work.js';
import type { RunRecord } from '../../../store/run-record.js';
import type { Store } from '../../../store/store.js';
import type { Environment } from '../../environment.js';

// What a script is taken to keep of each call, besides its value.
const BYTES_PER_CALL = 64;

const NO_CALLS: readonly Call[] = [];

/** How the calls on a past path compare with their rows. */
interface PastMatches {
  readonly keys: WeakMap<Call, string>;
  /** The places of the outcomes that those calls had followed. */
  readonly followed: Set<number | undefined>;
  readonly altered: WeakSet<Call>;
}

export interface ReplayParts {
  readonly store: Store;
  readonly environment: Pick<Environment, 'defer'>;
}

/** A call whose outcome has its place. A wait's ending is worked out only when its turn comes. */
export interface Ready {
  readonly place: number;
  readonly call: Call;
  /** Undefined also for a saved call whose value has been left in its row. */
  readonly ending: Ending | undefined;
  /** The key of that row's call. */
  readonly savedAs?: string;
}

/** A visit as it was after so many retries, for a replay that looks for undos. */
export interface PastPath {
  readonly from: number;
  readonly retries: number;
}

/** An execution, and the outcomes that it has yet to be given. They go to it one at a time, in the order of their places. */
export class Replay {
  readonly execution: Execution;
  /** The calls that it has made and that have no outcome, by key, oldest first. */
  readonly unsaved = new LeanMap<string, Call>();
  /** What `run.patched` has decided since this was last emptied. */
  readonly newPatches: { readonly name: string; readonly after: number; readonly value: boolean }[] = [];
  /** Why the run is to be blocked, if a call is not the one that was saved under its name and number. */
  conflict: string | undefined;
  /** The step that may be the work of another item than the reopened one of its name. */
  diverged: Call | undefined;
  /** Of the values that it has been given, and so may hold. */
  sizeBytes = 0;
  readonly #saved = new SavedCalls();
  #past: PastMatches | undefined;
  /** The first by place, which is mostly the only one, and the others. */
  #ready: Ready | undefined;
  #later: TinyQueue<Ready> | undefined;
  /** The calls that it has made and that have been sorted, until they are taken. */
  #made: readonly Call[] = NO_CALLS;
  /** The script has been given something, and must have a turn before it is looked at. */
  #turn: Pause | typeof TURN | undefined;
  #earlier: EarlierCalls | undefined;

  /** The key of a step that was open, and may have no row. Undefined once the script has made it. */
  #expected: string | undefined;
  #wasBehind = false;
  #hasMadeExpected = false;

  constructor(
    private readonly parts: ReplayParts,
    private readonly host: Omit<ScriptHost, 'defer' | 'isSaved' | 'isPatched'>,
  ) {
    const { id, program, step, view, changed, missed } = host;
    this.execution = new Execution({
      id,
      program,
      step,
      view,
      changed,
      missed,
      defer: (turn) => {
        parts.environment.defer(turn);
        // A turn that others share may come before this one.
        this.#turn = (resume) => parts.environment.defer(resume);
      },
      isSaved: (key) => this.#saved.hasEnded(key),
      isPatched: (name, after) => this.#isPatched(name, after),
    });
  }

  get hasReady(): boolean {
    return this.#ready !== undefined;
  }

  get hasSavedReady(): boolean {
    const next = this.#ready;
    return next !== undefined && !this.unsaved.has(next.call.key);
  }

  get hasUnmade(): boolean {
    return !this.#saved.isEmpty;
  }

  /** The saved calls that it has yet to make. */
  unmade(): IterableIterator<SavedCall> {
    return this.#saved.unmade();
  }

  /** Whether it has yet to come as far as the script had. On a past path, whether that was so when the path ended. */
  get isBehind(): boolean {
    if (this.#past) return this.#wasBehind;
    return this.#saved.lacksNewest && (this.#wasBehind || !this.#hasMadeExpected);
  }

  /** On a past path, the key under which the call was made then. Undefined if it was not. */
  pastKeyOf(call: Call): string | undefined {
    return this.#past?.keys.get(call);
  }

  /** On a past path, whether a deploy has given the call other work than it had then. */
  isAltered(call: Call): boolean {
    return this.#past?.altered.has(call) === true;
  }

  /** On a past path, whether the script has made what followed the call without making the call, so that it is gone. */
  hasSkipped(key: string): boolean {
    return this.#past?.followed.has(this.#saved.placeOf(key)) === true;
  }

  /** Reads the rows of the run's present visit, and starts the script. */
  *start(record: RunRecord, open: Iterable<OpenCall>): Work {
    const { from, retries, retriedAt, current, isBehind } = record.script as ScriptProgress;
    const earlier: [number, CallOutcome][] = [];
    for (const [place, outcome] of this.parts.store.calls.outcomesOf(record, from)) {
      if (outcome?.ending) this.#saved.add(outcome, { place, ending: outcome.ending });
      if (outcome && place < (retriedAt ?? 0)) earlier.push([place, outcome]);
      yield;
    }
    for (const call of open) this.#saved.add(call);
    if (earlier.length > 0) this.#earlier = new EarlierCalls(earlier, retries);
    this.#expected = current;
    this.#wasBehind = isBehind;
    this.#turn = TURN;
    this.execution.start();
  }

  *startPast(record: RunRecord, { from, retries }: PastPath): Work {
    const { calls } = this.parts.store;
    const progress = record.script as ScriptProgress;
    const add = (place: number, outcome: CallOutcome | undefined): void => {
      if (outcome?.from !== from || (!outcome.ending && (outcome.reopened?.retries ?? -1) < retries)) return;
      const ending = outcome.ending ?? outcome.reopened?.ending;
      this.#saved.add(outcome, ending && { place, ending });
    };
    for (const [place, outcome] of calls.outcomesOf(record, from)) yield add(place, outcome);
    for (let place = progress.detoursFrom ?? Infinity; place < progress.places; place++)
      yield add(place, calls.outcomes.inBrief(record.id, place));
    if (progress.from === from) {
      for (const call of calls.openOf(record)) this.#saved.add(call);
      this.#expected = progress.current;
      this.#wasBehind = progress.isBehind;
    }
    this.#past = { keys: new WeakMap(), followed: new Set(), altered: new WeakSet() };
    this.#turn = TURN;
    this.execution.start();
  }

  /** What to yield before `takeMade`, again and again until there is nothing. That lets the script run on. */
  nextTurn(): Pause | typeof TURN | undefined {
    const turn = this.#turn;
    this.#turn = undefined;
    if (turn || !this.execution.hasNewCalls) return turn;
    const calls = this.execution.takeCalls();
    for (const call of calls) this.#sort(call);
    this.#made = this.#made.length === 0 ? calls : this.#made.concat(calls);
    // Only a turn without a new call shows that it has made all which it would, before the next outcome.
    return this.hasReady && (this.#later?.length ?? 0) + this.unsaved.size > 0 && !this.execution.ending
      ? TURN
      : undefined;
  }

  takeMade(): readonly Call[] {
    const made = this.#made;
    this.#made = NO_CALLS;
    return made;
  }

  add(ready: Ready): void {
    const first = this.#ready;
    if (first === undefined || ready.place < first.place) this.#ready = ready;
    if (first === undefined) return;
    this.#later ??= new TinyQueue<Ready>([], (a, b) => a.place - b.place);
    this.#later.push(this.#ready === first ? ready : first);
  }

  takeReady(): Ready | undefined {
    const first = this.#ready;
    this.#ready = this.#later?.pop();
    return first;
  }

  /** Undefined if the row has gone, as it may while nothing holds the run. */
  read({ place, savedAs }: Ready): Ending | undefined {
    const outcome = this.parts.store.calls.outcomes.get(this.host.id, place);
    return outcome && callKey(outcome) === savedAs ? (outcome.ending ?? outcome.reopened?.ending) : undefined;
  }

  handOver({ call, place }: Ready, ending: Ending): void {
    this.unsaved.delete(call.key);
    this.sizeBytes += BYTES_PER_CALL + ('value' in ending ? ending.sizeBytes : 0);
    this.#earlier?.heard(call, place, 'error' in ending);
    this.#turn = TURN;
    this.execution.settle(call, place, ending);
  }

  #sort(call: Call): void {
    const past = this.#past;
    const saved = past ? this.#saved.takeLike(call) : this.#saved.take(call.key);
    const isExpected = this.#expected !== undefined && this.#expected === call.key;
    if (isExpected) this.#expected = undefined;
    this.#hasMadeExpected ||= isExpected;
    if (past) {
      if (saved || isExpected) past.keys.set(call, callKey(saved?.call ?? call));
      if (saved) past.followed.add(saved.call.after);
      if (saved && differenceOf(saved.call, call)) past.altered.add(call);
    } else this.#check(call, saved);
    const lineage = saved ? saved.call.lineage : this.#earlier?.lineageOf(call);
    if (lineage === 'diverged') this.diverged ??= call;
    else call.lineage = lineage;
    this.#earlier?.note(call);
    if (!saved?.ended) this.unsaved.set(call.key, call);
    else if (!isLeftOut(saved.ended.ending)) this.add({ ...saved.ended, call });
    else this.add({ place: saved.ended.place, call, ending: undefined, savedAs: callKey(saved.call) });
  }

  #check(made: Call, saved: SavedCall | undefined): void {
    const conflict = this.#saved.conflictAt(made, saved);
    if (conflict === undefined) return;
    const { program, step } = this.host;
    const { name, version } = program.definition;
    const place = `Workflow ${quote(name)} version ${version}, step ${quote(step.name)},`;
    this.conflict ??= `${place} has changed ${describeCall(conflict[0])} ${conflict[1].text}.`;
  }

  /** The run has passed this point if it has made a call since that this replay has yet to come to. */
  #isPatched(name: string, after: number): boolean {
    const known = this.#saved.patches.get(name);
    if (known !== undefined) return known;
    const { execution } = this;
    const isExpected =
      this.#expected !== undefined && !execution.newCalls.some((call) => call.key === this.#expected);
    const isAhead = [...this.#saved.unmade()].some(
      ({ call }) => call.after >= after && !execution.hasMade(call),
    );
    const value = !isExpected && !isAhead && !this.#earlier?.wentPast(after);
    this.#saved.patches.set(name, value);
    this.newPatches.push({ name, after, value });
    this.host.changed();
    return value;
  }
}
