import type { Timing } from '../rules/schedules/calendar.js';
import { OrderedTable } from './ordered-table.js';
import { prefixOf } from './ready.js';
import { type Rows, sortable } from './rows.js';

/** The ticks from `first`, which is one, up to and including `until`. It keeps its timing through a deploy. */
export interface TickSpan {
  readonly timing: Timing;
  first: number;
  until: number;
}

export interface ScheduleRow {
  workflow: string;
  timing: Timing;
  /** False once an engine has opened without it. */
  isDeclared: boolean;
  isPaused: boolean;
  /** The first tick that has yet to be looked at, and the time when that was worked out. */
  nextAt: number;
  seenAt: number;
  /** The stretch of time in which it last missed ticks. The clock may turn out to have jumped over it. */
  missed: readonly [first: number, until: number] | undefined;
  last: { readonly at: number; readonly id: string } | undefined;
  /** The run that it started last, for any tick. */
  runningId: string | undefined;
  skipped: number;
  /** Ticks that have come, and wait for their turn. */
  queue: TickSpan[];
  /** Backfills whose ticks are still being listed. */
  backfills: TickSpan[];
}

/** Evenly spaced times. */
export type TickSeries = [first: number, step: number, count: number];

const HOUR_MS = 3_600_000;
const ROWS = 'schedule/';
const PROMISED = 'promised/';

const startedKey = (name: string, at: number): string =>
  `ticked/${prefixOf(name)}${sortable(at - (at % HOUR_MS))}`;

/** A bad row here gives a warning and reads as absent, so that it stops neither the engine nor the schedule. */
export class ScheduleTables {
  readonly #owed: OrderedTable<string>;
  /** By schedule: no owed tick is this early. Without it, each search would pass the rows deleted since the last commit. */
  readonly #settledUpTo = new Map<string, string>();

  constructor(private readonly rows: Rows) {
    this.#owed = new OrderedTable(rows, 'owed');
  }

  /** The committed ones, by name. */
  *all(): Generator<[name: string, row: ScheduleRow], void> {
    for (const { key, value } of this.rows.allEntries<ScheduleRow>(ROWS)) if (value) yield [key, value];
  }

  get(name: string): ScheduleRow | undefined {
    return this.#entry(ROWS + name);
  }

  /** Call again after each change. */
  put(name: string, row: ScheduleRow): void {
    this.rows.put(ROWS + name, row);
  }

  /** These marks outlast the runs, so that pruning lets no tick start again. */
  hasStarted(name: string, at: number): boolean {
    const includes = ([first, step, count]: TickSeries): boolean =>
      at === first || (at > first && (at - first) % step === 0 && (at - first) / step < count);
    return this.#entry<TickSeries[]>(startedKey(name, at))?.some(includes) ?? false;
  }

  markStarted(name: string, at: number): void {
    const key = startedKey(name, at);
    const all = this.#entry<TickSeries[]>(key) ?? [];
    const [first = Infinity, step = 0, count = 0] = all.at(-1) ?? [];
    if (at > first && (count === 1 || at === first + step * count))
      all[all.length - 1] = [first, (at - first) / count, count + 1];
    else all.push([at, 1, 1]);
    this.rows.put(key, all);
  }

  /** The oldest tick that a backfill has listed, and that has yet to start. */
  firstOwed(name: string): number | undefined {
    const key = this.#owed.next(prefixOf(name), this.#settledUpTo.get(name));
    return key === undefined ? undefined : Number.parseInt(key, 16);
  }

  /** The id that a backfill gave for the tick. */
  owedId(name: string, at: number): string | undefined {
    const key = prefixOf(name) + sortable(at);
    // Only a row that is on disk can be bad.
    return this.rows.has(`owed/${key}`) ? this.rows.entry(`owed/${key}`) : this.#owed.get(key);
  }

  owe(name: string, at: number, id: string): void {
    this.#settledUpTo.delete(name);
    this.#owed.put(prefixOf(name) + sortable(at), id);
    this.rows.put(PROMISED + id, null);
  }

  /** The first owed tick has had its turn. `id` is what it was listed with, if it was. */
  settle(name: string, at: number, id: string | undefined): void {
    this.#settledUpTo.set(name, sortable(at));
    this.#owed.delete(prefixOf(name) + sortable(at));
    if (id !== undefined) this.rows.delete(PROMISED + id);
  }

  /** Whether a backfill has given this id for a tick that has yet to start. */
  isPromised(id: string): boolean {
    return this.rows.has(PROMISED + id);
  }

  #entry<Value>(key: string): Value | undefined {
    return this.rows.has(key) ? this.rows.entry(key) : undefined;
  }
}
