import { quote } from '../../contract/text.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { sortable } from '../keys.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { feedsAbove, type StreamEntry } from '../streams.js';
import { type Audit, rowsUnder } from './scan.js';
import type { SavedSweeps } from './sweeps.js';

type Problems = Generator<string, void>;

export const isStreamRow = (key: string): boolean =>
  /^part\/[^\0]*\0(?:stream$|emitted\/|source\/)/u.test(key);

/** The keys of the parts that a run's stream has. */
export function* streamKeys({ streams }: Store, { id, hasEmitted }: RunRecord): Generator<string, void> {
  yield `part/${id}\0stream`;
  if (!hasEmitted) return;
  for (const position of streams.positions(id)) yield `part/${id}\0emitted/${sortable(position)}`;
  for (const source of streams.sourceNames(id)) yield `part/${id}\0source/${source}`;
}

/** Where a run's entries differ from what its head and sources say of them. */
export function* streamProblems({ streams }: Store, { id, hasEmitted }: RunRecord): Problems {
  if (!hasEmitted) return;
  const head = streams.head(id);
  if (head === undefined) return yield 'lacks the head of its stream';
  let count = 0;
  let sizeBytes = 0;
  for (const position of streams.positions(id)) {
    const entry = streams.entry(id, position) as StreamEntry;
    const source = streams.source(id, entry[2]);
    if (source === undefined) return yield `lacks the record of what step ${quote(entry[1])} has emitted`;
    count++;
    if (entry[0] === 'data' && position > source.voidBefore) sizeBytes += entry[4];
  }
  if (count !== head.count) yield `counts ${head.count} entries in its stream, but the store holds ${count}`;
  else if (sizeBytes !== head.sizeBytes)
    yield `counts ${head.sizeBytes} bytes in its stream, but the store holds ${sizeBytes}`;
}

/** Each stream is whole, and the feeds list its entries and no others. */
export class StreamAudit implements Audit {
  constructor(
    private readonly database: Database,
    private readonly store: Store,
    private readonly sweeps: SavedSweeps,
  ) {}

  *add(run: RunRecord): Problems {
    const { database, store } = this;
    yield* streamProblems(store, run);
    const head = run.hasEmitted ? store.streams.head(run.id) : undefined;
    if (head === undefined) return;
    for (const position of store.streams.positions(run.id)) {
      if (position > store.head.sequence) return yield 'has emitted a chunk that the store has not counted';
      for (const feed of feedsAbove(head, run))
        if (database.get(`feed/${sortable(feed)}/${sortable(position)}`) === undefined)
          return yield 'has emitted a chunk that a run above it does not list';
    }
  }

  *end(): Problems {
    for (const { key, value } of rowsUnder(this.database, 'feed/')) {
      const id = String(decodeRow(key, value));
      const isHeld = this.database.get(`part/${id}\0emitted/${key.split('/')[2]}`) !== undefined;
      if (!isHeld && !this.sweeps.willDelete(id, key))
        yield `Row ${quote(key)} lists a chunk that run ${quote(id)} does not hold.`;
    }
  }
}
