import { decodeRow, encodeRow } from './codec.js';
import { readValue, writePiece } from './messagepack.js';
import type { Owner } from './owners.js';
import { PieceLog, piecesIn } from './piece-log.js';
import { Relation, type Relative } from './relation.js';
import type { Keeper, Rows } from './rows.js';

/** Stands in place of the list of a run that has many dependents. Each of them has a row. */
export const MANY = 'many';
const MAX_LISTED = 16;
export const LINK_FIELDS = 3;

/** For each dependent, oldest first: its id, its sequence number, and the number of its last wait for the run. */
export type LinkList = readonly (string | number | null)[];

export type ListedDependents = LinkList | typeof MANY;

/** A dependent, and the number of its wait that is being linked to runs, or `REMOVED`. */
interface LinkEntry {
  readonly id: string;
  readonly number: number;
  readonly piece: [sequence: number, ...ids: string[]];
}

const keyOf = (id: string): string => `dependents/${id}`;

const REMOVED = -1;
export const NO_LINKS: LinkList = [];

/** From an id to the runs that wait or waited for it. Most have a few, which share one row. */
export class Dependents implements Keeper {
  readonly #crowds: Relation<number>;
  readonly #watchers = new Set<(id: string) => void>();
  readonly #log = new PieceLog();
  /** The last entry for the journal, which may yet gain ids. */
  #entry: LinkEntry | undefined;

  constructor(private readonly rows: Rows) {
    // The journal has links, from which these rows follow.
    this.#crowds = new Relation(rows, 'dependent', () => {});
    rows.journal('links', this);
  }

  listOf(id: string): ListedDependents {
    const owner = this.rows.owners.get(id);
    if (owner?.dependents) return owner.dependents;
    const row = this.rows.database.get(keyOf(id));
    const list = row ? (decodeRow(keyOf(id), row) as ListedDependents) : NO_LINKS;
    if (owner) owner.dependents = list;
    return list;
  }

  /** Gives the list as it is then. */
  add(id: string, dependent: Relative, number: number): ListedDependents {
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(id);
    this.#note(id, dependent, number);
    const list = this.listOf(id);
    if (list !== MANY && (list.length < MAX_LISTED * LINK_FIELDS || placeIn(list, dependent) >= 0)) {
      const longer = withLink(list, dependent, number);
      this.#put(id, longer);
      return longer;
    }
    if (list !== MANY) {
      for (const link of linksIn(list)) this.#crowds.add(id, link, link.number as number);
      this.#put(id, MANY);
    }
    this.#crowds.add(id, dependent, number);
    return MANY;
  }

  remove(id: string, dependent: Relative): void {
    this.#note(id, dependent, REMOVED);
    const list = this.listOf(id);
    if (list === MANY) {
      this.#crowds.remove(id, dependent);
      if (this.#crowds.oldest(id, 1).length === 0) this.#put(id, NO_LINKS);
      return;
    }
    const place = placeIn(list, dependent);
    if (place < 0) return;
    this.#put(id, list.toSpliced(place, LINK_FIELDS));
  }

  has(id: string, dependent: Relative): boolean {
    const list = this.listOf(id);
    return list === MANY ? this.#crowds.has(id, dependent) : placeIn(list, dependent) >= 0;
  }

  /** Undefined if there is no such link, or if its row is bad. Null if an upgrade found that the wait had ended. */
  lastWaitOf(id: string, dependent: Relative): number | null | undefined {
    const list = this.listOf(id);
    if (list === MANY) return this.#crowds.valueAt(id, dependent);
    const place = placeIn(list, dependent);
    return place < 0 ? undefined : (list[place + 2] as number);
  }

  /** Oldest first, each whose link stands at the moment it is yielded. */
  *of(id: string): Generator<Relative, void> {
    for (let after = 0; ; ) {
      const list = this.listOf(id);
      if (list === MANY) return yield* this.#crowds.of(id, after);
      const place = placeAfter(list, after);
      if (place === list.length) return;
      after = list[place + 1] as number;
      yield { id: list[place] as string, sequence: after };
    }
  }

  /** Of those that were created before that number. */
  newest(id: string, before: number, limit: number): Relative[] {
    const list = this.listOf(id);
    if (list === MANY) return this.#crowds.newest(id, before, limit);
    return linksIn(list.slice(0, placeAfter(list, before - 1)))
      .reverse()
      .slice(0, limit);
  }

  /** Tells of each id that gains a link, until the function that it gives is called. */
  watch(watcher: (id: string) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  takeChanges(): unknown[] | undefined {
    this.#endEntry();
    return this.#log.take();
  }

  apply(changes: readonly unknown[]): void {
    for (const [id, number, piece] of piecesIn(changes)) {
      const [sequence, ...ids] = readValue(piece, 0) as LinkEntry['piece'];
      for (const dependency of ids) {
        if (number === REMOVED) this.remove(dependency, { id, sequence });
        else this.add(dependency, { id, sequence }, number);
      }
    }
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    if (!owner.hasUnsavedDependents) return;
    const key = keyOf(owner.name);
    writes.set(key, owner.dependents?.length ? encodeRow(key, owner.dependents) : undefined);
    owner.hasUnsavedDependents = false;
  }

  snapshotTaken(): void {
    this.#log.clear();
  }

  #put(id: string, list: ListedDependents): void {
    const owner = this.rows.owners.change(id);
    if (!owner.hasUnsavedDependents) this.rows.unsaved.rows++;
    owner.hasUnsavedDependents = true;
    owner.dependents = list;
  }

  #note(dependency: string, { id, sequence }: Relative, number: number): void {
    this.rows.pending.rows++;
    if (this.#entry?.piece[0] !== sequence || this.#entry.number !== number) this.#endEntry();
    this.#entry ??= { id, number, piece: [sequence] };
    this.#entry.piece.push(dependency);
  }

  #endEntry(): void {
    if (this.#entry) this.#log.add(this.#entry.id, this.#entry.number, writePiece(this.#entry.piece));
    this.#entry = undefined;
  }
}

export function linksIn(list: LinkList): (Relative & { readonly number: number | null })[] {
  return Array.from({ length: list.length / LINK_FIELDS }, (_, index) => {
    const [id, sequence, number] = list.slice(index * LINK_FIELDS) as [string, number, number];
    return { id, sequence, number };
  });
}

export function withLink(list: LinkList, { id, sequence }: Relative, number: number): LinkList {
  if (list.length === 0) return [id, sequence, number];
  const place = placeAfter(list, sequence - 1);
  return list.toSpliced(
    place,
    place < list.length && list[place + 1] === sequence ? LINK_FIELDS : 0,
    id,
    sequence,
    number,
  );
}

function placeAfter(list: LinkList, sequence: number): number {
  let place = list.length;
  while (place > 0 && (list[place - 2] as number) > sequence) place -= LINK_FIELDS;
  return place;
}

function placeIn(list: LinkList, { sequence }: Relative): number {
  const place = placeAfter(list, sequence) - LINK_FIELDS;
  return place >= 0 && list[place + 1] === sequence ? place : -1;
}
