import { resolve } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { readCodecs, readId, readPruneAge, readResultOptions } from '../client/arguments.js';
import { CommandClient } from '../client/command-client.js';
import { asDispatch, readEntries } from '../client/entries.js';
import { readListOptions } from '../client/filters.js';
import { inputBytesOf, PENDING_RULES, PendingCalls } from '../client/pending-calls.js';
import { readFork, readHistoryOptions, readRerun } from '../client/rerun.js';
import { openStream, type StreamHost } from '../client/stream.js';
import type { Connection, ConnectOptions, PendingLimits, RunDetails, RunPage } from '../contract/api.js';
import type { Codec } from '../contract/codec.js';
import { WaitstateError } from '../contract/errors.js';
import type { BulkResult } from '../contract/finding.js';
import type { Explanation, StoreStats, TimelineEvent } from '../contract/insight.js';
import { CEILINGS } from '../contract/limits.js';
import { object, oneOf, readOptions, readValue, text } from '../contract/options.js';
import type { HistoryEntry, RerunResult } from '../contract/rerun.js';
import type { ScheduleSummary } from '../contract/schedules.js';
import type { StreamEvent } from '../contract/stream.js';
import { timeOrderedIds } from '../engine/environment.js';
import type { BulkCommand, Command, DispatchCommand } from '../rules/commands.js';
import { drain } from '../rules/work.js';
import { Codecs } from '../state/codecs.js';
import type { ValueLimits } from '../state/measure.js';
import type { State } from '../state/state.js';
import type { Database } from '../store/database.js';
import { hasOwner, openSharedDatabase, waitForStore } from '../store/open.js';
import { explanationOf } from '../views/explain.js';
import { countReading, pageReading, type Reading } from '../views/finding/page.js';
import { historyOf } from '../views/history.js';
import type { Circumstances } from '../views/reasons.js';
import { schedulesOf } from '../views/schedules.js';
import { rerunResultOf } from '../views/single-rerun.js';
import type { RunSource } from '../views/source.js';
import { statsOf } from '../views/stats.js';
import { detailsOf } from '../views/status.js';
import { timelineOf } from '../views/timeline.js';
import { untilCreated } from './dispatch-many.js';
import { dryRunReading } from './dry-run.js';
import { pruneStopped } from './prune.js';
import { Backlog, likelyRerun, plannedRerun } from './queued.js';
import { Reader, readers } from './reader.js';
import { watchResult } from './results.js';
import { type Delivery, Sender } from './sender.js';
import { watchStream } from './streams.js';
import { Watches } from './watches.js';

const SWEEP_POLL_MS = 50;

interface Access extends PendingLimits {
  readonly readOnly: boolean;
  readonly codecs?: readonly Codec[];
  /** Called before a command resolves that no engine has applied yet. */
  onQueued?(): void;
}

/** Opens an existing store, live or stopped, without owning it. It does not keep an idle process alive. */
export async function connect(options: ConnectOptions): Promise<Connection> {
  const { path, whenMissing, codecs, ...limits } = readOptions(
    options,
    { path: text, whenMissing: oneOf('reject', 'wait'), codecs: object, ...PENDING_RULES },
    'connect',
  );
  // The working directory may change during the wait.
  const directory = resolve(readValue(path, text, 'connect: option "path"'));
  const access = { ...limits, readOnly: false, codecs: readCodecs(codecs, 'connect') };
  if (whenMissing === 'wait') await waitForStore(directory);
  return openConnection(directory, access);
}

export async function openConnection(path: string, access: Access): Promise<Connection> {
  const directory = resolve(path);
  const database = await openSharedDatabase(directory, access);
  // The public interface adds only static types: branded ids, and the states they stand for.
  return new StoreConnection(database, directory, access) as unknown as Connection;
}

class StoreConnection extends CommandClient {
  readonly #reader: Reader;
  readonly #directory: string;
  readonly #access: Access;
  readonly #limits: ValueLimits;
  readonly #sender: Sender;
  readonly #watches: Watches;
  readonly #calls: PendingCalls;
  /** Counted apart, or they could keep out the very call that ends their runs. */
  readonly #results: PendingCalls;
  readonly #backlog: Backlog;
  readonly #newId = timeOrderedIds();

  #closing: Promise<void> | undefined;

  constructor(database: Database, directory: string, access: Access) {
    super();

    this.#directory = directory;
    this.#access = access;
    this.#limits = { ...CEILINGS, codecs: new Codecs(access.codecs) };
    this.#reader = new Reader(database, this.#limits.codecs.lenient);
    this.#sender = new Sender(database, directory, () => this.#watches.written());
    this.#watches = new Watches(this.#reader, directory, this.#sender.unwritten);
    this.#calls = new PendingCalls(access);
    this.#results = new PendingCalls(access);
    this.#backlog = new Backlog(this.#sender.unwritten);
    readers.set(this, () => this.#open);
  }

  async dispatch(workflow: unknown, input?: unknown, options?: unknown): Promise<string> {
    this.checkOpen();
    const command = this.#readDispatch(workflow, input, options);
    // An await would hold the whole frame for each pending call.
    return this.submit(command).then(() => command.id);
  }

  async dispatchMany(given: unknown): Promise<string[]> {
    this.checkOpen();
    const entries = [
      ...readEntries(
        given,
        asDispatch((...call) => this.#readDispatch(...call)),
      ),
    ];
    const receipt = await this.submit({ type: 'dispatchMany', entries });
    const isServed = (): boolean => !this.#closing && hasOwner(this.#directory);
    await untilCreated(receipt, (batch) => isServed() && this.#read(({ store }) => store.batches.has(batch)));
    return entries.map(({ id }) => id as string);
  }

  async schedules(): Promise<ScheduleSummary[]> {
    return this.#read(({ store }) => schedulesOf(store));
  }

  async result(id: unknown, options?: unknown): Promise<State> {
    this.checkOpen();
    const [runId, read] = [readId(id, 'result'), readResultOptions(options)];
    return this.#results.during(0, () => watchResult(this.#watches, runId, read));
  }

  async status(id: unknown): Promise<RunDetails | undefined> {
    return this.#read((source) => drain(detailsOf(source, readId(id, 'status'))));
  }

  async list(options?: unknown): Promise<RunPage> {
    this.checkOpen();
    const reading = pageReading(readListOptions(options));
    return this.#calls.during(0, () => this.#readInSteps(reading));
  }

  async explain(id: unknown): Promise<Explanation> {
    const circumstances = this.#circumstances();
    return this.#read((source) => drain(explanationOf(source, readId(id, 'explain'), circumstances)));
  }

  async timeline(id: unknown): Promise<TimelineEvent[]> {
    return this.#read((source) => timelineOf(source, readId(id, 'timeline')));
  }

  async history(id: unknown, options?: unknown): Promise<HistoryEntry[]> {
    return this.#read((source) =>
      drain(historyOf(source, readId(id, 'history'), readHistoryOptions(options))),
    );
  }

  /** With no engine to ask, it gives the runs that would be sent back as things stand. */
  async rerun(id: unknown, options?: unknown): Promise<object> {
    this.checkOpen();
    const command = readRerun(id, options, this.#limits);
    if (command.dryRun) return this.#read((source) => plannedRerun(source, command));
    const planned = hasOwner(this.#directory)
      ? undefined
      : this.#read((source) => likelyRerun(source, command));
    const result = (await this.submit(command)) as RerunResult | undefined;
    if (!result || !command.dependents) return result ?? planned ?? { ids: [command.id] };
    await this.#afterRerunOf(command.id);
    return this.#closing ? result : this.#read((source) => drain(rerunResultOf(source, result)));
  }

  async fork(id: unknown, options?: unknown): Promise<string> {
    this.checkOpen();
    const command = readFork(id, options, this.#limits, this.#newId);
    await this.submit(command);
    return command.forkId;
  }

  stream(id: unknown, options?: unknown): AsyncIterableIterator<StreamEvent> {
    const read: StreamHost['read'] = (...given) => {
      this.checkOpen();
      return watchStream(this.#watches, ...given);
    };
    return openStream({ read }, id, options);
  }

  async stats(): Promise<StoreStats> {
    return this.#read(({ store }) => statsOf(store, this.#circumstances()));
  }

  async backup(directory: unknown): Promise<void> {
    return this.#open.database.backup(readValue(directory, text, 'backup: the directory'));
  }

  async prune(options: unknown): Promise<{ pruned: number }> {
    const finishedBy = Date.now() - readPruneAge(options);
    // An owner may come or go at any moment, and pruning twice does no harm.
    for (;;) {
      this.checkOpen();
      const pruned = hasOwner(this.#directory) ? undefined : await pruneStopped(this.#directory, finishedBy);
      if (pruned !== undefined) return { pruned };
      this.checkOpen();
      const delivery = await this.#calls.during(0, () => this.#sender.send({ type: 'prune', finishedBy }));
      if (delivery !== 'queued') return { pruned: delivery.pruned as number };
    }
  }

  close(): Promise<void> {
    this.#watches.rejectAll(closed());
    this.#closing ??= this.#sender.close().then(() => this.#reader.database.close());
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected checkOpen(): void {
    if (this.#closing) throw closed();
  }

  // Only the owner knows the real ones.
  protected get dataLimits(): ValueLimits {
    return this.#limits;
  }

  protected async submit(command: Command): Promise<object | undefined> {
    const sizeBytes = inputBytesOf(command);
    let delivery: Delivery;
    this.#calls.admit(sizeBytes);
    try {
      if (hasOwner(this.#directory)) this.#backlog.forget();
      else this.#read(({ store }) => this.#backlog.check(store, command));
      delivery = await this.#sender.send(command);
    } finally {
      this.#calls.remove(sizeBytes);
    }
    if (delivery !== 'queued') return delivery.result;
    this.#access.onQueued?.();
    return undefined;
  }

  #readDispatch(workflow: unknown, input: unknown, options: unknown): DispatchCommand & { id: string } {
    let newId: string | undefined;
    const command = this.readDispatch(workflow, input, options, () => (newId = this.#newId()));
    if (newId !== undefined) this.#backlog.withNewIds.add(command);
    return command;
  }

  /** Until its sweep is over, `result` could give a dependent's old one. */
  async #afterRerunOf(id: string): Promise<void> {
    const isSweeping = ({ store }: RunSource): boolean =>
      [...store.intents.all()].some(([, intent]) => intent.kind === 'rerun' && intent.id === id);
    while (!this.#closing && hasOwner(this.#directory) && this.#read(isSweeping))
      await setTimeout(SWEEP_POLL_MS);
  }

  protected override async submitBulk(command: BulkCommand): Promise<BulkResult> {
    if (command.dryRun) return this.#calls.during(0, () => this.#readInSteps(dryRunReading(command)));
    const tally = (await this.submit(command)) as BulkResult | undefined;
    if (tally) return tally;
    // The command is on disk, so a close must not make the call reject.
    const matched = await this.#readInSteps(countReading(command.filter)).catch((error: unknown) =>
      this.#closing ? 0 : Promise.reject(error),
    );
    return { matched, changed: 0, alsoChanged: 0, skipped: 0, refusals: [], queued: true };
  }

  async #readInSteps<Answer>(reading: Reading<Answer>): Promise<Answer> {
    for (;;) {
      const answer = this.#read(reading);
      if (answer !== undefined) return answer;
      await setImmediate();
    }
  }

  get #open(): Reader {
    this.checkOpen();
    return this.#reader;
  }

  #circumstances(): Circumstances {
    return { now: Date.now(), hasOwner: hasOwner(this.#directory) };
  }

  #read<Result>(read: (lastCommit: RunSource) => Result): Result {
    return this.#open.read(read);
  }
}

function closed(): WaitstateError {
  return new WaitstateError('engine_closed', 'The connection is closed. Connect again to go on.');
}
