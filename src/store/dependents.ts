import { decodeRow, encodeRow } from './codec.js';
import { Column, type PackedColumn } from './column.js';
import type { Family } from './family.js';
import { sortable } from './keys.js';
import type { Owner } from './owners.js';
import type { Relative } from './relation.js';
import type { Keeper, Rows } from './rows.js';

/** Stands in place of the list of a run that has many dependents. That _crowd_ is in pages, by their sequence numbers. */
export const MANY = 'many';
const MAX_LISTED = 16;
const PAGE_SEQUENCES = 32;
export const LINK_FIELDS = 3;

/** For each dependent, oldest first: its id, its sequence number, and the number of its last wait for the run. */
export type LinkList = readonly (string | number | null)[];

export type ListedDependents = LinkList | typeof MANY;

const keyOf = (id: string): string => `dependents/${id}`;

const crowdPrefix = (id: string): string => `crowd/${id}\0`;
const pageAt = (sequence: number): number => Math.floor(sequence / PAGE_SEQUENCES);

export const crowdPageKey = (id: string, sequence: number): string =>
  crowdPrefix(id) + sortable(pageAt(sequence));

const REMOVED = -1;
const NOTE_FIELDS = 3;
export const NO_LINKS: LinkList = [];

/** From an id to the runs that wait or waited for it. Most have a few, which share one row. */
export class Dependents implements Keeper {
  readonly #crowds: Family<LinkList>;
  /** A crowd is mostly gone through in order. */
  #last: { readonly id: string; readonly page: number; readonly list: LinkList } | undefined;
  readonly #watchers = new Set<(id: string) => void>();
  /** For the journal, of each wait: its run's sequence number, its own number or `REMOVED`, and how many ids follow its run's. */
  readonly #noted = new Column();
  #notedIds: string[] = [];

  constructor(private readonly rows: Rows) {
    // The journal has links, from which these rows follow.
    this.#crowds = rows.family({ name: 'crowd', prefixOf: crowdPrefix, derive() {} });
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
  add(id: string, dependent: Relative, number: number | null): ListedDependents {
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(id);
    // Only an upgrade gives null, and it writes no journal.
    this.#note(id, dependent, number ?? 0);
    const list = this.listOf(id);
    if (list !== MANY && (list.length < MAX_LISTED * LINK_FIELDS || placeIn(list, dependent) >= 0)) {
      const longer = withLink(list, dependent, number);
      this.#put(id, longer);
      return longer;
    }
    if (list !== MANY) {
      for (const link of linksIn(list)) this.#addToCrowd(id, link, link.number);
      this.#put(id, MANY);
    }
    this.#addToCrowd(id, dependent, number);
    return MANY;
  }

  remove(id: string, dependent: Relative): void {
    this.#note(id, dependent, REMOVED);
    const list = this.#listAround(id, dependent.sequence);
    const place = placeIn(list, dependent);
    if (place < 0) return;
    const shorter = list.toSpliced(place, LINK_FIELDS);
    const isCrowd = this.listOf(id) === MANY;
    if (isCrowd) this.#putPage(id, dependent.sequence, shorter);
    if (!isCrowd || (shorter.length === 0 && this.#crowds.page(id, {}, 1).length === 0))
      this.#put(id, shorter);
  }

  has(id: string, dependent: Relative): boolean {
    return this.lastWaitOf(id, dependent) !== undefined;
  }

  /** Undefined if there is no such link. Null if an upgrade found that the wait had ended. */
  lastWaitOf(id: string, dependent: Relative): number | null | undefined {
    const list = this.#listAround(id, dependent.sequence);
    const place = placeIn(list, dependent);
    return place < 0 ? undefined : (list[place + 2] as number | null);
  }

  /** Oldest first, each whose link stands at the moment it is yielded. */
  *of(id: string): Generator<Relative, void> {
    for (let after = 0; ; ) {
      let list = this.#listAround(id, after);
      if (placeAfter(list, after) === list.length) list = this.#pageAfter(id, after);
      const place = placeAfter(list, after);
      if (place === list.length) return;
      after = list[place + 1] as number;
      yield { id: list[place] as string, sequence: after };
    }
  }

  /** Of those that were created before that number. */
  newest(id: string, before: number, limit: number): Relative[] {
    const links: Relative[] = [];
    const list = this.listOf(id);
    const range = { before: sortable(pageAt(before) + 1), reverse: true };
    for (const { value } of list === MANY ? this.#crowds.all(id, range) : [{ value: list }])
      if (links.push(...linksIn(value.slice(0, placeAfter(value, before - 1))).reverse()) >= limit) break;
    return links.slice(0, limit);
  }

  /** Tells of each id that gains a link, until the function that it gives is called. */
  watch(watcher: (id: string) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  takeChanges(): unknown[] | undefined {
    const ids = this.#notedIds;
    if (ids.length === 0) return undefined;
    this.#notedIds = [];
    return [ids.join('\0'), this.#noted.take()];
  }

  apply(changes: readonly unknown[]): void {
    const [text, column] = changes as [string, PackedColumn];
    const ids = text.split('\0');
    for (let place = 0, start = 0; place < column.length; place += NOTE_FIELDS) {
      const [sequence = 0, number = 0, count = 0] = column.subarray(place, place + NOTE_FIELDS);
      const id = ids[start] as string;
      start += 1 + count;
      for (const dependency of ids.slice(start - count, start)) {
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

  /** The run's list, or the page of its crowd in which that sequence number belongs. */
  #listAround(id: string, sequence: number): LinkList {
    const list = this.listOf(id);
    return list === MANY ? this.#pageAround(id, sequence) : list;
  }

  #pageAround(id: string, sequence: number): LinkList {
    const page = pageAt(sequence);
    if (this.#last?.page !== page || this.#last.id !== id)
      this.#last = { id, page, list: this.#crowds.get(id, sortable(page)) ?? NO_LINKS };
    return this.#last.list;
  }

  #pageAfter(id: string, sequence: number): LinkList {
    if (this.listOf(id) !== MANY) return NO_LINKS;
    const [next] = this.#crowds.page(id, { after: sortable(pageAt(sequence)) }, 1);
    if (next === undefined) return NO_LINKS;
    this.#last = { id, page: Number.parseInt(next.key, 16), list: next.value };
    return this.#last.list;
  }

  #addToCrowd(id: string, dependent: Relative, number: number | null): void {
    const { sequence } = dependent;
    this.#putPage(id, sequence, withLink(this.#pageAround(id, sequence), dependent, number));
  }

  #putPage(id: string, sequence: number, list: LinkList): void {
    const page = pageAt(sequence);
    this.#last = { id, page, list };
    if (list.length > 0) this.#crowds.put(id, sortable(page), list);
    else this.#crowds.delete(id, sortable(page));
  }

  #put(id: string, list: ListedDependents): void {
    const owner = this.rows.owners.change(id);
    if (!owner.hasUnsavedDependents) this.rows.unsaved.rows++;
    owner.hasUnsavedDependents = true;
    owner.dependents = list;
  }

  #note(dependency: string, { id, sequence }: Relative, number: number): void {
    this.rows.pending.rows++;
    const noted = this.#noted;
    let at = noted.length - NOTE_FIELDS;
    if (at < 0 || noted.numbers[at] !== sequence || noted.numbers[at + 1] !== number) {
      at = noted.extend(NOTE_FIELDS);
      noted.numbers[at] = sequence;
      noted.numbers[at + 1] = number;
      noted.numbers[at + 2] = 0;
      this.#notedIds.push(id);
    }
    (noted.numbers[at + 2] as number)++;
    this.#notedIds.push(dependency);
  }
}

export function linksIn(list: LinkList): (Relative & { readonly number: number | null })[] {
  return Array.from({ length: list.length / LINK_FIELDS }, (_, index) => {
    const [id, sequence, number] = list.slice(index * LINK_FIELDS) as [string, number, number];
    return { id, sequence, number };
  });
}

export function withLink(list: LinkList, { id, sequence }: Relative, number: number | null): LinkList {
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
