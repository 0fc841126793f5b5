import type { Row, Rows } from './rows.js';

type Uncommitted = Map<string, string[]>;

/**
 * An index from a run's id to the runs that hold on to it. Scans see only committed rows, so the links
 * added since are also kept in memory.
 */
export class Links {
  readonly #watchers = new Set<(id: string) => void>();
  #pending: Uncommitted = new Map();
  #committing: Uncommitted = new Map();

  constructor(
    private readonly rows: Rows,
    private readonly table: string,
  ) {}

  add(id: string, holder: string): void {
    this.rows.put(this.#prefix(id) + holder, null);
    for (const watcher of this.#watchers) watcher(id);
    const holders = this.#pending.get(id);
    if (holders) holders.push(holder);
    else this.#pending.set(id, [holder]);
  }

  remove(id: string, holder: string): void {
    this.rows.delete(this.#prefix(id) + holder);
  }

  has(id: string, holder: string): boolean {
    return this.rows.has(this.#prefix(id) + holder);
  }

  /** Cheap, and true also when the last link's removal has yet to commit. */
  mayHaveHolders(id: string): boolean {
    if (this.#pending.has(id) || this.#committing.has(id)) return true;
    return this.rows.scanEntries(this.#prefix(id), { limit: 1 }).length > 0;
  }

  /** Undefined if there may be more than so many. */
  fewHoldersOf(id: string, most: number): string[] | undefined {
    const committed = this.rows.scanEntries(this.#prefix(id), { limit: most + 1 }).map(({ key }) => key);
    const count =
      committed.length + (this.#pending.get(id)?.length ?? 0) + (this.#committing.get(id)?.length ?? 0);
    if (count > most) return undefined;
    return count === 0 ? committed : [...new Set([...committed, ...this.uncommitted(id)])];
  }

  /** Each holder whose link stands at the moment it is yielded, from after the given one. One may come twice. */
  holdersOf(id: string, after?: string): Generator<string, void> {
    // The key is all that a link says, so even a bad row is worth following.
    return this.#standing(id, after, this.rows.allEntries(this.#prefix(id), after));
  }

  /** The same, but in order, each once, and a bad row throws. For holders that begin with a sortable number. */
  *sortedHoldersOf(id: string, after: string): Generator<string, void> {
    const prefix = this.#prefix(id);
    const uncommitted = [...new Set(this.#standing(id, after, []))].sort().reverse();
    for (const { key } of this.rows.scanAll(prefix, after)) {
      while (uncommitted.length > 0 && (uncommitted.at(-1) as string) <= key) {
        const holder = uncommitted.pop() as string;
        if (holder !== key && this.rows.has(prefix + holder)) yield holder;
      }
      if (this.rows.has(prefix + key)) yield key;
    }
    for (const holder of uncommitted.reverse()) if (this.rows.has(prefix + holder)) yield holder;
  }

  /** The holders that a scan cannot see yet. Some may have been removed again. */
  uncommitted(id: string): string[] {
    return [...(this.#committing.get(id) ?? []), ...(this.#pending.get(id) ?? [])];
  }

  /** Committed holders that sort before the given one, last first. */
  lastBefore(id: string, before: string, limit: number): string[] {
    return this.rows.pageOfKeys(this.#prefix(id), { before, limit, reverse: true });
  }

  /** Tells of each id that gains a link, until the function that it gives is called. */
  watch(watcher: (id: string) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  commitBegan(): void {
    this.#committing = this.#pending;
    this.#pending = new Map();
  }

  commitEnded(): void {
    this.#committing = new Map();
  }

  *#standing(
    id: string,
    after: string | undefined,
    committed: Iterable<Row<unknown>>,
  ): Generator<string, void> {
    const prefix = this.#prefix(id);
    const uncommitted = this.uncommitted(id);
    for (const { key } of committed) if (this.rows.has(prefix + key)) yield key;
    for (const holder of uncommitted)
      if ((after === undefined || holder > after) && this.rows.has(prefix + holder)) yield holder;
  }

  #prefix(id: string): string {
    return `${this.table}/${id}\0`;
  }
}
