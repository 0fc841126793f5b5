import { decodeRow, encodeRow, soundValue } from './codec.js';
import { readValue, writePiece } from './messagepack.js';
import type { Owner } from './owners.js';
import { NO_BYTES, NO_PIECE, PieceLog, piecesIn } from './piece-log.js';
import type { Keeper, Rows } from './rows.js';

export const PAGE_PLACES = 16;

export const pageOf = (place: number): number => Math.floor(place / PAGE_PLACES);

export const outcomePageKey = (id: string, place: number): string => `part/${id}\0calls/${pageOf(place)}`;

/** A run's values by place. Each is a change of its own in the journal, and neighbours share a row on disk. */
export class OutcomePages<Value extends readonly unknown[]> implements Keeper {
  readonly #log = new PieceLog();
  /** By the numbers of the pieces. An empty piece is a deletion. */
  #places: number[] = [];
  /** From a place to its last piece, for the runs whose outcomes have been asked for. */
  readonly #indexes = new Map<Owner, Map<number, number>>();
  /** The pages that a snapshot is writing. */
  readonly #saving = new Map<string, Uint8Array | undefined>();
  /** They are mostly read in order. */
  #last: { readonly key: string; readonly page: readonly Value[] | undefined } | undefined;

  constructor(private readonly rows: Rows) {
    rows.journal('calls', this);
  }

  get(id: string, place: number): Value | undefined {
    const owner = this.rows.owners.get(id);
    const piece = owner && this.#indexOf(owner)?.get(place);
    if (piece !== undefined) return this.#valueOf(piece);
    if (owner?.isNew) return undefined;
    const key = outcomePageKey(id, place);
    if (this.#last?.key !== key) {
      const row = this.#saving.has(key) ? this.#saving.get(key) : this.rows.database.get(key);
      this.#last = { key, page: row && (decodeRow(key, row) as Value[]) };
    }
    return this.#last.page?.[place % PAGE_PLACES];
  }

  /** Undefined deletes it. */
  set(id: string, place: number, value: Value | undefined): void {
    this.#keep(id, place, value === undefined ? NO_BYTES : writePiece(value));
  }

  takeChanges(): unknown[] | undefined {
    return this.#log.take();
  }

  apply(changes: readonly unknown[]): void {
    for (const [id, place, piece] of piecesIn(changes)) this.#keep(id, place, piece);
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    if (owner.lastOutcome === NO_PIECE) return;
    const pages = new Map<number, (number | undefined)[]>();
    for (const piece of this.#log.chainOf(owner.lastOutcome)) {
      const place = this.#places[piece] as number;
      const pieces = pages.get(pageOf(place)) ?? new Array(PAGE_PLACES).fill(undefined);
      pieces[place % PAGE_PLACES] = piece;
      pages.set(pageOf(place), pieces);
    }
    owner.lastOutcome = NO_PIECE;
    for (const [number, pieces] of pages) {
      const key = outcomePageKey(owner.name, number * PAGE_PLACES);
      const stored = pieces.includes(undefined) ? this.rows.database.get(key) : undefined;
      const row = stored ? this.#changed(key, stored, pieces) : this.#joined(key, pieces);
      writes.set(key, row);
      this.#saving.set(key, row);
    }
  }

  snapshotTaken(): void {
    this.#log.clear();
    this.#places = [];
    this.#indexes.clear();
    this.#last = undefined;
  }

  snapshotEnded(): void {
    this.#saving.clear();
  }

  #keep(id: string, place: number, piece: Uint8Array): void {
    const owner = this.rows.owners.change(id);
    owner.lastOutcome = this.#log.add(id, place, piece, owner.lastOutcome);
    this.#places.push(place);
    if (this.#indexes.size > 0) this.#indexes.get(owner)?.set(place, owner.lastOutcome);
    for (const amount of [this.rows.pending, this.rows.unsaved]) {
      amount.rows++;
      amount.bytes += piece.length;
    }
  }

  #indexOf(owner: Owner): ReadonlyMap<number, number> | undefined {
    if (owner.lastOutcome === NO_PIECE) return undefined;
    const index = this.#indexes.get(owner) ?? new Map<number, number>();
    if (index.size > 0) return index;
    for (const piece of this.#log.chainOf(owner.lastOutcome)) index.set(this.#places[piece] as number, piece);
    this.#indexes.set(owner, index);
    return index;
  }

  #valueOf(piece: number): Value | undefined {
    // A copy, since a buffer in the value would be a view of the log.
    return this.#log.isEmpty(piece)
      ? undefined
      : (readValue(Buffer.from(this.#log.bytesOf(piece)), 0) as Value);
  }

  #joined(key: string, pieces: readonly (number | undefined)[]): Uint8Array | undefined {
    const kept = pieces.map((piece) => (piece === undefined || this.#log.isEmpty(piece) ? NO_PIECE : piece));
    while (kept.at(-1) === NO_PIECE) kept.pop();
    return kept.length > 0 ? this.#log.rowOf(key, kept) : undefined;
  }

  #changed(key: string, row: Uint8Array, pieces: readonly (number | undefined)[]): Uint8Array | undefined {
    const page = soundValue(key, row) as unknown[] | undefined;
    // A bad row stays until all of it has changed, since a new one would hide what it has lost.
    if (page === undefined) return row;
    for (const [index, piece] of pieces.entries())
      if (piece !== undefined) page[index] = this.#valueOf(piece);
    while (page.length > 0 && page.at(-1) === undefined) page.pop();
    return page.length > 0 ? encodeRow(key, page) : undefined;
  }
}
