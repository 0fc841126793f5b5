import { rowsUnder } from '../audit/scan.js';
import { encodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { JOURNAL, journalKey } from '../journal.js';
import { HEAD_KEY, Store } from '../store.js';
import type { Damage } from './extract.js';
import type { Findings } from './findings.js';

/** Takes a snapshot of the sound rows, with as much of their journal as comes before any damage. */
export async function foldJournal(scratch: Database, damage: Damage, findings: Findings): Promise<void> {
  const keys = Array.from(rowsUnder(scratch, JOURNAL), ({ key }) => key);
  if (keys[0] !== undefined && scratch.get(HEAD_KEY) === undefined) await guessHead(scratch, keys[0], damage);
  const store = new Store(scratch);
  const { journal } = store;
  const kept = journal.place - journal.first;
  const next = journalKey(journal.place);
  const hasLoss = keys.length > kept || damage.firstBadEntry !== undefined;
  if (hasLoss || (!store.head.closed && damage.gaps.touches(next)))
    findings.damage(
      `The journal ${hasLoss ? 'is' : 'may be'} damaged. The copy has the last snapshot and the commits before the damage: ${kept}. ` +
        `Sound commits after it, which are left out: ${keys.length - kept}. Calls that were made after the damage are lost, and steps run again.`,
    );
  // The next store would take an entry beyond the gap for its first.
  const writes = store.takeSnapshot();
  for (const key of keys) writes.set(key, undefined);
  if (keys.length > 0) await scratch.commit(writes);
}

/** The entries say all that the head would, but for where they begin. */
function guessHead(scratch: Database, first: string, { firstBadEntry = first, gaps }: Damage): Promise<void> {
  const number = Number.parseInt(first.slice(JOURNAL.length), 16);
  const mayLackFirst = firstBadEntry < first || (number > 0 && gaps.touches(journalKey(number - 1)));
  const head = { sequence: 0, order: 0, closed: false, journal: mayLackFirst ? number - 1 : number };
  return scratch.commit(new Map([[HEAD_KEY, encodeRow(HEAD_KEY, head)]]));
}
