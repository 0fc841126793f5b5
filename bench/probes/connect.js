// Each probe is a connection. Its owner is `own`, in another process.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { increment } from '../harness/handlers.js';
import { isolate } from '../harness/isolate.js';
import { concurrently, median, percentile, range, timed } from '../harness/measure.js';
import { connect, openEngine, workflow } from '../harness/product.js';
import { held, oneStep, threeSteps } from '../harness/workflows.js';

const WARM_UP = 50;

const slow = workflow('slow').step('one', async ({ value, stepMs }) => {
  const { ms } = await timed(() => setTimeout(stepMs));
  return { ...increment({ value }), sleptMs: ms };
});

/** Parks `count` runs, makes `runs` unrelated ones when "start" is let go, and closes when "stop" is. */
export async function own({ path, count = 0, runs = 0, callers = 1, durability, snapshotInterval }) {
  const engine = await openEngine({ path, workflows: [oneStep, slow], durability, snapshotInterval });
  await concurrently(count, (id) => engine.dispatch(held, {}, { id }));
  await Promise.all(['stop', 'start'].map((id) => engine.dispatch(held, {}, { id })));
  await engine.result('start');
  const one = async (value) => engine.result(await engine.dispatch(threeSteps, { value }));
  const { cpuMs } = await timed(() => concurrently(runs, one, callers));
  if (runs > 0) await engine.signal(0, 'go');
  await engine.result('stop');
  await engine.close();
  return { cpuMs };
}

async function withOwner(path, options, use) {
  const owner = isolate('connect/own', { path, ...options });
  const connection = await connect({ path, whenMissing: 'wait' });
  while (!(await connection.status('start'))) await Promise.race([owner, setTimeout(20)]);
  const figures = await use(connection);
  await connection.signal('stop', 'go');
  await connection.close();
  return { figures, owner: await owner };
}

export async function latency({ directory, count, stepMs, durability }) {
  const { figures } = await withOwner(directory, { durability }, async (connection) => {
    await connection.signal('start', 'go');
    const times = [];
    for (const value of range(WARM_UP + count)) {
      const { ms, value: output } = await timed(async () =>
        connection.result(await connection.dispatch(stepMs ? slow : oneStep, { value, stepMs })),
      );
      assert.equal(output.value, value + 1);
      if (value >= WARM_UP) times.push(ms - (output.sleptMs ?? 0));
    }
    return { medianMs: median(times), p99Ms: percentile(times, 0.99) };
  });
  return figures;
}

/** The CPU time of both processes for each unrelated run. */
export async function pending({ directory, ...options }) {
  const { count, runs } = options;
  const { figures, owner } = await withOwner(directory, options, async (connection) => {
    let endedCount = 0;
    const ended = () => endedCount++;
    const calls = range(count).map((id) =>
      Promise.all([connection.result(id), connection.stream(id).next()]),
    );
    for (const call of calls) call.then(ended, ended);
    // Calls get their first look in order.
    await assert.rejects(connection.result('start', { timeout: 500 }), { code: 'timeout' });
    globalThis.gc();
    const timing = await timed(() => Promise.all([connection.signal('start', 'go'), calls[0]]));
    assert.equal(endedCount, 1);
    return timing;
  });
  return { cpuMs: figures.cpuMs / runs, ownerCpuMs: owner.cpuMs / runs };
}
