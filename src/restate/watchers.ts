import { EMPTY_LAYER } from '../state/layers.js';
import { packRun } from '../store/run-packing.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import type { Table } from '../store/table.js';
import type { Effects, Ledger } from './ledger.js';
import type { News, Replica } from './protocol.js';
import { BUCKETS, bucketOf } from './shards.js';

/** The runs that are waiting for this one, each with the token of its wait. */
export class Watchers {
  readonly #buckets: Table<Map<string, number>>;

  constructor(
    private readonly id: string,
    private readonly store: Store,
    private readonly ledger: Ledger,
  ) {
    this.#buckets = store.table('watchers');
  }

  /** What to tell a new watcher. Even a finished run keeps it, since a rerun would concern it. */
  add(waiter: string, wait: number, record: RunRecord | undefined): News {
    this.#change(waiter, (bucket) => bucket.set(waiter, wait));
    return { from: this.id, wait, replica: record && this.#replicaOf(record), isReply: true };
  }

  remove(waiter: string): void {
    if (this.ledger.watchers > 0) this.#change(waiter, (bucket) => bucket.delete(waiter));
  }

  /** Those of a run that `isReopened` may have moved on long ago without a word. */
  tellAll(record: RunRecord, effects: Effects, isReopened: boolean): void {
    if (this.ledger.watchers === 0) return;
    const byWait = new Map<number, string[]>();
    for (let bucket = 0; bucket < BUCKETS; bucket++) {
      const watchers = this.#buckets.get(`${bucket}`);
      for (const [waiter, wait] of watchers ?? []) {
        const waiters = byWait.get(wait) ?? [];
        waiters.push(waiter);
        byWait.set(wait, waiters);
      }
      if (watchers && isReopened) this.#buckets.delete(`${bucket}`);
    }
    if (isReopened) this.ledger.watchers = 0;
    const replica = this.#replicaOf(record);
    for (const [wait, to] of byWait)
      effects.messages.push({
        to,
        message: { type: 'news', news: [{ from: this.id, wait, replica, isReply: false, isReopened }] },
      });
  }

  #change(waiter: string, change: (bucket: Map<string, number>) => void): void {
    const key = `${bucketOf(waiter)}`;
    const bucket = this.#buckets.get(key) ?? new Map<string, number>();
    this.ledger.watchers -= bucket.size;
    change(bucket);
    this.ledger.watchers += bucket.size;
    if (bucket.size > 0) this.#buckets.put(key, bucket);
    else this.#buckets.delete(key);
  }

  #replicaOf(record: RunRecord): Replica {
    const { store } = this;
    const isCompleted = record.status === 'completed';
    const recent = isCompleted ? store.states.ownOf(record) : EMPTY_LAYER;
    const inherited =
      isCompleted && record.inherited !== undefined
        ? store.inherited.get(record.inherited, record.id)
        : undefined;
    return {
      fields: packRun({
        ...record,
        chunks: [],
        chunkCount: 0,
        recent,
        firstTaken: [],
        timeline: [],
        timelinePages: 0,
      }),
      inherited,
    };
  }
}

/** Nothing but a rerun changes it. */
export function isFinal(record: Partial<Pick<RunRecord, 'status'>> | undefined): boolean {
  return record?.status === 'completed' || record?.status === 'cancelled';
}
