import { WaitstateError } from '../contract/errors.js';
import { AssembledHost } from '../engine/assemble.js';
import { systemEnvironment } from '../engine/environment.js';
import { localReach } from '../engine/local-reach.js';
import { Pruning } from '../engine/prune.js';
import { readSettings } from '../engine/settings.js';
import { allIds } from '../rules/literal-ids.js';
import { Registry } from '../rules/registry.js';
import { drain } from '../rules/work.js';
import { openOwnedDatabase } from '../store/open.js';
import { Store } from '../store/store.js';
import { queuedCommands } from './queued.js';

/** Owns the store meanwhile, but restores nothing, so no run moves or is blocked. Undefined if it has an owner. */
export async function pruneStopped(path: string, finishedBy: number): Promise<number | undefined> {
  const database = await openOwnedDatabase(path, 'reject').catch((error: unknown) => {
    if (!(error instanceof WaitstateError && error.code === 'store_locked')) throw error;
  });
  if (!database) return undefined;
  try {
    const store = new Store(database);
    const settings = readSettings({ path });
    const registry = new Registry(settings.limits);
    const host = new AssembledHost(settings, systemEnvironment(), store, registry, rethrow, localReach);
    const pruning = new Pruning(host, finishedBy, stillNeeded(store));
    for (let hasMore = true; hasMore; await store.commit()) hasMore = drain(pruning.batch());
    return pruning.pruned;
  } finally {
    await database.close();
  }
}

/** The runs that the next engine has business with. */
function* stillNeeded(store: Store): Generator<string, void> {
  for (const { id } of store.notices()) yield id;
  for (const command of queuedCommands(store)) {
    yield command.id as string;
    if (command.type === 'dispatch' && command.literals instanceof Map) yield* allIds(command.literals);
  }
}

function rethrow(error: unknown): never {
  throw error;
}
