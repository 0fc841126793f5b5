import { join } from 'node:path';
import { CAPPED, isolate } from './isolate.js';
import { median } from './measure.js';

const OPENS = 5;

/** Opens the store at `path`, with its `unfinished` runs, in turn with an empty one, each time in a fresh process. */
export async function compareOpens(directory, path, unfinished) {
  const empty = join(directory, 'empty');
  // Created beforehand, since creating a store costs more than opening one.
  await isolate('backlog/write', { path: empty });
  const times = { full: [], empty: [] };
  for (let round = 0; round < OPENS; round++) {
    times.full.push((await isolate('opening/once', { path, unfinished }, CAPPED)).ms);
    times.empty.push((await isolate('opening/once', { path: empty, unfinished: 0 }, CAPPED)).ms);
  }
  return { openMs: median(times.full), emptyOpenMs: median(times.empty) };
}
