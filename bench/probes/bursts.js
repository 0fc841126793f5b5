// Each probe gives the figures of each of its phases.
import assert from 'node:assert/strict';
import { checkDrained, checkParked, openDraining, untilDrained } from '../harness/backlog.js';
import { measureBurst, measureOpening } from '../harness/burst.js';
import { stateOf } from '../harness/handlers.js';
import { CAPPED, isolate } from '../harness/isolate.js';
import { concurrently, range, timed } from '../harness/measure.js';
import { sample, untilAll } from '../harness/outcomes.js';
import { openEngine, workflow } from '../harness/product.js';
import { follower, held, oneStep, parent, reader } from '../harness/workflows.js';

/** With `isAlone` no unrelated runs go through meanwhile, so all the CPU time is the waiters' own. */
export async function waiters({ directory: path, count, resultBytes = 0, isAlone = false }) {
  const measure = isAlone ? (_, work) => timed(work) : measureBurst;
  const engine = await openEngine({ path });
  const { records } = stateOf(resultBytes);
  const after = await engine.dispatch(held, { records });
  const park = await measure(engine, async () => {
    await concurrently(count, (value) => engine.dispatch(reader, { after, value }, { id: value }));
    await untilAll(engine, reader, 'waiting_for_workflows', count);
  });
  const wake = await measure(engine, async () => {
    await engine.signal(after, 'go');
    await untilAll(engine, reader, 'completed', count);
  });
  await sample(count, async (id) => assert.equal((await engine.result(id)).value, id + 1 + records.length));
  await engine.close();
  return { park, wake };
}

export async function queued({ directory: path, count }) {
  await isolate('backlog/write', { path, queued: count }, CAPPED);
  const { engine, figures: drain } = await measureOpening(
    () => openDraining(path),
    (opened) => untilDrained(opened, count),
  );
  await checkDrained(engine, count);
  await engine.close();
  return { drain };
}

export async function blocked({ directory: path, count }) {
  await isolate('backlog/write', { path, parked: count }, CAPPED);
  const { engine, figures: block } = await measureOpening(
    () => openEngine({ path }),
    (opened) => untilAll(opened, follower, 'blocked', count),
  );
  const unblock = await measureBurst(engine, async () => {
    await engine.register(follower);
    await untilAll(engine, follower, 'waiting_for_workflows', count);
  });
  await checkParked(engine, count);
  await engine.close();
  return { block, unblock };
}

/** Its children's results are merged, so its value is that of the last. */
const merging = workflow('merging')
  .startWorkflows('items', oneStep, { input: (value) => ({ value }), resultKey: '_ids' })
  .waitForWorkflows('_ids');

export async function children({ directory: path, count, gathers = false }) {
  const engine = await openEngine({ path });
  const fanOut = await measureBurst(engine, async () => {
    const { value } = await engine.result(
      await engine.dispatch(gathers ? parent : merging, { items: range(count) }),
    );
    assert.equal(value, gathers ? (count * (count + 1)) / 2 : count);
    await untilAll(engine, oneStep, 'completed', count);
  });
  await engine.close();
  return { fanOut };
}
