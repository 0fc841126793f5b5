import { CHECKSUM_BYTES, sealed } from './codec.js';
import { Column, type PackedColumn } from './column.js';
import { Pieces } from './pieces.js';

export const NO_PIECE = -1;

/** A piece that stands for a deletion, or whose mark says it all. */
export const NO_BYTES: Uint8Array = new Uint8Array();

/** The values that have changed since the last snapshot. The journal takes them in order, and a snapshot joins them into rows. */
export class PieceLog {
  readonly #pieces = new Pieces();
  /** For each piece, the number of its owner's piece before it. */
  #earlier: number[] = [];
  /** For each piece that the next commit holds: whose it is, and a number that tells what it is, with its length. */
  #ids: string[] = [];
  readonly #pending = new Column();

  /** Gives the piece's number. */
  add(id: string, mark: number, piece: Uint8Array, earlier: number = NO_PIECE): number {
    const at = this.#pending.extend(2);
    this.#pending.numbers[at] = mark;
    this.#pending.numbers[at + 1] = piece.length;
    this.#ids.push(id);
    this.#earlier.push(earlier);
    return this.#pieces.add(piece);
  }

  /** For the journal: those that have been added since the last call. It is good until the log is cleared. */
  take(): unknown[] | undefined {
    const ids = this.#ids;
    if (ids.length === 0) return undefined;
    this.#ids = [];
    // msgpackr writes a short text character by character, and a long one at once.
    return [ids.join('\0'), this.#pending.take(), this.#pieces.from(this.#pieces.count - ids.length)];
  }

  /** A row with the list of an owner's pieces up to that one. */
  rowOf(key: string, last: number): Uint8Array {
    const chain: number[] = [];
    for (let piece = last; piece !== NO_PIECE; piece = this.#earlier[piece] as number) chain.push(piece);
    return sealed(key, this.#pieces.listOf(chain.reverse(), CHECKSUM_BYTES));
  }

  clear(): void {
    this.#pieces.clear();
    this.#pending.clear();
    this.#earlier = [];
    this.#ids = [];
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
