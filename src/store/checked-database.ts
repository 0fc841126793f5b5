import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import { backUp, copyRows } from './backup.js';
import { checkEdges, checkFully, checkSharedRows, needsFullCheck, type VerifyProgress } from './damage.js';
import { DataFile } from './data-file.js';
import type { Database, KeyRange, Writes } from './database.js';
import { DATA_FILE, syncFile } from './files.js';
import { checkFormat } from './format.js';
import { checkJournal } from './journal.js';
import { type LmdbDatabase, openLmdb } from './lmdb.js';
import { storedHead } from './store.js';

/** What an owner and a visitor have in common: an existing store, its checks and its backups. */
export abstract class CheckedDatabase implements Database {
  damagedIndexes: Iterable<string> = [];
  readonly #file: DataFile;
  readonly #backups = new Set<Promise<void>>();
  #closing: Promise<void> | undefined;
  protected readonly lmdb: LmdbDatabase;

  constructor(
    protected readonly directory: string,
    protected readonly readOnly: boolean,
  ) {
    this.#file = new DataFile(directory);
    try {
      // Before LMDB sees the file: it would make an empty one a new store.
      this.#file.header();
      // A process's handles on a store share the mode of the first, so a read-only one would stop an engine
      // that opens later from writing.
      this.lmdb = openLmdb(directory, { readOnly: readOnly && !isWritable(join(directory, DATA_FILE)) });
    } catch (error) {
      this.#file.close();
      throw error;
    }
  }

  /** Closes the database if it fails. With `onProgress` it checks every row, however many there are. */
  async check(onProgress?: (progress: VerifyProgress) => void): Promise<this> {
    try {
      await this.lmdb.pinned(async () => {
        checkEdges(this.#file);
        // Ahead of the checksums, which a newer format may compute in another way.
        checkFormat(this.lmdb);
        checkJournal(this.lmdb, () => storedHead(this.lmdb).journal);
        if (onProgress) await checkFully(this.#file, onProgress);
        else if (needsFullCheck(this.#file)) this.damagedIndexes = await checkSharedRows(this.#file);
      });
      this.lmdb.joinReaders();
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  protected get isDeleted(): boolean {
    return this.#file.isDeleted;
  }

  get(key: string): Uint8Array | undefined {
    return this.lmdb.get(key);
  }

  scan(range: KeyRange): { key: string; value: Uint8Array }[] {
    return this.lmdb.scan(range);
  }

  refresh(): void {
    this.lmdb.refresh();
  }

  async commit(writes: Writes, amidHandlers?: boolean): Promise<void> {
    await this.lmdb.commit(writes, amidHandlers);
    // Writing to a deleted file succeeds, and is lost.
    if (this.isDeleted) throw new Error(`${DATA_FILE} was deleted or replaced while it was open`);
    // There LMDB flushes the drive for a commit's pages, but not for the header that makes them count.
    if (process.platform === 'darwin') await syncFile(join(this.directory, DATA_FILE));
  }

  backup(directory: string, { compact = false } = {}): Promise<void> {
    const backup = backUp('backup', directory, async (staging) => {
      if (this.#closing) throw new Error('the store is closed');
      await (compact ? this.lmdb.pinned(() => copyRows(this.#file, staging)) : this.lmdb.backup(staging));
    }).finally(() => this.#backups.delete(backup));
    this.#backups.add(backup);
    return backup;
  }

  close(): Promise<void> {
    // A copy reads LMDB's map from another thread.
    this.#closing ??= Promise.allSettled(this.#backups)
      .then(() => this.lmdb.close())
      .finally(() => this.#file.close());
    return this.#closing;
  }
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
