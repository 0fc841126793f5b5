import type { Work } from '../rules/work.js';
import { type Rows, sortable } from './rows.js';

/** Of a run that has emitted, or is above one that has. */
export interface StreamHead {
  /** The sequence numbers of the topmost runs in its line of descent, which may end with itself. */
  readonly feeds: readonly number[];
  /** Of its entries that are in the store. */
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

/** A chunk has its data and size. A reset has the position of the first chunk that it voids. */
export type StreamEntry =
  | readonly [type: 'data', step: string, source: string, data: unknown, sizeBytes: number]
  | readonly [type: 'reset', step: string, source: string, first: number];

export interface StreamOwner {
  readonly id: string;
  readonly sequence: number;
}

export interface Positioned<Value> {
  readonly position: number;
  readonly value: Value;
}

const headKey = (id: string): string => `part/${id}\0stream`;
const entriesOf = (id: string): string => `part/${id}\0emitted/`;
const sourcesOf = (id: string): string => `part/${id}\0source/`;
const feedOf = (feed: number): string => `feed/${sortable(feed)}/`;

/** The feeds that list a run's entries. Its own lists only those of the runs below it. */
export function feedsAbove({ feeds }: StreamHead, { sequence }: StreamOwner): number[] {
  return feeds.filter((feed) => feed !== sequence);
}

/** What runs have emitted. Positions are in one order for the whole store, so one number is a cursor for any merge. */
export class Streams {
  /** Heads and sources change with every chunk, so they are encoded once for each commit. */
  readonly #unwritten = new Map<string, StreamHead | StreamSource>();

  constructor(private readonly rows: Rows) {}

  head(id: string): StreamHead | undefined {
    return this.#get(headKey(id));
  }

  putHead(id: string, head: StreamHead): void {
    this.#put(headKey(id), head);
  }

  source(id: string, source: string): StreamSource | undefined {
    return this.#get(sourcesOf(id) + source);
  }

  putSource(id: string, source: string, value: StreamSource): void {
    this.#put(sourcesOf(id) + source, value);
  }

  append(owner: StreamOwner, head: StreamHead, position: number, entry: StreamEntry): void {
    this.rows.put(entriesOf(owner.id) + sortable(position), entry);
    this.list(owner, head, position);
    head.count++;
    this.putHead(owner.id, head);
  }

  list(owner: StreamOwner, head: StreamHead, position: number): void {
    for (const feed of feedsAbove(head, owner)) this.rows.put(feedOf(feed) + sortable(position), owner.id);
  }

  remove(owner: StreamOwner, head: StreamHead, position: number): void {
    this.#deleteEntry(owner, head, position);
    head.count--;
    this.putHead(owner.id, head);
  }

  entry(id: string, position: number): StreamEntry | undefined {
    return this.rows.get(entriesOf(id) + sortable(position));
  }

  /** Committed ones only, as with all that follows. */
  entriesAfter(id: string, after: number, limit: number): Positioned<StreamEntry>[] {
    return this.#page(entriesOf(id), after, limit);
  }

  /** The ids of the runs whose entries have those positions. */
  listedAfter(feed: number, after: number, limit: number): Positioned<string>[] {
    return this.#page(feedOf(feed), after, limit);
  }

  *positions(id: string, after = 0): Generator<number, void> {
    for (const key of this.rows.keys(entriesOf(id), { after: sortable(after) }))
      yield Number.parseInt(key, 16);
  }

  sourceNames(id: string): Generator<string, void> {
    return this.rows.keys(sourcesOf(id));
  }

  /** Safe to begin again, since the head goes last. */
  *delete(owner: StreamOwner): Work {
    const { id } = owner;
    const head = this.head(id);
    if (head === undefined) return;
    for (const position of this.positions(id)) yield this.#deleteEntry(owner, head, position);
    for (const source of this.sourceNames(id)) yield this.rows.delete(sourcesOf(id) + source);
    this.#unwritten.delete(headKey(id));
    this.rows.delete(headKey(id));
  }

  #deleteEntry(owner: StreamOwner, head: StreamHead, position: number): void {
    for (const feed of feedsAbove(head, owner)) this.rows.delete(feedOf(feed) + sortable(position));
    this.rows.delete(entriesOf(owner.id) + sortable(position));
  }

  #page<Value>(prefix: string, after: number, limit: number): Positioned<Value>[] {
    return this.rows
      .scan<Value>(prefix, { after: sortable(after), limit })
      .map(({ key, value }) => ({ position: Number.parseInt(key, 16), value }));
  }

  #get<Value>(key: string): Value | undefined {
    return (this.#unwritten.get(key) as Value | undefined) ?? this.rows.get(key);
  }

  #put(key: string, value: StreamHead | StreamSource): void {
    this.#unwritten.set(key, value);
    this.rows.beforeCommit(this.#write);
  }

  readonly #write = (): void => {
    for (const [key, value] of this.#unwritten) this.rows.put(key, value);
    this.#unwritten.clear();
  };
}
