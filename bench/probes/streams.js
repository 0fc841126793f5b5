import assert from 'node:assert/strict';
import { countdown, liveHeapBytes, range, timed } from '../harness/measure.js';
import { openEngine, workflow } from '../harness/product.js';

const SAMPLES = 5;
const chunkAt = (index) => `${index} `.padEnd(100, 'x');

/** Each run also has a reader that stalls after one chunk. No run ends before the last sample. */
export async function follow({ directory, runs, chunks }) {
  const sampled = countdown(SAMPLES);
  const speaker = workflow('speaker').step('speak', async (_, { emit }) => {
    for (let index = 0; index < chunks; index++) await emit(chunkAt(index));
    await sampled.done;
  });
  const engine = await openEngine({ path: directory, workflows: [speaker], concurrency: runs });
  const heaps = [];
  const stalled = [];
  let total = 0;
  const sample = async (read) => {
    heaps.push({ read, bytes: await liveHeapBytes() });
    sampled.tick();
  };
  const startAndRead = async () => {
    const id = await engine.dispatch(speaker);
    const slow = engine.stream(id);
    stalled.push(slow);
    await slow.next();
    let index = 0;
    for await (const { data } of engine.stream(id)) {
      assert.equal(data, chunkAt(index++));
      if (++total % ((runs * chunks) / SAMPLES) === 0) await sample(total);
    }
    assert.equal(index, chunks);
  };
  const { ms } = await timed(() => Promise.all(range(runs).map(startAndRead)));
  for (const slow of stalled) assert.equal((await slow.next()).value.data, chunkAt(1));
  await engine.close();
  return { heaps, chunksPerSecond: (total / ms) * 1000 };
}
