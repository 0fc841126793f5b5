// A topic stands for something that another process can wait on. It is a hash, and a collision only costs a look.

import { crc32 } from 'node:zlib';
import type { Writes } from './database.js';
import { sortable } from './keys.js';
import { piecesIn } from './piece-log.js';
import type { RowChanges } from './rows.js';
import { RECORDS } from './rows.js';

/** A run's record, and its own stream. */
export const runTopic = (id: string): number => crc32(id);

/** What the runs below the one with this sequence number emit. */
export const feedTopic = (sequence: number): number => crc32(sortable(sequence));

// The same rows twice: by family, where each change begins with the run or feed, and by key.
const FAMILIES = new Set(['stream', 'emitted', 'feed']);
const NAME_IN_KEY = /^(?:run\/(.*)|part\/([^\0]*)\0(?:stream|emitted)|feed\/([^/]*))/s;

export function topicsOfEntry(rows: RowChanges): number[] {
  const names = new Set<string>();
  for (const [family, changes] of rows) {
    if (family === RECORDS) for (const [id] of piecesIn(changes)) names.add(id);
    if (!FAMILIES.has(family)) continue;
    for (let place = 0; place < changes.length; place += 3) names.add(changes[place] as string);
  }
  return Array.from(names, runTopic);
}

export function topicsOfSnapshot(writes: Writes): number[] {
  const names = new Set<string>();
  for (const key of writes.keys()) {
    const match = NAME_IN_KEY.exec(key);
    if (match) names.add((match[1] ?? match[2] ?? match[3]) as string);
  }
  return Array.from(names, runTopic);
}
