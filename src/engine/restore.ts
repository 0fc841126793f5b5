import { quote } from '../contract/text.js';
import type { Definition } from '../definition/definition.js';
import { ROOM, type Work } from '../rules/work.js';
import type { CensusGroup } from '../store/census.js';
import { corrupt } from '../store/codec.js';
import type { StatusRange } from '../store/status-index.js';
import type { Store } from '../store/store.js';
import { statusRanges } from '../views/list.js';
import type { Environment } from './environment.js';
import type { InboxReader } from './inbox/reader.js';
import type { RecentParks } from './kinds/script/recent-parks.js';
import type { Commits } from './runs/commits.js';
import type { Notices } from './runs/notices.js';
import type { Schedules } from './schedules/schedules.js';
import { type BatchParts, restoreBatches } from './sweeps/batches.js';
import type { Deadlocks } from './sweeps/deadlocks.js';
import { type DeployParts, deploy, savePlan, warnOfBlockedRuns } from './sweeps/deploy.js';
import type { Retention } from './sweeps/retention.js';
import type { Sweeps } from './sweeps/sweeps.js';
import type { Queues } from './tasks/queues.js';

interface Parts extends DeployParts, BatchParts {
  readonly schedules: Schedules;
  readonly environment: Environment;
  readonly commits: Commits;
  readonly notices: Notices;
  readonly sweeps: Sweeps;
  readonly queues: Queues;
  readonly parks: RecentParks;
  readonly deadlocks: Deadlocks;
  readonly retention: Retention;
  readonly inbox: InboxReader;
}

const isBusy = ({ status, isIdle }: CensusGroup): boolean =>
  !isIdle && (status === 'running' || status === 'compensating');

/** Takes up where the last commit left off, and reads only the runs that were in the middle of something. */
export function* restore(parts: Parts): Work {
  const { store, registry, environment, scheduler, runs, commits, transitions, queues } = parts;
  store.suspects.nameThoseInJournal();
  const ranges = statusRanges(store, isBusy);
  for (const range of ranges) yield* checkListed(store, range);
  if (!store.head.closed) yield* runs.noteCrash(ranges);

  for (const { definition } of registry.all()) savePlan(parts, definition, editionsInUse(store, definition));
  warnOfBlockedRuns(parts);
  yield* restoreBatches(parts);
  parts.schedules.restore();
  parts.sweeps.restore();

  parts.notices.restore();

  for (const range of ranges) {
    for (const id of store.runs.statuses.idsIn(range)) {
      const run = runs.damaged.unlessMet(() => runs.admit(runs.require(id)));
      if (run === undefined) continue;
      commits.markDirty(run);
      transitions.advance(run);
      yield ROOM;
    }
  }

  // A small deploy is over when the engine opens, and a wide one goes on behind it.
  const deploying = deploy(parts, () => true);
  for (let left = environment.batchSize; left > 0; left--) {
    const { done, value } = deploying.next();
    if (done) break;
    yield value;
  }
  // Only now: until here, this row told whether a claim had been interrupted.
  store.head.closed = false;
  scheduler.enter('open');
  scheduler.sweep(() => deploying);
  scheduler.sweep(() => queues.reopenKeys());
  scheduler.sweep(() => parts.parks.restore());
  parts.deadlocks.restore();
  parts.retention.compact();
  parts.inbox.ring();
  yield parts.inbox.smallBacklog();
}

function editionsInUse({ census }: Store, { name, version }: Definition): Set<number> {
  const groups = census.groups().filter((group) => group.workflow === name && group.version === version);
  return new Set(groups.map(({ edition }) => edition));
}

/** LMDB can skip the rows of a damaged page without a word. */
function* checkListed(store: Store, range: StatusRange): Work {
  let unseen = store.census.countIn(range);
  for (const _ of store.runs.statuses.idsIn(range)) yield void unseen--;
  if (unseen <= 0) return;
  // A row whose key has changed lies elsewhere in the index.
  if (store.disk.mend('status/')) yield* checkListed(store, range);
  else throw corrupt(`${unseen} runs of workflow ${quote(range.workflow)} are counted, but not listed`);
}
