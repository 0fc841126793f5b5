import { setImmediate } from 'node:timers/promises';
import type { Engine, EngineOptions } from '../../src/contract/api.js';
import { startEngine } from '../../src/engine/engine.js';
import type { Environment } from '../../src/engine/environment.js';
import { readSettings, registryOf } from '../../src/engine/settings.js';
import type { Database, Writes } from '../../src/store/database.js';
import { Onlooker } from './onlooker.js';
import type { Surroundings } from './surroundings.js';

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
  /** The disk as another process sees it. */
  onlooker?(database: Database): Database;
  readonly options?: Partial<EngineOptions>;
  readonly needsJournal?: boolean;
  /** How long each signal and answer takes to reach the engine. */
  readonly callDelayMs?: number;
  /** For a bug that other checks would always find first: no other violation counts. */
  readonly heeds?: RegExp;
  /** To show that the checks of behaviour find the bug by themselves. */
  readonly skipsAudit?: boolean;
}

/** How a scenario sets up each of its engines. */
export interface Setup {
  readonly seed: number;
  readonly options: Partial<EngineOptions>;
  readonly busyness: number;
  readonly batchSize: number;
}

const MAX_TURNS = 100_000;
// So that it has both single commits and several to catch up with.
const LOOKS = { of: 7, at: [1, 2] };

/** The process that runs a trial's engines, and dies at the commits that the plan names. */
export abstract class Host<World extends Surroundings = Surroundings> {
  /** Since the start, or the last crash. */
  commits = 0;
  crashes = 0;
  /** By commit, the kinds of sweep that it left half done, where a trial without crashes notes them. */
  readonly sweepsAt: string[][] = [];
  /** Tells the open engine that another process has written. */
  protected ring: (() => void) | undefined;
  readonly #onlooker: Onlooker;
  #turns = 0;

  constructor(
    readonly world: World,
    readonly setup: Setup,
    private readonly plan: readonly Crash[],
    protected readonly sabotage: Sabotage,
  ) {
    const disk = world.disk.open();
    this.#onlooker = new Onlooker(disk, sabotage.onlooker?.(disk));
  }

  abstract run(): Promise<void>;
  /** A commit begins. Gives what to call if it reaches the disk. */
  protected abstract saving(writes: Writes): () => void;
  /** All that the process had arranged is gone. This must arrange the next engine. */
  protected abstract crashed(): void;

  protected get isExhausted(): boolean {
    return this.#turns > MAX_TURNS;
  }

  protected start(options: Partial<EngineOptions>, opened: (engine: Engine) => void): void {
    const { world, sabotage, setup } = this;
    // A bug in the tables would hide behind the journal.
    const tablesOnly = sabotage.database && !sabotage.needsJournal && { snapshotInterval: 0 };
    const settings = readSettings({
      path: 'simulated',
      ...options,
      ...setup.options,
      ...tablesOnly,
      ...sabotage.options,
    });
    const database: Database = {
      ...world.disk.open((writes) => new Promise((resolve) => this.#commit(writes, resolve))),
      onVisit: (ring) => {
        this.ring = ring;
      },
    };
    const environment = world.clock.environment(setup);
    startEngine(
      settings,
      registryOf(settings),
      sabotage.database?.(database) ?? database,
      sabotage.environment?.(environment) ?? environment,
    ).then(
      ({ engine }) => opened(engine),
      (error) => world.violate(`the engine did not open: ${error.message}`),
    );
  }

  protected async runUntil(isOver: () => boolean): Promise<void> {
    const { world } = this;
    const goesOn = () => !world.clock.isIdle && !isOver() && !world.violation;
    // A real turn of the event loop, so that every promise that can settle has.
    for (await setImmediate(); goesOn(); await setImmediate()) {
      if (++this.#turns > MAX_TURNS) return world.violate('the engine never comes to rest');
      world.check('the event loop', () => world.clock.runNext());
    }
  }

  protected audit(): void {
    if (!this.sabotage.skipsAudit) this.world.audit();
  }

  #commit(writes: Writes, acknowledge: () => void): void {
    const { world } = this;
    const landed = this.saving(writes);
    world.clock.after(world.random.pick([0, 1, 1, 2, 8]), () => {
      const crash = this.plan[this.crashes];
      const fate = ++this.commits === crash?.commit ? crash.fate : undefined;
      world.note('commit', `${this.commits}: ${writes.size} rows ${fate ?? ''}`);
      if (fate !== 'lost') {
        world.disk.apply(writes);
        world.check('a commit', landed);
      }
      // Until its first crash, a trial repeats the commits of the one without any.
      if (this.plan.length === 0 || fate) this.audit();
      if (fate || (this.plan.length === 0 && LOOKS.at.includes(this.commits % LOOKS.of))) this.#look();
      if (fate) this.#crash();
      else world.clock.after(world.random.pick([0, 0, 1, 3]), acknowledge);
    });
  }

  #look(): void {
    // A bug that is planted in the engine's store would only be found twice.
    if (!this.sabotage.database) this.world.check('another process', () => this.#onlooker.look());
  }

  #crash(): void {
    this.crashes++;
    this.commits = 0;
    this.ring = undefined;
    this.world.clock.clear();
    this.crashed();
  }
}
