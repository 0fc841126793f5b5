import { chmodSync, mkdirSync, readdirSync, renameSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { corrupt } from './codec.js';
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
  syncFile,
  UNFINISHED_BACKUP,
} from './files.js';
import { openLmdb } from './lmdb.js';
import { PageWalk } from './page-walk.js';
import { RowWriter } from './row-writer.js';

/** The copy takes its place only once it is whole, checked and synced. Until then the target cannot be opened. */
export async function backUp(
  call: 'backup' | 'salvage',
  path: string,
  copyInto: (directory: string) => Promise<void>,
  otherFiles: readonly string[] = [],
): Promise<void> {
  const target = resolve(path);
  const staging = join(target, UNFINISHED_BACKUP);
  try {
    checkVacant(call, target);
    makeDirectory(target);
    // Of two backups to one target, only one gets past this.
    mkdirSync(staging, { mode: PRIVATE_DIRECTORY });
    try {
      await copyInto(staging);
      await seal(staging);
      for (const name of otherFiles) renameSync(join(staging, name), join(target, name));
      moveDataFile(staging, target);
    } finally {
      await rm(staging, { recursive: true });
    }
  } catch (error) {
    throw storeFailure(`write a ${call} to`, target, error);
  }
}

/** Written in key order, the rows fill their pages. The file's last commit must stay pinned meanwhile. */
export async function copyRows(file: DataFile, directory: string): Promise<void> {
  const header = file.header();
  const copy = openLmdb(directory);
  try {
    const writer = new RowWriter(copy);
    let count = 0;
    for (const entries of new PageWalk(file, header).rows(() => true)) {
      for (const { key, readValue } of entries) {
        writer.put(key.toString(), readValue());
        count++;
        if (writer.isFull) await writer.flush();
      }
    }
    if (count !== header.rows.entryCount)
      throw corrupt(`it holds ${count} rows of ${header.rows.entryCount}`);
    await writer.flush();
  } finally {
    await copy.close();
  }
}

function checkVacant(call: string, target: string): void {
  if (!exists(target) || (statSync(target).isDirectory() && readdirSync(target).length === 0)) return;
  throw new WaitstateError(
    'invalid_argument',
    `${call}: ${quote(target)} is not an empty directory. Give each ${call} a new one.`,
  );
}

async function seal(directory: string): Promise<void> {
  chmodSync(join(directory, DATA_FILE), PRIVATE_FILE);
  await syncFile(join(directory, DATA_FILE));
  const file = new DataFile(directory);
  await checkFully(file).finally(() => file.close());
}
