import { bulkCallOf } from '../client/bulk-call.js';
import type { BulkResult } from '../contract/finding.js';
import type { BulkCommand } from '../rules/commands.js';
import { instantly, type Work } from '../rules/work.js';
import { DryRun } from '../views/bulk/plan.js';
import type { Reading } from '../views/finding/page.js';
import { Search } from '../views/finding/search.js';
import { NO_CODE } from '../views/way-back.js';

// A few milliseconds of work.
const YIELDS_PER_STEP = 512;

/** What a bulk call would do, as far as the store tells without the workflows' code. */
export function dryRunReading(command: BulkCommand): Reading<BulkResult> {
  const search = new Search(command.filter);
  const dryRun = new DryRun(bulkCallOf(command), Infinity);
  const checks = { code: NO_CODE, checkCommand: () => instantly(() => {}) };
  let plan: Work<BulkResult> | undefined;
  return ({ store, decoder }) => {
    if (!search.isDone) for (const { record } of search.step(store)) if (record) dryRun.take(record);
    if (!search.isDone) return undefined;
    // Like an engine's, this plan reads each row as it is by then.
    plan ??= dryRun.result({ store, decoder, peek: (id) => store.runs.get(id) }, checks);
    for (let count = 0; count < YIELDS_PER_STEP; count++) {
      const step = plan.next();
      if (step.done) return step.value;
    }
    return undefined;
  };
}
