import { decodeRow } from '../../src/store/codec.js';
import type { Writes } from '../../src/store/database.js';
import { JOURNAL, type JournalEntry } from '../../src/store/journal.js';
import { piecesIn } from '../../src/store/piece-log.js';
import type { Store } from '../../src/store/store.js';

/** The ids of the runs whose records a commit writes or deletes, in the journal or in their table. */
export function runsIn(writes: Writes, store: Store, known: Iterable<string>): Set<string> {
  // A snapshot has nothing to delete for a run that only the journal held.
  const ids = new Set(writes.has('head') ? [...known].filter((id) => store.runs.get(id) === undefined) : []);
  for (const [key, row] of writes) {
    if (key.startsWith('run/')) ids.add(key.slice('run/'.length));
    if (!key.startsWith(JOURNAL) || row === undefined) continue;
    const changes = (decodeRow(key, row) as JournalEntry)[3].find(([family]) => family === 'run')?.[1];
    for (const [id] of changes ? piecesIn(changes) : []) ids.add(id);
  }
  return ids;
}
