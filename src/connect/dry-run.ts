import { bulkCallOf } from '../client/bulk-call.js';
import type { BulkResult } from '../contract/finding.js';
import type { BulkCommand } from '../rules/commands.js';
import type { Work } from '../rules/work.js';
import { instantly } from '../rules/work.js';
import type { Store } from '../store/store.js';
import { DryRun } from '../views/bulk/plan.js';
import type { Reading } from '../views/finding/page.js';
import { Search } from '../views/finding/search.js';
import type { RunSource } from '../views/source.js';
import { NO_CODE } from '../views/way-back.js';

// A few milliseconds of work.
const YIELDS_PER_STEP = 512;

/** What a bulk call would do, as far as the store tells without the workflows' code. */
export function dryRunReading(command: BulkCommand): Reading<BulkResult> {
  const search = new Search(command.filter);
  const dryRun = new DryRun(bulkCallOf(command), Infinity);
  const checks = { code: NO_CODE, checkCommand: () => instantly(() => {}) };
  let plan: Work<BulkResult> | undefined;
  let latest: Store;
  return ({ store, decoder }) => {
    latest = store;
    if (!search.isDone) for (const { record } of search.step(store)) if (record) dryRun.take(record);
    if (!search.isDone) return undefined;
    // Like an engine's, this plan reads each row as it is by then. A reader has a new store after each snapshot.
    const source: RunSource = {
      get store() {
        return latest;
      },
      decoder,
      peek: (id) => latest.runs.get(id),
    };
    plan ??= dryRun.result(source, checks);
    for (let count = 0; count < YIELDS_PER_STEP; count++) {
      const step = plan.next();
      if (step.done) return step.value;
    }
    return undefined;
  };
}
