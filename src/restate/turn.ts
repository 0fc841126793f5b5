import { setTimeout } from 'node:timers/promises';
import { needAt } from '../../machines/position.js';
import { WaitstateError } from '../contract/errors.js';
import type { WaitType } from '../contract/finding.js';
import { isFinished } from '../contract/statuses.js';
import { Calls } from '../engine/calls.js';
import { Postponed } from '../engine/commands/checked.js';
import { assembleCore, type Core } from '../engine/core.js';
import type { Run } from '../engine/runs/run.js';
import { Scheduler } from '../engine/scheduler.js';
import type { RunCommand } from '../rules/commands.js';
import { timerOf } from '../rules/time.js';
import { drain, instantly, type Work } from '../rules/work.js';
import { VERBATIM } from '../state/codecs.js';
import type { Writes } from '../store/database.js';
import type { RunRecord } from '../store/run-record.js';
import { Store } from '../store/store.js';
import { resultOf } from '../views/result.js';
import { WaitTypes } from '../views/wait-types.js';
import { StartedChildren } from './children.js';
import { copyLedger, type Effects, type Ledger, noEffects, takeEffects } from './ledger.js';
import { apply, handle, type TurnParts } from './messages.js';
import { type Answer, answerOf, type Message, type News } from './protocol.js';
import { RemoteExecutor } from './remote-executor.js';
import { RemotePeers } from './remote-peers.js';
import { RemoteStragglers } from './remote-stragglers.js';
import { Replicas } from './replicas.js';
import {
  adriftTooLong,
  type CallCode,
  hasScripts,
  isAdrift,
  liveScriptOf,
  lostCallFailure,
  Patience,
} from './scripts.js';
import { type Setup, TurnEnvironment } from './setup.js';
import type { Shards } from './shards.js';
import { isFinal, Watchers } from './watchers.js';

export interface TurnOutcome {
  readonly writes: Writes;
  readonly ledger: Ledger;
  readonly effects: Effects;
  /** For a command. */
  readonly answer: Answer<unknown>;
  /** For a start whose parent is waiting to hear. */
  readonly news: News | undefined;
  /** The run exists, and its record may have changed. */
  readonly isChanged: boolean;
  /** Set in the turn that finds the run finished, with the callers to give it to. */
  readonly result: { readonly answer: Answer; readonly callers: readonly string[] } | undefined;
  /** Set when a `wake` must be sent. */
  readonly wake: { readonly at: number; readonly delayMs: number } | undefined;
  /** It has more to do, which was left for another turn. */
  readonly hasMoreToDo: boolean;
  /** For its listing. */
  readonly waitType?: WaitType | undefined;
}

const POLL_MS = 2;
// Nothing tells a run that a deploy has brought its code back.
const BLOCKED_RECHECK_MS = 5000;
// A turn is short, and ends in one commit. Restate decides how often a handler that kills its worker is tried.
const NO_BOUNDS = {
  decoder: VERBATIM,
  resting: { count: Infinity, sizeBytes: Infinity },
  snapshotIntervalMs: Infinity,
  hasJournal: false,
  maxRecoveries: Infinity,
};

/**
 * Gives one message to one run. It builds the engine's core over that run's rows, restores the run as an engine
 * would after a restart, and reports what changed. It changes nothing outside itself.
 */
export class Turn {
  readonly #environment: TurnEnvironment;
  readonly #shards: Shards;
  readonly #parts: TurnParts;
  readonly #calls: Calls;
  readonly #failure: Promise<never>;
  #isRestored = false;
  #canGoOn = false;

  constructor(
    id: string,
    { registry, environment: system }: Setup,
    shards: Shards,
    storedLedger: Ledger,
    hasCaller: boolean,
  ) {
    let fail!: (error: unknown) => void;
    this.#failure = new Promise((_, reject) => {
      fail = reject;
    });
    // A script may go on, and fail the turn, when nobody is waiting for it.
    this.#failure.catch(() => {});
    const environment = new TurnEnvironment(system, () => hasScripts(core.runs.get(id)));
    const scheduler = new Scheduler(environment, Infinity, fail);
    this.#environment = environment;
    this.#shards = shards.fork();
    const ledger = copyLedger(storedLedger);
    const effects = noEffects();
    const store = new Store(this.#shards);
    const children = new StartedChildren(store, ledger);
    const core: Core<RemoteExecutor> = assembleCore(
      { store, registry, environment, scheduler, fail, ...NO_BOUNDS },
      {
        executorFor: ({ commits }) => new RemoteExecutor(ledger, commits),
        peersFor: () => new RemotePeers(effects, children, () => replicas),
        hasAllRuns: false,
        voidChunks: () => instantly(() => {}),
        adaptPerformers: (performers) => children.reachedBy(performers, effects),
        // A loop's next pass is left to another turn, and so is starting children while a caller waits.
        postpones(run) {
          const { isNewPass } = run;
          run.isNewPass = false;
          return isNewPass || (hasCaller && needAt(run.record) === 'startChildren');
        },
        suspect() {},
        earlierCalls: () => undefined,
      },
    );
    core.commits.beforeSnapshot = () => drain(store.values.compact());
    scheduler.connect(core.commits);
    scheduler.enter('open');
    this.#calls = new Calls({ ...core, environment, backlog: () => undefined });
    const replicas: Replicas = new Replicas(id, { ...core, store, environment }, ledger, effects);
    const watchers = new Watchers(id, store, ledger);
    this.#parts = {
      ...core,
      id,
      store,
      registry,
      environment,
      ledger,
      effects,
      replicas,
      watchers,
      followed: new RemoteStragglers(core.stragglers, ledger),
      suspect() {},
    };
  }

  /** Rejects with `ShardMissing` if it needs more of the store. */
  async take(message: Message): Promise<TurnOutcome> {
    this.#canGoOn = false;
    try {
      const outcome = await Promise.race([this.#take(message), this.#failure]);
      const { effects, ledger, hasMoreToDo } = outcome;
      this.#canGoOn = effects.tasks.length === 1 && ledger.tasks.size === 1 && !hasMoreToDo;
      return outcome;
    } finally {
      if (!this.#canGoOn) this.close();
    }
  }

  /** The run wants one handler and nothing else. `take` may be given its result next, and restores nothing. */
  get canGoOn(): boolean {
    return this.#canGoOn;
  }

  /** Replays the run's script as far as a task that is under way. Rejects as `take` does. */
  async find(token: number): Promise<CallCode | undefined> {
    try {
      this.#restore();
      await Promise.race([this.#whenAtRest(() => {}), this.#failure]);
      return this.codeOf(token);
    } finally {
      this.close();
    }
  }

  codeOf(token: number): CallCode | undefined {
    return this.#parts.executor.codeOf(token);
  }

  close(): void {
    const { id, scheduler, runs } = this.#parts;
    this.#canGoOn = false;
    scheduler.enter('stopped');
    runs.get(id)?.dropResident();
  }

  get #run(): Run | undefined {
    return this.#parts.runs.load(this.#parts.id);
  }

  async #take(message: Message): Promise<TurnOutcome> {
    const parts = this.#parts;
    const { finishOrder, status } = this.#run?.record ?? {};
    const isPassive = ['watch', 'unwatch', 'await'].includes(message.type);
    const hadTasks = parts.ledger.tasks.size > 0;
    if (message.type === 'ended' && message.ending === undefined) parts.executor.interrupted(message.token);
    if (this.#isRestored) this.#environment.nextTurn();
    else if (!isPassive) {
      this.#restore(hadTasks);
      if (hasScripts(this.#run)) await this.#whenAtRest(() => this.#checkReplay());
    }
    const answer = answerOf(await this.#apply(message).catch(asRefusal));
    const outcome = await this.#whenAtRest(() => this.#settle(message, { finishOrder, status }));
    const writes = new Map(this.#shards.writes);
    this.#shards.writes.clear();
    return {
      ...outcome,
      answer,
      writes,
      ledger: copyLedger(parts.ledger),
      effects: takeEffects(parts.effects),
    };
  }

  #restore(hadTasks = true): void {
    const { scheduler, commits, registry, ledger, transitions } = this.#parts;
    this.#isRestored = true;
    scheduler.call(() => {
      const run = this.#run;
      if (run === undefined) return;
      // If the task is interrupted during a pause, or its step is blocked, only this tells a cancel to settle it.
      const need = needAt(run.record);
      if (hadTasks && (need === 'runHandler' || need === 'runItems') && !run.record.mayHaveActed) {
        run.record.mayHaveActed = true;
        commits.markDirty(run);
      }
      const hasOtherCode = run.revision !== registry.revision;
      if (hasOtherCode || run.record.kind === 'script' || !ledger.wait?.unanswered) transitions.advance(run);
    });
  }

  #checkReplay(): void {
    const { executor, ledger, transitions } = this.#parts;
    const run = liveScriptOf(this.#run)?.run;
    const failure = run && executor.hasLostTask ? lostCallFailure(ledger) : undefined;
    if (run && failure) transitions.failStep(run, failure.at(run.record.workflow, run.record.step as string));
  }

  async #apply(message: Message): Promise<unknown> {
    let outcome = await this.#calls.run(() => handle(this.#parts, message));
    while (outcome instanceof Postponed) {
      const checked = await outcome.command;
      outcome = await this.#calls.run(() => apply(this.#parts, checked as RunCommand));
    }
    return outcome;
  }

  /** Runs the job once the run can do no more without a handler, a message or a timer. */
  async #whenAtRest<Result>(job: () => Result): Promise<Result> {
    const patience = new Patience();
    for (;;) {
      const done = await this.#calls.run(() => this.#atRest(job, patience));
      if (done) return done.result;
      await setTimeout(POLL_MS);
    }
  }

  *#atRest<Result>(job: () => Result, patience: Patience): Work<{ result: Result } | undefined> {
    const { id, sweeps, notices, executor, transitions } = this.#parts;
    while (this.#run?.isHeld || sweeps.hasAny(id) || notices.arePending)
      yield (resume) => {
        const run = this.#run;
        if (run?.isHeld) run.onRelease = [...(run.onRelease ?? []), resume];
        else this.#environment.defer(resume);
      };
    const script = liveScriptOf(this.#run);
    // A step that is under way may come after a timer of the script's own.
    if (!script || !(isAdrift(script) || executor.hasEarlier)) return { result: job() };
    if (!patience.isOver(script)) return undefined;
    if (!isAdrift(script)) return { result: job() };
    const { workflow, step } = script.run.record;
    transitions.failStep(script.run, adriftTooLong().at(workflow, step as string));
    return undefined;
  }

  #settle(
    message: Message,
    before: Partial<Pick<RunRecord, 'finishOrder' | 'status'>>,
  ): Omit<TurnOutcome, 'answer' | 'writes' | 'ledger' | 'effects'> {
    const { executor, effects, replicas, watchers, followed } = this.#parts;
    const run = this.#run;
    if (run && this.#isRestored) {
      followed.save();
      executor.settle(run, effects);
      replicas.forgetIfOver(run);
      if (run.record.finishOrder !== before.finishOrder)
        watchers.tellAll(run.record, effects, isFinal(before));
    }
    const isAsked = message.type === 'start' && message.wait !== undefined;
    return {
      news: isAsked ? watchers.add(message.parentId, message.wait, run?.record) : undefined,
      isChanged: run !== undefined && this.#isRestored,
      result: this.#result(message),
      wake: run && this.#isRestored ? this.#nextWake(run) : undefined,
      hasMoreToDo: run?.isDue === true,
      waitType: run && this.#isRestored ? this.#waitTypeOf(run) : undefined,
    };
  }

  /** The store of one run keeps no plans. */
  #waitTypeOf({ record, program }: Run): WaitType | undefined {
    const step = program?.steps.get(record.step as string);
    if (step?.kind === 'gate' && needAt(record) === 'awaitAnswer') return step.gate;
    return new WaitTypes(this.#parts.store).firstOf(record);
  }

  #result(message: Message): TurnOutcome['result'] {
    const { ledger, runs } = this.#parts;
    const now = this.#environment.now();
    ledger.callers = ledger.callers.filter(([, until]) => until > now);
    const record = this.#run?.record;
    const isWanted = ledger.callers.length > 0 || message.type === 'dispatch' || message.type === 'ended';
    if (record === undefined || !isFinished(record.status) || !isWanted) return undefined;
    const callers = ledger.callers.splice(0).map(([awakeable]) => awakeable);
    return { answer: answerOf(resultOf(runs, record)), callers };
  }

  #nextWake({ record }: Run): TurnOutcome['wake'] {
    const now = this.#environment.now();
    const { ledger, followed } = this.#parts;
    if (isFinished(record.status)) return undefined;
    const givesUpAt = record.status === 'compensating' ? followed.nextGiveUp(now) : Infinity;
    const timer = Math.min(timerOf(record) ?? Infinity, givesUpAt);
    const wakeAt = record.status === 'blocked' ? now + BLOCKED_RECHECK_MS : timer;
    if (wakeAt >= (ledger.wakeAt ?? Infinity)) return undefined;
    ledger.wakeAt = wakeAt;
    return { at: wakeAt, delayMs: Math.max(0, wakeAt - now) };
  }
}

/** Anything but a refusal fails the turn, and Restate tries it again. */
function asRefusal(error: unknown): WaitstateError {
  if (error instanceof WaitstateError) return error;
  throw error;
}
