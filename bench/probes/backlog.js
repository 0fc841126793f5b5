import { closeHeld, fillBacklog, openHeld } from '../harness/backlog.js';

/** Writes a store for another probe, whose heap then holds nothing from the writing. */
export async function write({ path, queued = 0, parked = 0 }) {
  const engine = await openHeld(path);
  await fillBacklog(engine, { queued, parked });
  await closeHeld(engine);
  return {};
}
