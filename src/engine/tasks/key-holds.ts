import { sortable } from '../../store/keys.js';
import type { ReadyIndex } from '../../store/ready.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';

const TIME_LENGTH = sortable(0).length;

interface Parts {
  readonly index: ReadyIndex;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  released(key: string): void;
}

/** The keys of one queue that a `RetryAfterError` holds, with one alarm for the nearest end. */
export class KeyHolds {
  #cancelAlarm: (() => void) | undefined;

  constructor(
    private readonly prefix: string,
    private readonly parts: Parts,
  ) {
    this.#arm();
  }

  get isEmpty(): boolean {
    return this.#cancelAlarm === undefined;
  }

  has(key: string): boolean {
    return !this.isEmpty && this.parts.index.holds.get(this.prefix + key) !== undefined;
  }

  /** A hold never shortens another. */
  add(key: string, until: number): void {
    const { holds, holdEnds } = this.parts.index;
    const before = holds.get(this.prefix + key);
    if (before !== undefined && before >= until) return;
    if (before !== undefined) holdEnds.delete(this.prefix + sortable(before) + key);
    holds.put(this.prefix + key, until);
    holdEnds.put(this.prefix + sortable(until) + key, this.parts.environment.now());
    this.#arm();
  }

  /** For no longer than the hold was meant to last, in case it began by a clock that was ahead. */
  #arm(): void {
    const { index, environment, scheduler } = this.parts;
    const end = index.holdEnds.next(this.prefix);
    this.#cancelAlarm?.();
    this.#cancelAlarm = undefined;
    if (end === undefined) return;
    const leftMs = timeIn(end) - Math.max(environment.now(), index.holdEnds.require(this.prefix + end));
    this.#cancelAlarm = scheduler.alarms.after(Math.max(0, leftMs), () => this.#release());
  }

  #release(): void {
    const { index, environment, released } = this.parts;
    const now = environment.now();
    const isOver = (end: string): boolean =>
      timeIn(end) <= now || index.holdEnds.require(this.prefix + end) > now;
    let end = index.holdEnds.next(this.prefix);
    for (let left = environment.batchSize; left > 0 && end && isOver(end); left--) {
      const key = end.slice(TIME_LENGTH);
      index.holdEnds.delete(this.prefix + end);
      index.holds.delete(this.prefix + key);
      released(key);
      end = index.holdEnds.next(this.prefix, end);
    }
    this.#arm();
  }
}

function timeIn(end: string): number {
  return Number.parseInt(end.slice(0, TIME_LENGTH), 16);
}
