import { hash } from 'node:crypto';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import { Table, under } from './table.js';

/** What the index says of a run that has tasks to start, so that it can be passed over without being read. */
export type ReadyRun = readonly [id: string, stateBytes: number];

/** A key that has tasks queued. */
export interface KeyLine {
  /** The rank of its first task. */
  readonly head: string;
  /** Its rank among the keys that take turns. Undefined while it is at a limit, or held. */
  readonly turn: string | undefined;
}

export interface QueueSummary {
  readonly name: string;
  /** False for the unnamed queue, and for one that the last engine no longer had. */
  isDeclared: boolean;
  queued: number;
  running: number;
  isPaused: boolean;
  hold: { readonly since: number; readonly until: number } | undefined;
}

/** When a run was queued. In a list, if it has kept an earlier place. */
export type Arrival = number | readonly [number];

/** Of the tasks that name no queue, and of those that have no key. */
export const UNNAMED = '';

/** The key, in the unnamed queue, of the scripts that wait on disk for room to be replayed. No digest is as short. */
export const REPLAYS = 'replays';

// Runs that keep their places come first, though they have only just been queued again.
const LOOKED_AT_ARRIVALS = 2048;

const PRIORITY_LENGTH = 16;
const QUEUE = { isQueue: true, isFleeting: true };

/** The queues, and the tasks that wait in them. Every key starts with its queue's `prefixOf`. */
export class ReadyIndex {
  readonly summaries: Table<QueueSummary>;
  /** By key and rank. */
  readonly tasks: Table<ReadyRun>;
  /** By arrival: when it was queued. */
  readonly arrivals: Table<Arrival>;
  readonly lines: Table<KeyLine>;
  /** By rank: the keys that may have a task started. */
  readonly turns: Table<string>;
  /** By key: when its hold ends. `holdEnds` lists the same by time, with when each began. */
  readonly holds: Table<number>;
  readonly holdEnds: Table<number>;
  /** What counts against rate limits. */
  readonly rates: Table<unknown>;

  constructor(rows: Rows) {
    this.summaries = new Table(rows, 'queue', QUEUE);
    this.tasks = new Table(rows, 'ready', QUEUE);
    this.arrivals = new Table(rows, 'arrival', QUEUE);
    this.lines = new Table(rows, 'line', { isFleeting: true });
    this.turns = new Table(rows, 'turn', QUEUE);
    this.holds = new Table(rows, 'hold');
    this.holdEnds = new Table(rows, 'holdEnd', QUEUE);
    this.rates = new Table(rows, 'rate', { isFleeting: true });
  }

  oldestQueuedAt(queue: string): number | undefined {
    let oldest: number | undefined;
    let left = LOOKED_AT_ARRIVALS;
    for (const { value } of this.arrivals.all(under(prefixOf(queue)))) {
      const isNewcomer = typeof value === 'number';
      oldest = Math.min(oldest ?? Infinity, isNewcomer ? value : value[0]);
      // All that are behind a newcomer were queued after it.
      if (isNewcomer || --left === 0) break;
    }
    return oldest;
  }
}

// Keys and tags repeat.
const REMEMBERED = { count: 1024, length: 100 };
const digests = new Map<string, string>();

/** A name or a key may be any text, of any length, so rows are filed under this. */
export function digestOf(text: string): string {
  const known = digests.get(text);
  if (known) return known;
  const digest = hash('sha256', Buffer.from(text, 'utf16le'), 'base64url').slice(0, 22);
  if (digests.size >= REMEMBERED.count) digests.clear();

  if (text.length <= REMEMBERED.length) digests.set(text, digest);
  return digest;
}

export function prefixOf(queue: string): string {
  return `${queue === UNNAMED ? UNNAMED : digestOf(queue)}/`;
}

const bits = new DataView(new ArrayBuffer(8));
let last = { priority: Number.NaN, text: '' };

/** Sorts by priority, highest first, and then by number. */
export function rankOf(priority: number, number: number): string {
  if (priority !== last.priority) {
    bits.setFloat64(0, priority + 0);
    // The bits of a positive number grow with it, and those of a negative one grow as it falls.
    const ordered = bits.getBigUint64(0) ^ (priority < 0 ? 0n : 2n ** 63n - 1n);
    last = { priority, text: ordered.toString(16).padStart(PRIORITY_LENGTH, '0') };
  }
  return last.text + sortable(number);
}

export function priorityIn(rank: string): string {
  return rank.slice(0, PRIORITY_LENGTH);
}

/** The same priority, no earlier than the number. */
export function rankBehind(rank: string, number: number): string {
  const behind = priorityIn(rank) + sortable(number);
  return behind > rank ? behind : rank;
}
