import type { Dependents } from './dependents.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

/** No run has this id. As a suspect it stands for every run in the journal. */
export const ANY_IN_JOURNAL = '';

/** The ids of runs that may be in a deadlock, until that has been checked. */
export class SuspectTable extends Table<null> {
  constructor(
    private readonly rows: Rows,
    private readonly dependents: Dependents,
  ) {
    super(rows, 'suspect', { isFleeting: true });
  }

  /** For a journal whose engine has gone, and with it the knowledge of which runs it meant. */
  nameThoseInJournal(): void {
    if (!this.has(ANY_IN_JOURNAL)) return;
    for (const { name, record } of this.rows.owners.all())
      if (record && this.dependents.listOf(name).length > 0) this.put(name, null);
    this.delete(ANY_IN_JOURNAL);
  }
}
