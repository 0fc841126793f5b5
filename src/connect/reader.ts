import type { StoreClient } from '../contract/api.js';
import { BUILT_IN_CODECS, type Decoder } from '../state/codecs.js';
import type { Database } from '../store/database.js';
import { Store } from '../store/store.js';
import type { RunSource } from '../views/source.js';

/** Reads a store from outside its engine. It keeps its place in the journal, so a read costs only what is new. */
export class Reader {
  #store: Store | undefined;

  constructor(
    readonly database: Database,
    private readonly decoder: Decoder = BUILT_IN_CODECS.lenient,
  ) {}

  /** `read` sees the last commit, so it must not await, or keep the source. */
  read<Result>(read: (source: RunSource) => Result): Result {
    return briefly(this.database, () => {
      const known = this.#store;
      // One that has failed halfway through the journal is of no further use.
      this.#store = undefined;
      this.#store = known?.latest() ?? new Store(this.database);
      return read(sourceOf(this.#store, this.decoder));
    });
  }
}

/** Each connection's way to its reader, which throws once it is closed. */
export const readers = new WeakMap<object, () => Reader>();

/** As `Reader.read`, with none of the connection's own codecs. */
export function readStore<Result>(connection: StoreClient, read: (source: RunSource) => Result): Result {
  return (readers.get(connection) as () => Reader)().read(({ store }) => read(sourceOf(store)));
}

/** Ends the read at once: the caller may block next, and no page of a commit that is being read can be reused. */
export function briefly<Result>(database: Database, read: () => Result): Result {
  try {
    return read();
  } finally {
    database.refresh?.();
  }
}

export function sourceOf(store: Store, decoder: Decoder = BUILT_IN_CODECS.lenient): RunSource {
  return { store, decoder, peek: (id) => store.runs.get(id) };
}
