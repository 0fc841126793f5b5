import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { checkFully } from './damage.js';
import { DataFile } from './data-file.js';
import {
  DATA_FILE,
  exists,
  makeDirectory,
  moveDataFile,
  PRIVATE_DIRECTORY,
  PRIVATE_FILE,
  storeFailure,
  UNFINISHED_BACKUP,
} from './files.js';

/** The copy takes its place only once it is whole, checked and synced. Until then the target cannot be opened. */
export async function backUp(path: string, copyInto: (directory: string) => Promise<void>): Promise<void> {
  const target = resolve(path);
  const staging = join(target, UNFINISHED_BACKUP);
  try {
    checkVacant(target);
    makeDirectory(target);
    // Of two backups to one target, only one gets past this.
    mkdirSync(staging, { mode: PRIVATE_DIRECTORY });
    try {
      await copyInto(staging);
      await seal(staging);
      moveDataFile(staging, target);
    } finally {
      await rm(staging, { recursive: true });
    }
  } catch (error) {
    throw storeFailure('write a backup to', target, error);
  }
}

function checkVacant(target: string): void {
  if (!exists(target) || (statSync(target).isDirectory() && readdirSync(target).length === 0)) return;
  throw new WaitstateError(
    'invalid_argument',
    `backup: ${quote(target)} is not an empty directory. Give each backup a new one.`,
  );
}

async function seal(directory: string): Promise<void> {
  const handle = await open(join(directory, DATA_FILE), 'r+');
  try {
    await handle.chmod(PRIVATE_FILE);
    await handle.sync();
  } finally {
    await handle.close();
  }
  const file = new DataFile(directory);
  await checkFully(file).finally(() => file.close());
}
