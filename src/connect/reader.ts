import type { StoreClient } from '../contract/api.js';
import { BUILT_IN_CODECS, type Decoder } from '../state/codecs.js';
import type { Database } from '../store/database.js';
import { Store } from '../store/store.js';
import type { RunSource } from '../views/source.js';

/** Each connection's way to its database, which throws once it is closed. */
export const databases = new WeakMap<object, () => Database>();

/** Reads the last commit. `read` sees one moment, so it must not await, or keep the source. */
export function readStore<Result>(connection: StoreClient, read: (source: RunSource) => Result): Result {
  const database = (databases.get(connection) as () => Database)();
  return briefly(database, () => read(sourceOf(database)));
}

/** Ends the read at once: the caller may block next, and no page of a commit that is being read can be reused. */
export function briefly<Result>(database: Database, read: () => Result): Result {
  try {
    return read();
  } finally {
    database.refresh?.();
  }
}

/** A `Store` caches its counts, so each read has its own. */
export function sourceOf(database: Database, decoder: Decoder = BUILT_IN_CODECS.lenient): RunSource {
  const store = new Store(database);
  return { store, decoder, peek: (id) => store.runs.get(id) };
}
