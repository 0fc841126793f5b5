import type { Writes } from '../../src/store/database.js';
import { Client } from './client.js';
import type { Code } from './code.js';
import { type Crash, Host, type Sabotage } from './host.js';
import type { Action } from './scenario.js';
import { World } from './world.js';

// Longer than any timer of a scenario, and than the wait for a search for deadlocks and that search, on a busy clock.
const QUIET_MS = 1000;

/** Plays a scenario once, through the given crashes, to the point where every run has finished. */
export class Trial extends Host<World> {
  /** Undefined while no engine is open. */
  #client: Client | undefined;
  /** Actions that are yet to happen, or to happen again after a crash. */
  readonly #script: Set<Action>;
  #edition = 0;
  #dispatches = 0;

  constructor(
    private readonly code: Code,
    plan: readonly Crash[],
    counts: Record<string, number>,
    sabotage: Sabotage = {},
  ) {
    super(new World(code.scenario, counts, sabotage.heeds), code.scenario, plan, sabotage);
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
      if (run.status === 'failed') this.#client?.retry(true, run);
    await this.#settle();

    const crashesBefore = this.crashes;
    this.#client?.prune(0);
    await this.#settle();
    if (this.crashes === crashesBefore)
      for (const id of world.history.kept.keys()) world.violate(`run ${id} outlived a prune of everything`);

    this.#close(0, () => {});
    await this.#drain();
    this.audit();
    if (this.crashes > crashesBefore) return;
    for (const key of world.disk.keysOfTables())
      if (!/^(format|head|plan|queue|rate|suspect)\b/.test(key))
        world.violate(`row ${key} outlived every run`);
  }

  /** Runs until nothing more can happen. By then every run must have finished, and every call have settled. */
  async #settle(): Promise<void> {
    const { world } = this;
    do await this.#drain();
    while (!world.violation && !this.isExhausted && this.#client?.nudge());
    if (!this.#client) world.violate('the engine never opened, or never closed');
    const { kept } = world.history;
    for (const { id, status, step, record, isFinished } of kept.values())
      if (!isFinished) world.violate(`run ${id} is stuck: ${status} at ${step}, ${record.phase}`);
    if (world.scenario.options.retention !== undefined)
      for (const id of kept.keys()) world.violate(`run ${id} outlived the retention`);
    for (const { what } of world.calls) world.violate(`${what} never settled`);
  }

  #drain(): Promise<void> {
    const { world } = this;
    // With retention, the engine always has a timer.
    return this.runUntil(() => world.clock.now > world.activeAt + QUIET_MS);
  }

  #open(): void {
    const { world } = this;
    world.note('open', `edition ${this.#edition}`);
    world.epoch++;
    world.life++;
    world.timelyCalls.clear();
    this.start({ workflows: this.code.edition(this.#edition) }, (engine) => {
      this.#client = new Client(world, engine, this.sabotage.callDelayMs);
      this.#scheduleNext(this.#client, [...this.#script]);
    });
  }

  protected saving(writes: Writes): () => void {
    const startsAreSaved = this.world.queues.saving();
    return () => {
      startsAreSaved();
      this.world.history.landed(writes);
    };
  }

  protected crashed(): void {
    const { clock, random, calls, queues, repeats, history } = this.world;
    for (const kind of history.sweepsUnderWay(this.#edition)) this.world.count(`a crash in a sweep: ${kind}`);
    this.#client = undefined;
    calls.clear();
    queues.crashed();
    repeats.crashed();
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
}
