import type { Family, Layout } from './family.js';
import { NOBODY } from './family.js';
import { successor } from './keys.js';
import type { Rows } from './rows.js';
import type { Range, Row } from './scans.js';

type Options<Value> = Pick<Layout<Value>, 'derive' | 'isQueue' | 'isFleeting'>;

/** Rows of one kind under keys of the caller's choosing. */
export class Table<Value> {
  readonly #family: Family<Value>;

  constructor(rows: Rows, name: string, options?: Options<Value>) {
    const prefix = `${name}/`;
    this.#family = rows.family({ name, prefixOf: () => prefix, ...options });
  }

  get(key: string): Value | undefined {
    return this.#family.get(NOBODY, key);
  }

  /** For a key that another row says is there. `blamed` is the run whose damage a bad row is. */
  require(key: string, blamed?: string): Value {
    return this.#family.require(NOBODY, key, blamed);
  }

  /** A bad row gives undefined, and a warning. */
  getIfSound(key: string, ifAbsent?: Value): Value | undefined {
    return this.#family.getIfSound(NOBODY, key, ifAbsent);
  }

  has(key: string): boolean {
    return this.#family.has(NOBODY, key);
  }

  put(key: string, value: Value): void {
    this.#family.put(NOBODY, key, value);
  }

  /** For a key that has no row. */
  add(key: string, value: Value): void {
    this.#family.add(NOBODY, key, value);
  }

  delete(key: string): void {
    this.#family.delete(NOBODY, key);
  }

  /** The rest of the first key that has the prefix, and whose rest sorts after `after`. */
  next(prefix: string, after = ''): string | undefined {
    return this.#family
      .page(NOBODY, { ...under(prefix), after: prefix + after }, 1)[0]
      ?.key.slice(prefix.length);
  }

  page(range: Range, limit: number): readonly Row<Value>[] {
    return this.#family.page(NOBODY, range, limit);
  }

  /** Bad rows are warned of and left out. */
  soundPage(range: Range, limit: number): Row<Value>[] {
    return this.#family.soundPage(NOBODY, range, limit);
  }

  /** In order, a page at a time. */
  all(range?: Range): Generator<Row<Value>, void> {
    return this.#family.all(NOBODY, range);
  }

  /** The same, but bad rows are warned of and left out. */
  *allSound(): Generator<Row<Value>, void> {
    for (const row of this.all()) {
      const sound = this.#family.ifSound(NOBODY, row);
      if (sound) yield sound;
    }
  }

  /** No value is read, so a bad row is among them. */
  *keys(range?: Range): Generator<string, void> {
    for (const { key } of this.all(range)) yield key;
  }
}

/** The keys that are longer than the prefix, and start with it. */
export function under(prefix: string): Range {
  return prefix === '' ? {} : { after: prefix, before: successor(prefix) };
}
