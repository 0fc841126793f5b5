import { type Layer, mergeLayers } from './layers.js';
import { sizeOf } from './measure.js';
import type { State } from './state.js';

const SMALL_BYTES = 1024;
const MOST_PIECES = 64;

/** Cuts values into layers, in order. A large key gets one of its own, so that it is not rewritten with others. */
export function splitValues(values: State): Layer[] {
  const keys = Object.keys(values).map((key): Layer => {
    const one = { [key]: values[key] };
    return { values: one, sizeBytes: sizeOf(one) };
  });
  return groupLayers(keys).map(mergeLayers);
}

/** Puts neighbours together while they are small. Among many, small is a share of the whole. */
export function groupLayers<Piece extends Pick<Layer, 'sizeBytes'>>(pieces: readonly Piece[]): Piece[][] {
  const totalBytes = pieces.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const limitBytes = Math.max(SMALL_BYTES, pieces.length > MOST_PIECES ? totalBytes / MOST_PIECES : 0);
  const groups: Piece[][] = [];
  let groupBytes = Infinity;
  for (const piece of pieces) {
    groupBytes += piece.sizeBytes;
    if (groupBytes > limitBytes) {
      groups.push([]);
      groupBytes = piece.sizeBytes;
    }
    groups.at(-1)?.push(piece);
  }
  return groups;
}
