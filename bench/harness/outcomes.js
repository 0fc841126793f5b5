// Checks of a store's runs that cost the same however many there are.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { range } from './measure.js';

const POLL_MS = 10;
const SAMPLES = 20;

/** Resolves once the workflow has `count` runs, all in `status`. It polls, because `stats` may trail a burst. */
export async function untilAll(engine, { name }, status, count) {
  for (;;) {
    const runs = (await engine.stats()).workflows.find((one) => one.name === name)?.runs ?? {};
    assert(!runs.failed, `${runs.failed} runs of ${name} failed`);
    if ((runs[status] ?? 0) >= count) {
      const all = Object.values(runs).reduce((sum, some) => sum + some, 0);
      return assert.equal(all, count, `${name} has ${all} runs, not ${count}`);
    }
    await setTimeout(POLL_MS);
  }
}

/** Calls `check` with indexes spread evenly below `count`, the first and the last among them. */
export async function sample(count, check) {
  const indexes = range(SAMPLES).map((step) => Math.round((step * (count - 1)) / (SAMPLES - 1)));
  for (const index of new Set(indexes)) await check(index);
}
