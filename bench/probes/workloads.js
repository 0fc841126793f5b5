import assert from 'node:assert/strict';
import { graphOf } from '../harness/graph.js';
import { AGENT_CALLS, digest, handoff, modelCall } from '../harness/handlers.js';
import { concurrently, median, percentile, range, timed, WARM_UP_MS, watchHeap } from '../harness/measure.js';

const REPEAT_MS = 2000;

/** Opens an engine of engines/, warms it up with fifths of the work, and measures. */
function workload(name, measure) {
  return async ({ engine: file, count, ...options }) => {
    const { open } = await import(`../engines/${file}.js`);
    const engine = await open({ ...options, workload: name });
    const warmAt = performance.now() + WARM_UP_MS;
    handoff.lingers = false;
    do await measure(engine, Math.ceil(count / 5));
    while (performance.now() < warmAt);
    handoff.lingers = true;
    const figures = await measure(engine, count);
    await engine.close();
    return { ...figures, count, versions: engine.versions, settings: engine.settings };
  };
}

async function latencies(count, sample) {
  const times = [];
  for (const value of range(count)) times.push(await sample(value));
  return { p50Ms: percentile(times, 0.5), p99Ms: percentile(times, 0.99) };
}

export const A = workload('A', async (engine, count) => {
  const stopWatching = watchHeap();
  const { ms, cpuMs, value: outputOf } = await timed(() => engine.runMany(count));
  const peakHeapBytes = stopWatching();
  const peakResidentBytes = process.resourceUsage().maxRSS * 1024;
  for (let start = 0; start < count; start += 100) {
    const check = async (offset) => assert.equal((await outputOf(start + offset)).value, start + offset + 3);
    await Promise.all(range(Math.min(100, count - start)).map(check));
  }
  return { perSecond: (count / ms) * 1000, cpuMsPerRun: cpuMs / count, peakHeapBytes, peakResidentBytes };
});

/** The median time of as many as fit, since a fifth of the work does not warm up all that the whole runs. */
async function repeated(measure) {
  const times = [];
  for (const endsAt = performance.now() + REPEAT_MS; performance.now() < endsAt; )
    times.push(await measure());
  return median(times) / 1000;
}

export const B = workload('B', async (engine, count) => ({
  seconds: await repeated(async () => {
    const { ms, value: output } = await timed(() => engine.fanOut(count));
    assert.equal(output.value, (count * (count + 1)) / 2);
    return ms;
  }),
}));

export const C = workload('C', (engine, count) =>
  latencies(count, async (value) => {
    const start = performance.now();
    assert.equal((await engine.handOff({ value })).value, value + 2);
    assert(start < handoff.returnedAt && handoff.returnedAt < handoff.startedAt);
    return handoff.startedAt - handoff.returnedAt;
  }),
);

export const D = workload('D', (engine, count) =>
  latencies(count, async (value) => {
    const { ms, value: output } = await timed(() => engine.runOne({ value }));
    assert.equal(output.value, value + 3);
    return ms;
  }),
);

let graphs = 0;

export const E = workload('E', async (engine, count) => {
  let size;
  const seconds = await repeated(async () => {
    const nodes = graphOf(count, `graph${graphs++}`);
    size = nodes.length;
    const { ms, value: outputOf } = await timed(() =>
      engine.runGraph(nodes.map(({ id, parents }) => ({ id, parents }))),
    );
    await concurrently(
      size,
      async (n) => assert.equal((await outputOf(nodes[n].id)).value, nodes[n].value),
      100,
    );
    return ms;
  });
  return { perSecond: size / seconds };
});

export const F = workload('F', async (engine, count) => {
  const expected = digest(await Promise.all(range(AGENT_CALLS).map(modelCall)));
  const seconds = await repeated(async () => {
    const { ms, value: outputs } = await timed(() => engine.runAgents(count));
    assert.deepEqual(outputs, Array(count).fill(expected));
    return ms;
  });
  return { perSecond: (count * AGENT_CALLS) / seconds };
});
