import { hash } from 'node:crypto';
import { type Answer, decode, encode, PIECE_BYTES } from './protocol.js';

/** Part of an answer that is too large for one message. The reader asks again for each of the others. */
export interface Piece {
  readonly bytes: Uint8Array;
  readonly count: number;
  /** Of the whole. It changes if the run does between two requests. */
  readonly digest: string;
}

export function pieceOf(answer: Answer, index: number): Answer | Piece {
  const whole = encode(answer);
  if (whole.length <= PIECE_BYTES) return answer;
  return {
    bytes: whole.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES),
    count: Math.ceil(whole.length / PIECE_BYTES),
    digest: hash('sha1', whole),
  };
}

export async function readWhole<Value>(
  read: (piece: number) => PromiseLike<Answer<Value> | Piece>,
): Promise<Answer<Value>> {
  let pieces: Piece[] = [];
  for (;;) {
    const next = await read(pieces.length);
    if (!('digest' in next)) return next;
    if (next.digest !== (pieces[0] ?? next).digest) pieces = [];
    else if (pieces.push(next) === next.count) return decode(Buffer.concat(pieces.map(({ bytes }) => bytes)));
  }
}
