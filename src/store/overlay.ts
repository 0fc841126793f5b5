import type { Database } from './database.js';
import { Patched } from './patched.js';
import { Store } from './store.js';

/** The database as a snapshot would leave it, with no journal. Nothing is written, and `store` is used up. */
export function snapshotOf(database: Database, store: Store = new Store(database)): Database {
  if (store.journal.isEmpty) return database;
  const view = new Patched(database);
  for (const [key, value] of store.takeSnapshot()) view.patch(key, value);
  return view;
}
