import { types } from 'node:util';
import { crc32 } from 'node:zlib';
import { BAD_CHECKSUM, badRow, CHECKSUM_BYTES, encodeRow, matchesChecksum } from './codec.js';
import { Column, type PackedColumn } from './column.js';
import { type Family, NOBODY } from './family.js';
import { sortable } from './keys.js';
import { readValue, writePiece } from './messagepack.js';
import { NO_BYTES } from './piece-log.js';
import { Pieces } from './pieces.js';
import type { Keeper, Rows } from './rows.js';

export const VALUES = 'value/';

const BUNDLE_VALUES = 64;
// With its column and LMDB's header, that fits four pages.
const BUNDLE_BYTES = 15_800;

/** Each value's length and checksum, and then the encoded values end to end. One that is deleted has no bytes. */
type Bundle = readonly [column: PackedColumn, bytes: Uint8Array];

/** A bundle that has changed. Its values are joined again only for a snapshot. */
interface Loose {
  readonly column: Int32Array;
  readonly pieces: Uint8Array[];
  sizeBytes: number;
  /** Of the row that its pieces are views of. */
  readonly rowBytes: number;
}

const NO_VALUES: Bundle = [new Int32Array(), NO_BYTES];

/** The store's count when the value's bundle was begun. */
export const bundleOf = (number: number): number => Math.floor(number / BUNDLE_VALUES);

const keyOf = (bundle: number): string => VALUES + sortable(bundle);
const checksumOf = (number: number, piece: Uint8Array): number => crc32(piece, number % 2 ** 32) | 0;

/**
 * Values that never change, by number. Each goes straight to its table with the next commit, and so is written once. Neighbours
 * share a row, a _bundle_, since LMDB leaves pages of such rows half empty. Each has its own checksum, so damage inside one spares the rest.
 */
export class LargeValues implements Keeper {
  /** Of the bundles that the next commit has to hold, or may if it is a snapshot. */
  pendingBytes = 0;
  #pending = new Map<string, Uint8Array | undefined>();
  #committing: ReadonlyMap<string, Uint8Array | undefined> | undefined;
  /** The bundle that is being filled. */
  readonly #open = { number: 0, bytes: 0, column: new Column(), pieces: new Pieces() };
  /** For the journal, from which the bundles that have changed follow. */
  readonly #deletions: number[] = [];
  readonly #changed: Family<Loose>;

  constructor(
    private readonly rows: Rows,
    private readonly head: { sequence: number },
  ) {
    this.#changed = rows.family({ name: 'value', prefixOf: () => VALUES, derive() {}, pack: joined });
    rows.journal('value', this);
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
    const [bundle, index] = [bundleOf(number), number % BUNDLE_VALUES];
    const change = this.#changed.changed(NOBODY, sortable(bundle));
    if (change) {
      const piece = (change.value as Loose | undefined)?.pieces[index];
      return piece?.length ? piece : undefined;
    }
    const [column, bytes] = bundleIn(this.#rowOf(bundle));
    const piece = bytes.subarray(startIn(column, index), startIn(column, index + 1));
    return piece.length > 0 && checksumOf(number, piece) === column[2 * index + 1] ? piece : undefined;
  }

  delete(number: number): void {
    this.#deletions.push(number);
    this.rows.pending.rows++;
    this.replace(number, NO_BYTES);
  }

  /** Only a snapshot saves this. */
  replace(number: number, piece: Uint8Array): void {
    const [bundle, index] = [bundleOf(number), number % BUNDLE_VALUES];
    const key = sortable(bundle);
    const change = this.#changed.changed(NOBODY, key);
    const loose =
      (change?.value as Loose | undefined) ?? loosened(bundle, change ? undefined : this.#rowOf(bundle));
    const counted = change?.isUnsaved ? heldBytes(loose) : 0;
    loose.sizeBytes += piece.length - (loose.pieces[index]?.length ?? 0);
    while (loose.pieces.length < index) loose.pieces.push(NO_BYTES);
    loose.pieces[index] = piece;
    loose.column[2 * index] = piece.length;
    loose.column[2 * index + 1] = piece.length && checksumOf(number, piece);
    this.rows.unsaved.bytes += heldBytes(loose) - counted;
    this.pendingBytes += Math.max(heldBytes(loose) - counted, 0);
    if (loose.sizeBytes > 0) this.#changed.put(NOBODY, key, loose);
    else this.#changed.delete(NOBODY, key);
  }

  /** The first rows of a commit. Its others may be added. */
  take(): Map<string, Uint8Array | undefined> {
    this.#close();
    const writes = this.#pending;
    this.#committing = writes;
    this.#pending = new Map();
    this.pendingBytes = 0;
    return writes;
  }

  committed(): void {
    this.#committing = undefined;
  }

  takeChanges(): unknown[] | undefined {
    return this.#deletions.length > 0 ? this.#deletions.splice(0) : undefined;
  }

  apply(deletions: readonly unknown[]): void {
    for (const number of deletions) this.replace(number as number, NO_BYTES);
    // No commit is waiting for these.
    this.pendingBytes = 0;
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
    return this.#pending.get(key) ?? this.#committing?.get(key) ?? this.rows.database.get(key);
  }
}

/** Of the values that a row still holds. */
export function countIn(row: Uint8Array): number {
  return bundleIn(row)[0].filter((length, place) => place % 2 === 0 && length > 0).length;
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

/** Without its damaged values, which no later deletion could find. */
function loosened(bundle: number, row: Uint8Array | undefined): Loose {
  const [stored, bytes] = bundleIn(row);
  const isSound = row !== undefined && matchesChecksum(keyOf(bundle), row);
  const column = new Int32Array(2 * BUNDLE_VALUES);
  const loose: Loose = { column, pieces: [], sizeBytes: 0, rowBytes: row?.length ?? 0 };
  for (let index = 0, start = 0; index < Math.min(stored.length / 2, BUNDLE_VALUES); index++) {
    const [length = 0, checksum = 0] = [stored[2 * index], stored[2 * index + 1]];
    const piece = bytes.subarray(start, start + length);
    const isKept = isSound || checksumOf(bundle * BUNDLE_VALUES + index, piece) === checksum;
    start += length;
    loose.pieces.push(isKept ? piece : NO_BYTES);
    if (!isKept) continue;
    loose.column[2 * index] = piece.length;
    loose.column[2 * index + 1] = checksum;
    loose.sizeBytes += piece.length;
  }
  return loose;
}

/** One value that stays keeps the whole row in memory. */
function heldBytes({ sizeBytes, rowBytes }: Loose): number {
  return sizeBytes && Math.max(sizeBytes, rowBytes);
}

function joined({ column, pieces }: Loose): Bundle {
  return [column.subarray(0, 2 * pieces.length), Buffer.concat(pieces)];
}

function startIn(column: PackedColumn, index: number): number {
  let start = 0;
  for (let place = 0; place < 2 * index; place += 2) start += column[place] ?? 0;
  return start;
}
