import {
  readDefinition,
  readDispatchOptions,
  readId,
  readPruneAge,
  readResultOptions,
} from '../client/arguments.js';
import { CommandClient } from '../client/command-client.js';
import { asDispatch, readEntries } from '../client/entries.js';
import { readListOptions } from '../client/filters.js';
import { readFork, readHistoryOptions, readRerun } from '../client/rerun.js';
import { openStream, type StreamHost } from '../client/stream.js';
import type { Engine, RunDetails, RunPage } from '../contract/api.js';
import { RUN_EVENT_TYPES } from '../contract/events.js';
import type { EngineStats, Explanation, TimelineEvent } from '../contract/insight.js';
import { duration, oneOf, readOptions, readValue, rule, text } from '../contract/options.js';
import type { HistoryEntry } from '../contract/rerun.js';
import type { ScheduleSummary } from '../contract/schedules.js';
import type { StreamEvent } from '../contract/stream.js';
import type { Definition } from '../definition/definition.js';
import type { Command, DispatchCommand } from '../rules/commands.js';
import { literalIdsOf } from '../rules/literal-ids.js';
import { unknownWorkflow } from '../rules/refusals.js';
import type { Program, Registry } from '../rules/registry.js';
import type { RunTrace } from '../rules/trace.js';
import { admitInput } from '../rules/values.js';
import type { Soon } from '../rules/work.js';
import { asWork, awaiting } from '../rules/work.js';
import { young } from '../rules/young.js';
import type { ValueLimits } from '../state/measure.js';
import type { State } from '../state/state.js';
import type { Database } from '../store/database.js';
import { needsUpgrade } from '../store/format.js';
import { explanationOf } from '../views/explain.js';
import { pageReading } from '../views/finding/page.js';
import { historyOf } from '../views/history.js';
import { schedulesOf } from '../views/schedules.js';
import { statsOf } from '../views/stats.js';
import { detailsOf } from '../views/status.js';
import { timelineOf } from '../views/timeline.js';
import { type Assembly, assemble } from './assemble.js';
import type { Environment } from './environment.js';
import { internals } from './internals.js';
import { restore } from './restore.js';
import type { Settings } from './settings.js';
import { startDeploy } from './sweeps/deploy.js';
import { upgradeAloud } from './upgrade.js';

const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;
const eventName = oneOf(...RUN_EVENT_TYPES, 'error');
const listenerFunction = rule<(event: never) => unknown>(
  'a function',
  (value) => typeof value === 'function',
);

/** An engine, and what it takes to share it within its process. */
export interface OpenedEngine {
  readonly engine: Engine;
  /** Resolves once it has let its store go. */
  readonly ended: Promise<void>;
  isOpen(): boolean;
  /** Registers the workflows of another opener, and goes on accepting those that they replace. */
  add(settings: Settings): Promise<void>;
}

/** Resolves once the store's runs are under way again. The engine owns the database from here on. */
export async function startEngine(
  settings: Settings,
  registry: Registry,
  database: Database,
  environment: Environment,
): Promise<OpenedEngine> {
  let engine: EmbeddedEngine | undefined;
  try {
    if (needsUpgrade(database)) await upgradeAloud(database, environment);
    const parts = assemble(settings, registry, database, environment);
    engine = new EmbeddedEngine(parts);
    if (settings.schedules.length > 0) await parts.schedules.prepare(settings.schedules);
    await parts.calls.open(restore(parts));
    if (settings.retentionMs !== undefined) parts.retention.keep(settings.retentionMs);
    environment.defer(() => parts.events.release());
    return {
      // The public interface adds only static types: branded ids, and the states they stand for.
      engine: engine as unknown as Engine,
      ended: parts.shutdown.ended,
      isOpen: () => parts.scheduler.phase === 'open',
      async add({ workflows, codecs, schedules }) {
        registry.limits.codecs.add(codecs);
        await register(parts, registry.share(workflows));
        if (schedules.length === 0) return;
        await parts.schedules.prepare(schedules);
        parts.calls.checkOpen();
        await parts.calls.run(() => parts.schedules.declare(schedules), { hasBegun: true });
      },
    };
  } catch (error) {
    await (engine ? engine.close() : database.close());
    throw error;
  }
}

function register(parts: Assembly, definitions: readonly Definition[]): Promise<void> {
  const deployed = startDeploy(parts, definitions);
  return parts.calls.run(() => awaiting(deployed), { hasBegun: true });
}

/** Checks each call's arguments and copies what the caller could still mutate, then hands it to a job. */
class EmbeddedEngine extends CommandClient {
  readonly #parts: Assembly;

  constructor(parts: Assembly) {
    super();
    this.#parts = parts;
    internals.set(this, parts);
  }

  // Not async, which would take three more promises for each run.
  dispatch(workflow: unknown, input?: unknown, options?: unknown): Promise<string> {
    try {
      this.checkOpen();
      return this.submit(this.#dispatchCommand(workflow, input, options, this.#trace())) as Promise<string>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async dispatchMany(given: unknown): Promise<string[]> {
    this.checkOpen();
    const trace = this.#trace();
    const entries = readEntries(
      given,
      asDispatch((...call) => this.#dispatchCommand(...call, trace)),
    );
    return this.submit({ type: 'dispatchMany', entries, isOwn: true }) as Promise<string[]>;
  }

  async schedules(): Promise<ScheduleSummary[]> {
    this.checkOpen();
    return this.#parts.calls.run(() => schedulesOf(this.#parts.store));
  }

  #trace(): RunTrace | undefined {
    for (const tap of this.#parts.taps.all) if (tap.dispatching) return tap.dispatching();
    return undefined;
  }

  #dispatchCommand(workflow: unknown, input: unknown, options: unknown, trace?: RunTrace): DispatchCommand {
    const { id, ifExists, priority, tags } = readDispatchOptions(options);
    const definition = this.#definitionFor(workflow);
    const { name, version } = definition;
    const { limits } = this.#parts.registry.get(name, version) as Program;
    const literals = literalIdsOf(definition);
    return young({
      type: 'dispatch',
      workflow: name,
      version,
      id,
      ifExists,
      input: admitInput(name, input, limits),
      literals,
      priority,
      tags,
      trace,
    });
  }

  async result(id: unknown, options?: unknown): Promise<State> {
    this.checkOpen();
    return this.#parts.calls.result(readId(id, 'result'), readResultOptions(options));
  }

  async status(id: unknown): Promise<RunDetails | undefined> {
    this.checkOpen();
    const runId = readId(id, 'status');
    return this.#read(runId, () => detailsOf(this.#parts.runs, runId));
  }

  async list(options?: unknown): Promise<RunPage> {
    this.checkOpen();
    const reading = pageReading(readListOptions(options));
    const { calls, runs, commits, environment } = this.#parts;
    return calls.run(function* () {
      for (;;) {
        commits.stage();
        const page = reading(runs);
        // So that the operator hears of them too.
        for (const id of page?.damaged ?? []) runs.peekSound(id);
        if (page) return page;
        yield (resume) => environment.defer(resume);
        calls.checkOpen();
      }
    });
  }

  async explain(id: unknown): Promise<Explanation> {
    this.checkOpen();
    const runId = readId(id, 'explain');
    const { runs, environment } = this.#parts;
    const handlerStart = (of: string): number | undefined => runs.get(of)?.attempts[0]?.startedAt;
    return this.#read(runId, () =>
      explanationOf(runs, runId, { now: environment.now(), hasOwner: true, handlerStart }),
    );
  }

  async timeline(id: unknown): Promise<TimelineEvent[]> {
    this.checkOpen();
    const runId = readId(id, 'timeline');
    return this.#read(runId, () => timelineOf(this.#parts.runs, runId));
  }

  async history(id: unknown, options?: unknown): Promise<HistoryEntry[]> {
    this.checkOpen();
    const [runId, query] = [readId(id, 'history'), readHistoryOptions(options)];
    return this.#read(runId, () => historyOf(this.#parts.runs, runId, query));
  }

  async rerun(id: unknown, options?: unknown): Promise<unknown> {
    this.checkOpen();
    return this.submit(readRerun(id, options, this.dataLimits));
  }

  async fork(id: unknown, options?: unknown): Promise<unknown> {
    this.checkOpen();
    return this.submit(readFork(id, options, this.dataLimits, this.#parts.environment.newId));
  }

  stream(id: unknown, options?: unknown): AsyncIterableIterator<StreamEvent> {
    const { readers } = this.#parts;
    // The calls made before this one come first.
    const prepare: StreamHost['prepare'] = (runId) => {
      this.checkOpen();
      return this.#read(runId, () => {});
    };
    return openStream({ prepare, read: readers.read.bind(readers) }, id, options);
  }

  // Waits for no commit, so that it still answers when the disk does not.
  async stats(): Promise<EngineStats> {
    this.checkOpen();
    const { store, environment, slots, queues, commits } = this.#parts;
    const handlers = { running: slots.holders.length, waiting: queues.queuedCount };
    return {
      ...statsOf(store, { now: environment.now(), hasOwner: true }, commits.unsavedMoves()),
      handlers,
      snapshots: commits.stats(),
    };
  }

  async register(workflow: unknown): Promise<void> {
    this.checkOpen();
    return register(this.#parts, this.#parts.registry.replace([readDefinition(workflow, 'register')]));
  }

  async snapshot(): Promise<void> {
    this.checkOpen();
    return this.#parts.calls.run(() => {});
  }

  async backup(directory: unknown): Promise<void> {
    const target = readValue(directory, text, 'backup: the directory');
    await this.snapshot();
    return this.#parts.shutdown.backUp(target);
  }

  async prune(options: unknown): Promise<{ pruned: number }> {
    const { environment, calls, retention } = this.#parts;
    const finishedBy = environment.now() - readPruneAge(options);
    this.checkOpen();
    return { pruned: await calls.run(() => retention.prune(finishedBy)) };
  }

  async close(options?: unknown): Promise<void> {
    const { timeout = DEFAULT_CLOSE_TIMEOUT_MS } = readOptions(options, { timeout: duration }, 'close');
    return this.#parts.shutdown.close(timeout);
  }

  on(event: unknown, listener: unknown): () => void {
    const type = readValue(event, eventName, 'on: the event');
    return this.#parts.events.on(type, readValue(listener, listenerFunction, 'on: the listener'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected checkOpen(): void {
    this.#parts.calls.checkOpen();
  }

  protected get dataLimits(): ValueLimits {
    return this.#parts.registry.widestLimits;
  }

  protected submit(command: Command): Promise<unknown> {
    return this.#parts.submissions.submit(command);
  }

  #definitionFor(workflow: unknown): Definition {
    const { registry } = this.#parts;
    if (typeof workflow === 'string') {
      const program = registry.latest(workflow);
      if (program === undefined) throw unknownWorkflow(workflow);
      return program.definition;
    }
    const definition = readDefinition(workflow, 'dispatch');
    const added = registry.add(definition);
    if (added.length > 0) void startDeploy(this.#parts, added);
    return definition;
  }

  #read<Result>(id: string, view: () => Soon<Result>): Promise<Result> {
    const { calls, catchUp } = this.#parts;
    return calls.run(function* (at) {
      yield* catchUp.refresh(id, at);
      return yield* asWork(view());
    });
  }
}
