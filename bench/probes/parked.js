import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { concurrently, events, liveHeapBytes, timed } from '../harness/measure.js';
import { compareOpens } from '../harness/opening.js';
import { openEngine } from '../harness/product.js';
import { follower, oneStep, sleeper } from '../harness/workflows.js';

const IDLE_MS = 5000;
const DAY_MS = 86_400_000;
const workflows = [follower, sleeper, oneStep];

// Each run has a dependency or a time of its own, so that they share nothing.
const KINDS = {
  waiting: {
    status: 'waiting_for_workflows',
    dispatch: (engine, index) => engine.dispatch(follower, { after: `later-${index}` }),
  },
  sleeping: {
    status: 'sleeping',
    dispatch: (engine, index) => engine.dispatch(sleeper, { value: 0, until: Date.now() + DAY_MS + index }),
  },
};

export async function park({ directory, kind, count }) {
  const path = join(directory, 'full');
  const engine = await openEngine({ path, workflows });
  const before = await liveHeapBytes();
  const parked = events(engine, 'waiting', count);
  await concurrently(count, (index) => KINDS[kind].dispatch(engine, index));
  await parked;
  const bytesPerRun = ((await liveHeapBytes()) - before) / count;
  // The collector's threads are still sweeping.
  await setTimeout(IDLE_MS / 2);
  const idle = await timed(() => setTimeout(IDLE_MS));
  assert.equal((await engine.stats()).runs[KINDS[kind].status], count);
  await engine.close();
  const opens = await compareOpens(directory, path, count);
  return { bytesPerRun, idlePercent: (idle.cpuMs / idle.ms) * 100, ...opens };
}
