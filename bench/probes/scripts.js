import assert from 'node:assert/strict';
import { join } from 'node:path';
import { concurrently, events, liveHeapBytes, range, timed, watchHeap } from '../harness/measure.js';
import { openAdapted, openEngine, workflow } from '../harness/product.js';

const textAt = (index) => `${index} `.padEnd(1024, 'x');

/** A tool loop that keeps its history, as an agent does, and then waits for a person. */
const agent = workflow('agent').script('think', async ({ calls }, run) => {
  const messages = [];
  for (let index = 0; index < calls; index++) messages.push(await run.step('model', () => textAt(index)));
  await run.waitForApproval('publish');
  return { last: messages.at(-1), count: messages.length };
});

/** Runs the calls, and then has a new engine replay them. */
async function runAndReplay(path, calls) {
  let writtenBytes = 0;
  const first = await openAdapted({ path, workflows: [agent] }, (database) => {
    const commit = database.commit.bind(database);
    database.commit = (writes) => {
      for (const [key, row] of writes) writtenBytes += key.length + (row?.length ?? 0);
      return commit(writes);
    };
  });
  const run = await timed(() =>
    Promise.all([events(first, 'waiting', 1), first.dispatch(agent, { calls }, { id: 'run' })]),
  );
  await first.close();
  const second = await openEngine({ path, workflows: [agent] });
  const replay = await timed(() => second.approve('run').then(() => second.result('run')));
  await second.close();
  assert.deepEqual([replay.value.count, replay.value.last], [calls, textAt(calls - 1)]);
  return { runMs: run.ms, replayMs: replay.ms, writtenBytes };
}

export async function calls({ directory, count }) {
  await runAndReplay(join(directory, 'warm-up'), 2000);
  return runAndReplay(join(directory, 'measured'), count);
}

export async function park({ directory, count }) {
  const engine = await openEngine({ path: directory, workflows: [agent] });
  const stopWatching = watchHeap();
  const heaps = [];
  for (const half of range(2)) {
    const parked = events(engine, 'waiting', count / 2);
    await concurrently(count / 2, (index) =>
      engine.dispatch(agent, { calls: 2 }, { id: `${half}-${index}` }),
    );
    await parked;
    heaps.push(await liveHeapBytes());
  }
  const completed = events(engine, 'completed', count);
  const wake = await timed(async () => {
    await concurrently(count, (index) => engine.approve(`${index % 2}-${index >> 1}`));
    await completed;
  });
  assert.equal((await engine.result('0-0')).last, textAt(1));
  await engine.close();
  return {
    halfBytes: heaps[0],
    fullBytes: heaps[1],
    peakBytes: stopWatching(),
    wokenPerSecond: (count / wake.ms) * 1000,
  };
}
