import assert from 'node:assert/strict';
import { join } from 'node:path';
import {
  checkDrained,
  checkParked,
  closeHeld,
  openDraining,
  openHeld,
  untilBacklog,
  untilDrained,
} from '../harness/backlog.js';
import { LAST_RELEASE } from '../harness/build.js';
import { CAPPED, isolate } from '../harness/isolate.js';
import { timed, watchHeap } from '../harness/measure.js';
import { compareOpens } from '../harness/opening.js';
import { oneStep } from '../harness/workflows.js';

// The first release keeps every queued run in memory.
const AS_LAST_RELEASE = { commit: LAST_RELEASE, heapMb: 8192 };

/** Up to the first dispatch, so that work put off until just after opening counts too. */
export async function once({ path, unfinished }) {
  const { ms, value } = await timed(async () => {
    const engine = await openHeld(path);
    return { engine, id: await engine.dispatch(oneStep, { value: 0 }) };
  });
  const { engine, id } = value;
  assert.equal((await engine.result(id)).value, 1);
  const { runs } = await engine.stats();
  assert.equal(runs.running + runs.waiting_for_workflows + runs.sleeping, unfinished);
  await closeHeld(engine);
  return { ms };
}

export async function backlog({ directory, count }) {
  const path = join(directory, 'full');
  await isolate('backlog/write', { path, queued: count }, CAPPED);
  return compareOpens(directory, path, count);
}

export async function upgrade({ directory: path, count }) {
  const queued = Math.ceil(count / 2);
  const counts = { queued, parked: count - queued };
  await isolate('backlog/write', { path, ...counts }, AS_LAST_RELEASE);
  const stopWatching = watchHeap();
  const { ms, value: upgraded } = await timed(async () => {
    const engine = await openHeld(path);
    await untilBacklog(engine, counts);
    return engine;
  });
  const peakHeapBytes = stopWatching();
  await checkParked(upgraded, counts.parked);
  await closeHeld(upgraded);
  // The counts would be right even if the queue had lost its runs.
  const engine = await openDraining(path);
  await untilDrained(engine, queued);
  await checkDrained(engine, queued);
  await engine.close();
  return { ms, peakHeapBytes };
}
