import { constants } from 'node:os';
import { sep } from 'node:path';
import type { Key, RootDatabase } from 'lmdb';
import { WaitstateError } from '../contract/errors.js';
import { corrupt } from './codec.js';
import type { Database, KeyRange, Writes } from './database.js';
import { hasCode, MAX_READERS, PRIVATE_FILE, reserveReadersFile } from './files.js';
import { lmdb } from './native.js';
import { type TableLocks, tableLocks } from './table-locks.js';
import { hasFreeThread, isProbing, POOL_PATIENCE_MS } from './thread-pool.js';

// lmdb's own key encoding gives control characters a meaning, and they separate the fields of our keys.
const UTF8_KEYS = {
  writeKey: (key: Key, target: Buffer, start: number): number => start + target.write(key as string, start),
  readKey: (source: Buffer, start: number, end: number): string => source.toString('utf8', start, end),
};

// To hand a commit to a thread and back adds a third to its time on a quick disk. So there a small one blocks instead.
const BRIEF = { rows: 4, bytes: 4096, ms: 1.5 };
const WEIGHT_OF_LAST_COMMIT = 1 / 4;

const MDB_PAGE_NOTFOUND = -30_797;
const MDB_CORRUPTED = -30_796;

/** LMDB as it comes: no owner, and no checks. */
export function openLmdb(directory: string, { readOnly = false } = {}): LmdbDatabase {
  if (!readOnly) reserveReadersFile(directory);
  const locks = tableLocks(directory);
  return locks.open(() => new LmdbDatabase(openRoot(directory, readOnly), locks));
}

function openRoot(directory: string, readOnly: boolean): RootDatabase<Uint8Array, string> {
  return lmdb().open<Uint8Array, string>({
    // lmdb keeps the last store of each name for ever, even once it is closed. So all of ours have one name.
    path: `${directory}${sep}.`,
    readOnly,
    // With it, a failed sync leaves the value readable and a full disk hangs close().
    overlappingSync: false,
    // With it, a failed commit is a rejection that nobody can catch.
    eventTurnBatching: false,
    // Without it, a dot in the path makes it a file.
    noSubdir: false,
    maxReaders: MAX_READERS,
    encoding: 'binary',
    keyEncoder: UTF8_KEYS,
    ...{ permissionsMode: PRIVATE_FILE },
    // Otherwise a small batch is begun only in the next turn of the event loop, behind all that this one starts.
    ...{ txnStartThreshold: 1, batchStartThreshold: -1 },
  });
}

export class LmdbDatabase implements Database {
  #closing: Promise<void> | undefined;
  #wasSlow = false;
  /** What small commits have lately taken. */
  #smallCommitMs = BRIEF.ms;

  constructor(
    private readonly root: RootDatabase<Uint8Array, string>,
    private readonly locks: TableLocks,
  ) {}

  get(key: string): Uint8Array | undefined {
    try {
      // A small copy shares Node's pool, where getBinary would allocate one for each row.
      const reused = this.root.getBinaryFast(key);
      return reused && Buffer.from(reused.subarray(0, reused.length));
    } catch (error) {
      throw this.#explain(error);
    }
  }

  scan({ from, to, reverse, limit }: KeyRange): { key: string; value: Uint8Array }[] {
    const range = reverse
      ? { start: to, end: from, reverse, limit, exclusiveStart: true, inclusiveEnd: true }
      : { start: from, end: to, limit };
    try {
      return [...this.root.getRange(range)];
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async commit(writes: Writes, amidHandlers = false): Promise<void> {
    const startedAt = performance.now();
    const isSmall = isSmallCommit(writes);
    const isBrief = isSmall && this.#smallCommitMs < BRIEF.ms;
    // The caller's turn goes on reading the last commit, as it does when a thread writes.
    if (isBrief) await undefined;
    try {
      if (!isBrief || !this.locks.commitAlone(() => this.#writeHere(writes))) {
        const isPoolInDoubt = amidHandlers || this.#wasSlow || isProbing();
        const mustBlock = isPoolInDoubt && !(await hasFreeThread());
        await this.locks.commit(async () =>
          mustBlock ? this.#writeHere(writes) : this.#writeInPool(writes),
        );
      }
    } catch (error) {
      // The real cause is a second promise, which would otherwise be an unhandled rejection.
      const { commitError } = error as { commitError?: Promise<never> };
      throw this.#explain((await commitError?.catch((cause: unknown) => cause)) ?? error);
    }
    const durationMs = performance.now() - startedAt;
    this.#wasSlow = durationMs > POOL_PATIENCE_MS;
    if (isSmall) this.#smallCommitMs += (durationMs - this.#smallCommitMs) * WEIGHT_OF_LAST_COMMIT;
  }

  #writeHere(writes: Writes): void {
    this.root.transactionSync(() => this.#put(writes));
  }

  async #writeInPool(writes: Writes): Promise<void> {
    await this.root.batch(() => this.#put(writes));
  }

  // Nothing in here may throw: a batch would commit the writes before it.
  #put(writes: Writes): void {
    writes.forEach(
      (value, key) => void (value === undefined ? this.root.remove(key) : this.root.put(key, value)),
    );
  }

  async backup(directory: string): Promise<void> {
    try {
      // Not compacted: that refuses a sound store in which LMDB has lost track of a free page.
      await this.root.backup(directory, false);
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** No process reuses a page of the last commit, or of a later one, until `read` settles. */
  async pinned<Result>(read: () => Promise<Result>): Promise<Result> {
    this.joinReaders();
    const transaction = this.root.useReadTransaction();
    try {
      // The transaction takes its place in the table of readers only when it is used.
      this.root.getStats();
      return await read();
    } finally {
      transaction.done();
      this.refresh();
    }
  }

  /** Takes a place in the table of readers now, so that no later read finds the table full. */
  joinReaders(): void {
    // With no owner, nobody else frees the places of processes that were killed.
    this.clearDeadReaders();
    try {
      // It follows no page, and none may have been checked yet.
      this.root.getStats();
    } catch (error) {
      throw this.#explain(error);
    }
    this.refresh();
  }

  /** Gives the place up until the next read. lmdb has no public call for that. */
  leaveReaders(): void {
    (this.root as unknown as { _commitReadTxn(): void })._commitReadTxn();
  }

  /** Ends the read transaction, so the next read sees the last commit of any process. */
  refresh(): void {
    this.root.resetReadTxn();
  }

  /** A reader that was killed keeps its pages from being reused, so the file would only grow. */
  clearDeadReaders(): void {
    this.root.readerCheck();
  }

  close(): Promise<void> {
    this.#closing ??= this.locks.close(() => this.root.close());
    return this.#closing;
  }

  #explain(error: unknown): unknown {
    // By its text, since an error from the thread that copies has no code.
    if (!(error as Error).message.includes('MDB_READERS_FULL')) return explain(error);
    const { env } = this.root as unknown as { env: { info(): { maxReaders: number } } };
    return tooManyReaders(env.info().maxReaders, error);
  }
}

function isSmallCommit(writes: Writes): boolean {
  if (writes.size > BRIEF.rows) return false;
  let bytes = 0;
  for (const row of writes.values()) bytes += row?.length ?? 0;
  return bytes <= BRIEF.bytes;
}

function tooManyReaders(limit: number, cause: unknown): WaitstateError {
  const problem = `The store has reached its limit of ${limit} readers: open connections, commands and backups.`;
  const advice = 'Share one connection in each process, and close those that are no longer used.';
  const growth = ` The limit rises to ${MAX_READERS} once every process has closed the store.`;
  return new WaitstateError('store_failed', `${problem} ${advice}${limit < MAX_READERS ? growth : ''}`, {
    cause,
  });
}

function explain(error: unknown): unknown {
  const { message } = error as Error;
  if (hasCode(error, MDB_CORRUPTED, MDB_PAGE_NOTFOUND)) return corrupt(message);
  if (!hasCode(error, constants.errno.EIO)) return error;
  // LMDB reports a write that was cut short as an I/O error.
  return new Error(`${message} (the disk is full or failing, or the file is at its size limit)`, {
    cause: error,
  });
}
