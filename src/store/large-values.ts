import { types } from 'node:util';
import { crc32 } from 'node:zlib';
import { ROOM, type Work } from '../rules/work.js';
import { BAD_CHECKSUM, badRow, CHECKSUM_BYTES, encodeRow } from './codec.js';
import { Column, type PackedColumn } from './column.js';
import { sortable } from './keys.js';
import { readValue, writePiece } from './messagepack.js';
import { NO_BYTES } from './piece-log.js';
import { Pieces } from './pieces.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

export const VALUES = 'value/';

// One for each bit of a mask.
const BUNDLE_VALUES = 32;
// With its column and LMDB's header, that fits four pages.
const BUNDLE_BYTES = 15_800;

/** Each value's length and checksum, and then the encoded values end to end. One that is deleted has no bytes. */
type Bundle = readonly [column: PackedColumn, bytes: Uint8Array];

const NO_VALUES: Bundle = [new Int32Array(), NO_BYTES];

/** The store's count when the value's bundle was begun. */
export const bundleOf = (number: number): number => Math.floor(number / BUNDLE_VALUES);

const bitOf = (number: number): number => 1 << (number % BUNDLE_VALUES);
const keyOf = (bundle: number): string => VALUES + sortable(bundle);
const checksumOf = (number: number, piece: Uint8Array): number => crc32(piece, number % 2 ** 32) | 0;

/**
 * Values that never change, by number. Each goes straight to its table with the next commit, and so is written once. Neighbours
 * share a row, a _bundle_, since LMDB leaves pages of such rows half empty. Each has its own checksum, so damage inside one spares the rest.
 */
export class LargeValues {
  /** Of the bundles that the next commit has to hold. */
  pendingBytes = 0;
  /** The next commit has to be a snapshot, since the last one may need values that a bundle has lost. */
  hasRewritten = false;
  #pending = new Map<string, Uint8Array | undefined>();
  #committing: ReadonlyMap<string, Uint8Array | undefined> | undefined;
  /** The bundle that is being filled. */
  readonly #open = { number: 0, bytes: 0, column: new Column(), pieces: new Pieces() };
  /** By bundle, a mask of the values that it has yet to lose. Runs that share one seldom go at the same time. */
  readonly #deleted: Table<number>;
  /** The same since the last commit began, which spares each deletion a key. */
  readonly #justDeleted = new Map<number, number>();

  constructor(
    private readonly rows: Rows,
    private readonly head: { sequence: number },
  ) {
    this.#deleted = new Table(rows, 'deleted', { isFleeting: true });
  }

  add(value: readonly unknown[]): number {
    const open = this.#open;
    let piece: Uint8Array = writePiece(value);
    if (
      open.pieces.count > 0 &&
      (open.pieces.count === BUNDLE_VALUES || open.bytes + piece.length > BUNDLE_BYTES)
    ) {
      // Encoding the bundle would overwrite it.
      piece = Buffer.from(piece);
      this.#close();
    }
    if (open.pieces.count === 0) open.number = ++this.head.sequence;
    const number = open.number * BUNDLE_VALUES + open.pieces.add(piece);
    const at = open.column.extend(2);
    open.column.numbers[at] = piece.length;
    open.column.numbers[at + 1] = checksumOf(number, piece);
    open.bytes += piece.length;
    this.pendingBytes += piece.length;
    return number;
  }

  /** `owner` is the run whose damage a bad value is. */
  require(number: number, owner: string): readonly unknown[] {
    const piece = this.encoded(number);
    if (piece) return readValue(piece, 0) as unknown[];
    const bundle = bundleOf(number);
    throw badRow(keyOf(bundle), this.#rowOf(bundle) ? BAD_CHECKSUM : 'is missing', owner);
  }

  /** Undefined if it is missing or damaged. */
  encoded(number: number): Uint8Array | undefined {
    const index = number % BUNDLE_VALUES;
    const [column, bytes] = bundleIn(this.#rowOf(bundleOf(number)));
    const piece = bytes.subarray(startIn(column, index), startIn(column, index + 1));
    return piece.length > 0 && checksumOf(number, piece) === column[2 * index + 1] ? piece : undefined;
  }

  has(number: number): boolean {
    return (this.#maskOf(bundleOf(number)) & bitOf(number)) === 0 && this.encoded(number) !== undefined;
  }

  /** Of the values in the row with that key. */
  countIn(key: string): number {
    const bundle = Number.parseInt(key.slice(VALUES.length), 16);
    return this.#piecesOf(bundle, this.#maskOf(bundle)).filter(({ length }) => length > 0).length;
  }

  /** Its bytes stay until `compact`. */
  delete(number: number): void {
    this.#justDeleted.set(bundleOf(number), (this.#justDeleted.get(bundleOf(number)) ?? 0) | bitOf(number));
  }

  /** Writes bundles again without their deleted values. */
  *compact(): Work {
    this.#saveDeletions();
    for (const key of this.#deleted.keys()) {
      const bundle = Number.parseInt(key, 16);
      const mask = this.#maskOf(bundle);
      if (mask !== 0) this.#rewrite(bundle, this.#piecesOf(bundle, mask));
      this.#deleted.delete(key);
      this.#justDeleted.delete(bundle);
      yield this.pendingBytes > 0 ? ROOM : undefined;
    }
  }

  /** For a copy of a store, in which each value keeps its number. */
  restore(number: number, piece: Uint8Array): void {
    const pieces = this.#piecesOf(bundleOf(number), 0);
    while (pieces.length < number % BUNDLE_VALUES) pieces.push(NO_BYTES);
    pieces[number % BUNDLE_VALUES] = piece;
    this.#rewrite(bundleOf(number), pieces);
  }

  /** The first rows of a commit. Its others may be added. */
  take(): Map<string, Uint8Array | undefined> {
    this.#close();
    this.#saveDeletions();
    const writes = this.#pending;
    this.#committing = writes;
    this.#pending = new Map();
    this.pendingBytes = 0;
    this.hasRewritten = false;
    return writes;
  }

  committed(): void {
    this.#committing = undefined;
  }

  #saveDeletions(): void {
    if (this.#justDeleted.size === 0) return;
    for (const [bundle, bits] of this.#justDeleted) {
      const key = sortable(bundle);
      const mask = this.#deleted.getIfSound(key, 0);
      if (mask === 0) this.#deleted.add(key, bits);
      else this.#deleted.put(key, (mask ?? 0) | bits);
    }
    this.#justDeleted.clear();
  }

  #maskOf(bundle: number): number {
    return (this.#deleted.getIfSound(sortable(bundle)) ?? 0) | (this.#justDeleted.get(bundle) ?? 0);
  }

  /** Those in the mask have no bytes. Nor have damaged ones, which no later deletion could find. */
  #piecesOf(bundle: number, mask: number): Uint8Array[] {
    const row = this.#rowOf(bundle);
    const [column, bytes] = bundleIn(row);
    const pieces: Uint8Array[] = [];
    for (let index = 0, start = 0; index < Math.min(column.length / 2, BUNDLE_VALUES); index++) {
      const end = start + (column[2 * index] ?? 0);
      const piece = mask & bitOf(index) ? NO_BYTES : bytes.subarray(start, end);
      const isSound =
        piece.length > 0 && checksumOf(bundle * BUNDLE_VALUES + index, piece) === column[2 * index + 1];
      pieces.push(isSound ? piece : NO_BYTES);
      start = end;
    }
    return pieces;
  }

  #rewrite(bundle: number, pieces: readonly Uint8Array[]): void {
    const key = keyOf(bundle);
    const first = bundle * BUNDLE_VALUES;
    const entryOf = (piece: Uint8Array, index: number): number[] => [
      piece.length,
      checksumOf(first + index, piece),
    ];
    const row = pieces.some(({ length }) => length > 0)
      ? encodeRow(key, [Int32Array.from(pieces.flatMap(entryOf)), Buffer.concat(pieces)])
      : undefined;
    this.pendingBytes += (row?.length ?? 0) - (this.#pending.get(key)?.length ?? 0);
    this.#pending.set(key, row);
    this.hasRewritten = true;
  }

  #close(): void {
    const { number, column, pieces } = this.#open;
    if (pieces.count === 0) return;
    const key = keyOf(number);
    this.#pending.set(key, encodeRow(key, [column.take(), pieces.from(0)]));
    pieces.clear();
    this.#open.bytes = 0;
  }

  #rowOf(bundle: number): Uint8Array | undefined {
    if (bundle === this.#open.number) this.#close();
    const key = keyOf(bundle);
    if (this.#pending.has(key)) return this.#pending.get(key);
    return this.#committing?.has(key) ? this.#committing.get(key) : this.rows.database.get(key);
  }
}

/** Whatever the row's own checksum says. */
function bundleIn(row: Uint8Array | undefined): Bundle {
  if (row === undefined) return NO_VALUES;
  try {
    const [column, bytes] = readValue(row, CHECKSUM_BYTES) as unknown[];
    return types.isInt32Array(column) && types.isUint8Array(bytes) ? [column, bytes] : NO_VALUES;
  } catch {
    return NO_VALUES;
  }
}

function startIn(column: PackedColumn, index: number): number {
  let start = 0;
  for (let place = 0; place < 2 * index; place += 2) start += column[place] ?? 0;
  return start;
}
