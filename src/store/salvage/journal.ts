import { rowsUnder } from '../audit/scan.js';
import { encodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { JOURNAL, journalKey } from '../journal.js';
import { HEAD_KEY, Store } from '../store.js';
import type { Damage } from './extract.js';
import type { Findings } from './findings.js';

/** Takes a snapshot of the sound rows, with as much of their journal as comes before any damage. */
export async function foldJournal(scratch: Database, damage: Damage, findings: Findings): Promise<void> {
  const [first] = rowsUnder(scratch, JOURNAL);
  // The entries say all that the head would, but for where they begin.
  if (first && scratch.get(HEAD_KEY) === undefined) {
    const journal = Number.parseInt(first.key.slice(JOURNAL.length), 16);
    await scratch.commit(
      new Map([[HEAD_KEY, encodeRow(HEAD_KEY, { sequence: 0, order: 0, closed: false, journal })]]),
    );
  }
  const store = new Store(scratch);
  const { journal } = store;
  if (
    journal.gap !== undefined ||
    damage.hasBadJournal ||
    (!store.head.closed && damage.gaps.touches(journalKey(journal.place)))
  )
    findings.damage(
      'The journal is damaged, so the copy may lack the last commits. Their steps may run again.',
    );
  if (!journal.isEmpty) await store.snapshot();
}
