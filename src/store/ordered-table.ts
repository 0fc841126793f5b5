import { countWhile } from '../rules/search.js';
import type { Rows } from './rows.js';

// Pages grow while reads follow each other, because many lookups want one row.
const FIRST_PAGE_ROWS = 2;
const MAX_PAGE_ROWS = 256;

interface Page {
  readonly after: string;
  readonly limit: number;
  readonly keys: readonly string[];
  readonly commit: number;
}

/**
 * A table that can be read in order, uncommitted rows included. A row is encoded only at the next commit, so
 * one that is deleted before then costs the disk nothing. Keys must be ASCII.
 */
export class OrderedTable<Value> {
  readonly #prefix: string;
  readonly #unwritten = new Map<string, Value>();
  /** The keys that a scan cannot see yet, sorted. */
  #pending: string[] = [];
  #committing: { readonly keys: readonly string[]; readonly commit: number } | undefined;
  #page: Page | undefined;

  constructor(
    private readonly rows: Rows,
    name: string,
  ) {
    this.#prefix = `${name}/`;
  }

  get(key: string): Value | undefined {
    return this.#unwritten.has(key) ? this.#unwritten.get(key) : this.rows.get(this.#prefix + key);
  }

  /** For a key that another row says is there. */
  require(key: string): Value {
    return this.#unwritten.get(key) ?? this.rows.require(this.#prefix + key);
  }

  put(key: string, value: Value): void {
    if (!this.#unwritten.has(key)) this.#pending.splice(indexAfter(this.#pending, key), 0, key);
    this.#unwritten.set(key, value);
    this.rows.beforeCommit(this.#write);
  }

  delete(key: string): void {
    if (this.#unwritten.delete(key)) {
      this.#pending.splice(indexAfter(this.#pending, key) - 1, 1);
      if (!this.rows.has(this.#prefix + key)) return;
    }
    this.rows.delete(this.#prefix + key);
  }

  /** The rest of the first key that has the prefix, and whose rest sorts after `after`. */
  next(prefix: string, after = ''): string | undefined {
    const from = prefix + after;
    const committing = this.#committing?.commit === this.rows.commits ? this.#committing.keys : [];
    let first = this.#pending[indexAfter(this.#pending, from)];
    for (const key of [this.#firstIn(committing, from), this.#firstCommitted(prefix, from)])
      if (key !== undefined && (first === undefined || key < first)) first = key;
    return first?.startsWith(prefix) ? first.slice(prefix.length) : undefined;
  }

  *entries(): Generator<[key: string, value: Value], void> {
    for (let key = this.next(''); key !== undefined; key = this.next('', key)) yield [key, this.require(key)];
  }

  #firstIn(keys: readonly string[], after: string): string | undefined {
    for (let index = indexAfter(keys, after); index < keys.length; index++)
      if (!this.rows.isDeleted(this.#prefix + keys[index])) return keys[index];
    return undefined;
  }

  #firstCommitted(prefix: string, start: string): string | undefined {
    for (let after = start; ; ) {
      const { keys, limit } = this.#pageAfter(after);
      const key = this.#firstIn(keys, after);
      const last = keys[limit - 1];
      if (key !== undefined || !last?.startsWith(prefix)) return key;
      after = last;
    }
  }

  #pageAfter(after: string): Page {
    const page = this.#page;
    const commit = this.rows.commits;
    const last = page?.keys[page.limit - 1];
    if (page?.commit === commit && page.after <= after && (last === undefined || after < last)) return page;
    const limit = page && after === last ? Math.min(page.limit * 4, MAX_PAGE_ROWS) : FIRST_PAGE_ROWS;
    this.#page = { after, limit, commit, keys: this.rows.pageOfKeys(this.#prefix, { after, limit }) };
    return this.#page;
  }

  readonly #write = (): void => {
    for (const [key, value] of this.#unwritten) this.rows.put(this.#prefix + key, value);
    this.#unwritten.clear();
    this.#committing = { keys: this.#pending, commit: this.rows.commits };
    this.#pending = [];
  };
}

function indexAfter(sorted: readonly string[], key: string): number {
  return countWhile(sorted.length, (index) => (sorted[index] as string) <= key);
}
