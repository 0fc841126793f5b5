import { crc32 } from 'node:zlib';
import { addExtension, Packr, RESERVE_START_SPACE } from 'msgpackr';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { Encoded } from '../state/encoded.js';
import { ownerOf } from './bad-rows.js';

const CHECKSUM_BYTES = 4;
const ENCODED_TYPE = 0x57;

addExtension({
  Class: Encoded,
  type: ENCODED_TYPE,
  write: ({ codec, value }: Encoded) => [codec, value],
  read: ([codec, value]: [string, unknown]) => new Encoded(codec, value),
});

// No shared structures: each row must be readable alone, whichever other writes were lost.
const packr = new Packr({ moreTypes: true, useBigIntExtension: true, useToJSON: false });

/** For a row that is written again and again. */
export interface PreparedKey {
  readonly key: string;
  readonly checksum: number;
}

export function prepareKey(key: string): PreparedKey {
  return { key, checksum: crc32(key) };
}

/** A row is a CRC-32 of its key and body, then the body in MessagePack. */
export function encodeRow(key: string, value: unknown, keyChecksum: number = crc32(key)): Uint8Array {
  const row = packr.pack(value, RESERVE_START_SPACE | CHECKSUM_BYTES);
  row.writeUInt32LE(crc32(row.subarray(CHECKSUM_BYTES), keyChecksum));
  return row;
}

export function decodeRow(key: string, row: Uint8Array, owner?: string): unknown {
  return packr.unpack(checkedBody(key, row, owner));
}

export function checkedBody(key: string, row: Uint8Array, owner?: string): Buffer {
  const bytes = Buffer.isBuffer(row) ? row : Buffer.from(row.buffer, row.byteOffset, row.byteLength);
  const body = bytes.subarray(CHECKSUM_BYTES);
  if (body.length > 0 && bytes.readUInt32LE() === crc32(body, crc32(key))) return body;
  throw badRow(key, 'does not match its checksum', owner);
}

/** It has an `id` if the row belongs to one run, so that no other need suffer. */
export function badRow(key: string, problem: string, id: string | undefined = ownerOf(key)): WaitstateError {
  const reason = `row ${quote(key)} ${problem}`;
  if (id === undefined) return corrupt(reason);
  const advice = 'Restore the store from a backup, or copy its sound runs out with `waitstate salvage`.';
  return new WaitstateError('store_corrupt', `Run ${quote(id)} is damaged: ${reason}. ${advice}`, { id });
}

export function corrupt(reason: string): WaitstateError {
  return new WaitstateError(
    'store_corrupt',
    `The store is damaged: ${reason}. Restore it from a backup, or copy its sound runs out with "waitstate salvage".`,
  );
}
