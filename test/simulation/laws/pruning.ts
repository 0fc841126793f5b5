import assert from 'node:assert/strict';
import type { SavedRun } from '../saved-run.js';
import type { World } from '../world.js';

/** `earlier` holds the runs that were on disk before the commit. */
export function checkPruned(world: World, gone: SavedRun, earlier: ReadonlyMap<string, SavedRun>): void {
  const { retention = Infinity } = world.scenario.options;
  const wasAskedFor = gone.updatedAt <= world.prunableUntil;
  world.note('pruned', gone.id);
  world.count(wasAskedFor ? 'pruned' : 'pruned by retention');
  assert.ok(
    wasAskedFor || gone.updatedAt <= world.clock.now - retention,
    'it was lost: no prune asked for it',
  );
  assert.ok(gone.isFinished, 'it was pruned before it finished');
  for (const run of earlier.values()) {
    const now = world.history.kept.get(run.id);
    if (now?.path !== run.path || ['completed', 'cancelled'].includes(now.status)) continue;
    const isParent = gone.parentId === run.id && gone.path.startsWith(`${run.path}/`);
    // A run that began without the step does not hold its literal ids.
    const namesIt = run.spec.steps.some(
      ({ source, ids, absentFrom }) =>
        source === 'literal' && absentFrom === undefined && ids.includes(gone.id),
    );
    assert.ok(!isParent && !namesIt, `it was pruned, though ${run.id} needs it`);
  }
}
