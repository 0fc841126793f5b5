import { appendFileSync, closeSync, fsyncSync, mkdirSync, openSync, renameSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { escapeControls, quote } from '../contract/text.js';

export const DATA_FILE = 'data.mdb';
/** LMDB's table of readers. It appears only after the data file, so alone it shows that one was lost. */
export const READERS_FILE = 'lock.mdb';
export const UNFINISHED_BACKUP = 'unfinished-backup';
export const PRIVATE_FILE = 0o600;
export const PRIVATE_DIRECTORY = 0o700;

const READERS_FILE_BYTES = 16_384;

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

/** LMDB would map a sparse file, and on a full disk its first write to that is a SIGBUS. */
export function reserveReadersFile(directory: string): void {
  const path = join(directory, READERS_FILE);
  // Appended, so that it cannot overwrite a table that another process has just set up.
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
