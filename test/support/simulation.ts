import { onTestFinished } from 'vitest';
import type { Engine, EngineOptions } from 'waitstate';
import type { Writes } from '../../src/store/database.js';
import { Disk } from '../simulation/disk.js';
import { ManualClock, START } from './manual-clock.js';
import { startOn } from './start.js';

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** The real engine, one life after another, on a manual clock and rows that the test can read. */
export class Simulation {
  readonly clock = new ManualClock();
  readonly disk = new Disk();
  readonly rows = this.disk.rows;
  /** Called as each engine opens, before its runs go on. */
  onOpen: (engine: Engine) => void = () => {};
  /** Called after each commit. */
  onCommit: (writes: Writes) => void = () => {};

  constructor(private readonly options: Partial<EngineOptions> = {}) {
    onTestFinished(() => this.crash());
  }

  /** Crashes the engine before, if it is still open. */
  async open(...workflows: NonNullable<EngineOptions['workflows']>): Promise<Engine> {
    const environment = this.clock.environment();
    const database = this.disk.open(
      (writes) =>
        new Promise((resolve) =>
          environment.defer(() => {
            this.disk.apply(writes);
            this.onCommit(writes);
            resolve();
          }),
        ),
    );
    const engine = await startOn(database, environment, { snapshotInterval: 0, ...this.options, workflows });
    this.onOpen(engine);
    await this.idle();
    return engine;
  }

  /** The engine never takes another turn, and a commit under way is lost. */
  crash(): void {
    this.clock.drop();
  }

  idle(): Promise<void> {
    return this.clock.idle();
  }

  advance(ms: number): Promise<void> {
    return this.clock.advance(ms);
  }

  /** Milliseconds since the simulation began. */
  get elapsed(): number {
    return this.clock.now - START;
  }

  keys(prefix = ''): string[] {
    return [...this.rows.keys()].filter((key) => key.startsWith(prefix)).sort(byBytes);
  }

  get storedBytes(): number {
    return [...this.rows].reduce((sum, [key, value]) => sum + key.length + value.length, 0);
  }
}

/** A simulation with its first engine open. */
export async function simulate({ workflows = [], ...options }: Partial<EngineOptions> = {}) {
  const sim = new Simulation(options);
  return { sim, engine: await sim.open(...workflows) };
}
