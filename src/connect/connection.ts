import { resolve } from 'node:path';
import { readId, readListOptions, readPruneAge, readResultOptions } from '../client/arguments.js';
import { CommandClient } from '../client/command-client.js';
import type { Connection, ConnectOptions, RunDetails, RunPage } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import type { Explanation, StoreStats, TimelineEvent } from '../contract/insight.js';
import { CEILINGS } from '../contract/limits.js';
import { readOptions, readValue, text } from '../contract/options.js';
import { timeOrderedIds } from '../engine/environment.js';
import type { Command } from '../rules/commands.js';
import { drain } from '../rules/work.js';
import type { ValueLimits } from '../state/measure.js';
import type { State } from '../state/state.js';
import type { Database } from '../store/database.js';
import { hasOwner, openSharedDatabase } from '../store/open.js';
import { explanationOf } from '../views/explain.js';
import { listRuns } from '../views/list.js';
import type { Circumstances } from '../views/reasons.js';
import type { RunSource } from '../views/source.js';
import { statsOf } from '../views/stats.js';
import { detailsOf } from '../views/status.js';
import { timelineOf } from '../views/timeline.js';
import { pruneStopped } from './prune.js';
import { Backlog } from './queued.js';
import { databases, sourceOf } from './reader.js';
import { ResultWatchers } from './results.js';
import { Sender } from './sender.js';

interface Access {
  readonly readOnly: boolean;
  /** Called before a command resolves that no engine has applied yet. */
  onQueued?(): void;
}

/** Opens an existing store, live or stopped, without owning it. It does not keep an idle process alive. */
export async function connect(options: ConnectOptions): Promise<Connection> {
  const { path } = readOptions(options, { path: text }, 'connect');
  return openConnection(readValue(path, text, 'connect: option "path"'), { readOnly: false });
}

export async function openConnection(path: string, access: Access): Promise<Connection> {
  const directory = resolve(path);
  const database = await openSharedDatabase(directory, access);
  // The public interface adds only static types: branded ids, and the states they stand for.
  return new StoreConnection(database, directory, access) as unknown as Connection;
}

class StoreConnection extends CommandClient {
  readonly #database: Database;
  readonly #directory: string;
  readonly #access: Access;
  readonly #sender: Sender;
  readonly #results: ResultWatchers;
  readonly #backlog: Backlog;
  readonly #newId = timeOrderedIds();
  #closing: Promise<void> | undefined;

  constructor(database: Database, directory: string, access: Access) {
    super();
    this.#database = database;
    this.#directory = directory;
    this.#access = access;
    this.#sender = new Sender(database, directory);
    this.#results = new ResultWatchers(database, this.#sender.unwritten);
    this.#backlog = new Backlog(this.#sender.unwritten);
    databases.set(this, () => this.#open);
  }

  async dispatch(workflow: unknown, input?: unknown, options?: unknown): Promise<string> {
    this.checkOpen();
    const command = this.readDispatch(workflow, input, options, this.#newId);
    await this.submit(command);
    return command.id;
  }

  async result(id: unknown, options?: unknown): Promise<State> {
    this.checkOpen();
    return this.#results.watch(readId(id, 'result'), readResultOptions(options));
  }

  async status(id: unknown): Promise<RunDetails | undefined> {
    return drain(detailsOf(this.#lastCommit(), readId(id, 'status')));
  }

  async list(options?: unknown): Promise<RunPage> {
    return listRuns(this.#lastCommit().store, readListOptions(options));
  }

  async explain(id: unknown): Promise<Explanation> {
    const circumstances = this.#circumstances();
    return drain(explanationOf(this.#lastCommit(), readId(id, 'explain'), circumstances));
  }

  async timeline(id: unknown): Promise<TimelineEvent[]> {
    return timelineOf(this.#lastCommit(), readId(id, 'timeline'));
  }

  async stats(): Promise<StoreStats> {
    return statsOf(this.#lastCommit().store, this.#circumstances());
  }

  async backup(directory: unknown): Promise<void> {
    return this.#open.backup(readValue(directory, text, 'backup: the directory'));
  }

  async prune(options: unknown): Promise<{ pruned: number }> {
    const finishedBy = Date.now() - readPruneAge(options);
    // An owner may come or go at any moment, and pruning twice does no harm.
    for (;;) {
      this.checkOpen();
      const pruned = hasOwner(this.#directory) ? undefined : await pruneStopped(this.#directory, finishedBy);
      if (pruned !== undefined) return { pruned };
      this.checkOpen();
      const delivery = await this.#sender.send({ type: 'prune', finishedBy });
      if (delivery !== 'queued') return { pruned: delivery.pruned as number };
    }
  }

  close(): Promise<void> {
    this.#results.rejectAll(closed());
    this.#closing ??= this.#sender.close().then(() => this.#database.close());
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
    return CEILINGS;
  }

  protected async submit(command: Command): Promise<undefined> {
    if (hasOwner(this.#directory)) this.#backlog.forget();
    else this.#backlog.check(this.#lastCommit().store, command);
    if ((await this.#sender.send(command)) === 'queued') this.#access.onQueued?.();
  }

  get #open(): Database {
    this.checkOpen();
    return this.#database;
  }

  #circumstances(): Circumstances {
    return { now: Date.now(), hasOwner: hasOwner(this.#directory) };
  }

  #lastCommit(): RunSource {
    return sourceOf(this.#open);
  }
}

function closed(): WaitstateError {
  return new WaitstateError('engine_closed', 'The connection is closed. Connect again to go on.');
}
