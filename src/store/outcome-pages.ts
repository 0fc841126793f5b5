import { decodeRow, encodeRow, soundValue } from './codec.js';
import { DELETED, OutcomeList, outcomesIn, type StoredOutcome } from './outcome-list.js';
import type { Owner } from './owners.js';
import { NO_PIECE } from './piece-log.js';
import type { Keeper, Rows } from './rows.js';

export const PAGE_PLACES = 16;

export const pageOf = (place: number): number => Math.floor(place / PAGE_PLACES);

export const outcomePageKey = (id: string, place: number): string => `part/${id}\0calls/${pageOf(place)}`;

// Of its numbers, and its run's id.
const OUTCOME_BYTES = 72;
// Besides its page, a snapshot spends this much of a row's time on each.
const OUTCOME_ROWS = 1 / 16;

/** Runs' outcomes by place. Each is a change of its own in the journal, and neighbours share a row on disk. */
export class OutcomePages implements Keeper {
  /** Those that no snapshot has, and for each the index of its run's one before it. */
  readonly #unsaved = new OutcomeList();
  #earlier: number[] = [];
  /** Whose the last few are, which the next commit holds. */
  #pendingIds: string[] = [];
  /** From a place to its last index, for the runs whose outcomes have been asked for. */
  readonly #indexes = new Map<Owner, Map<number, number>>();
  /** The pages that a snapshot is writing. */
  readonly #saving = new Map<string, Uint8Array | undefined>();
  /** They are mostly read in order. */
  #last:
    | { readonly id: string; readonly number: number; readonly page: readonly (StoredOutcome | undefined)[] }
    | undefined;

  constructor(private readonly rows: Rows) {
    rows.journal('calls', this);
  }

  get(id: string, place: number): StoredOutcome | undefined {
    const owner = this.rows.owners.get(id);
    const index = owner && this.#indexOf(owner)?.get(place);
    if (index !== undefined) return this.#unsaved.isDeleted(index) ? undefined : this.#unsaved.at(index);
    if (owner?.isNew) return undefined;
    if (this.#last?.number !== pageOf(place) || this.#last.id !== id) {
      const key = outcomePageKey(id, place);
      const row = this.#saving.has(key) ? this.#saving.get(key) : this.rows.database.get(key);
      const page = new Array<StoredOutcome | undefined>(PAGE_PLACES).fill(undefined);
      for (const outcome of row ? outcomesIn(decodeRow(key, row)) : [])
        page[outcome.place % PAGE_PLACES] = outcome;
      this.#last = { id, number: pageOf(place), page };
    }
    return this.#last.page[place % PAGE_PLACES];
  }

  set(id: string, outcome: StoredOutcome): void {
    const { owners, pending, unsaved } = this.rows;
    const owner = owners.change(id);
    const sizeBytes = OUTCOME_BYTES + this.#unsaved.add(outcome);
    const beginsPage = owner.lastOutcome === NO_PIECE || outcome.place % PAGE_PLACES === 0;
    owner.lastOutcome = this.#earlier.push(owner.lastOutcome) - 1;
    const last = this.#unsaved.lastPlaceAt(owner.lastOutcome);
    const byPlace = this.#indexes.size > 0 ? this.#indexes.get(owner) : undefined;
    for (let { place } = outcome; byPlace && place <= last; place++) byPlace.set(place, owner.lastOutcome);
    this.#pendingIds.push(id);
    pending.rows++;
    unsaved.rows += Number(beginsPage) + OUTCOME_ROWS * (1 + last - outcome.place);
    pending.bytes += sizeBytes;
    unsaved.bytes += sizeBytes;
  }

  /** Both places are in one page. */
  delete(id: string, first: number, last: number): void {
    this.set(id, {
      place: first,
      name: '',
      occurrence: last - first,
      startedAt: 0,
      endedAt: 0,
      after: 0,
      from: 0,
      sizeBytes: 0,
      particulars: DELETED,
    });
  }

  takeChanges(): unknown[] | undefined {
    const ids = this.#pendingIds;
    if (ids.length === 0) return undefined;
    const first = this.#unsaved.length - ids.length;
    this.#pendingIds = [];
    return [ids.join('\0'), this.#unsaved.pack(ids.map((_, count) => first + count))];
  }

  apply([joinedIds, packed]: readonly unknown[]): void {
    const ids = (joinedIds as string).split('\0');
    for (const [index, outcome] of outcomesIn(packed).entries()) this.set(ids[index] as string, outcome);
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    if (owner.lastOutcome === NO_PIECE) return;
    const pages = new Map<number, number[]>();
    this.#eachChangeOf(owner, (place, index) => {
      let page = pages.get(pageOf(place));
      if (page === undefined) {
        page = new Array<number>(PAGE_PLACES).fill(NO_PIECE);
        pages.set(pageOf(place), page);
      }
      if (page[place % PAGE_PLACES] === NO_PIECE) page[place % PAGE_PLACES] = index;
    });
    owner.lastOutcome = NO_PIECE;
    for (const [number, page] of pages) {
      const key = outcomePageKey(owner.name, number * PAGE_PLACES);
      const row = this.#rowOf(
        key,
        page,
        !owner.isNew && page.includes(NO_PIECE) ? this.rows.database.get(key) : undefined,
      );
      writes.set(key, row);
      this.#saving.set(key, row);
    }
  }

  snapshotTaken(): void {
    this.#unsaved.clear();
    this.#earlier = [];
    this.#indexes.clear();
    this.#last = undefined;
  }

  snapshotEnded(): void {
    this.#saving.clear();
  }

  #indexOf(owner: Owner): ReadonlyMap<number, number> | undefined {
    if (owner.lastOutcome === NO_PIECE) return undefined;
    const byPlace = this.#indexes.get(owner) ?? new Map<number, number>();
    if (byPlace.size > 0) return byPlace;
    this.#eachChangeOf(owner, (place, index) => void (byPlace.has(place) || byPlace.set(place, index)));
    this.#indexes.set(owner, byPlace);
    return byPlace;
  }

  /** Newest first. */
  #eachChangeOf(owner: Owner, visit: (place: number, index: number) => void): void {
    const list = this.#unsaved;
    for (let index = owner.lastOutcome; index !== NO_PIECE; index = this.#earlier[index] as number)
      for (let place = list.placeAt(index); place <= list.lastPlaceAt(index); place++) visit(place, index);
  }

  /** `page` has the indexes of what has changed, by place. The outcomes that stay join the list, which is about to be cleared. */
  #rowOf(key: string, page: number[], earlier: Uint8Array | undefined): Uint8Array | undefined {
    const list = this.#unsaved;
    const packed = earlier && soundValue(key, earlier);
    // A bad row stays until all of it has changed, since a new one would hide what it has lost.
    if (earlier && packed === undefined) return earlier;
    for (const outcome of earlier ? outcomesIn(packed) : []) {
      if (page[outcome.place % PAGE_PLACES] !== NO_PIECE) continue;
      page[outcome.place % PAGE_PLACES] = list.length;
      list.add(outcome);
    }
    const kept = page.filter((index) => index !== NO_PIECE && !list.isDeleted(index));
    return kept.length > 0 ? encodeRow(key, list.pack(kept)) : undefined;
  }
}
