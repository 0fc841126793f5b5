import { mkdirSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { CheckedDatabase } from './checked-database.js';
import { corrupt, encodeRow } from './codec.js';
import type { VerifyProgress } from './damage.js';
import { DataFile } from './data-file.js';
import type { Database, KeyRange, Writes } from './database.js';
import { Doorbell, ringDoorbell } from './doorbell.js';
import {
  DATA_FILE,
  exists,
  moveDataFile,
  PRIVATE_DIRECTORY,
  READERS_FILE,
  storeFailure,
  UNFINISHED_BACKUP,
} from './files.js';
import { FORMAT_KEY, FORMAT_ROW, needsUpgrade, storeTooOld } from './format.js';
import { openLmdb } from './lmdb.js';
import { NewsWriter } from './news.js';
import { takeOwnership, type WhenLocked } from './ownership.js';

export { hasOwner } from './ownership.js';

const UNFINISHED_STORE = 'unfinished-store';
const READER_CHECK_MS = 10_000;
const STORE_CHECK_MS = 100;

/** Opens or creates the store in a directory, as its only owner. Keeps the process alive until closed. */
export function openOwnedDatabase(path: string, whenLocked: WhenLocked): Promise<Database> {
  return opening(path, async (directory) => {
    const release = await takeOwnership(directory, whenLocked);
    try {
      if (!hasStore(directory)) await createStore(directory);
      return (await new OwnedDatabase(directory, false).check()).holdUntilClosed(release);
    } catch (error) {
      release();
      throw error;
    }
  });
}

/**
 * Opens a live or stopped store without owning it. Reads made with no `await` between them see one commit,
 * the latest.
 */
export function openSharedDatabase(
  path: string,
  { readOnly, anyFormat = false }: { readOnly: boolean; anyFormat?: boolean },
): Promise<Database> {
  return opening(path, async (directory) => {
    const database = await SharedDatabase.at(directory, readOnly).check();
    if (anyFormat || !needsUpgrade(database)) return database;
    await database.close();
    throw storeTooOld();
  });
}

/** Resolves once the directory has a store, or is a file and never will. Keeps the process alive meanwhile. */
export function waitForStore(path: string): Promise<void> {
  return opening(path, async (directory) => {
    const isFile = (): boolean => exists(directory) && !statSync(directory).isDirectory();
    while (!hasStore(directory) && !isFile()) await sleep(STORE_CHECK_MS);
  });
}

/** The data file alone, for plain reads. Nothing in the directory is created or changed. */
export function openDataFile(path: string): Promise<DataFile> {
  return opening(path, async (directory) => {
    requireStore(directory);
    return new DataFile(directory);
  });
}

/** Checks every page and row of a live or stopped store. Rejects with `store_corrupt` if any is damaged. */
export function verifyDatabase(
  path: string,
  onProgress?: (progress: VerifyProgress) => void,
): Promise<{ rows: number }> {
  return opening(path, async (directory) => {
    let rows = 0;
    const database = await SharedDatabase.at(directory, true).check((progress) => {
      rows = progress.checkedRows;
      onProgress?.(progress);
    });
    await database.close();
    return { rows };
  });
}

class OwnedDatabase extends CheckedDatabase {
  #timer: NodeJS.Timeout | undefined;
  #release: (() => void) | undefined;
  #doorbell: Doorbell | undefined;
  #news: NewsWriter | undefined;

  holdUntilClosed(release: () => void): this {
    // This timer is also what keeps the process alive.
    this.#timer = setInterval(() => this.lmdb.clearDeadReaders(), READER_CHECK_MS);
    this.#release = release;
    return this;
  }

  get hasVisitor(): boolean {
    return this.#doorbell?.hasVisitor === true;
  }

  onVisit(callback: () => void): void {
    let hadVisitor = false;
    this.#news = new NewsWriter(this.directory);
    this.#doorbell = new Doorbell(this.directory, () => {
      // It may have missed a commit while its ring was on the way.
      if (this.hasVisitor && !hadVisitor) this.#news?.announce();
      hadVisitor = this.hasVisitor;
      callback();
    });
  }

  override async commit(writes: Writes, amidHandlers?: boolean): Promise<void> {
    if (this.hasVisitor) this.#news?.describe(this, writes);
    await super.commit(writes, amidHandlers);
    if (this.hasVisitor) this.#news?.announce();
  }

  override close(): Promise<void> {
    this.#doorbell?.close();
    const release = this.#release;
    this.#release = undefined;
    clearInterval(this.#timer);
    return super.close().finally(() => {
      release?.();
      // A sender stops waiting once there is no owner.
      if (release && this.hasVisitor) this.#news?.announce();
    });
  }
}

class SharedDatabase extends CheckedDatabase {
  #isReading = false;

  static at(directory: string, readOnly: boolean): SharedDatabase {
    requireStore(directory);
    return new SharedDatabase(directory, readOnly);
  }

  override get(key: string): Uint8Array | undefined {
    this.#endReadSoon();
    return super.get(key);
  }

  override scan(range: KeyRange): { key: string; value: Uint8Array }[] {
    this.#endReadSoon();
    return super.scan(range);
  }

  override async commit(writes: Writes): Promise<void> {
    try {
      if (this.readOnly) throw new Error('it was opened for reading only');
      await super.commit(writes);
      ringDoorbell(this.directory);
    } catch (error) {
      throw storeFailure('write to the store at', this.directory, error);
    }
  }

  // Left alone, lmdb keeps to the commit that it last read until a timer fires. If the process blocked
  // before then, no other could reuse a page.
  #endReadSoon(): void {
    if (this.#isReading) return;
    // It would go on showing the old runs, and wait for ever for an engine to answer.
    if (this.isDeleted) throw storeDeleted(this.directory);
    this.#isReading = true;
    queueMicrotask(() => {
      this.#isReading = false;
      this.refresh();
    });
  }
}

async function opening<Result>(path: string, open: (directory: string) => Promise<Result>): Promise<Result> {
  // The working directory may change while a standby waits.
  const directory = resolve(path);
  try {
    return await open(directory);
  } catch (error) {
    throw storeFailure('open the store at', directory, error);
  }
}

function storeDeleted(directory: string): WaitstateError {
  const problem = `The store at ${quote(directory)} was deleted or replaced while this connection was open.`;
  return new WaitstateError('store_missing', `${problem} Connect again.`);
}

function requireStore(directory: string): void {
  if (hasStore(directory)) return;
  const advice = 'Check the path: only openEngine creates a store.';
  throw new WaitstateError('store_missing', `There is no store at ${quote(directory)}. ${advice}`);
}

/** Throws for the remains of a store, which must not be taken for a place to start a new one. */
function hasStore(directory: string): boolean {
  // In this order, a store that is just being created never looks like remains.
  const hadStore = exists(directory, READERS_FILE);
  const isBackup = exists(directory, UNFINISHED_BACKUP);
  if (exists(directory, DATA_FILE)) return true;
  if (hadStore) throw corrupt(`${DATA_FILE} is missing from ${quote(directory)}`);
  if (isBackup) throw corrupt(`${quote(directory)} holds a backup that did not finish`);
  return false;
}

/** Built aside, so that a crash leaves no empty data file, which would be taken for damage. */
async function createStore(directory: string): Promise<void> {
  const staging = join(directory, UNFINISHED_STORE);
  rmSync(staging, { recursive: true, force: true });
  mkdirSync(staging, { mode: PRIVATE_DIRECTORY });
  try {
    const lmdb = openLmdb(staging);
    await lmdb.commit(new Map([[FORMAT_KEY, encodeRow(FORMAT_KEY, FORMAT_ROW)]])).finally(() => lmdb.close());
    moveDataFile(staging, directory);
  } finally {
    rmSync(staging, { recursive: true });
  }
}
