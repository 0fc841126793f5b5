import { quote } from '../contract/text.js';
import { auditBatches } from './audit/batches.js';
import { LinkAudit } from './audit/links.js';
import { OWNED_TABLES } from './audit/owned-rows.js';
import { auditRates, QueueAudit } from './audit/queues.js';
import { RunAudit } from './audit/runs.js';
import { allRuns, rowsUnder } from './audit/scan.js';
import { auditSchedules } from './audit/schedules.js';
import { StatusAudit } from './audit/statuses.js';
import { StreamAudit } from './audit/streams.js';
import { SavedSweeps } from './audit/sweeps.js';
import { TimeAudit } from './audit/times.js';
import { auditPlans, CensusAudit, HeirAudit } from './audit/totals.js';
import { auditValues } from './audit/values.js';
import { WaitAudit } from './audit/waits.js';
import { problemOf } from './codec.js';
import type { Database } from './database.js';
import { snapshotOf } from './overlay.js';
import { Store } from './store.js';

/**
 * Checks that every row can be read, and every index against the records. Yields one sentence for each
 * problem, and writes nothing. The database must not change meanwhile. Memory follows the largest run and
 * the number of runs that wait for each other, not the number of runs.
 */
export function* auditStore(stored: Database): Generator<string, void> {
  let isReadable = true;
  for (const { key, value } of rowsUnder(stored, '')) {
    const problem = problemOf(key, value);
    if (problem === undefined) continue;
    isReadable = false;
    yield `Row ${quote(key)} ${problem}.`;
  }
  // Comparing damaged rows would only report the same damage again.
  if (!isReadable) return;

  const latest = new Store(stored);
  if (latest.journal.gap !== undefined) return yield `Row ${quote(latest.journal.gap)} is missing.`;
  const database = snapshotOf(stored, latest);
  const store = new Store(database);
  let ownedRows = 0;
  for (const table of Object.keys(OWNED_TABLES)) for (const _ of rowsUnder(database, table)) ownedRows++;
  const sweeps = new SavedSweeps(store);
  // Decoding the records is most of the work, so all of these share one pass.
  const audits = [
    new RunAudit(database, store, sweeps, ownedRows),
    new StatusAudit(database, store),
    new LinkAudit(database, store, sweeps),
    new WaitAudit(database, store),
    new TimeAudit(database, store),
    new CensusAudit(store),
    new HeirAudit(database, sweeps),
    new QueueAudit(database, store),
    new StreamAudit(database, store, sweeps),
  ];
  for (const run of allRuns(database))
    for (const audit of audits)
      for (const problem of audit.add(run)) yield `Run ${quote(run.id)} ${problem}.`;
  for (const audit of audits) yield* audit.end();
  yield* auditValues(database, store);
  yield* auditPlans(store);
  yield* sweeps.problems(database);
  yield* auditBatches(database, store);
  yield* auditSchedules(database, store);
  yield* auditRates(store);
}
