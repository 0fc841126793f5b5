import type { Context, Serde } from '@restatedev/restate-sdk';
import { CONTENT_TYPE, decode, encode, PIECE_BYTES } from './protocol.js';

export function packed<Value>(): Serde<Value> {
  return { contentType: CONTENT_TYPE, serialize: encode, deserialize: decode<Value> };
}

/** Begins a value that takes several entries. */
interface Announcement {
  readonly pieceCount: number;
}

/** Takes bytes, since a value has to be encoded to learn its size. */
const ENCODED: Serde<unknown> = { ...packed(), serialize: (bytes) => bytes as Uint8Array };

/** `context.run` for a value of any size. If a replay finds only some of its pieces, `make` is called again. */
export async function journaled<Value extends object>(
  context: Context,
  name: string,
  make: () => Promise<Value>,
): Promise<Value> {
  for (;;) {
    let whole: Uint8Array | undefined;
    const begin = async (): Promise<Uint8Array> => {
      const bytes = encode(await make());
      if (bytes.length <= PIECE_BYTES) return bytes;
      whole = bytes;
      return encode({ pieceCount: Math.ceil(bytes.length / PIECE_BYTES) });
    };
    const first = (await context.run<unknown>(name, begin, { serde: ENCODED })) as Value | Announcement;
    if (!('pieceCount' in first)) return first;
    const pieces: Uint8Array[] = [];
    for (let index = 0; index < first.pieceCount; index++) {
      const cut = (): Uint8Array | undefined =>
        whole?.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
      const piece = await context.run('piece', cut, { serde: packed<Uint8Array | undefined>() });
      if (piece === undefined) break;
      pieces.push(piece);
    }
    if (pieces.length === first.pieceCount) return decode(Buffer.concat(pieces));
  }
}
