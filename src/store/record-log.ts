import { CHECKSUM_BYTES, sealed } from './codec.js';

const FIRST_CAPACITY = 2 ** 14;
const LIST_OF_NONE = 0x90;

export const NO_PIECE = -1;

/**
 * Records and their changes since the last snapshot, encoded and end to end. The journal takes them in that order, and a
 * snapshot takes each run's pieces for its row. So nothing is encoded twice, and the collector has nothing to look at.
 */
export class RecordLog {
  #bytes = Buffer.allocUnsafeSlow(0);
  #length = 0;
  #takenLength = 0;
  /** For each piece: where it ends, and the number of the piece that it is a change to. */
  #ends: number[] = [];
  #earlier: number[] = [];

  /** Gives the piece's number. */
  add(piece: Uint8Array, earlier: number): number {
    const end = this.#length + piece.length;
    if (end > this.#bytes.length)
      this.#bytes = Buffer.concat([this.#bytes.subarray(0, this.#length)], Math.max(FIRST_CAPACITY, 2 * end));
    this.#bytes.set(piece, this.#length);
    this.#length = end;
    this.#ends.push(end);
    return this.#earlier.push(earlier) - 1;
  }

  /** Those that have been added since the last call. The bytes are good until it is cleared. */
  take(): Uint8Array {
    const bytes = this.#bytes.subarray(this.#takenLength, this.#length);
    this.#takenLength = this.#length;
    return bytes;
  }

  /** The row that ends with that piece: a list of up to 15, or the only one. */
  rowOf(key: string, last: number): Uint8Array {
    let count = 0;
    let length = CHECKSUM_BYTES;
    for (let piece = last; piece !== NO_PIECE; piece = this.#earlier[piece] as number, count++)
      length += (this.#ends[piece] as number) - this.#startOf(piece);
    const row = Buffer.allocUnsafe(count > 1 ? length + 1 : length);
    row[CHECKSUM_BYTES] = LIST_OF_NONE + count;
    for (let piece = last, end = row.length; piece !== NO_PIECE; piece = this.#earlier[piece] as number) {
      const start = this.#startOf(piece);
      end -= (this.#ends[piece] as number) - start;
      this.#bytes.copy(row, end, start, this.#ends[piece]);
    }
    return sealed(key, row);
  }

  clear(): void {
    if (this.#bytes.length > Math.max(FIRST_CAPACITY, 8 * this.#length))
      this.#bytes = Buffer.allocUnsafeSlow(0);
    this.#length = this.#takenLength = 0;
    this.#ends = [];
    this.#earlier = [];
  }

  #startOf(piece: number): number {
    return piece === 0 ? 0 : (this.#ends[piece - 1] as number);
  }
}
