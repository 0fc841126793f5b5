import { WaitstateError } from '../contract/errors.js';
import { DamagedRuns } from '../engine/runs/damaged-runs.js';
import { Pruning } from '../engine/sweeps/prune.js';
import type { Command } from '../rules/commands.js';
import { allIds } from '../rules/literal-ids.js';
import { drain, instantly } from '../rules/work.js';
import { deleteRecord, eraseRows } from '../store/erase.js';
import { openOwnedDatabase } from '../store/open.js';
import type { RunRecord } from '../store/run-record.js';
import { Store } from '../store/store.js';
import { queuedCommands } from './queued.js';
import { sourceOf } from './reader.js';

const ROWS_PER_COMMIT = 10_000;
const BYTES_PER_COMMIT = 4 * 2 ** 20;

/** Owns the store meanwhile, but no run moves or is blocked. Undefined if it has an owner. */
export async function pruneStopped(path: string, finishedBy: number): Promise<number | undefined> {
  const database = await openOwnedDatabase(path, 'reject').catch((error: unknown) => {
    if (!(error instanceof WaitstateError && error.code === 'store_locked')) throw error;
  });
  if (!database) return undefined;
  try {
    const source = sourceOf(new Store(database));
    const { store } = source;
    const needed = new Set(stillNeeded(store));
    // A run and its rows go in one commit, so that a kill leaves nothing to finish.
    const erase = (records: readonly RunRecord[]): void => {
      for (const record of records) {
        deleteRecord(store, record);
        drain(eraseRows(store, record));
      }
    };
    const pruning = new Pruning(
      {
        ...source,
        damaged: new DamagedRuns(),
        now: Date.now,
        isFree: (id) => !needed.has(id),
        erase: (records) => instantly(() => erase(records)),
      },
      finishedBy,
    );
    const isFull = (): boolean =>
      store.pending.rows >= ROWS_PER_COMMIT || store.values.pendingBytes >= BYTES_PER_COMMIT;
    for (const work of [pruning.run(), store.values.compact()])
      for (const _ of work) if (isFull()) await store.snapshot();
    await store.snapshot();
    return pruning.pruned;
  } finally {
    await database.close();
  }
}

/** The runs that the next engine has business with. */
function* stillNeeded(store: Store): Generator<string, void> {
  for (const { id } of store.notices()) yield id;
  for (const [, { id }] of store.intents.all()) yield id;
  for (const [number, { nextPage, pageCount }] of store.batches.all())
    for (let page = nextPage; page < pageCount; page++)
      for (const { literals } of store.batches.page(number, page)) yield* allIds(literals);
  const commands = queuedCommands(store).flatMap((one): Command[] =>
    one.type === 'dispatchMany' && Array.isArray(one.entries) ? one.entries.filter(Boolean) : [one],
  );
  for (const command of commands) {
    if (command.id !== undefined) yield command.id;
    if (command.type === 'dispatch' && command.literals instanceof Map) yield* allIds(command.literals);
  }
}
