import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { openEngine, workflow } from 'waitstate';
import { encodeRow } from '../../src/store/codec.js';
import { DataFile } from '../../src/store/data-file.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { tempDirectory } from '../support/stores.js';

export const note = workflow('note').step('keep', () => ({ kept: true }));

export const dataPath = (path: string) => join(path, 'data.mdb');
export const bytesOf = (path: string) => readFileSync(dataPath(path));
export const rowsOf = (entries) => new Map(entries.map(([key, value]) => [key, encodeRow(key, value)]));
export const allRows = (database) =>
  database.scan({ from: '\0', to: '\u{10ffff}', reverse: false, limit: Infinity });

/** A closed store of completed runs, with branch, leaf, overflow and free pages. */
export async function smallStore(): Promise<string> {
  const path = tempDirectory();
  await using engine = await openEngine({ path });
  for (let index = 0; index < 40; index++) {
    const text = 'x'.repeat(index % 16 === 0 ? 9000 : 200);
    await engine.result(await engine.dispatch(note, { text }, { id: `note ${index}` }));
  }
  return path;
}

export const LARGE_STORE_ROWS = 6000;

/** Too large to be checked in full at open. Row `filler/<n>` holds the text `value <n>.` and padding. */
export async function largeStore(): Promise<string> {
  const path = tempDirectory();
  const database = await openOwnedDatabase(path, 'reject');
  const row = (_, index) => [`filler/${index}`, `value ${index}.`.padEnd(1000)];
  await database.commit(rowsOf(Array.from({ length: LARGE_STORE_ROWS }, row)));
  await database.close();
  return path;
}

export function storeWith(bytes: Uint8Array): string {
  const path = tempDirectory();
  writeFileSync(dataPath(path), bytes);
  return path;
}

export function overwrite(path: string, position: number, bytes: Uint8Array): void {
  const descriptor = openSync(dataPath(path), 'r+');
  writeSync(descriptor, bytes, 0, bytes.length, position);
  closeSync(descriptor);
}

export function headerOf(path: string) {
  const file = new DataFile(path);
  const header = file.header();
  file.close();
  return header;
}

/** Flips one bit in the value of each of these rows, and leaves the pages sound. */
export async function spoilRows(path: string, ...keys: string[]): Promise<void> {
  const lmdb = openLmdb(path);
  const spoil = (row: Uint8Array) => Buffer.from(row).map((byte, index) => (index === 4 ? byte ^ 1 : byte));
  await lmdb.commit(new Map(keys.map((key) => [key, spoil(lmdb.get(key))]))).finally(() => lmdb.close());
}
