import type { Engine, EngineOptions } from '../../../src/contract/api.js';
import type { Writes } from '../../../src/store/database.js';
import { type Crash, Host, type Sabotage, type Setup } from '../host.js';
import type { Untyped } from '../kinds/kind.js';
import type { Random } from '../random.js';
import { generateOptions } from '../scenario.js';
import { Surroundings } from '../surroundings.js';
import { Ledger, type Saved } from './ledger.js';
import { Remote } from './remote.js';

export type Route = 'direct' | 'inbox';

/**
 * `lost`: the engine died or closed first, so the caller cannot know what became of it.
 * `wasQueued`: the engine that it was sent to, if there was one, has gone.
 */
export type Outcome =
  | { readonly is: 'answered'; readonly result: Untyped; readonly route: Route }
  | { readonly is: 'refused'; readonly code: string; readonly wasQueued: boolean }
  | { readonly is: 'lost' };

export interface Call {
  readonly what: string;
  readonly send: (client: Untyped) => Promise<unknown>;
}

const LASTING_ROWS = /^(format|head|plan|queue|rate|suspect|schedule|ticked)\b/;

export function generateSetup(seed: number, random: Random): Setup {
  return {
    seed,
    options: generateOptions(seed, random),
    busyness: random.pick([0, 0.3, 1, 1]),
    batchSize: random.pick([1, 1, 1, 2, 3, 256]),
  };
}

/** A trial in which someone operates the engine: by its own calls, through the inbox, and by restarting it. */
export abstract class Operator extends Host {
  protected readonly ledger = new Ledger(this.world);
  readonly #remote = new Remote(this.world, () => this.ring?.());
  /** What the operator means to do, which no crash makes them forget. */
  readonly #agenda = new Set<{ at: number; act: () => void }>();
  readonly #calls = new Set<{ what: string; route: Route; end: (outcome: Outcome) => void }>();
  #engine: Engine | undefined;

  constructor(setup: Setup, plan: readonly Crash[], counts: Record<string, number>, sabotage: Sabotage = {}) {
    super(new Surroundings(setup.seed, counts, sabotage.heeds), setup, plan, sabotage);
  }

  /** The workflows and schedules of each engine. */
  protected abstract code(): Partial<EngineOptions>;
  /** How long an engine that has gone stays away. */
  protected abstract downtime(): number;
  /** After each commit. */
  protected abstract saved(created: readonly Saved[]): void;

  protected get isOpen(): boolean {
    return this.#engine !== undefined;
  }

  protected open(): void {
    const { world } = this;
    world.note('open');
    this.start(this.code(), (engine) => {
      this.#engine = engine;
      engine.on('error', (error) =>
        world.violate(`the engine stopped: ${(error.cause as Error)?.stack ?? error.message}`),
      );
    });
  }

  protected after(delay: number, act: () => void): void {
    const entry = { at: this.world.clock.now + delay, act };
    this.#agenda.add(entry);
    this.#arm(entry);
  }

  /** With no engine open, it goes through the inbox. */
  protected call({ what, send }: Call, wanted: Route, ended: (outcome: Outcome) => void): void {
    const { world } = this;
    const engine = this.#engine;
    const route = engine ? wanted : 'inbox';
    const end = (outcome: Outcome) => {
      if (!this.#calls.delete(entry)) return;
      world.note(outcome.is, `${what} ${JSON.stringify(outcome)}`);
      world.count(`${what.split(' ')[0]} ${outcome.is}: ${route}`);
      world.check(what, () => ended(outcome));
    };
    const entry = { what, route, end };
    world.note('call', `${what} (${route})`);
    this.#calls.add(entry);
    send(route === 'direct' ? this.#engine : this.#remote).then(
      (result) => end({ is: 'answered', result, route }),
      ({ code, stack }) => {
        const wasQueued = route === 'inbox' && (!engine || engine !== this.#engine);
        end(code === 'engine_closed' ? { is: 'lost' } : { is: 'refused', code: code ?? stack, wasQueued });
      },
    );
  }

  protected restart(): void {
    const engine = this.#engine;
    if (!engine) return;
    this.#engine = undefined;
    this.world.note('close');
    this.world.count('restart');
    engine.close({ timeout: this.world.random.pick([0, 5, 100]) }).then(
      () => {
        for (const { what, route } of this.#calls)
          if (route === 'direct') this.world.violate(`${what} outlived close()`);
        // The process exits, and aborted handlers with it.
        this.ring = undefined;
        this.world.clock.clear();
        this.gone();
      },
      (error) => this.world.violate(`the engine did not close: ${error.message}`),
    );
  }

  /** Runs until nothing more can happen. By then every call must have settled, and every sweep have ended. */
  protected async rest(): Promise<void> {
    const { world } = this;
    await this.runUntil(() => false);
    if (!this.#engine) world.violate('the engine never opened, or never closed');
    for (const { what } of this.#calls) world.violate(`${what} never settled`);
    // A pause holds them.
    for (const kind of this.ledger.sweepsUnderWay())
      if (kind !== 'queued ticks') world.violate(`a sweep never ended: ${kind}`);
  }

  protected prune(): void {
    if (this.#engine)
      this.call({ what: 'prune', send: (engine) => engine.prune({ olderThan: 0 }) }, 'direct', () => {});
  }

  /** Every run has finished, and pruning them leaves nothing behind. */
  protected async checkEnding(): Promise<void> {
    const { world, ledger } = this;
    for (const { id, status, step, isFinished } of ledger.runs.values())
      if (!isFinished) world.violate(`run ${id} is stuck: ${status} at ${step}`);
    this.audit();
    for (let crashes = -1; crashes !== this.crashes && !world.violation; await this.rest()) {
      crashes = this.crashes;
      this.prune();
    }
    for (const key of world.disk.keysOfTables())
      if (!LASTING_ROWS.test(key)) world.violate(`row ${key} outlived every run`);
    this.audit();
  }

  protected saving(writes: Writes): () => void {
    return () => {
      this.saved(this.ledger.landed(writes));
      if (this.crashes === 0) this.sweepsAt[this.commits] = [...this.ledger.sweepsUnderWay()];
      this.#remote.collect();
    };
  }

  protected crashed(): void {
    for (const kind of this.ledger.sweepsUnderWay()) this.world.count(`a crash in a sweep: ${kind}`);
    this.#engine = undefined;
    this.gone();
  }

  protected gone(): void {
    for (const entry of this.#agenda) this.#arm(entry);
    this.world.clock.after(this.downtime(), () => this.open());
    for (const { route, end } of [...this.#calls]) if (route === 'direct') end({ is: 'lost' });
  }

  #arm(entry: { at: number; act: () => void }): void {
    this.world.clock.at(entry.at, () => this.#agenda.delete(entry) && entry.act());
  }
}
