import { quote } from '../../contract/text.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { sortable } from '../keys.js';
import type { Relative } from '../relation.js';
import type { RunRecord } from '../run-record.js';
import type { StatusPage } from '../status-index.js';
import { runsInPage } from '../status-index.js';
import type { Store } from '../store.js';
import type { Audit } from './scan.js';
import { rowsUnder } from './scan.js';

const PAGE_SEQUENCES = 32;

/** Spelled out here, so that the audit does not share a mistake with the writer. */
function keyOf({ status, isIdle, workflow, sequence }: RunRecord): string {
  const first = sequence - (sequence % PAGE_SEQUENCES);
  return `status/${status}${isIdle ? '-idle' : ''}/${workflow}\0${sortable(first)}+`;
}

export function isListed(database: Database, run: RunRecord): boolean {
  const key = keyOf(run);
  const row = database.get(key);
  return row !== undefined && (decodeRow(key, row) as StatusPage)[run.sequence % PAGE_SEQUENCES] === run.id;
}

/** Every entry of the index by status, with the key of its row. */
export function* listedRuns(database: Database): Generator<[key: string, run: Relative], void> {
  for (const { key, value } of rowsUnder(database, 'status/'))
    for (const run of runsInPage(key, decodeRow(key, value) as StatusPage)) yield [key, run];
}

/** The index by status lists each run once, where its record says. */
export class StatusAudit implements Audit {
  #listed = 0;

  constructor(
    private readonly database: Database,
    private readonly store: Store,
  ) {}

  *add(run: RunRecord): Generator<string, void> {
    if (isListed(this.database, run)) this.#listed++;
    else yield 'lacks its entry in the index by status';
  }

  *end(): Generator<string, void> {
    // Counting is enough to show that none is left over, and saves reading a record for each entry.
    for (const _ of listedRuns(this.database)) this.#listed--;
    for (const [key, { id, sequence }] of this.#listed === 0 ? [] : listedRuns(this.database)) {
      const run = this.store.runs.get(id);
      if (run?.sequence === sequence && keyOf(run) === key) continue;
      yield `Row ${quote(key)} lists run ${quote(id)}, whose record ${run ? 'does not account for it' : 'is gone'}.`;
    }
  }
}
