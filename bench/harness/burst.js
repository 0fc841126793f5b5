import assert from 'node:assert/strict';
import { timed, watchHeap, watchStalls } from './measure.js';
import { unrelated } from './workflows.js';

/** The event loop may be free while a run still waits its turn in the engine. */
async function slowestUnrelatedRun(opening, isOver) {
  let slowestMs = 0;
  let value = 0;
  do {
    const { ms, value: output } = await timed(async () => {
      const engine = await opening;
      return engine.result(await engine.dispatch(unrelated, { value }));
    });
    assert.equal(output.value, ++value);
    slowestMs = Math.max(slowestMs, ms);
  } while (!isOver());
  return slowestMs;
}

/**
 * Measures `work(engine)` while unrelated runs go through, one after another. `open` gives the engine. Its time
 * counts towards the burst and the first unrelated run, so that work done in opening cannot hide.
 */
export async function measureOpening(open, work) {
  const [stopHeap, stopStalls] = [watchHeap(), watchStalls()];
  const opening = Promise.resolve().then(open);
  let isOver = false;
  const [{ ms }, unrelatedMs] = await Promise.all([
    timed(() => opening.then(work)).finally(() => {
      isOver = true;
    }),
    slowestUnrelatedRun(opening, () => isOver),
  ]);
  const figures = { ms, unrelatedMs, stallMs: stopStalls(), peakHeapBytes: stopHeap() };
  return { engine: await opening, figures };
}

/** The same for an engine that is open already. */
export async function measureBurst(engine, work) {
  return (await measureOpening(() => engine, work)).figures;
}
