import { needAt } from '../../machines/position.js';
import { readRequest } from '../client/requests.js';
import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { AssembledHost } from '../engine/assemble.js';
import { Calls } from '../engine/calls.js';
import { cancelRun } from '../engine/commands/cancel.js';
import { Postponed } from '../engine/commands/checked.js';
import { execute } from '../engine/commands/index.js';
import { createBrood } from '../engine/create.js';
import { rebind } from '../engine/deploys.js';
import type { Host } from '../engine/host.js';
import type { Reach } from '../engine/reach.js';
import type { Run } from '../engine/run.js';
import { fireIfDue } from '../engine/timers.js';
import type { Command } from '../rules/commands.js';
import { unknownWorkflow } from '../rules/refusals.js';
import { dueAt } from '../rules/time.js';
import type { Work } from '../rules/work.js';
import type { Writes } from '../store/database.js';
import { Store } from '../store/store.js';
import { resultOf } from '../views/result.js';
import { copyLedger, type Effects, type Ledger, noEffects, takeEffects } from './ledger.js';
import { type Answer, answerOf, type Message, type News, RESULT_POLL_MS, type Start } from './protocol.js';
import { RemoteAttempts } from './remote-attempts.js';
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
  readonly isRestless: boolean;
}

// Nothing tells a run that a deploy has brought its code back.
const BLOCKED_RECHECK_MS = 5000;
// Each turn takes up all the items that are running, and the state goes with each handler that is sent to a worker.
const WINDOW_ITEMS = 64;
const WINDOW_BYTES = 16 * 1024 * 1024;

/** Starting many children takes long, so it is left to the next invocation, as a loop's next pass is. */
class CallersHost extends AssembledHost {
  override advance(run: Run, isNewPass = false): void {
    super.advance(run, isNewPass || needAt(run.record) === 'startChildren');
  }
}

/**
 * Gives one message to one run. It builds the embedded engine's host over that run's rows, restores the run
 * as an engine would after a restart, and reports what changed. It changes nothing outside itself.
 */
export class Turn {
  readonly #environment: TurnEnvironment;
  readonly #shards: Shards;
  readonly #ledger: Ledger;
  readonly #effects = noEffects();
  readonly #host: Host;
  readonly #calls: Calls;
  readonly #attempts: RemoteAttempts;
  readonly #replicas: Replicas;
  readonly #watchers: Watchers;
  readonly #failure: Promise<never>;
  #isRestored = false;
  #canGoOn = false;

  constructor(
    private readonly id: string,
    { settings, registry, environment }: Setup,
    shards: Shards,
    ledger: Ledger,
    hasCaller: boolean,
  ) {
    this.#environment = new TurnEnvironment(environment);
    this.#shards = shards.fork();
    this.#ledger = copyLedger(ledger);
    this.#attempts = new RemoteAttempts(this.#ledger);
    const store = new Store(this.#shards);
    const stateBytes = (): number => this.#run?.state?.sizeBytes ?? 0;
    const narrowed = {
      ...settings,
      get concurrency(): number {
        return Math.max(1, Math.min(WINDOW_ITEMS, Math.floor(WINDOW_BYTES / stateBytes())));
      },
    };
    let fail!: (error: unknown) => void;
    this.#failure = new Promise((_, reject) => {
      fail = reject;
    });
    const HostClass = hasCaller ? CallersHost : AssembledHost;
    this.#host = new HostClass(narrowed, this.#environment, store, registry, fail, () => this.#reach());
    // As at close(), this keeps a loop from beginning another pass.
    this.#host.slots.close(() => {});
    this.#calls = new Calls(this.#host);
    this.#replicas = new Replicas(id, this.#host, this.#ledger, this.#effects);
    this.#watchers = new Watchers(id, store, this.#ledger);
  }

  /** Rejects with `ShardMissing` if it needs more of the store. */
  async take(message: Message): Promise<TurnOutcome> {
    this.#canGoOn = false;
    try {
      const outcome = await Promise.race([this.#take(message), this.#failure]);
      const { effects, ledger, isRestless } = outcome;
      this.#canGoOn = effects.tasks.length === 1 && ledger.tasks.size === 1 && !isRestless;
      return outcome;
    } finally {
      if (!this.#canGoOn) this.#host.jobs.stop();
    }
  }

  /** The run wants one handler and nothing else. `take` may be given its result next, and restores nothing. */
  get canGoOn(): boolean {
    return this.#canGoOn;
  }

  get #run(): Run | undefined {
    return this.#host.runs.load(this.id);
  }

  async #take(message: Message): Promise<TurnOutcome> {
    const { jobs, runs } = this.#host;
    const before = runs.peek(this.id)?.finishOrder;
    if (message.type === 'ended' && message.ending === undefined) this.#attempts.interrupted(message.token);
    if (this.#isRestored) this.#environment.nextTurn();
    else if (!['watch', 'unwatch', 'await'].includes(message.type)) jobs.add(() => this.#restore());
    const answer = answerOf(await this.#apply(message).catch(asRefusal));
    const outcome = await this.#calls.run(() => this.#settle(message, before));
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

  *#restore(): Work {
    const run = this.#run;
    this.#isRestored = true;
    if (run) yield* rebind(this.#host, run);
    if (run && !this.#ledger.wait?.unanswered) this.#host.advance(run);
  }

  async #apply(message: Message): Promise<unknown> {
    const outcome = await this.#calls.runLong(() => this.#handle(message));
    if (!(outcome instanceof Postponed)) return outcome;
    const checked = await outcome.command;
    return this.#calls.runLong(() => execute(this.#host, checked));
  }

  *#handle(message: Message): Work<unknown> {
    const host = this.#host;
    const run = this.#run;
    this.#attempts.restored();
    switch (message.type) {
      case 'start':
        return run ? undefined : yield* this.#start(message);
      case 'watch': {
        const news = [this.#watchers.add(message.waiter, message.wait, run?.record)];
        return void this.#effects.messages.push({ to: [message.waiter], message: { type: 'news', news } });
      }
      case 'unwatch':
        return this.#watchers.remove(message.waiter);
      case 'news':
        for (const news of message.news) this.#replicas.take(news);
        return run && !this.#ledger.wait?.unanswered ? host.advance(run) : undefined;
      case 'abandon': {
        this.#watchers.remove(message.waiter);
        if (run === undefined || (message.unlessAwaited && this.#ledger.watchers > 0)) return undefined;
        return yield* host.reach.cancelRuns(yield* cancelRun(host, run), { unlessAwaited: false });
      }
      case 'ended':
        return message.ending && this.#attempts.ended(message.token, message.ending);
      case 'wake':
        if (this.#ledger.wakeAt === message.at) this.#ledger.wakeAt = undefined;
        return run && fireIfDue(host, run);
      case 'continue':
        return undefined;
      case 'await':
        return void this.#ledger.callers.push([message.awakeable, host.environment.now() + RESULT_POLL_MS]);
      default:
        return yield* execute(host, readRequest(message, host.registry) as Command);
    }
  }

  *#start({ workflow, version, input, parentId, inherited, literals }: Start): Work {
    const program = this.#host.registry.get(workflow, version);
    // No refusal: the parent's worker had the code, so Restate tries again until one that has it answers.
    if (program === undefined) throw new Error(unknownWorkflow(workflow).message);
    const inputs = new Map([[this.id, input]]);
    yield* createBrood(this.#host, { parentId, program, inherited, inputs, literals, priority: 0 });
  }

  #settle(
    message: Message,
    before: number | undefined,
  ): Omit<TurnOutcome, 'answer' | 'writes' | 'ledger' | 'effects'> {
    const run = this.#run;
    if (run && this.#isRestored) {
      this.#attempts.settle(run, this.#effects);
      this.#replicas.forgetIfOver(run);
      if (run.record.finishOrder !== before) this.#watchers.tellAll(run.record, this.#effects);
    }
    const isAsked = message.type === 'start' && message.wait !== undefined;
    return {
      news: isAsked ? this.#watchers.add(message.parentId, message.wait, run?.record) : undefined,
      isChanged: run !== undefined && this.#isRestored,
      result: this.#result(message),
      wake: run && this.#isRestored ? this.#nextWake(run) : undefined,
      isRestless: run?.isAdvancing === true,
    };
  }

  #result(message: Message): TurnOutcome['result'] {
    const ledger = this.#ledger;
    const now = this.#environment.now();
    ledger.callers = ledger.callers.filter(([, until]) => until > now);
    const record = this.#run?.record;
    const isWanted = ledger.callers.length > 0 || message.type === 'dispatch' || message.type === 'ended';
    if (record === undefined || !isFinished(record.status) || !isWanted) return undefined;
    const callers = ledger.callers.splice(0).map(([awakeable]) => awakeable);
    return { answer: answerOf(resultOf(this.#host.store, record)), callers };
  }

  #nextWake({ record }: Run): TurnOutcome['wake'] {
    const now = this.#environment.now();
    if (isFinished(record.status)) return undefined;
    const own = record.status === 'blocked' ? now + BLOCKED_RECHECK_MS : dueAt(record.context);
    const wakeAt = Math.min(own ?? Infinity, this.#environment.nextAlarm());
    if (wakeAt >= (this.#ledger.wakeAt ?? Infinity)) return undefined;
    this.#ledger.wakeAt = wakeAt;
    return { at: wakeAt, delayMs: Math.max(0, wakeAt - now) };
  }

  #reach(): Reach {
    const { broods, messages } = this.#effects;
    const waiter = this.id;
    return {
      beginAttempt: (run, call) => this.#attempts.begin(run, call),
      underWay: () => this.#attempts.underWay(),
      fetch: (run, read) => this.#replicas.fetch(run, read),
      *startRuns({ parentId, program: { definition }, inherited, inputs, literals }) {
        const children = new Map(Array.from(inputs, ([id, input]) => [id, { input, wait: undefined }]));
        const { name: workflow, version } = definition;
        yield void broods.push({ type: 'start', parentId, workflow, version, inherited, literals, children });
      },
      *cancelRuns(to, { unlessAwaited }) {
        yield void messages.push({ to, message: { type: 'abandon', waiter, unlessAwaited } });
      },
    };
  }
}

/** Anything but a refusal fails the turn, and Restate tries it again. */
function asRefusal(error: unknown): WaitstateError {
  if (error instanceof WaitstateError) return error;
  throw error;
}
