import assert from 'node:assert/strict';
import { concurrently, events, timed, watchHeap } from '../harness/measure.js';
import { openEngine, workflow } from '../harness/product.js';

const source = workflow('source').step('read', ({ n }) => ({ value: n }));
const dependent = workflow('dependent')
  .waitForWorkflow({ id: 'root' }, { resultKey: '_root' })
  .step('add', ({ _root, own }) => ({ value: _root.value + own }));

export async function withDependents({ directory, count }) {
  const engine = await openEngine({ path: directory, workflows: [source, dependent] });
  const first = events(engine, 'completed', count + 1);
  await engine.dispatch(source, { n: 1 }, { id: 'root' });
  await concurrently(count, (own) => engine.dispatch(dependent, { own }, { id: own }));
  await first;
  const stopWatching = watchHeap();
  const {
    ms,
    value: [{ ids }],
  } = await timed(() =>
    Promise.all([
      engine.rerun('root', { patch: { n: 2 }, dependents: true }),
      events(engine, 'completed', count + 1),
    ]),
  );
  assert.equal(ids.length, count + 1);
  for (const own of [0, count >> 1, count - 1]) assert.equal((await engine.result(own)).value, own + 2);
  await engine.close();
  return { ms, peakHeapBytes: stopWatching() };
}
