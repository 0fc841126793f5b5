// The doorbell's opposite: a file by which the owner wakes its visitors. It also lists what the last snapshots
// changed, which the journal cannot tell. It is only a hint, so nothing here fails, and nothing is synced.
import { readFileSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeRow, encodeRow } from './codec.js';
import type { Database, Writes } from './database.js';
import { PRIVATE_FILE } from './files.js';
import { HEAD_KEY, type StoredHead, storedHead } from './store.js';
import { topicsOfSnapshot } from './topics.js';

const NEWS = 'news';
// A byte to touch, and the length of the row that follows. The file is never cut short while it is being read.
const HEADER_BYTES = 5;
const KEPT = { snapshots: 64, olderTopics: 4096 };

/** The numbers of the journal's first entry before a snapshot and after it, and what it changed. */
type Summary = readonly [from: number, to: number, topics: readonly number[]];

export class NewsWriter {
  readonly #path: string;
  /** Newest first. */
  #summaries: Summary[] = [];

  constructor(directory: string) {
    this.#path = join(directory, NEWS);
    // An earlier owner may have told of a snapshot that it did not live to commit.
    this.#write('', 'w');
  }

  /** Before the commit, since a visitor may see that at any moment. */
  describe(database: Database, writes: Writes): void {
    const head = writes.get(HEAD_KEY);
    if (head === undefined) return;
    const { journal } = decodeRow(HEAD_KEY, head) as StoredHead;
    let room = KEPT.olderTopics;
    const older = this.#summaries.slice(0, KEPT.snapshots).filter(([, , topics]) => {
      room -= topics.length;
      return room >= 0;
    });
    this.#summaries = [[storedHead(database).journal, journal, topicsOfSnapshot(writes)], ...older];
    const row = encodeRow(NEWS, this.#summaries);
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUInt32LE(row.length, 1);
    this.#write(Buffer.concat([header, row]));
  }

  announce(): void {
    this.#write('.');
  }

  #write(data: string | Uint8Array, flag = 'r+'): void {
    try {
      writeFileSync(this.#path, data, { flag, mode: PRIVATE_FILE });
    } catch {
      // Visitors have their slow check.
    }
  }
}

/** Undefined if the system cannot watch it, or no owner has made it yet. */
export function watchNews(directory: string, callback: () => void): { close(): void } | undefined {
  try {
    return watch(join(directory, NEWS), callback).on('error', callback);
  } catch {
    return undefined;
  }
}

/** What the snapshots changed that moved the journal's start between these numbers. Undefined if any is not listed. */
export function topicsBetween(directory: string, first: number, last: number): number[] | undefined {
  // The first read may have met a write.
  const summaries = summariesIn(directory) ?? summariesIn(directory) ?? [];
  const lists: (readonly number[])[] = [];
  let reached = first;
  for (const [from, to, topics] of summaries.toReversed()) {
    if (from !== reached) continue;
    lists.push(topics);
    if (to === last) return lists.flat();
    reached = to;
  }
  return undefined;
}

function summariesIn(directory: string): Summary[] | undefined {
  try {
    const bytes = readFileSync(join(directory, NEWS));
    return decodeRow(NEWS, bytes.subarray(HEADER_BYTES, HEADER_BYTES + bytes.readUInt32LE(1))) as Summary[];
  } catch {
    return undefined;
  }
}
