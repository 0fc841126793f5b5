import { writeValue } from './messagepack.js';

const FIRST_CAPACITY = 2 ** 14;
const KEPT_HEADS = 256;

const heads: Uint8Array[] = [];

/** What comes before the members of a list. A zero takes one byte. */
function headOfList(length: number): Uint8Array {
  const head =
    heads[length] ?? Uint8Array.from(writeValue(new Array(length).fill(0), 0).subarray(0, -length));
  if (length < KEPT_HEADS) heads[length] = head;
  return head;
}

/** Encoded values end to end, by number. Nothing is encoded twice, and the collector has nothing to look at. */
export class Pieces {
  #bytes = Buffer.allocUnsafeSlow(0);
  #length = 0;
  #ends: number[] = [];

  get count(): number {
    return this.#ends.length;
  }

  /** Gives its number. */
  add(piece: Uint8Array): number {
    const end = this.#length + piece.length;
    if (end > this.#bytes.length)
      this.#bytes = Buffer.concat([this.#bytes.subarray(0, this.#length)], Math.max(FIRST_CAPACITY, 2 * end));
    if (piece.length > 0) this.#bytes.set(piece, this.#length);
    this.#length = end;
    return this.#ends.push(end) - 1;
  }

  /** That one and all after it. It is good until they are cleared. */
  from(first: number): Buffer {
    return this.#bytes.subarray(this.#startOf(first), this.#length);
  }

  /** The encoded list of one or more, after so many bytes that are left for the caller. */
  listOf(pieces: readonly number[], reservedBytes: number): Buffer {
    const head = headOfList(pieces.length);
    let end = reservedBytes + head.length;
    for (const piece of pieces) end += (this.#ends[piece] as number) - this.#startOf(piece);
    const list = Buffer.allocUnsafe(end);
    list.set(head, reservedBytes);
    end = reservedBytes + head.length;
    for (const piece of pieces) end += this.#bytes.copy(list, end, this.#startOf(piece), this.#ends[piece]);
    return list;
  }

  clear(): void {
    if (this.#bytes.length > Math.max(FIRST_CAPACITY, 8 * this.#length))
      this.#bytes = Buffer.allocUnsafeSlow(0);
    this.#length = 0;
    this.#ends = [];
  }

  #startOf(piece: number): number {
    return piece === 0 ? 0 : (this.#ends[piece - 1] as number);
  }
}
