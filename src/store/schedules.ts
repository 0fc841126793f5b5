import type { Timing } from '../rules/schedules/calendar.js';
import { sortable } from './keys.js';
import { prefixOf } from './ready.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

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

const startedKey = (name: string, at: number): string => `${prefixOf(name)}${sortable(at - (at % HOUR_MS))}`;

/** A bad row here gives a warning and reads as absent, so that it stops neither the engine nor the schedule. */
export class ScheduleTables {
  readonly #rows: Table<ScheduleRow>;
  readonly #ticked: Table<TickSeries[]>;
  readonly #promised: Table<null>;
  readonly #owed: Table<string>;
  /** By schedule: no owed tick is this early. Without it, each search would pass the rows deleted since the last snapshot. */
  readonly #settledUpTo = new Map<string, string>();

  constructor(rows: Rows) {
    this.#rows = new Table(rows, 'schedule');
    this.#ticked = new Table(rows, 'ticked');
    this.#promised = new Table(rows, 'promised');
    this.#owed = new Table(rows, 'owed', { isQueue: true });
  }

  /** By name. */
  *all(): Generator<[name: string, row: ScheduleRow], void> {
    for (const { key, value } of this.#rows.allSound()) yield [key, value];
  }

  get(name: string): ScheduleRow | undefined {
    return this.#rows.getIfSound(name);
  }

  /** Call again after each change. */
  put(name: string, row: ScheduleRow): void {
    this.#rows.put(name, row);
  }

  /** These marks outlast the runs, so that pruning lets no tick start again. */
  hasStarted(name: string, at: number): boolean {
    const includes = ([first, step, count]: TickSeries): boolean =>
      at === first || (at > first && (at - first) % step === 0 && (at - first) / step < count);
    return this.#ticked.getIfSound(startedKey(name, at))?.some(includes) ?? false;
  }

  markStarted(name: string, at: number): void {
    const key = startedKey(name, at);
    const all = this.#ticked.getIfSound(key) ?? [];
    const [first = Infinity, step = 0, count = 0] = all.at(-1) ?? [];
    if (at > first && (count === 1 || at === first + step * count))
      all[all.length - 1] = [first, (at - first) / count, count + 1];
    else all.push([at, 1, 1]);
    this.#ticked.put(key, all);
  }

  /** The oldest tick that a backfill has listed, and that has yet to start. */
  firstOwed(name: string): number | undefined {
    const key = this.#owed.next(prefixOf(name), this.#settledUpTo.get(name));
    return key === undefined ? undefined : Number.parseInt(key, 16);
  }

  /** The id that a backfill gave for the tick. */
  owedId(name: string, at: number): string | undefined {
    return this.#owed.getIfSound(prefixOf(name) + sortable(at));
  }

  owe(name: string, at: number, id: string): void {
    this.#settledUpTo.delete(name);
    this.#owed.put(prefixOf(name) + sortable(at), id);
    this.#promised.put(id, null);
  }

  /** The first owed tick has had its turn. `id` is what it was listed with, if it was. */
  settle(name: string, at: number, id: string | undefined): void {
    this.#settledUpTo.set(name, sortable(at));
    this.#owed.delete(prefixOf(name) + sortable(at));
    if (id !== undefined) this.#promised.delete(id);
  }

  /** Whether a backfill has given this id for a tick that has yet to start. */
  isPromised(id: string): boolean {
    return this.#promised.has(id);
  }
}
