import TinyQueue from 'tinyqueue';
import { quote } from '../../../contract/text.js';
import {
  type CallMethod,
  type CallOutcome,
  callKey,
  describeCall,
  type Ending,
} from '../../../rules/script/calls.js';
import { type Call, Execution, type ScriptHost } from '../../../rules/script/execution.js';
import type { Pause, Work } from '../../../rules/work.js';
import type { RunRecord } from '../../../store/run-record.js';
import type { Store } from '../../../store/store.js';
import type { Environment } from '../../environment.js';

// What a script is taken to keep of each call, besides its value.
const BYTES_PER_CALL = 64;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
}

/** A call whose outcome has its place. A wait's ending is worked out only when its turn comes. */
export interface Ready {
  readonly place: number;
  readonly call: Call;
  readonly ending: Ending | undefined;
}

/** An execution, and the outcomes that it has yet to be given. They go to it one at a time, in the order of their places. */
export class Replay {
  readonly execution: Execution;
  /** The calls that it has made and that are not saved, by key, oldest first. */
  readonly unsaved = new Map<string, Call>();
  /** The calls that a retry has reopened, whose undos are on the stack already. */
  readonly withUndos = new Set<string>();
  /** Why the run is to be blocked, if a saved call was of another kind than the one that has its name now. */
  conflict: string | undefined;
  /** Of the values that it has been given, and so may hold. */
  sizeBytes = 0;
  readonly #saved = new Map<string, { place: number; outcome: CallOutcome }>();
  readonly #ready = new TinyQueue<Ready>([], (a, b) => a.place - b.place);
  readonly #turn: Pause;

  constructor(
    private readonly parts: Parts,
    private readonly host: Omit<ScriptHost, 'isSaved'>,
  ) {
    this.execution = new Execution({ ...host, isSaved: (key) => this.#saved.has(key) });
    this.#turn = (resume) => parts.environment.defer(resume);
  }

  get hasReady(): boolean {
    return this.#ready.length > 0;
  }

  get hasSavedReady(): boolean {
    const next = this.#ready.peek();
    return next !== undefined && !this.unsaved.has(next.call.key);
  }

  noteConflict(call: Call, was: CallMethod): void {
    const { program, step } = this.host;
    const { name, version } = program.definition;
    const place = `Workflow ${quote(name)} version ${version}, step ${quote(step.name)},`;
    this.conflict ??= `${place} has changed ${describeCall(call)} from run.${was}() to run.${call.method}(). Give the new call a name of its own.`;
  }

  /** Reads the outcomes of the visit that began at that place, and starts the script. */
  *start(record: RunRecord, from: number): Work {
    for (const [place, outcome] of this.parts.store.calls.outcomesOf(record, from)) {
      if (outcome?.ending) this.#saved.set(callKey(outcome), { place, outcome });
      else if (outcome?.hasUndo) this.withUndos.add(callKey(outcome));
      yield;
    }
    this.execution.start();
  }

  /** Lets the script run on, and gives the calls that it has made meanwhile. */
  *gather(): Work<Call[]> {
    const made: Call[] = [];
    do {
      yield this.#turn;
      const calls = this.execution.takeCalls();
      for (const call of calls) this.#sort(call, made);
      // Only a turn without a new call shows that it has made all which it would, before the next outcome.
      if (calls.length === 0) break;
    } while (this.#ready.length + this.unsaved.size > 1 && this.hasReady && !this.execution.ending);
    return made;
  }

  add(ready: Ready): void {
    this.#ready.push(ready);
  }

  takeReady(): Ready | undefined {
    return this.#ready.pop();
  }

  handOver({ call, place }: Ready, ending: Ending): void {
    this.unsaved.delete(call.key);
    this.sizeBytes += BYTES_PER_CALL + ('value' in ending ? ending.sizeBytes : 0);
    this.execution.settle(call, place, ending);
  }

  #sort(call: Call, made: Call[]): void {
    const saved = this.#saved.get(call.key);
    made.push(call);
    this.#saved.delete(call.key);
    if (saved === undefined) this.unsaved.set(call.key, call);
    else if (saved.outcome.method === call.method)
      this.add({ place: saved.place, call, ending: saved.outcome.ending });
    else this.noteConflict(call, saved.outcome.method);
  }
}
