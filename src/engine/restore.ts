import { quote } from '../contract/text.js';
import type { Work } from '../rules/work.js';
import { corrupt } from '../store/codec.js';
import { shelvesOf } from '../views/list.js';
import { reconcile, warnOfBlockedRuns } from './deploys.js';
import type { Host } from './host.js';
import type { InboxReader } from './inbox.js';
import { keepPruning } from './retention.js';

/** Takes up where the last snapshot left off. Parked runs stay on disk until something wakes them. */
export function* restore(host: Host, inbox: InboxReader): Work {
  const { store, runs } = host;
  const hadCrashed = !store.head.closed;
  store.claim();
  warnOfBlockedRuns(host);
  for (const shelf of shelvesOf(store, { statuses: ['running', 'compensating'], workflow: undefined })) {
    let unseen = store.census.countOn(shelf);
    for (const id of store.runs.idsOn(shelf)) {
      unseen--;
      const run = runs.load(id);
      if (run === undefined) throw corrupt(`run ${quote(id)} is listed, but its record is missing`);
      run.wasInterrupted = hadCrashed && run.record.context.wakeAt === undefined;
      if (!hadCrashed && run.record.recoveries > 0) {
        run.record.recoveries = 0;
        host.snapshots.markDirty(run);
      }
      host.advance(run);
      yield;
    }
    // LMDB can skip the rows of a damaged page without a word.
    if (unseen > 0)
      throw corrupt(`${unseen} runs of workflow ${quote(shelf.workflow)} are counted, but not listed`);
  }
  yield* reconcile(host, undefined);
  host.deadlocks.restore();
  yield* inbox.open();
  if (host.settings.retentionMs !== undefined) keepPruning(host, host.settings.retentionMs);
}
