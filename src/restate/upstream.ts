import type { Plan } from '../../machines/plan.js';
import { sourceOf } from '../connect/reader.js';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { awaitedIds } from '../store/awaited-runs.js';
import type { RunRecord } from '../store/run-record.js';
import { Store } from '../store/store.js';
import type { RunSource } from '../views/source.js';
import { Shards } from './shards.js';

export interface Outline {
  readonly rows: [key: string, row: Uint8Array][];
  readonly plan: Plan | undefined;
}

const MAX_RUNS = 10_000;
const BATCH_SIZE = 50;

/**
 * Copies a run, and the dependencies of each run that `follows`, into a store in memory, for the calls that
 * read across runs. Each is read at its own moment.
 */
export async function fetchUpstream(
  id: string,
  outlineOf: (id: string) => Promise<Outline | undefined>,
  follows: (record: RunRecord) => boolean,
): Promise<RunSource> {
  const shards = new Shards(undefined);
  const source = sourceOf(new Store(shards));
  const { store } = source;
  const ids = new Set([id]);
  const queue = [id];
  const take = async (next: string): Promise<void> => {
    const outline = await outlineOf(next);
    if (outline === undefined) return;
    shards.apply(new Map(outline.rows));
    if (outline.plan) store.plans.put(outline.plan);
    const record = store.runs.require(next);
    for (const dependency of follows(record) ? awaitedIds(store, record) : [])
      if (ids.size < ids.add(dependency).size) queue.push(dependency);
  };
  while (queue.length > 0) {
    if (ids.size > MAX_RUNS) {
      const message = `More than ${MAX_RUNS} runs are upstream of ${quote(id)}. Start from one further up.`;
      throw new WaitstateError('limit_exceeded', message, { id });
    }
    await Promise.all(queue.splice(0, BATCH_SIZE).map(take));
  }
  return source;
}
