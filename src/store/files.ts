import { appendFileSync, closeSync, fsyncSync, mkdirSync, openSync, renameSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { escapeControls, quote } from '../contract/text.js';

export const DATA_FILE = 'data.mdb';
/** LMDB's table of readers. It appears only after the data file, so alone it shows that one was lost. */
export const READERS_FILE = 'lock.mdb';
export const UNFINISHED_BACKUP = 'unfinished-backup';
export const PRIVATE_FILE = 0o600;
export const PRIVATE_DIRECTORY = 0o700;

/** Each open database takes a place in the table of readers. */
export const MAX_READERS = 4096;

// A line of the processor's cache for each reader, and a few for the header.
const READERS_FILE_BYTES = (MAX_READERS + 8) * (process.platform === 'darwin' ? 128 : 64);

/** Creates an absolute path and its missing parents, so that they outlast a power cut. */
export function makeDirectory(directory: string): void {
  const first = mkdirSync(directory, { recursive: true, mode: PRIVATE_DIRECTORY });
  if (first === undefined) return;
  for (let made = directory; made.length >= first.length; made = dirname(made)) syncDirectory(dirname(made));
}

/** Gives a directory its data file whole or not at all. */
export function moveDataFile(from: string, to: string): void {
  renameSync(join(from, DATA_FILE), join(to, DATA_FILE));
  syncDirectory(to);
}

/** Unlike a write with `O_DSYNC`, this also empties the drive's cache on macOS. */
export async function syncFile(path: string): Promise<void> {
  const handle = await open(path, 'r+');
  await handle.sync().finally(() => handle.close());
}

/** LMDB would map a sparse file, and on a full disk its first write to that is a SIGBUS. */
export function reserveReadersFile(directory: string): void {
  const path = join(directory, READERS_FILE);
  // Appended, so that it cannot overwrite a table that another process has just set up. A smaller one may be
  // mapped by others, so that is left to LMDB, which enlarges it when nobody has it open.
  if (!statSync(path, { throwIfNoEntry: false })?.size)
    appendFileSync(path, Buffer.alloc(READERS_FILE_BYTES), { mode: PRIVATE_FILE });
}

/** Unlike `existsSync`, this does not take a path that the user may not see for an absent one. */
export function exists(...path: string[]): boolean {
  try {
    statSync(join(...path));
    return true;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return false;
    throw error;
  }
}

export function hasCode(error: unknown, ...codes: (string | number)[]): boolean {
  return codes.includes((error as { code: string | number }).code);
}

/** Bytes that are wrong, or that the disk can no longer read. */
export function isDamage(error: unknown): boolean {
  return hasCode(error, 'store_corrupt', 'EIO');
}

/** Gives a failure of the file system its code. `action` reads "Could not <action> <directory>". */
export function storeFailure(action: string, directory: string, cause: unknown): WaitstateError {
  if (cause instanceof WaitstateError) return cause;
  const reason = escapeControls((cause as Error).message);
  const advice = 'Check that it is a directory that this user can write to, on a disk with free space.';
  const message = `Could not ${action} ${quote(directory)}: ${reason}. ${advice}`;
  return new WaitstateError('store_failed', message, { cause });
}

function syncDirectory(directory: string): void {
  // Windows cannot sync a directory.
  if (process.platform === 'win32') return;
  const descriptor = openSync(directory, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
