import { crc32 } from 'node:zlib';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { ownerOf } from './bad-rows.js';
import { readValue, writeValue } from './messagepack.js';

export const CHECKSUM_BYTES = 4;
export const BAD_CHECKSUM = 'does not match its checksum';
const UNDECODABLE = 'cannot be decoded';

/** A row is a CRC-32 of its key and body, then the body in MessagePack. */
export function encodeRow(key: string, value: unknown): Uint8Array {
  return sealed(key, writeValue(value, CHECKSUM_BYTES));
}

/** For a body that follows the room for its checksum. */
export function sealed(key: string, row: Buffer): Uint8Array {
  row.writeUInt32LE(crc32(row.subarray(CHECKSUM_BYTES), crc32(key)));
  return row;
}

export function decodeRow(key: string, row: Uint8Array, owner?: string): unknown {
  if (!matchesChecksum(key, row)) throw badRow(key, BAD_CHECKSUM, owner);
  try {
    return decodeBody(row);
  } catch {
    throw badRow(key, UNDECODABLE, owner);
  }
}

/** Undefined for a bad row. */
export function soundValue(key: string, row: Uint8Array): unknown {
  try {
    return matchesChecksum(key, row) ? decodeBody(row) : undefined;
  } catch {
    return undefined;
  }
}

/** Why `decodeRow` would refuse the row, worded to follow its key. */
export function problemOf(key: string, row: Uint8Array): string | undefined {
  if (!matchesChecksum(key, row)) return BAD_CHECKSUM;
  try {
    return void decodeBody(row);
  } catch {
    return UNDECODABLE;
  }
}

export function matchesChecksum(key: string, row: Uint8Array): boolean {
  if (row.length <= CHECKSUM_BYTES) return false;
  return asBuffer(row).readUInt32LE() === crc32(row.subarray(CHECKSUM_BYTES), crc32(key));
}

function decodeBody(row: Uint8Array): unknown {
  return readValue(asBuffer(row), CHECKSUM_BYTES);
}

function asBuffer(row: Uint8Array): Buffer {
  return Buffer.isBuffer(row) ? row : Buffer.from(row.buffer, row.byteOffset, row.byteLength);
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
