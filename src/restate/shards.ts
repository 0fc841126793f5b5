import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Database, KeyRange, Writes } from '../store/database.js';

export type Shard = Map<string, Uint8Array>;

/** What is read at every turn. It holds the small shards itself, and names those that are kept apart. */
export interface ShardIndex {
  readonly inline: Map<string, Shard>;
  readonly apart: Set<string>;
}

/** Thrown by a read of a shard that has not been loaded. The reader loads it and starts again. */
export class ShardMissing {
  constructor(readonly name: string) {}
}

const MAIN = 'main';
export const BUCKETS = 64;
const ROWS_PER_SHARD = 64;
const MAX_INLINE_BYTES = 16 * 1024;
// A larger row is a shard by itself, and leaves an empty one in its place. So no shard nears the limit of a message.
const MAX_ROW_BYTES = 32 * 1024;
const PLACEHOLDER = new Uint8Array();

// These serve a search across runs, which a store of one run has no use for.
const UNKEPT = /^(census|status|timer|namer|plan|suspect|child|tag|gate|times)\//;
const OUTLINE = /^(main|timeline|openCall)/;

export function bucketOf(text: string): number {
  return crc32(text) % BUCKETS;
}

export function peerShard(id: string): string {
  return `peer-${bucketOf(id)}`;
}

export const isRowShard = (name: string): boolean => name.startsWith('row/');

/** Of a row's shard: the same for all state chunks, for all signals, and so on. */
export const kindOf = (name: string): string => name.split('/')[1] as string;

function rowShard(home: string, key: string): string {
  return `row/${home.split('-')[0]}/${hash('sha1', key)}`;
}

/**
 * The store of one run and of its copies of the runs it waits for, in pieces that can be loaded apart, so
 * that one completion in a wide wait reads and writes little.
 */
export class Shards implements Database {
  /** Every write since it was made or forked. */
  readonly writes = new Map<string, Uint8Array | undefined>();
  readonly #loaded: Map<string, Shard>;
  readonly #apart: Set<string>;
  readonly #changed = new Set<string>();
  /** During a rewrite: where each row is, which may not be where it would go now. */
  #homes: ReadonlyMap<string, string> | undefined;

  constructor(
    /** Undefined for a store that is only ever in memory. */
    private readonly id: string | undefined,
    { inline, apart }: ShardIndex = { inline: new Map(), apart: new Set() },
  ) {
    this.#loaded = new Map(inline);
    this.#apart = new Set(apart);
  }

  get hasOwnRecord(): boolean {
    return this.get(`run/${this.id}`) !== undefined;
  }

  unloaded(): string[] {
    return [...this.#apart].filter((name) => !this.#loaded.has(name));
  }

  /** Those that the loaded shards point to. */
  unloadedRows(): string[] {
    return [...this.#loaded]
      .flatMap(([home, shard]) =>
        [...shard].flatMap(([key, row]) => (row.length > 0 ? [] : rowShard(home, key))),
      )
      .filter((name) => !this.#loaded.has(name));
  }

  /** The rows that say what the run is doing, without its state or its copies of other runs, and these parts. */
  outline(parts: readonly string[]): [key: string, row: Uint8Array][] {
    const own = [...this.#loaded.keys(), ...this.#apart].filter((name) => OUTLINE.test(name));
    const keys = [...new Set(own)].flatMap((name) => [...(this.#shard(name)?.keys() ?? [])]);
    for (const part of parts) keys.push(`part/${this.id}\0${part}`);
    return keys.map((key) => [key, this.get(key) as Uint8Array]);
  }

  load(name: string, shard: Shard): void {
    this.#loaded.set(name, shard);
  }

  /** A copy whose writes leave this one as it is. */
  fork(): Shards {
    return new Shards(this.id, { inline: this.#loaded, apart: this.#apart });
  }

  get(key: string): Uint8Array | undefined {
    const home = this.#nameOf(key);
    const row = this.#shard(home)?.get(key);
    return row?.length === 0 ? this.#shard(rowShard(home, key))?.get(key) : row;
  }

  /** The range must lie within one shard, as those of the store's prefixes do. */
  scan({ from, to, reverse, limit }: KeyRange): { key: string; value: Uint8Array }[] {
    const rows = [...(this.#shard(this.#nameOf(from)) ?? [])].filter(([key]) => key >= from && key < to);
    rows.sort(([a], [b]) => (a < b === reverse ? 1 : -1));
    return rows.slice(0, limit).map(([key]) => ({ key, value: this.get(key) as Uint8Array }));
  }

  async commit(writes: Writes): Promise<void> {
    this.apply(writes);
  }

  apply(writes: Writes): void {
    for (const [key, value] of writes) {
      if (UNKEPT.test(key)) continue;
      const name = this.#nameOf(key);
      if (!this.#changed.has(name)) this.#loaded.set(name, new Map(this.#shard(name)));
      this.#changed.add(name);
      const shard = this.#loaded.get(name) as Shard;
      if (shard.get(key)?.length === 0) this.#replace(rowShard(name, key), new Map());
      if (value === undefined) shard.delete(key);
      else shard.set(key, value);
      this.writes.set(key, value);
    }
  }

  /** For when all but the large rows are loaded. `convert` is given every key. */
  rewrite(convert: (keys: Iterable<string>) => Writes): void {
    const homes = [...this.#loaded].filter(([name]) => !isRowShard(name));
    this.#homes = new Map(
      homes.flatMap(([name, shard]) => Array.from(shard.keys(), (key) => [key, name] as const)),
    );
    try {
      this.apply(convert(this.#homes.keys()));
    } finally {
      this.#homes = undefined;
    }
  }

  /** What to save: the index, and the changed shards that are kept apart. An empty one is to be deleted. */
  flush(): { index: ShardIndex; changed: Map<string, Shard> } {
    for (const name of [...this.#changed]) if (!isRowShard(name)) this.#moveLargeRows(name);
    const inline = new Map([...this.#loaded].filter(([name, { size }]) => size > 0 && !this.#isApart(name)));
    const movable = [...inline].filter(([name]) => name !== MAIN);
    const sizeBytes = movable
      .flatMap(([, shard]) => [...shard.values()])
      .reduce((sum, row) => sum + row.length, 0);
    for (const [name] of sizeBytes > MAX_INLINE_BYTES ? movable : []) {
      inline.delete(name);
      this.#apart.add(name);
      this.#changed.add(name);
    }
    const changed = new Map(
      [...this.#loaded].filter(([name]) => this.#changed.has(name) && this.#isApart(name)),
    );
    for (const [name, { size }] of changed) if (size === 0) this.#apart.delete(name);
    this.#changed.clear();
    return { index: { inline, apart: new Set(this.#apart) }, changed };
  }

  backup(): Promise<void> {
    return Promise.reject(new Error('The store of one run has no backup of its own.'));
  }

  async close(): Promise<void> {}

  /** The run's own record stays, since everything needs it. */
  #moveLargeRows(home: string): void {
    const shard = this.#loaded.get(home) as Shard;
    for (const [key, row] of shard) {
      if (row.length <= MAX_ROW_BYTES || key === `run/${this.id}`) continue;
      this.#replace(rowShard(home, key), new Map([[key, row]]));
      shard.set(key, PLACEHOLDER);
    }
  }

  #replace(name: string, shard: Shard): void {
    this.#loaded.set(name, shard);
    this.#changed.add(name);
  }

  #isApart(name: string): boolean {
    return this.#apart.has(name) || isRowShard(name);
  }

  #shard(name: string): Shard | undefined {
    if (!this.#loaded.has(name) && this.#isApart(name)) throw new ShardMissing(name);
    return this.#loaded.get(name);
  }

  #nameOf(key: string): string {
    const home = this.#homes?.get(key);
    if (home !== undefined) return home;
    const slash = key.indexOf('/');
    const [owner = '', rest = ''] = key.slice(slash + 1).split('\0');
    const table = key.slice(0, Math.max(slash, 0));
    if (table === 'part' && owner === this.id) {
      const [part, index] = rest.split('/');
      return index === undefined ? `${part}` : `${part}-${Math.floor(Number(index) / ROWS_PER_SHARD)}`;
    }
    if (table === 'started') return `started-${Math.floor(Number(owner) / ROWS_PER_SHARD)}`;
    if (table === 'value') return `value-${Math.floor(Number.parseInt(owner, 16) / ROWS_PER_SHARD)}`;
    if (table === 'receipt') return `receipt-${bucketOf(rest)}`;
    if (table === 'watchers' || table === 'watching') return `${table}-${owner}`;
    const isOwn = table === 'run' && owner === this.id;
    return !isOwn && ['run', 'part', 'dependent', 'dependents', 'crowd', 'inherited', 'heirs'].includes(table)
      ? peerShard(owner)
      : MAIN;
  }
}
