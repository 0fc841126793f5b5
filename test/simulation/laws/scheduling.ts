import assert from 'node:assert/strict';
import { digestOf, UNNAMED } from '../../../src/store/ready.js';
import type { RunRecord } from '../../../src/store/run-record.js';
import { keyOf } from '../conduct.js';
import { childPath } from '../course.js';
import type { World } from '../world.js';
import type { Change, Law } from './change.js';

/** A task that was only queued has not been interrupted, whatever happened to the process. */
export const onlyClaimsAreInterrupted: Law = ({ world, before, run }) => {
  const { concurrency = Infinity } = world.scenario.options;
  // The replay that finds a script's undos is claimed too, but is no task.
  const isReplay = ({ status, script }: RunRecord) => status === 'compensating' && script?.replays > 0;
  const claims = [...world.history.kept.values()].filter(
    ({ record }) => record.hasClaim && !isReplay(record) && !world.repeats.wasClaimed(record),
  );
  assert.ok(claims.length <= concurrency, 'more tasks are claimed than may run');
  if (run.record.recoveries <= (before?.record.recoveries ?? 0)) return;
  world.count('a recovery');
  assert.ok(before?.record.hasClaim, 'it counts a recovery, though it had no claim');
};

/** By path: the lowest arrival that a run's place in line can have, and the store's count when the run was last saved. */
const places = new WeakMap<World, Map<string, { place: number | undefined; savedAt: number }>>();

/** The place that the run had kept from its last handler, if its last commit came between two. Parking gives it up. */
function keptPlace({ world, run: { path, status, record } }: Change): number | undefined {
  const known = places.get(world) ?? new Map();
  const { place: kept, savedAt = record.sequence } = known.get(path) ?? {};
  const isParked = !['running', 'compensating'].includes(status) || record.phase === 'backoff';
  // One that was claimed with no ticket took its place since it was last saved.
  const place =
    record.tickets[0]?.arrival ?? (isParked ? undefined : (kept ?? (record.hasClaim ? savedAt : undefined)));
  places.set(world, known.set(path, { place, savedAt: world.history.store.head.sequence }));
  return kept;
}

/** No task is claimed while one that should go first waits under the same key. */
export const nothingIsOvertaken: Law = (change) => {
  const { world, before, run, changed, earlier } = change;
  const { record, current } = run;
  const kept = keptPlace(change);
  if (!record.hasClaim || before?.record.hasClaim || run.status !== 'running') return;
  // The disk does not say in which of its queues a script has claimed.
  if (record.kind === 'script') return;
  // Those that have been through several crashes start one at a time, and others need not wait for that.
  const known = [...world.history.all(), ...earlier.values()];
  if (known.some(({ record: one }) => (one.tickets.length > 0 || one.hasClaim) && one.recoveries > 1)) return;
  const { queue = UNNAMED, queueKey } = current?.step.policy ?? {};
  const key = queueKey ? digestOf(keyOf(run.state)) : UNNAMED;
  const arrival = before?.record.tickets[0]?.arrival ?? before?.record.arrival ?? kept ?? Infinity;
  for (const { id, record: other } of world.history.kept.values()) {
    const ticket = other.tickets.find((one) => one.queue === queue && one.key === key);
    if (changed.has(id) || ticket === undefined) continue;
    world.count('a task was claimed while another waited');
    const isAhead = (record.priority - other.priority || ticket.arrival - arrival) > 0;
    assert.ok(isAhead, `it overtook ${id}, which may starve`);
  }
};

/** Once one child exists, all will, whatever becomes of their parent. */
export const fanOutsAreWhole: Law = ({ world: { history }, before, run }) => {
  const parent = before === undefined && run.parentId ? history.latest(run.parentId) : undefined;
  const stay = [...(parent?.completed ?? []), parent?.current].find(
    (one) => one && run.path === childPath(parent.path, one, 0),
  );
  if (stay?.step.kind !== 'start') return;
  history.afterSweeps(
    ({ kind, id }) => kind === 'fanOut' && id === parent.id,
    () =>
      assert.ok(
        history.byPath(childPath(parent.path, stay, stay.step.count - 1)),
        `${run.id} lacks its siblings`,
      ),
  );
};
