// A store of unfinished runs: some queued behind a held handler, some parked. Ids come from indexes.
import assert from 'node:assert/strict';
import { increment } from './handlers.js';
import { concurrently } from './measure.js';
import { sample, untilAll } from './outcomes.js';
import { openEngine, workflow } from './product.js';
import { follower, oneStep, sleeper } from './workflows.js';

const queuedWith = (handler) => workflow('queued').step('one', handler, { queue: 'backlog' });
const queued = queuedWith(increment);
// Whichever run gets the slot keeps it, so the backlog stays in any order of restarting.
const stuck = queuedWith(() => new Promise(() => {}));

function openWith(path, definition, backlog) {
  return openEngine({ path, workflows: [definition, follower, sleeper, oneStep], queues: { backlog } });
}

export const openHeld = (path) => openWith(path, stuck, { concurrency: 1 });
export const openDraining = (path) => openWith(path, queued, {});

/** The held handler will never finish, so it is not waited for. */
export const closeHeld = (engine) => engine.close({ timeout: 0 });

export async function fillBacklog(engine, counts) {
  await concurrently(counts.queued, (value) => engine.dispatch(stuck, { value }, { id: `queued-${value}` }));
  await concurrently(counts.parked, (index) =>
    engine.dispatch(follower, { after: `later-${index}` }, { id: `parked-${index}` }),
  );
  await untilBacklog(engine, counts);
}

export async function untilBacklog(engine, counts) {
  await untilAll(engine, queued, 'running', counts.queued);
  await untilAll(engine, follower, 'waiting_for_workflows', counts.parked);
}

export const untilDrained = (engine, count) => untilAll(engine, queued, 'completed', count);

export function checkDrained(engine, count) {
  return sample(count, async (index) => {
    assert.equal((await engine.result(`queued-${index}`)).value, index + 1);
  });
}

/** Gives some of the parked runs their dependencies, to see that they still wake. */
export function checkParked(engine, count) {
  return sample(count, async (value) => {
    await engine.dispatch(oneStep, { value }, { id: `later-${value}` });
    assert.equal((await engine.result(`parked-${value}`)).value, value + 2);
  });
}
