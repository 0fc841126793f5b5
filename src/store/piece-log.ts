import { CHECKSUM_BYTES, sealed } from './codec.js';
import { Column, type PackedColumn } from './column.js';
import { writeValue } from './messagepack.js';

const FIRST_CAPACITY = 2 ** 14;

export const NO_PIECE = -1;

/** A piece that stands for a deletion. */
export const NO_BYTES: Uint8Array = new Uint8Array();

const heads: Uint8Array[] = [];

/** What comes before the members of a list. A zero takes one byte. */
function headOfList(length: number): Uint8Array {
  heads[length] ??= Uint8Array.from(writeValue(new Array(length).fill(0), 0).subarray(0, -length));
  return heads[length];
}

/**
 * The values that have changed since the last snapshot, encoded and end to end. The journal takes them in that order, and a
 * snapshot joins them into rows. So nothing is encoded twice, and the collector has nothing to look at.
 */
export class PieceLog {
  #bytes = Buffer.allocUnsafeSlow(0);
  #length = 0;
  #takenLength = 0;
  /** For each piece: where it ends, and the number of its owner's piece before it. */
  #ends: number[] = [];
  #earlier: number[] = [];
  /** For each piece that the next commit holds: whose it is, and a number that tells what it is, with its length. */
  #ids: string[] = [];
  readonly #pending = new Column();

  /** Gives the piece's number. */
  add(id: string, mark: number, piece: Uint8Array, earlier: number = NO_PIECE): number {
    const end = this.#length + piece.length;
    if (end > this.#bytes.length)
      this.#bytes = Buffer.concat([this.#bytes.subarray(0, this.#length)], Math.max(FIRST_CAPACITY, 2 * end));
    if (piece.length > 0) this.#bytes.set(piece, this.#length);
    this.#length = end;
    this.#ids.push(id);
    const at = this.#pending.extend(2);
    this.#pending.numbers[at] = mark;
    this.#pending.numbers[at + 1] = piece.length;
    this.#ends.push(end);
    return this.#earlier.push(earlier) - 1;
  }

  /** For the journal: those that have been added since the last call. It is good until the log is cleared. */
  take(): unknown[] | undefined {
    if (this.#ids.length === 0) return undefined;
    // msgpackr writes a short text character by character, and a long one at once.
    const changes = [
      this.#ids.join('\0'),
      this.#pending.take(),
      this.#bytes.subarray(this.#takenLength, this.#length),
    ];
    this.#ids = [];
    this.#takenLength = this.#length;
    return changes;
  }

  /** A row with the list of an owner's pieces up to that one. */
  rowOf(key: string, last: number): Uint8Array {
    let count = 0;
    let length = 0;
    for (let piece = last; piece !== NO_PIECE; piece = this.#earlier[piece] as number) {
      count++;
      length += (this.#ends[piece] as number) - this.#startOf(piece);
    }
    const head = headOfList(count);
    const row = Buffer.allocUnsafe(CHECKSUM_BYTES + head.length + length);
    row.set(head, CHECKSUM_BYTES);
    for (let piece = last, at = row.length; piece !== NO_PIECE; piece = this.#earlier[piece] as number) {
      at -= (this.#ends[piece] as number) - this.#startOf(piece);
      this.#bytes.copy(row, at, this.#startOf(piece), this.#ends[piece]);
    }
    return sealed(key, row);
  }

  clear(): void {
    if (this.#bytes.length > Math.max(FIRST_CAPACITY, 8 * this.#length))
      this.#bytes = Buffer.allocUnsafeSlow(0);
    this.#length = this.#takenLength = 0;
    this.#ends = [];
    this.#earlier = [];
    this.#ids = [];
    this.#pending.clear();
  }

  #startOf(piece: number): number {
    return piece === 0 ? 0 : (this.#ends[piece - 1] as number);
  }
}

/** For what `take` gave. */
export function* piecesIn(
  changes: readonly unknown[],
): Generator<[id: string, mark: number, piece: Uint8Array], void> {
  const [ids, numbers, bytes] = changes as [string, PackedColumn, Uint8Array];
  let start = 0;
  for (const [index, id] of ids.split('\0').entries()) {
    const end = start + (numbers[2 * index + 1] as number);
    yield [id, numbers[2 * index] as number, bytes.subarray(start, end)];
    start = end;
  }
}
