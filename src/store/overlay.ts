import { Change, ChangedRows } from './changes.js';
import type { Database } from './database.js';
import { type DiskReader, mergedPage } from './scans.js';
import { Store } from './store.js';

/** The database as a snapshot would leave it, with no journal. Nothing is written, and `store` is used up. */
export function snapshotOf(database: Database, store: Store = new Store(database)): Database {
  if (store.journal.isEmpty) return database;
  const changed = new ChangedRows<Uint8Array>();
  for (const [key, value] of store.takeSnapshot())
    changed.add(Object.assign(new Change<Uint8Array>('', key, true), { value }));
  return {
    get(key) {
      const change = changed.get(key);
      return change ? change.value : database.get(key);
    },
    scan({ from, to, reverse, limit }) {
      const read: DiskReader<Uint8Array> = ({ after, before = to }, size) =>
        database.scan({ from: after === undefined ? from : `${after}\0`, to: before, reverse, limit: size });
      return mergedPage(
        read,
        changed,
        (key, value) => ({ key, value }),
        { from, before: to, reverse },
        limit,
      );
    },
    commit: () => Promise.reject(new Error('This view of a store is for reading.')),
    backup: (directory, options) => database.backup(directory, options),
    close: () => database.close(),
  };
}
