import type { GenericSend, InvocationId, ObjectContext, Serde } from '@restatedev/restate-sdk';
import { Store } from '../store/store.js';
import type { Effects } from './ledger.js';
import { LISTING_KEY, listingOf } from './listing.js';
import {
  type Answer,
  handlersService,
  keyOf,
  type Message,
  type News,
  runsService,
  type Start,
  type Task,
} from './protocol.js';
import type { Runner } from './runner.js';
import type { Setup } from './setup.js';
import { peerShard, ShardMissing } from './shards.js';
import { packed, StoredRun } from './stored-run.js';
import { Turn, type TurnOutcome } from './turn.js';

export const ABORT_SIGNAL = 'abort';

export interface Reply {
  readonly answer: Answer;
  /** Set if the run finished within this invocation. */
  readonly result: Answer | undefined;
  readonly news: News | undefined;
}

/** What one journal entry holds. `message` is there when a handler ran first and made it. */
interface Entry {
  readonly message?: Message;
  readonly missing?: string;
  readonly outcome?: TurnOutcome & { readonly isInstant: boolean };
}

// Other messages wait while an invocation has the run, so it gives the run up after this many turns.
const MAX_TURNS = 16;
const MAX_START_DEPTH = 8;
const NEWS_BATCH_BYTES = 4 * 1024 * 1024;

const TEXT: Serde<string> = {
  serialize: (text) => Buffer.from(text),
  deserialize: (bytes) => Buffer.from(bytes).toString(),
};

/** One invocation of a run's virtual object: from a message until the run parks, or has to wait for a handler. */
export class Activation {
  readonly #outcomes: TurnOutcome[] = [];
  /** Tasks that have yet to be sent to a worker. */
  readonly #tasks = new Map<number, Task>();

  /** Undefined after a replay, which takes no turns. */
  #lastTurn: Turn | undefined;

  /** `hasCaller` when a client is waiting for the reply. */
  static async run(
    context: ObjectContext,
    setup: Setup,
    runner: Runner,
    message: Message,
    hasCaller: boolean,
  ): Promise<Reply> {
    return new Activation(context, setup, runner, await StoredRun.read(context), hasCaller).#run(message);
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
    await this.#commit(first, news);
    const result = this.#outcomes.findLast((outcome) => outcome.result)?.result?.answer;
    return { answer: (this.#outcomes[0] as TurnOutcome).answer, result, news };
  }

  /** Undefined if a handler did not end at once, and so gave nothing to take a turn with. */
  async #turn(next: Message | Task): Promise<Entry['outcome']> {
    const { context, stored } = this;
    if ('type' in next && next.type === 'news')
      await stored.load(next.news.map(({ from }) => peerShard(from)));
    let input = next;
    for (;;) {
      const current = input;
      const entry = await context.run('turn', () => this.#attempt(current), { serde: packed<Entry>() });
      const { message, missing } = entry;
      const outcome = entry.outcome && upgraded(entry.outcome);
      input = message ?? input;
      if (missing !== undefined) {
        await stored.loadMissing(missing);
        continue;
      }
      if (outcome) this.#adopt(outcome);
      return outcome;
    }
  }

  async #attempt(input: Message | Task): Promise<Entry> {
    const { setup, stored, runner } = this;
    const ending = 'type' in input ? undefined : await runner.runInline(input);
    const message: Message | undefined =
      'type' in input ? input : ending && { type: 'ended', token: input.token, ending };
    if (message === undefined) return {};
    try {
      const kept = message !== input && this.#lastTurn?.canGoOn ? this.#lastTurn : undefined;
      this.#lastTurn = kept ?? new Turn(stored.id, setup, stored.shards, stored.ledger, this.hasCaller);
      const outcome = await this.#lastTurn.take(message);
      // Decided here, so that a replay on another worker takes the same way.
      const isInstant =
        outcome.effects.tasks.length === 1 && outcome.effects.tasks.every((task) => runner.isInstant(task));
      return { outcome: { ...outcome, isInstant } };
    } catch (error) {
      if (!(error instanceof ShardMissing)) throw error;
      return { missing: error.name, ...(message !== input && { message }) };
    }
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
    const starts = fanOuts.flatMap(({ children, ...shared }) =>
      Array.from(children, ([id, child]) => {
        const start: Start = { ...shared, ...child, depth: depth < MAX_START_DEPTH ? depth + 1 : 0 };
        return this.#addressed(id, 'start', start);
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
      sizeBytes += packed<News>().serialize(news).length;
      batches.at(-1)?.push(news);
    }
    return batches.map((news) => ({ type: 'news', news }));
  }

  /** The state goes first, so that whoever hears from the run finds it as it was described. */
  async #commit(first: Message, news: News | undefined): Promise<void> {
    const { context, stored, setup } = this;
    const outcomes = this.#outcomes;
    stored.save(context);
    const changed = outcomes.findLast(({ isChanged }) => isChanged);
    if (changed)
      context.set(
        LISTING_KEY,
        listingOf(new Store(stored.shards).runs.require(stored.id), changed.waitType),
        TEXT,
      );

    if (news && first.type === 'start' && first.depth === 0)
      this.#send(first.parentId, { type: 'news', news: [news] });
    for (const { effects, result, wake } of outcomes) {
      for (const { entry, isDropped } of effects.aborts)
        if (entry.invocationId)
          context
            .invocation(entry.invocationId as InvocationId)
            .signal(ABORT_SIGNAL)
            .resolve(isDropped);
      for (const { to, message } of effects.messages) for (const id of to) this.#send(id, message);
      for (const caller of result?.callers ?? []) context.resolveAwakeable(caller, result?.answer, packed());
      if (wake) this.#send(stored.id, { type: 'wake', at: wake.at }, wake.delayMs);
    }
    if (outcomes.at(-1)?.hasMoreToDo) this.#send(stored.id, { type: 'continue' });

    const service = handlersService(setup.name);
    const sent = Array.from(this.#tasks.values(), (task) => {
      const parameter = { ...task, isAborted: stored.ledger.tasks.get(task.token)?.isAborted };
      return [
        task.token,
        context.genericSend({ service, method: 'run', parameter, inputSerde: packed() }),
      ] as const;
    });
    for (const [token, { invocationId }] of sent)
      Object.assign(stored.ledger.tasks.get(token) ?? {}, { invocationId: await invocationId });
    if (sent.length > 0) stored.save(context);
  }

  #send(id: string, message: Message, delay?: number): void {
    this.context.genericSend({ ...this.#addressed(id, 'deliver', message), delay });
  }

  #addressed(id: string, method: string, parameter: Message): GenericSend<Message> {
    return { service: runsService(this.setup.name), key: keyOf(id), method, parameter, inputSerde: packed() };
  }
}

/** A journal that the first release began has other names for two fields. */
function upgraded(outcome: NonNullable<Entry['outcome']>): NonNullable<Entry['outcome']> {
  const { isRestless, effects } = outcome as {
    isRestless?: boolean;
    effects: { broods?: Effects['fanOuts'] };
  };
  if (effects.broods === undefined) return outcome;
  return {
    ...outcome,
    hasMoreToDo: isRestless === true,
    effects: { ...outcome.effects, fanOuts: effects.broods },
  };
}
