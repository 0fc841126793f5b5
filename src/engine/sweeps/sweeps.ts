import type { Pause, Work } from '../../rules/work.js';
import { type Intent, isRevival } from '../../store/intents.js';
import type { Store } from '../../store/store.js';
import type { DamagedRuns } from '../runs/damaged-runs.js';
import type { Scheduler } from '../scheduler.js';

/** An intent, and the number that it is saved under. */
export interface Sweep<Kind extends Intent = Intent> {
  readonly number: number;
  readonly intent: Kind;
}

/** What carries out each kind of intent. Each must be able to begin again after a crash at any of its yields. */
export type Performers = { readonly [Kind in Intent as Kind['kind']]: (sweep: Sweep<Kind>) => Work };

interface Waiter {
  readonly kind: Intent['kind'] | undefined;
  readonly callback: () => void;
}

interface SweepsOfRun {
  readonly intents: Set<Intent>;
  waiters: Waiter[];
}

export const AWAITED_BY_CALLS: readonly Waiter['kind'][] = ['cancel', 'retry', 'cancelTree', 'bulk', 'rerun'];

/** Sees each saved intent through to its end, across restarts. */
export class Sweeps {
  /** By the id of the run that they are for. */
  readonly #owners = new Map<string, SweepsOfRun>();
  /** The retries and reruns among them, with the runs that they list. */
  readonly #revivals = new Map<Intent, ReadonlySet<string>>();

  constructor(
    private readonly store: Store,
    private readonly scheduler: Scheduler,
    private readonly damaged: DamagedRuns,
    private readonly performers: () => Performers,
  ) {}

  restore(): void {
    for (const [number, intent] of this.store.intents.all()) this.run(this.#track({ number, intent }));
  }

  start(intent: Intent): void {
    this.run(this.open(intent));
  }

  /** Saves the intent. The caller goes on to `run` or `perform` it. */
  open<Kind extends Intent>(intent: Kind): Sweep<Kind> {
    const number = ++this.store.head.sequence;
    this.store.intents.add(number, intent);
    return this.#track({ number, intent });
  }

  run(sweep: Sweep): void {
    this.scheduler.sweep(() => this.perform(sweep));
  }

  *perform(sweep: Sweep): Work {
    const { number, intent } = sweep;
    yield* this.damaged.unlessMetIn(this.performers()[intent.kind](sweep as Sweep<never>));
    this.store.intents.delete(number);
    const owner = this.#owners.get(intent.id) as SweepsOfRun;
    owner.intents.delete(intent);
    this.#revivals.delete(intent);
    if (owner.intents.size === 0) this.#owners.delete(intent.id);
    this.#release(owner, ({ kind }) => !this.hasAny(intent.id, kind));
  }

  hasAny(id: string, kind?: Intent['kind']): boolean {
    if (this.#owners.size === 0) return false;
    for (const intent of this.#owners.get(id)?.intents ?? [])
      if ((kind ?? intent.kind) === intent.kind) return true;
    return false;
  }

  /** Calls back when the run has no more sweeps, or none of that kind. It must have one now. */
  afterAll(id: string, callback: () => void, kind?: Intent['kind']): void {
    this.#owners.get(id)?.waiters.push({ kind, callback });
  }

  /** Lasts until a retry or a rerun that lists the run is over, if there is one. */
  revivalOf(id: string): Pause | undefined {
    for (const [intent, ids] of this.#revivals)
      if (ids.has(id)) return (resume) => this.afterAll(intent.id, resume, intent.kind);
    return undefined;
  }

  /** Lasts until the clean-ups that are under way have ended. */
  *afterCleanUps(): Work {
    for (const id of [...this.#owners.keys()])
      if (this.hasAny(id, 'cleanUp')) yield (resume) => this.afterAll(id, resume, 'cleanUp');
  }

  /** For a close: the next engine does the rest, so a call need not wait for it. */
  releaseCalls(): void {
    for (const owner of this.#owners.values())
      this.#release(owner, ({ kind }) => AWAITED_BY_CALLS.includes(kind));
  }

  #track<Kind extends Intent>(sweep: Sweep<Kind>): Sweep<Kind> {
    const owner = this.#owners.get(sweep.intent.id) ?? { intents: new Set(), waiters: [] };
    this.#owners.set(sweep.intent.id, owner);
    owner.intents.add(sweep.intent);
    if (isRevival(sweep.intent)) this.#revivals.set(sweep.intent, new Set(sweep.intent.ids));
    return sweep;
  }

  #release(owner: SweepsOfRun, isFree: (waiter: Waiter) => boolean): void {
    const free = owner.waiters.filter(isFree);
    owner.waiters = owner.waiters.filter((waiter) => !isFree(waiter));
    for (const { callback } of free) callback();
  }
}
