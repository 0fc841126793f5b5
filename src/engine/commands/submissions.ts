import { inputBytesOf } from '../../client/pending-calls.js';
import type { RerunResult } from '../../contract/rerun.js';
import type { Command, DispatchCommand, SignalCommand } from '../../rules/commands.js';
import type { Pause, Soon, Work } from '../../rules/work.js';
import { rerunResultOf } from '../../views/single-rerun.js';
import type { CallOptions, Calls } from '../calls.js';
import type { Environment } from '../environment.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';
import { AWAITED_BY_CALLS, type Sweeps } from '../sweeps/sweeps.js';
import { Postponed, SCHEMA_PATIENCE_MS } from './checked.js';
import type { CommandWork } from './index.js';

interface Parts {
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly calls: Calls;
  readonly catchUp: CatchUp;
  readonly runs: WorkingSet;
  readonly sweeps: Sweeps;
  apply(command: Command, at: number): CommandWork;
  dispatch(command: DispatchCommand): Soon<string | Postponed>;
}

/** A command to a run, which is waiting for its schema or for a signal ahead of it. */
interface Unchecked {
  readonly at: number;
  readonly ended: Promise<void>;
  end(): void;
  /** Settles when timers stop waiting for it, and is then null. */
  patience?: Promise<void> | null;
}

type Outcome = CommandWork extends Work<infer Result> ? Result : never;

interface Submission {
  readonly at: number;
  unchecked?: Unchecked;
}

/**
 * Sees the engine's own commands through their schemas, keeping each run's signals in the order of the calls.
 * No other call is held back: an answer must stay with the gate that it found, and a cancel must not wait.
 */
export class Submissions {
  /** By run id, oldest first. */
  readonly #unchecked = new Map<string, { readonly all: Set<Unchecked>; lastSignal?: Unchecked }>();

  constructor(private readonly parts: Parts) {}

  submit(command: Command): Promise<unknown> {
    const { environment, calls, dispatch } = this.parts;
    const submission: Submission = { at: environment.now() };
    const isDispatch = command.type === 'dispatch';
    const options = {
      at: submission.at,
      isIndependent: isDispatch && command.id === undefined,
      sizeBytes: inputBytesOf(command),
    };
    return calls.run(
      (): Soon<Outcome> => (isDispatch ? dispatch(command) : this.#begin(command, submission)),
      options,
      (outcome) => (outcome instanceof Postponed ? this.#afterSchema(outcome, submission, options) : outcome),
    );
  }

  async #afterSchema(first: Postponed, submission: Submission, options: CallOptions): Promise<unknown> {
    const { calls } = this.parts;
    try {
      let outcome: Outcome = first;
      while (outcome instanceof Postponed) {
        const next: Command = await calls.unlessStopped(outcome.command, options.sizeBytes);
        calls.checkOpen();
        outcome = await calls.run((at) => this.#finish(next, at, submission), { ...options, hasBegun: true });
      }
      return outcome;
    } finally {
      submission.unchecked?.end();
    }
  }

  /** What a timer of the run must wait for: a call that came before it, whose schema has yet to answer. */
  before(id: string, timerAt: number): Pause | undefined {
    for (const unchecked of this.#unchecked.get(id)?.all ?? []) {
      if (unchecked.at >= timerAt || unchecked.patience === null) continue;
      unchecked.patience ??= new Promise((resolve) => {
        const giveUp = (): void => {
          unchecked.patience = null;
          resolve();
        };
        const cancel = this.parts.scheduler.alarms.after(SCHEMA_PATIENCE_MS, giveUp);
        void unchecked.ended.then(cancel).then(giveUp);
      });
      const { patience } = unchecked;
      return (resume) => void patience.then(resume);
    }
    return undefined;
  }

  *#begin(command: Command, submission: Submission): CommandWork {
    const { apply } = this.parts;
    const { id, type } = command;
    const ahead = type === 'signal' ? yield* this.#signalAhead(command, submission.at) : undefined;
    const outcome = ahead
      ? new Postponed(ahead.ended.then(() => command))
      : yield* apply(command, submission.at);
    if (id === undefined) return outcome;
    if (outcome instanceof Postponed) submission.unchecked = this.#add(id, submission.at, type === 'signal');
    return yield* this.#afterSweep(command, outcome);
  }

  /** The other runs that a command concerns are left to a sweep. */
  *#afterSweep(command: Command, outcome: Outcome): CommandWork {
    const { scheduler, sweeps, runs } = this.parts;
    const type = AWAITED_BY_CALLS.find((kind) => kind === command.type);
    const { id } = command;
    if (type === undefined || id === undefined) return outcome;
    if (scheduler.phase === 'open' && sweeps.hasAny(id, type))
      yield (resume) => sweeps.afterAll(id, resume, type);
    const hasDependents = command.type === 'rerun' && command.dependents && !command.dryRun;
    if (!hasDependents || outcome instanceof Postponed) return outcome;
    return yield* rerunResultOf(runs, outcome as RerunResult);
  }

  *#signalAhead({ id }: SignalCommand, at: number): Work<Unchecked | undefined> {
    // First, so that nothing makes this signal pause between looking ahead and being applied.
    yield* this.parts.catchUp.load(id, at);
    return this.#unchecked.get(id)?.lastSignal;
  }

  *#finish(command: Command, at: number, { unchecked }: Submission): CommandWork {
    const outcome = yield* this.parts.apply(command, at);
    if (!(outcome instanceof Postponed)) unchecked?.end();
    return yield* this.#afterSweep(command, outcome);
  }

  #add(id: string, at: number, isSignal: boolean): Unchecked {
    const ofRun = this.#unchecked.get(id) ?? { all: new Set() };
    let resolve!: () => void;
    const ended = new Promise<void>((settle) => {
      resolve = settle;
    });
    const end = (): void => {
      if (!ofRun.all.delete(unchecked)) return;
      if (ofRun.lastSignal === unchecked) ofRun.lastSignal = undefined;
      if (ofRun.all.size === 0) this.#unchecked.delete(id);
      resolve();
    };
    const unchecked: Unchecked = { at, ended, end };
    ofRun.all.add(unchecked);
    if (isSignal) ofRun.lastSignal = unchecked;
    this.#unchecked.set(id, ofRun);
    return unchecked;
  }
}
