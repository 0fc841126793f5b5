import { rowsUnder, soundRowsUnder } from '../audit/scan.js';
import type { CensusCount } from '../census.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { FORMAT_KEY, FORMAT_ROW, formatOf } from '../format.js';
import { indexEntryOf } from '../index-entry.js';
import type { Intent } from '../intents.js';
import { sortable } from '../keys.js';
import { prefixOf, UNNAMED } from '../ready.js';
import { packRun } from '../run-packing.js';
import { HEAD_KEY, type Head, Store } from '../store.js';
import { isOldRecord, readOldRecord } from './records.js';
import { Conversion, convertLink, convertListing, convertOutcome } from './runs.js';

export interface UpgradeProgress {
  readonly convertedRuns: number;
  readonly totalRuns: number;
}

/** Kept in the format row, which each commit of an upgrade writes. */
interface Place {
  /** The runs up to this sequence number were stored under format 1, and may be in no index but that by status. */
  readonly unindexed: number;
  readonly table: number;
  readonly after: string | undefined;
  readonly convertedRuns: number;
}

interface Batch {
  readonly conversion: Conversion;
  readonly store: Store;
  readonly unindexed: number;
}

const BATCH = { rows: 2048, bytes: 4 * 2 ** 20 };

/** The tables that change, in the order in which they do, and what becomes of each of their rows. */
const TABLES: readonly (readonly [prefix: string, convert: (batch: Batch, key: string) => void])[] = [
  ['census/', convertCensus],
  ['start/', convertStart],
  ['run/', convertRun],
  ['status/', ({ conversion, store }, key) => convertListing(conversion, store, key)],
  ['sweep/', convertIntent],
  ['part/', ({ conversion, store }, key) => convertOutcome(conversion, store, key)],
  ['dependent/', ({ conversion, store }, key) => convertLink(conversion, store, key)],
  ['waiter/', ({ conversion }, key) => conversion.put(key, undefined)],
];

/**
 * Converts a store of an earlier format, a batch at a time, or goes on where a crash stopped that. From the first
 * commit on, earlier releases refuse the store. The caller must own it.
 */
export async function upgradeStore(
  database: Database,
  onProgress: (progress: UpgradeProgress) => void,
  batchRows: number = BATCH.rows,
): Promise<void> {
  let place = (formatOf(database)?.upgrade as Place | undefined) ?? (await begin(database));
  const totalRuns = countRuns(database);
  while (place.table < TABLES.length) {
    const store = new Store(database);
    const conversion = new Conversion(database);
    place = convertBatch(database, { conversion, store, unindexed: place.unindexed }, place, batchRows);
    conversion.put(FORMAT_KEY, place.table < TABLES.length ? { ...FORMAT_ROW, upgrade: place } : FORMAT_ROW);
    await database.commit(new Map([...store.takeSnapshot(), ...conversion.writes]));
    onProgress({ convertedRuns: place.convertedRuns, totalRuns: Math.max(totalRuns, place.convertedRuns) });
  }
}

function countRuns(database: Database): number {
  let total = 0;
  for (const [, groups] of soundRowsUnder<CensusCount[]>(database, 'census/'))
    for (const group of Array.isArray(groups) ? groups : []) total += group?.count ?? 0;
  return total;
}

async function begin(database: Database): Promise<Place> {
  const conversion = new Conversion(database);
  const row = database.get(HEAD_KEY);
  const head = row && (decodeRow(HEAD_KEY, row) as Head & { unindexed?: number });
  const place = {
    unindexed: head?.unindexed ?? head?.sequence ?? 0,
    table: 0,
    after: undefined,
    convertedRuns: 0,
  };
  if (head)
    conversion.put(HEAD_KEY, { sequence: head.sequence, order: head.order, closed: head.closed, journal: 0 });
  conversion.put(FORMAT_KEY, { ...FORMAT_ROW, upgrade: place });
  await database.commit(conversion.writes);
  return place;
}

function convertBatch(database: Database, batch: Batch, place: Place, batchRows: number): Place {
  const [prefix, convert] = TABLES[place.table] as (typeof TABLES)[number];
  const { conversion } = batch;
  let { convertedRuns } = place;
  let count = 0;
  for (const { key, value } of rowsUnder(database, prefix, place.after)) {
    if (!conversion.attempt((part) => convert({ ...batch, conversion: part }, key)))
      conversion.condemn(key, value);
    if (prefix === 'run/') convertedRuns++;
    if (Math.max(++count, conversion.writes.size / 8) >= batchRows || conversion.sizeBytes >= BATCH.bytes)
      return { ...place, after: key, convertedRuns };
  }
  return { ...place, table: place.table + 1, after: undefined, convertedRuns };
}

/** Format 1 has no idle runs, and no editions. */
function convertCensus({ conversion }: Batch, key: string): void {
  const groups = conversion.read(key) as Partial<CensusCount>[] | undefined;
  if (groups)
    conversion.put(
      key,
      groups.map((group) => ({ ...group, isIdle: group.isIdle ?? false, edition: group.edition ?? 0 })),
    );
}

/** Format 1 has one table for the rate-limited starts of all queues. */
function convertStart({ conversion, store }: Batch, key: string): void {
  const start = conversion.read(key) as { queue: string; at: number } | undefined;
  conversion.put(key, undefined);
  if (start === undefined) return;
  const { rates, summaries } = store.ready;
  const queue = prefixOf(start.queue);
  const window = `${queue}whole/`;
  const bounds = (rates.getIfSound(window) ?? { first: 0, next: 0, skewMs: 0 }) as { next: number };
  rates.put(window + sortable(bounds.next), [start.at, UNNAMED]);
  rates.put(window, { ...bounds, next: bounds.next + 1 });
  rates.put(`${window}count/`, Number(rates.getIfSound(`${window}count/`) ?? 0) + 1);
  // So that the next engine lets the starts expire, even if it has no such queue.
  const summary = {
    name: start.queue,
    isDeclared: false,
    queued: 0,
    running: 0,
    isPaused: false,
    hold: undefined,
  };
  if (!summaries.has(queue)) summaries.put(queue, summary);
}

function convertRun({ conversion, store, unindexed }: Batch, key: string): void {
  const run = conversion.oldRun(key.slice('run/'.length));
  if (run === undefined) return;
  conversion.convertWaits(run, { mayLackLinks: run.sequence <= unindexed });
  // A paused run is not read at an open, so its claim may be from a crash before the last close.
  if (store.head.closed && run.hasClaim && run.status === 'paused') {
    run.mayHaveActed = true;
    run.recoveries++;
  }
  conversion.save(run);
  if (run.sequence > unindexed) return;
  const entry = indexEntryOf(run);
  store.search.update(entry, undefined, entry);
  if (run.parentId !== undefined) conversion.link('child', run.parentId, run, null);
}

function convertIntent({ conversion }: Batch, key: string): void {
  const intent = conversion.read(key) as Intent | { kind: 'backfill' } | undefined;
  if (intent?.kind === 'backfill') conversion.put(key, undefined);
  if (intent?.kind !== 'erase' || !isOldRecord(intent.record)) return;
  const run = readOldRecord(intent.id, intent.record);
  conversion.convertWaits(run);
  conversion.put(key, { ...intent, record: packRun(run) });
}
