import { setImmediate } from 'node:timers/promises';
import type { EngineOptions } from '../../src/contract/api.js';
import { startEngine } from '../../src/engine/engine.js';
import type { Environment } from '../../src/engine/environment.js';
import { readSettings, registryOf } from '../../src/engine/settings.js';
import type { Database, Writes } from '../../src/store/database.js';
import { Client } from './client.js';
import type { Code } from './code.js';
import type { Action } from './scenario.js';
import { World } from './world.js';

export interface Crash {
  /** Counted from 1, since the start or the crash before. */
  readonly commit: number;
  /** `unacknowledged`: it reached the disk, but the process never heard. */
  readonly fate: 'lost' | 'unacknowledged';
}

/** Stands between the engine and its surroundings, to plant a bug. */
export interface Sabotage {
  database?(database: Database): Database;
  environment?(environment: Environment): Environment;
  readonly options?: Partial<EngineOptions>;
  /** How long each signal and answer takes to reach the engine. */
  readonly callDelayMs?: number;
  /** For a bug that other checks would always find first: no other violation counts. */
  readonly heeds?: RegExp;
  /** To show that the checks of behaviour find the bug by themselves. */
  readonly skipsAudit?: boolean;
}

const MAX_TURNS = 100_000;
// Longer than any timer of a scenario, and than the wait for a search for deadlocks.
const QUIET_MS = 700;

/** Plays a scenario once, through the given crashes, to the point where every run has finished. */
export class Trial {
  readonly world: World;
  /** Since the start, or the last crash. */
  commits = 0;
  crashes = 0;
  /** Undefined while no engine is open. */
  #client: Client | undefined;
  /** Actions that are yet to happen, or to happen again after a crash. */
  readonly #script: Set<Action>;
  #edition = 0;
  #dispatches = 0;
  #turns = 0;

  constructor(
    private readonly code: Code,
    private readonly plan: readonly Crash[],
    counts: Record<string, number>,
    private readonly sabotage: Sabotage = {},
  ) {
    this.world = new World(code.scenario, counts, sabotage.heeds);
    this.#script = new Set(code.scenario.script);
  }

  async run(): Promise<void> {
    const { world } = this;
    this.code.world = world;
    this.#open();
    await this.#settle();

    // With the faults gone, whatever failed gets another chance.
    world.hasHealed = true;
    for (const run of world.history.kept.values())
      if (run.record.status === 'failed') this.#client?.retry(true, run);
    await this.#settle();

    const crashesBefore = this.crashes;
    this.#client?.prune(0);
    await this.#settle();
    if (this.crashes === crashesBefore)
      for (const id of world.history.kept.keys()) world.violate(`run ${id} outlived a prune of everything`);

    this.#close(0, () => {});
    await this.#drain();
    this.#audit();
    if (this.crashes > crashesBefore) return;
    for (const key of world.disk.rows.keys())
      if (!/^(format|head|plan|queue|rate|suspect)\b/.test(key))
        world.violate(`row ${key} outlived every run`);
  }

  /** Runs until nothing more can happen. By then every run must have finished, and every call have settled. */
  async #settle(): Promise<void> {
    const { world } = this;
    do await this.#drain();
    while (!world.violation && this.#turns <= MAX_TURNS && this.#client?.nudge());
    if (!this.#client) world.violate('the engine never opened, or never closed');
    const { kept } = world.history;
    for (const { id, record, isFinished } of kept.values())
      if (!isFinished)
        world.violate(`run ${id} is stuck: ${record.status} at ${record.step}, ${record.phase}`);
    if (world.scenario.options.retention !== undefined)
      for (const id of kept.keys()) world.violate(`run ${id} outlived the retention`);
    for (const { what } of world.calls) world.violate(`${what} never settled`);
  }

  async #drain(): Promise<void> {
    const { world } = this;
    // With retention, the engine always has a timer.
    const isAtRest = () => world.clock.isIdle || world.clock.now > world.activeAt + QUIET_MS;
    // A real turn of the event loop, so that every promise that can settle has.
    for (await setImmediate(); !isAtRest() && !world.violation; await setImmediate()) {
      if (++this.#turns > MAX_TURNS) return world.violate('the engine never comes to rest');
      world.check('the event loop', () => world.clock.runNext());
    }
  }

  #open(): void {
    const { world, sabotage } = this;
    const { options } = world.scenario;
    const settings = readSettings({
      path: 'simulated',
      workflows: this.code.edition(this.#edition),
      ...options,
      ...sabotage.options,
    });
    const registry = registryOf(settings);
    const database = world.disk.open((writes) => new Promise((resolve) => this.#commit(writes, resolve)));
    const environment = world.clock.environment(world.scenario);
    world.note('open', `edition ${this.#edition}`);
    world.epoch++;
    world.timelyCalls.clear();
    startEngine(
      settings,
      registry,
      sabotage.database?.(database) ?? database,
      sabotage.environment?.(environment) ?? environment,
    ).then(
      ({ engine }) => {
        this.#client = new Client(world, engine, sabotage.callDelayMs);
        this.#scheduleNext(this.#client, [...this.#script]);
      },
      (error) => world.violate(`the engine did not open: ${error.message}`),
    );
  }

  #commit(writes: Writes, acknowledge: () => void): void {
    const { world } = this;
    const startsAreSaved = world.queues.saving();
    world.clock.after(world.random.pick([0, 1, 1, 2, 8]), () => {
      const crash = this.plan[this.crashes];
      const fate = ++this.commits === crash?.commit ? crash.fate : undefined;
      world.note('commit', `${this.commits}: ${writes.size} rows ${fate ?? ''}`);
      if (fate !== 'lost') {
        world.disk.apply(writes);
        startsAreSaved();
        world.check('a commit', () => world.history.landed(writes));
      }
      // Until its first crash, a trial repeats the commits of the one without any.
      if (this.plan.length === 0 || fate) this.#audit();
      if (fate) this.#crash();
      else world.clock.after(world.random.pick([0, 0, 1, 3]), acknowledge);
    });
  }

  #crash(): void {
    const { clock, random, calls, queues, repeats, history } = this.world;
    for (const kind of history.sweepsUnderWay(this.#edition)) this.world.count(`a crash in a sweep: ${kind}`);
    this.crashes++;
    this.commits = 0;
    this.#client = undefined;
    calls.clear();
    queues.crashed();
    repeats.crashed();
    clock.clear();
    clock.after(random.pick([0, 3, 40]), () => this.#open());
  }

  #close(timeout: number, closed: () => void): void {
    const client = this.#client;
    if (!client) return;
    this.#client = undefined;
    client.isClosing = true;
    client.call('close', client.engine.close({ timeout }), [], () => {
      for (const { what } of this.world.calls) this.world.violate(`${what} outlived close()`);
      // The process exits, and aborted handlers with it.
      this.world.clock.clear();
      closed();
    });
  }

  #scheduleNext(client: Client, [action, ...rest]: Action[]): void {
    if (action === undefined) return;
    this.world.clock.at(action.at, () => {
      this.#perform(client, action);
      if (!client.isClosing) this.#scheduleNext(client, rest);
    });
  }

  #perform(client: Client, action: Action): void {
    const done = () => this.#script.delete(action);
    // As an application would, it repeats a dispatch that got no answer.
    if (action.type !== 'dispatch') done();
    if (action.type === 'dispatch') client.dispatch(action, `d${++this.#dispatches}`, done);
    else if (action.type === 'prune') client.prune(this.world.random.pick([0, 0, 20]));
    else if ('edition' in action) this.#deploy(client, action.type, action.edition);
    else if (action.type === 'retry' || action.type === 'retryUpstream')
      client.retry(action.type !== 'retry');
    else client[action.type]();
  }

  #deploy(client: Client, way: 'register' | 'restart', edition: number): void {
    const { world } = this;
    this.#edition = edition;
    world.epoch++;
    world.count(way);
    if (way === 'restart') this.#close(world.random.pick([0, 5, 100]), () => this.#open());
    else
      for (const definition of this.code.edition(edition))
        client.call(`register edition ${edition}`, client.engine.register(definition), []);
  }

  #audit(): void {
    if (!this.sabotage.skipsAudit) this.world.audit();
  }
}
