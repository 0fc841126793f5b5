import { sortable } from '../../store/keys.js';
import type { Table } from '../../store/table.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';

interface Bounds {
  /** The numbers of the oldest start, and of the next. */
  first: number;
  next: number;
  /** How far its times are ahead of the wall clock, which was once wrong, or has been set back. */
  skewMs: number;
}

type Start = readonly [at: number, key: string];

interface Parts {
  readonly table: Table<unknown>;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  /** One of the key's starts no longer counts. */
  expired(key: string): void;
}

/**
 * The starts within the last `perMs`, counted by key. They are in the store, so a restart is no loophole, and
 * keys cost no memory. Its clock is set once, and then never jumps.
 */
export class RateWindow {
  readonly #bounds: Bounds;
  readonly #origin: number;
  #isArmed = false;

  constructor(
    private readonly prefix: string,
    private readonly perMs: number,
    private readonly parts: Parts,
  ) {
    const { table, environment } = parts;
    const bounds = (table.get(prefix) as Bounds | undefined) ?? { first: 0, next: 0, skewMs: 0 };
    const now = environment.now();
    this.#bounds = bounds;
    const skewMs = this.isEmpty ? 0 : this.#startAt(bounds.next - 1)[0] - now;
    if (skewMs > bounds.skewMs) table.put(prefix, Object.assign(bounds, { skewMs }));
    this.#origin = now + bounds.skewMs - environment.elapsed();
    this.#arm();
  }

  get isEmpty(): boolean {
    return this.#bounds.first === this.#bounds.next;
  }

  countOf(key: string): number {
    return this.isEmpty ? 0 : ((this.parts.table.get(this.#countKey(key)) as number | undefined) ?? 0);
  }

  add(key: string, agoMs = 0): void {
    const { table, environment } = this.parts;
    const start: Start = [this.#now() - agoMs, key];
    table.put(this.#countKey(key), this.countOf(key) + 1);
    table.add(this.prefix + sortable(this.#bounds.next++), start);
    this.#bounds.skewMs = Math.max(0, Math.min(this.#bounds.skewMs, this.#now() - environment.now()));
    table.put(this.prefix, this.#bounds);
    this.#arm();
  }

  #arm(): void {
    if (this.#isArmed || this.isEmpty) return;
    this.#isArmed = true;
    const delayMs = this.#startAt(this.#bounds.first)[0] + this.perMs - this.#now();
    this.parts.scheduler.alarms.after(Math.max(0, Math.ceil(delayMs)), () => this.#expire());
  }

  #expire(): void {
    const { table, environment, expired } = this.parts;
    const bounds = this.#bounds;
    for (let left = environment.batchSize; left > 0 && !this.isEmpty; left--) {
      const [at, key] = this.#startAt(bounds.first);
      if (at + this.perMs > this.#now()) break;
      const count = this.countOf(key) - 1;
      if (count > 0) table.put(this.#countKey(key), count);
      else table.delete(this.#countKey(key));
      table.delete(this.prefix + sortable(bounds.first++));
      expired(key);
    }
    if (this.isEmpty) table.delete(this.prefix);
    else table.put(this.prefix, bounds);
    this.#isArmed = false;
    this.#arm();
  }

  #now(): number {
    return this.#origin + this.parts.environment.elapsed();
  }

  #startAt(number: number): Start {
    return this.parts.table.require(this.prefix + sortable(number)) as Start;
  }

  #countKey(key: string): string {
    return `${this.prefix}count/${key}`;
  }
}
