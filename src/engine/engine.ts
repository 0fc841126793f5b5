import {
  readDefinition,
  readDispatchOptions,
  readId,
  readListOptions,
  readPruneAge,
  readResultOptions,
} from '../client/arguments.js';
import { CommandClient } from '../client/command-client.js';
import type { Engine, RunDetails, RunPage } from '../contract/api.js';
import { RUN_EVENT_TYPES } from '../contract/events.js';
import type { EngineStats, Explanation, TimelineEvent } from '../contract/insight.js';
import { duration, oneOf, readOptions, readValue, rule, text } from '../contract/options.js';
import type { Definition } from '../definition/definition.js';
import type { Command } from '../rules/commands.js';
import { literalIdsOf } from '../rules/literal-ids.js';
import { unknownWorkflow } from '../rules/refusals.js';
import type { Program, Registry } from '../rules/registry.js';
import { admitInput } from '../rules/values.js';
import type { ValueLimits } from '../state/measure.js';
import type { State } from '../state/state.js';
import type { Database } from '../store/database.js';
import { Store } from '../store/store.js';
import { explanationOf } from '../views/explain.js';
import { listRuns } from '../views/list.js';
import { statsOf } from '../views/stats.js';
import { detailsOf } from '../views/status.js';
import { timelineOf } from '../views/timeline.js';
import { AssembledHost } from './assemble.js';
import { Calls } from './calls.js';
import { reconcile } from './deploys.js';
import type { Environment } from './environment.js';
import type { Host } from './host.js';
import { InboxReader } from './inbox.js';
import { localReach } from './local-reach.js';
import { Pruning } from './prune.js';
import { restore } from './restore.js';
import type { Settings } from './settings.js';
import { Shutdown } from './shutdown.js';
import { Submissions } from './submissions.js';
import { hosts } from './taps.js';

const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;
const eventName = oneOf(...RUN_EVENT_TYPES, 'error');
const listenerFunction = rule<(event: never) => unknown>(
  'a function',
  (value) => typeof value === 'function',
);

/** Resolves once the store's runs are under way again. The engine owns the database from here on. */
export async function startEngine(
  settings: Settings,
  registry: Registry,
  database: Database,
  environment: Environment,
): Promise<Engine> {
  return EmbeddedEngine.start(settings, registry, database, environment);
}

/** Checks each call's arguments and copies what the caller could still mutate, then hands it to a job. */
class EmbeddedEngine extends CommandClient {
  readonly #host: Host;
  readonly #calls: Calls;
  readonly #submissions: Submissions;
  readonly #shutdown: Shutdown;

  static async start(...parts: Parameters<typeof startEngine>): Promise<Engine> {
    let engine: EmbeddedEngine | undefined;
    try {
      engine = new EmbeddedEngine(...parts);
      const host = engine.#host;
      const inbox = new InboxReader(host);
      parts[2].onVisit?.(() => inbox.ring());
      await engine.#calls.runLong(() => restore(host, inbox), 'first');
      host.environment.defer(() => host.events.release());
      // The public interface adds only static types: branded ids, and the states they stand for.
      return engine as unknown as Engine;
    } catch (error) {
      await (engine ? engine.close() : parts[2].close());
      throw error;
    }
  }

  private constructor(settings: Settings, registry: Registry, database: Database, environment: Environment) {
    super();
    const fail = (error: unknown): void => this.#shutdown.fail(error);
    this.#host = new AssembledHost(settings, environment, new Store(database), registry, fail, localReach);
    hosts.set(this, this.#host);
    this.#calls = new Calls(this.#host);
    this.#submissions = new Submissions(this.#host, this.#calls);
    this.#shutdown = new Shutdown(this.#host, this.#calls, database);
  }

  async dispatch(workflow: unknown, input?: unknown, options?: unknown): Promise<string> {
    this.checkOpen();
    const { id, priority } = readDispatchOptions(options);
    const definition = this.#definitionFor(workflow);
    const { name, version } = definition;
    const { limits } = this.#host.registry.get(name, version) as Program;
    const literals = literalIdsOf(definition);
    const command: Command = {
      type: 'dispatch',
      workflow: name,
      version,
      id,
      input: admitInput(name, input, limits),
      literals,
      priority,
      trace: this.#host.taps.find((tap) => tap.dispatching)?.dispatching?.(),
    };
    return this.submit(command) as Promise<string>;
  }

  async result(id: unknown, options?: unknown): Promise<State> {
    this.checkOpen();
    return this.#calls.result(readId(id, 'result'), readResultOptions(options));
  }

  async status(id: unknown): Promise<RunDetails | undefined> {
    this.checkOpen();
    const runId = readId(id, 'status');
    return this.#calls.runLong(() => detailsOf(this.#host.runs, runId));
  }

  async list(options?: unknown): Promise<RunPage> {
    this.checkOpen();
    const query = readListOptions(options);
    return this.#calls.readSaved(() => listRuns(this.#host.store, query));
  }

  async explain(id: unknown): Promise<Explanation> {
    this.checkOpen();
    const runId = readId(id, 'explain');
    const { runs, environment } = this.#host;
    const handlerStart = (of: string): number | 'queued' | undefined => {
      const activity = runs.get(of)?.activity;
      return activity?.isQueued ? 'queued' : activity?.startedAt;
    };
    return this.#calls.runLong(() =>
      explanationOf(runs, runId, { now: environment.now(), hasOwner: true, handlerStart }),
    );
  }

  async timeline(id: unknown): Promise<TimelineEvent[]> {
    this.checkOpen();
    const runId = readId(id, 'timeline');
    return this.#calls.run(() => timelineOf(this.#host.runs, runId));
  }

  // Waits for no snapshot, so that it still answers when the disk does not.
  async stats(): Promise<EngineStats> {
    this.checkOpen();
    const { store, slots, snapshots } = this.#host;
    return { ...statsOf(store), handlers: slots.stats(), snapshots: snapshots.stats() };
  }

  async register(workflow: unknown): Promise<void> {
    this.checkOpen();
    this.#deploy(this.#host.registry.replace([readDefinition(workflow, 'register')]));
    return this.snapshot();
  }

  async snapshot(): Promise<void> {
    this.checkOpen();
    return this.#calls.run(() => {});
  }

  async backup(directory: unknown): Promise<void> {
    const target = readValue(directory, text, 'backup: the directory');
    await this.snapshot();
    return this.#shutdown.backUp(target);
  }

  async prune(options: unknown): Promise<{ pruned: number }> {
    const pruning = new Pruning(this.#host, this.#host.environment.now() - readPruneAge(options));
    // Only saved runs are found.
    await this.snapshot();
    do this.checkOpen();
    while (await this.#calls.runLong(() => pruning.batch()));
    return { pruned: pruning.pruned };
  }

  async close(options?: unknown): Promise<void> {
    const { timeout = DEFAULT_CLOSE_TIMEOUT_MS } = readOptions(options, { timeout: duration }, 'close');
    return this.#shutdown.close(timeout);
  }

  on(event: unknown, listener: unknown): () => void {
    const type = readValue(event, eventName, 'on: the event');
    return this.#host.events.on(type, readValue(listener, listenerFunction, 'on: the listener'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected checkOpen(): void {
    this.#calls.checkOpen();
  }

  protected get dataLimits(): ValueLimits {
    return this.#host.registry.widestLimits;
  }

  protected submit(command: Command): Promise<string | undefined> {
    return this.#submissions.submit(command);
  }

  #definitionFor(workflow: unknown): Definition {
    const { registry } = this.#host;
    if (typeof workflow === 'string') {
      const program = registry.latest(workflow);
      if (program === undefined) throw unknownWorkflow(workflow);
      return program.definition;
    }
    const definition = readDefinition(workflow, 'dispatch');
    this.#deploy(registry.add(definition));
    return definition;
  }

  #deploy(definitions: readonly Definition[]): void {
    if (definitions.length === 0) return;
    this.#host.jobs.addFirst(() => reconcile(this.#host, new Set(definitions.map(({ name }) => name))));
  }
}
