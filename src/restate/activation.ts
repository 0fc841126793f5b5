import { type ObjectContext, TerminalError } from '@restatedev/restate-sdk';
import { quote } from '../contract/text.js';
import { Registry } from '../rules/registry.js';
import { describeThrown } from '../rules/thrown.js';
import { saveState, sendMessages, sendTasks } from './commit.js';
import { handOver, tieToAttempt } from './handlers.js';
import { withInquiries } from './inquiries.js';
import { journaled, packed } from './journal.js';
import type { Effects } from './ledger.js';
import { check, presumeKilled, scheduleCheck } from './liveness.js';
import { encode, type Message, type News, type Reply, type Start, type Task } from './protocol.js';
import { Execution, type Runner } from './runner.js';
import { deliver, relay, toRun } from './sending.js';
import type { Setup } from './setup.js';
import { peerShard, ShardMissing } from './shards.js';
import { StoredRun } from './stored-run.js';
import { Turn, type TurnOutcome } from './turn.js';

/** What one journal entry holds. With nothing in it, a handler that was to run inline has been interrupted. */
interface Entry {
  /** There when a handler ran first and made it. */
  readonly message?: Message;
  readonly missing?: string;
  /** What the turn threw. */
  readonly fault?: string;
  /** The handler is still running. */
  readonly isLate?: boolean;
  /** With `isInstant`, its one task is to run inline. */
  readonly outcome?: TurnOutcome & { readonly isInstant: boolean };
}

// Other messages wait while an invocation has the run, so it gives the run up after this many turns, or this long in handlers.
const MAX_TURNS = 16;
const MAX_INLINE_MS = 500;
const MAX_START_DEPTH = 8;
const NEWS_BATCH_BYTES = 4 * 1024 * 1024;
const FAULT_DELAY_MS = 5000;

/** One invocation of a run's virtual object: from a message until the run parks, or has to wait for a handler. */
export class Activation {
  readonly #outcomes: TurnOutcome[] = [];
  /** Tasks that have yet to be sent to a worker. */
  readonly #tasks = new Map<number, Task>();
  /** The task that was begun inline, and turned out slow. */
  #straggler: Task | undefined;

  // These are never set by a replay, which takes no turns and runs no handlers.
  #lastTurn: Turn | undefined;
  #inline: Execution | undefined;
  #inlineMs = 0;

  /** `hasCaller` when a client is waiting for the reply. */
  static async run(
    context: ObjectContext,
    setup: Setup,
    runner: Runner,
    message: Message,
    hasCaller: boolean,
  ): Promise<Reply> {
    const stored = await StoredRun.read(context);
    if (message.type === 'check') check(context, setup, stored, message.delayMs);
    else if (message.type === 'gone') presumeKilled(context, setup, stored, message.token);
    else {
      const activation = new Activation(context, setup, runner, stored, hasCaller);
      return activation.#run(await withInquiries(context, setup, stored, message));
    }
    return { answer: { value: undefined }, result: undefined, news: undefined };
  }

  private constructor(
    private readonly context: ObjectContext,
    private readonly setup: Setup,
    private readonly runner: Runner,
    private readonly stored: StoredRun,
    private readonly hasCaller: boolean,
  ) {}

  async #run(first: Message): Promise<Reply> {
    const depth = first.type === 'start' ? first.depth : 0;
    const queue: (Message | Task)[] = [first];
    let news: News | undefined;
    tieToAttempt(this.context, () => this.#giveUpInline());
    for (const next of queue) {
      const outcome = await this.#turn(next);
      if (outcome === undefined) continue;
      news ??= outcome.news;
      queue.push(...(await this.#startChildren(outcome.effects, depth)));
      if (next !== queue.at(-1) || this.#outcomes.length >= MAX_TURNS) continue;
      const [task, another] = this.#tasks.values();
      if (outcome.hasMoreToDo && !this.hasCaller) queue.push({ type: 'continue' });
      else if (task && !another && outcome.isInstant) queue.push(task);
    }
    this.#lastTurn?.close();
    await this.#commit(first, news);
    const result = this.#outcomes.findLast((outcome) => outcome.result)?.result?.answer;
    return { answer: this.#outcomes[0]?.answer ?? { value: undefined }, result, news };
  }

  /** Undefined if the turn threw, or if a handler gave nothing to take it with. */
  async #turn(next: Message | Task): Promise<Entry['outcome']> {
    const { context, stored } = this;
    if ('type' in next && next.type === 'news')
      await stored.load(next.news.map(({ from }) => peerShard(from)));
    let input = next;
    for (;;) {
      const current = input;
      const entry = await journaled(context, 'turn', () => this.#attempt(current));
      const { outcome } = entry;
      input = entry.message ?? input;
      if (entry.missing !== undefined) {
        await stored.loadMissing(entry.missing);
        continue;
      }
      if (entry.isLate) this.#straggler = input as Task;
      if (entry.fault !== undefined) this.#putOff(input as Message, entry.fault);
      if (outcome) this.#adopt(outcome);
      return outcome;
    }
  }

  async #attempt(input: Message | Task): Promise<Entry> {
    const { setup, stored, runner } = this;
    const message = 'type' in input ? input : await this.#runInline(input);
    if (message === undefined || message === 'late') return { isLate: message === 'late' };
    const made = message === input ? {} : { message };
    try {
      const outcome = await this.#take(message, message !== input).catch((error) => {
        if (error instanceof ShardMissing || (message.type !== 'cancel' && message.type !== 'abandon'))
          throw error;
        // With no code, the run is blocked, and can be cancelled without going through its step again.
        const bare = { ...setup, registry: new Registry(setup.registry.limits) };
        return new Turn(stored.id, bare, stored.shards, stored.ledger, this.hasCaller).take(message);
      });
      // Decided here, so that a replay on another worker takes the same way.
      const [task, another] = outcome.effects.tasks;
      const isInstant =
        task !== undefined && !another && this.#inlineMs < MAX_INLINE_MS && runner.isQuick(task);
      return { outcome: { ...outcome, isInstant } };
    } catch (error) {
      if (error instanceof ShardMissing) return { missing: error.name, ...made };
      const fault = `Run ${quote(stored.id)} could not take the message "${message.type}": ${describeThrown(error).message}`;
      process.emitWarning(fault, 'WaitstateWarning', 'WAITSTATE_TURN_FAILED');
      return { fault, ...made };
    }
  }

  async #take(message: Message, isInline: boolean): Promise<TurnOutcome> {
    const { setup, stored } = this;
    const kept = isInline && this.#lastTurn?.canGoOn ? this.#lastTurn : undefined;
    if (kept === undefined) this.#lastTurn?.close();
    this.#lastTurn = kept ?? new Turn(stored.id, setup, stored.shards, stored.ledger, this.hasCaller);
    return this.#lastTurn.take(message);
  }

  async #runInline(task: Task): Promise<Message | 'late' | undefined> {
    const { setup, runner } = this;
    const startedAt = setup.environment.elapsed();
    this.#inline = new Execution(task, setup);
    if (task.call !== undefined) this.#inline.code = this.#lastTurn?.codeOf(task.token);
    const ending = await runner.runInline(this.#inline);
    this.#inlineMs += setup.environment.elapsed() - startedAt;
    return ending === 'late' ? ending : ending && { type: 'ended', token: task.token, ending };
  }

  /** Gives the handler that this invocation still owns. */
  #giveUpInline(): Execution | undefined {
    if (this.#inline) this.runner.forget(this.#inline.task);
    return this.#inline;
  }

  /** Restate would repeat the invocation, and let no `cancel` in meanwhile. So the message goes to the back. */
  #putOff(message: Message, fault: string): void {
    if (this.hasCaller && this.#outcomes.length === 0) throw new TerminalError(fault);
    if (message.type === 'ended') this.#tasks.delete(message.token);
    // Whoever waits for a result asks again anyway.
    if (message.type === 'await') return;
    const again = message.type === 'start' ? { ...message, depth: 0 } : message;
    deliver(this.context, this.setup, this.stored.id, again, FAULT_DELAY_MS);
  }

  #adopt(outcome: TurnOutcome): void {
    const { writes, ledger, effects } = outcome;
    this.stored.shards.apply(writes);
    this.stored.ledger = ledger;
    this.#outcomes.push(outcome);
    for (const token of this.#tasks.keys()) if (!ledger.tasks.has(token)) this.#tasks.delete(token);
    for (const task of effects.tasks)
      this.#tasks.set(task.token, { ...task, state: effects.taskState as Task['state'] });
  }

  /** Waits until they exist, so that an id which the parent shows is never unknown. Gives what they answered. */
  async #startChildren({ fanOuts }: Effects, depth: number): Promise<Message[]> {
    const method = this.stored.ledger.wasRetried ? 'deliver' : 'start';
    const starts = fanOuts.flatMap(({ children, ...shared }) =>
      Array.from(children, ([id, child]) => {
        const start: Start = { ...shared, ...child, depth: depth < MAX_START_DEPTH ? depth + 1 : 0 };
        return toRun(this.setup, id, method, start);
      }),
    );
    if (depth >= MAX_START_DEPTH) {
      for (const start of starts) this.context.genericSend(start);
      return [];
    }
    const calls = starts.map((start) => this.context.genericCall({ ...start, outputSerde: packed<Reply>() }));
    const batches: News[][] = [];
    let sizeBytes = Infinity;
    for (const call of calls) {
      const { news } = await call;
      if (news === undefined) continue;
      if (sizeBytes > NEWS_BATCH_BYTES) {
        batches.push([]);
        sizeBytes = 0;
      }
      sizeBytes += encode(news).length;
      batches.at(-1)?.push(news);
    }
    return batches.map((news) => ({ type: 'news', news }));
  }

  async #commit(first: Message, news: News | undefined): Promise<void> {
    const { context, stored, setup } = this;
    const straggler = this.#straggler;
    if (straggler) scheduleCheck(context, setup, stored, relay);
    saveState(context, stored, this.#outcomes);
    if (news && first.type === 'start' && first.depth === 0)
      deliver(context, setup, first.parentId, { type: 'news', news: [news] });
    sendMessages(context, setup, stored.id, this.#outcomes, straggler ? relay : deliver);
    if (straggler === undefined) return sendTasks(context, setup, stored, [...this.#tasks.values()]);
    const invocationId = await handOver(context, setup, this.runner, straggler);
    this.#inline = undefined;
    Object.assign(stored.ledger.tasks.get(straggler.token) ?? {}, { invocationId });
    stored.save(context);
  }
}
