import type { Family, Layout } from './family.js';
import type { Rows } from './rows.js';
import type { Range } from './scans.js';

type Options = Pick<Layout<null>, 'belongsToRuns' | 'derive'>;

/** An index from a run's id, or another name, to those that hold on to it. */
export class Links {
  readonly #family: Family<null>;
  #watchers: Set<(id: string) => void> | undefined;

  constructor(rows: Rows, name: string, options?: Options) {
    this.#family = rows.family({ name, prefixOf: (id) => `${name}/${id}\0`, isFleeting: true, ...options });
  }

  add(id: string, holder: string): void {
    this.#family.put(id, holder, null);
    if (this.#watchers) for (const watcher of this.#watchers) watcher(id);
  }

  /** For a link that is not there. If it is removed before the next snapshot, it never reaches the tables. */
  addNew(id: string, holder: string): void {
    this.#family.add(id, holder, null);
  }

  remove(id: string, holder: string): void {
    this.#family.delete(id, holder);
  }

  has(id: string, holder: string): boolean {
    return this.#family.has(id, holder);
  }

  page(id: string, range: Range, limit: number): string[] {
    return this.#family.page(id, range, limit).map(({ key }) => key);
  }

  /** In order, each whose link stands at the moment it is yielded. A bad row is warned of, and followed all the same. */
  *holdersOf(id: string, range?: Range): Generator<string, void> {
    for (const row of this.#family.all(id, range)) {
      this.#family.ifSound(id, row);
      if (this.has(id, row.key)) yield row.key;
    }
  }

  /** The same, but a bad row throws. */
  *soundHoldersOf(id: string, range?: Range): Generator<string, void> {
    for (const { key, value } of this.#family.all(id, range))
      if (value !== undefined && this.has(id, key)) yield key;
  }

  /** Tells of each id that gains a link, until the function that it gives is called. */
  watch(watcher: (id: string) => void): () => void {
    this.#watchers = (this.#watchers ?? new Set()).add(watcher);
    return () => void this.#watchers?.delete(watcher);
  }
}
