import { needAt } from '../../machines/position.js';
import { readRequest } from '../client/requests.js';
import { WaitstateError } from '../contract/errors.js';
import type { WaitType } from '../contract/finding.js';
import { isFinished } from '../contract/statuses.js';
import { Calls } from '../engine/calls.js';
import { Postponed } from '../engine/commands/checked.js';
import { type Execution, execute } from '../engine/commands/index.js';
import { assembleCore, type Core } from '../engine/core.js';
import type { Run } from '../engine/runs/run.js';
import { Scheduler } from '../engine/scheduler.js';
import type { RunCommand } from '../rules/commands.js';
import type { Registry } from '../rules/registry.js';
import { timerOf } from '../rules/time.js';
import { instantly, type Work } from '../rules/work.js';
import { VERBATIM } from '../state/codecs.js';
import type { Writes } from '../store/database.js';
import { Store } from '../store/store.js';
import { resultOf } from '../views/result.js';
import { WaitTypes } from '../views/wait-types.js';
import { copyLedger, type Effects, type Ledger, noEffects, takeEffects } from './ledger.js';
import { type Answer, answerOf, type Message, type News, RESULT_POLL_MS, type Start } from './protocol.js';
import { RemoteExecutor } from './remote-executor.js';
import { RemotePeers } from './remote-peers.js';
import { Replicas } from './replicas.js';
import { type Setup, TurnEnvironment } from './setup.js';
import type { Shards } from './shards.js';
import { Watchers } from './watchers.js';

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

// Nothing tells a run that a deploy has brought its code back.
const BLOCKED_RECHECK_MS = 5000;
// A turn is short, and ends in one commit. Restate decides how often a handler that kills its worker is tried.
const NO_BOUNDS = {
  decoder: VERBATIM,
  resting: { count: Infinity, sizeBytes: Infinity },
  snapshotIntervalMs: Infinity,
  maxRecoveries: Infinity,
};

/**
 * Gives one message to one run. It builds the engine's core over that run's rows, restores the run as an engine
 * would after a restart, and reports what changed. It changes nothing outside itself.
 */
export class Turn {
  readonly #environment: TurnEnvironment;
  readonly #registry: Registry;
  readonly #shards: Shards;
  readonly #store: Store;
  readonly #ledger: Ledger;
  readonly #effects = noEffects();
  readonly #scheduler: Scheduler;
  readonly #core: Core<RemoteExecutor>;
  readonly #calls: Calls;
  readonly #replicas: Replicas;
  readonly #watchers: Watchers;
  readonly #failure: Promise<never>;
  #isRestored = false;
  #canGoOn = false;

  constructor(
    private readonly id: string,
    { registry, environment: system }: Setup,
    shards: Shards,
    ledger: Ledger,
    hasCaller: boolean,
  ) {
    let fail!: (error: unknown) => void;
    this.#failure = new Promise((_, reject) => {
      fail = reject;
    });
    const environment = new TurnEnvironment(system);
    const scheduler = new Scheduler(environment, Infinity, fail);
    this.#environment = environment;
    this.#scheduler = scheduler;
    this.#registry = registry;
    this.#shards = shards.fork();
    this.#ledger = copyLedger(ledger);
    const store = new Store(this.#shards);
    this.#store = store;
    this.#core = assembleCore(
      { store, registry, environment, scheduler, fail, ...NO_BOUNDS },
      {
        executorFor: ({ snapshots }) => new RemoteExecutor(this.#ledger, snapshots),
        peersFor: () => new RemotePeers(this.#effects, () => this.#replicas),
        hasAllRuns: false,
        voidChunks: () => instantly(() => {}),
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
    scheduler.connect(this.#core.snapshots);
    scheduler.enter('open');
    this.#calls = new Calls({ ...this.#core, environment, scheduler, backlog: () => undefined });
    this.#replicas = new Replicas(id, { ...this.#core, store, environment }, this.#ledger, this.#effects);
    this.#watchers = new Watchers(id, store, this.#ledger);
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
      if (!this.#canGoOn) this.#scheduler.enter('stopped');
    }
  }

  /** The run wants one handler and nothing else. `take` may be given its result next, and restores nothing. */
  get canGoOn(): boolean {
    return this.#canGoOn;
  }

  get #run(): Run | undefined {
    return this.#core.runs.load(this.id);
  }

  async #take(message: Message): Promise<TurnOutcome> {
    const { runs, executor } = this.#core;
    const before = runs.peek(this.id)?.finishOrder;
    if (message.type === 'retry') this.#ledger.wasRetried = true;
    const hadTasks = this.#ledger.tasks.size > 0;
    if (message.type === 'ended' && message.ending === undefined) executor.interrupted(message.token);
    if (this.#isRestored) this.#environment.nextTurn();
    else if (!['watch', 'unwatch', 'await'].includes(message.type))
      this.#scheduler.call(() => this.#restore(hadTasks));
    const answer = answerOf(await this.#apply(message).catch(asRefusal));
    const outcome = await this.#calls.run(() => instantly(() => this.#settle(message, before)));
    const writes = new Map(this.#shards.writes);
    this.#shards.writes.clear();
    return {
      ...outcome,
      answer,
      writes,
      ledger: copyLedger(this.#ledger),
      effects: takeEffects(this.#effects),
    };
  }

  #restore(hadTasks: boolean): void {
    const run = this.#run;
    this.#isRestored = true;
    // If the task is interrupted during a pause, or its step is blocked, only this tells a cancel to settle it.
    if (run && hadTasks && needAt(run.record) === 'runHandler' && !run.record.mayHaveActed) {
      run.record.mayHaveActed = true;
      this.#core.snapshots.markDirty(run);
    }
    const hasOtherCode = run?.revision !== this.#registry.revision;
    if (run && (hasOtherCode || !this.#ledger.wait?.unanswered)) this.#core.transitions.advance(run);
  }

  async #apply(message: Message): Promise<unknown> {
    const outcome = await this.#calls.run(() => this.#handle(message));
    if (!(outcome instanceof Postponed)) return outcome;
    const checked = await outcome.command;
    return this.#calls.run(() => this.#execute(checked as RunCommand));
  }

  *#handle(message: Message): Work<unknown> {
    const { executor, transitions, catchUp, steering, peers } = this.#core;
    const run = this.#run;
    executor.restored();
    switch (message.type) {
      case 'start':
        return run ? undefined : this.#start(message);
      case 'watch': {
        const news = [this.#watchers.add(message.waiter, message.wait, run?.record)];
        return void this.#effects.messages.push({ to: [message.waiter], message: { type: 'news', news } });
      }
      case 'unwatch':
        return this.#watchers.remove(message.waiter);
      case 'news':
        for (const news of message.news) this.#replicas.take(news);
        return run && !this.#ledger.wait?.unanswered ? transitions.advance(run) : undefined;
      case 'abandon': {
        this.#watchers.remove(message.waiter);
        if (run === undefined || (message.unlessAwaited && this.#ledger.watchers > 0)) return undefined;
        return peers.cancel(this.id, steering.cancel(run), { unlessAwaited: false });
      }
      case 'ended':
        return message.ending && executor.ended(message.token, message.ending);
      case 'wake':
        if (this.#ledger.wakeAt === message.at) this.#ledger.wakeAt = undefined;
        return void (yield* catchUp.load(this.id, this.#environment.now()));
      case 'continue':
      case 'check':
        return undefined;
      case 'await':
        return void this.#ledger.callers.push([message.awakeable, this.#environment.now() + RESULT_POLL_MS]);
      default:
        return yield* this.#execute(readRequest(message, this.#registry) as RunCommand);
    }
  }

  #execute(command: RunCommand): Execution {
    const environment = this.#environment;
    const parts = { ...this.#core, store: this.#store, registry: this.#registry, environment, suspect() {} };
    return execute(parts, command, environment.now());
  }

  /** If only the parent's worker has the code, the child is blocked until one that has it comes along. */
  #start(start: Start): void {
    const { workflow, version, input, parentId, inherited: layer, literals } = start;
    const { factory } = this.#core;
    const program = this.#registry.get(workflow, version);
    const { deadlineMs } = program?.definition ?? start;
    const steps = start.firstStep ? [start.firstStep] : [];
    if (program === undefined)
      this.#store.plans.put({
        name: workflow,
        version,
        steps,
        compensateOnFailure: false,
        hasOnCancel: false,
      });
    const inherited = factory.share(layer, 1);
    factory.create(
      { workflow, version, deadlineMs, literals, priority: 0, parentId, inherited },
      this.id,
      input,
    );
  }

  #settle(
    message: Message,
    before: number | undefined,
  ): Omit<TurnOutcome, 'answer' | 'writes' | 'ledger' | 'effects'> {
    const run = this.#run;
    if (run && this.#isRestored) {
      this.#core.executor.settle(run, this.#effects);
      this.#replicas.forgetIfOver(run);
      if (run.record.finishOrder !== before) this.#watchers.tellAll(run.record, this.#effects);
    }
    const isAsked = message.type === 'start' && message.wait !== undefined;
    return {
      news: isAsked ? this.#watchers.add(message.parentId, message.wait, run?.record) : undefined,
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
    return new WaitTypes(this.#store).firstOf(record);
  }

  #result(message: Message): TurnOutcome['result'] {
    const ledger = this.#ledger;
    const now = this.#environment.now();
    ledger.callers = ledger.callers.filter(([, until]) => until > now);
    const record = this.#run?.record;
    const isWanted = ledger.callers.length > 0 || message.type === 'dispatch' || message.type === 'ended';
    if (record === undefined || !isFinished(record.status) || !isWanted) return undefined;
    const callers = ledger.callers.splice(0).map(([awakeable]) => awakeable);
    return { answer: answerOf(resultOf(this.#core.runs, record)), callers };
  }

  #nextWake({ record }: Run): TurnOutcome['wake'] {
    const now = this.#environment.now();
    if (isFinished(record.status)) return undefined;
    const wakeAt = record.status === 'blocked' ? now + BLOCKED_RECHECK_MS : (timerOf(record) ?? Infinity);
    if (wakeAt >= (this.#ledger.wakeAt ?? Infinity)) return undefined;
    this.#ledger.wakeAt = wakeAt;
    return { at: wakeAt, delayMs: Math.max(0, wakeAt - now) };
  }
}

/** Anything but a refusal fails the turn, and Restate tries it again. */
function asRefusal(error: unknown): WaitstateError {
  if (error instanceof WaitstateError) return error;
  throw error;
}
