import type { Work } from '../rules/work.js';
import type { Family } from './family.js';
import { sortable } from './keys.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import type { Row } from './scans.js';

/** Of a run that has emitted, or is above one that has. */
export interface StreamHead {
  /** The sequence numbers of the topmost runs in its line of descent, which may end with itself. */
  readonly feeds: readonly number[];
  /** Of its rows of entries. */
  count: number;
  /** Of the chunks that are not void. */
  sizeBytes: number;
}

/** What one handler has emitted. */
export interface StreamSource {
  /** The position of its last reset. */
  voidBefore: number;
  /** The position of its first chunk since then, or 0. */
  first: number;
  sizeBytes: number;
}

/**
 * A chunk has its data and size. It may share its row with the `earlier` ones of its handler whose positions lead up to
 * its own, and then the size is of them all. A reset has the position of the first chunk that it voids.
 */
export type StreamEntry =
  | readonly [
      type: 'data',
      step: string,
      source: string,
      data: unknown,
      sizeBytes: number,
      earlier?: unknown[],
    ]
  | readonly [type: 'reset', step: string, source: string, first: number];

export interface StreamOwner {
  readonly id: string;
  readonly sequence: number;
}

export interface Positioned<Value> {
  readonly position: number;
  readonly value: Value;
}

const ROW = { chunks: 64, bytes: 4096 };

/** The feeds that list a run's entries. Its own lists only those of the runs below it. */
export function feedsAbove({ feeds }: StreamHead, { sequence }: StreamOwner): number[] {
  return feeds.filter((feed) => feed !== sequence);
}

/** What runs have emitted. Positions are in one order for the whole store, so one number is a cursor for any merge. */
export class Streams {
  readonly #heads: Part<StreamHead>;
  readonly #sources: Family<StreamSource>;
  readonly #entries: Family<StreamEntry>;
  readonly #feeds: Family<string>;

  constructor(rows: Rows) {
    const ofRuns = (name: string) => ({
      name,
      prefixOf: (id: string) => `part/${id}\0${name}/`,
      belongsToRuns: true,
    });
    this.#heads = new Part(rows, 'stream', { isFleeting: true });
    this.#sources = rows.family({ ...ofRuns('source'), isFleeting: true });
    this.#entries = rows.family({ ...ofRuns('emitted'), isFleeting: true });
    this.#feeds = rows.family({ name: 'feed', prefixOf: (feed) => `feed/${feed}/`, isFleeting: true });
  }

  head(id: string): StreamHead | undefined {
    return this.#heads.get(id);
  }

  putHead(id: string, head: StreamHead): void {
    this.#heads.put(id, head);
  }

  source(id: string, source: string): StreamSource | undefined {
    return this.#sources.get(id, source);
  }

  putSource(id: string, source: string, value: StreamSource): void {
    this.#sources.put(id, source, value);
  }

  append(owner: StreamOwner, head: StreamHead, position: number, entry: StreamEntry): void {
    this.#entries.add(
      owner.id,
      sortable(position),
      this.#withEarlier(owner, head, position, entry),
      entry[4],
    );
    this.list(owner, head, position);
    head.count++;
    this.putHead(owner.id, head);
  }

  list(owner: StreamOwner, head: StreamHead, position: number): void {
    for (const feed of feedsAbove(head, owner)) this.#feeds.add(sortable(feed), sortable(position), owner.id);
  }

  remove(owner: StreamOwner, head: StreamHead, position: number): void {
    this.#deleteEntry(owner, head, position);
    head.count--;
    this.putHead(owner.id, head);
  }

  entry(id: string, position: number): StreamEntry | undefined {
    return this.#entries.get(id, sortable(position));
  }

  entriesAfter(id: string, after: number, limit: number): Positioned<StreamEntry>[] {
    return this.#entries.page(id, { after: sortable(after) }, limit).map(positioned);
  }

  /** The ids of the runs whose entries have those positions. */
  listedAfter(feed: number, after: number, limit: number): Positioned<string>[] {
    return this.#feeds.page(sortable(feed), { after: sortable(after) }, limit).map(positioned);
  }

  *positions(id: string, after = 0): Generator<number, void> {
    for (const { key } of this.#entries.all(id, { after: sortable(after) })) yield Number.parseInt(key, 16);
  }

  *sourceNames(id: string): Generator<string, void> {
    for (const { key } of this.#sources.all(id)) yield key;
  }

  /** Safe to begin again, since the head goes last. */
  *delete(owner: StreamOwner): Work {
    const { id } = owner;
    const head = this.head(id);
    if (head === undefined) return;
    for (const position of this.positions(id)) yield this.#deleteEntry(owner, head, position);
    for (const source of this.sourceNames(id)) yield this.#sources.delete(id, source);
    this.#heads.delete(id);
  }

  /** Takes in the row before it, if no commit has had that. */
  #withEarlier(owner: StreamOwner, head: StreamHead, position: number, entry: StreamEntry): StreamEntry {
    const change = this.#entries.changed(owner.id, sortable(position - 1));
    const last =
      change?.isPending && !change.isJournaled ? (change.value as StreamEntry | undefined) : undefined;
    if (entry[0] !== 'data' || last?.[0] !== 'data' || last[1] !== entry[1] || last[2] !== entry[2])
      return entry;
    const sizeBytes = last[4] + entry[4];
    const earlier = last[5] ?? [];
    if (earlier.length + 1 >= ROW.chunks || sizeBytes > ROW.bytes) return entry;
    this.#deleteEntry(owner, head, position - 1);
    head.count--;
    earlier.push(last[3]);
    return ['data', entry[1], entry[2], entry[3], sizeBytes, earlier];
  }

  #deleteEntry(owner: StreamOwner, head: StreamHead, position: number): void {
    for (const feed of feedsAbove(head, owner)) this.#feeds.delete(sortable(feed), sortable(position));
    this.#entries.delete(owner.id, sortable(position));
  }
}

function positioned<Value>({ key, value }: Row<Value>): Positioned<Value> {
  return { position: Number.parseInt(key, 16), value };
}
