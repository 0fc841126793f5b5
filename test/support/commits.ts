import { decodeRow } from '../../src/store/codec.js';
import type { Writes } from '../../src/store/database.js';
import { JOURNAL, type JournalEntry } from '../../src/store/journal.js';

/** The ids of the runs whose records a commit writes or deletes, in the journal or in their table. */
export function runsIn(writes: Writes): Set<string> {
  const ids = new Set<string>();
  for (const [key, row] of writes) {
    if (key.startsWith('run/')) ids.add(key.slice('run/'.length));
    if (!key.startsWith(JOURNAL) || row === undefined) continue;
    const [, runs = []] = (decodeRow(key, row) as JournalEntry)[3].find(([family]) => family === 'run') ?? [];
    for (let place = 1; place < runs.length; place += 3) ids.add(runs[place] as string);
  }
  return ids;
}
