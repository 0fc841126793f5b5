// LMDB locks two bytes of its table of readers. Without the first, the next process to open the store resets the
// table, and the writers' mutex with it. Without the one at our process id, others take our readers for dead,
// and reuse their pages. They are POSIX locks, which a process loses when it closes any descriptor of the file,
// as a handler does that reads a whole folder. So we hold the same bytes with locks that belong to an open file.
import { closeSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { sharedByCopies } from '../contract/copies.js';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { CommitGate } from './commit-gate.js';
import { DATA_FILE, hasCode, READERS_FILE } from './files.js';
import { lockAddon } from './native.js';

const IN_USE_BYTE = 0;

interface Reader {
  joinReaders(): void;
  leaveReaders(): void;
  close(): Promise<void>;
}

/** Does, around each of these for one store, the locking that LMDB needs and lacks. */
export interface TableLocks {
  open<Store extends Reader>(open: () => Store): Store;
  commit(commit: () => Promise<void>): Promise<void>;
  /** For a commit that blocks. False, with nothing done, unless it is sure to wait for no other writer. */
  commitAlone(commit: () => void): boolean;
  close(close: () => Promise<void>): Promise<void>;
}

interface OpenStore {
  readonly table: string | undefined;
  readonly data: string | undefined;
  /** Collecting it would close LMDB under our locks, and they would keep this process from opening it again. */
  readonly reader: Reader;
}

const openInThisThread = sharedByCopies('openStores', () => new Set<OpenStore>());

const NO_LOCKS: TableLocks = {
  open: (open) => open(),
  commit: (commit) => commit(),
  commitAlone: () => false,
  close: (close) => close(),
};

export function tableLocks(directory: string): TableLocks {
  // On Windows LMDB's locks belong to its own handle. On macOS ours cover whole files, and would shut LMDB out.
  if (process.platform !== 'linux') return NO_LOCKS;
  try {
    return new OpenFileLocks(directory, openSync(join(directory, READERS_FILE), 'r+'));
  } catch (error) {
    // LMDB reads without a table that it cannot write to. A lock would keep a writer from setting that up.
    if (hasCode(error, 'EACCES', 'EROFS', 'ENOENT')) return NO_LOCKS;
    throw error;
  }
}

class OpenFileLocks implements TableLocks {
  readonly #gate: CommitGate;
  readonly #commits = new Set<Promise<void>>();
  #store: OpenStore | undefined;
  #isClosing = false;

  constructor(
    private readonly directory: string,
    private readonly descriptor: number,
  ) {
    this.#gate = new CommitGate(descriptor);
  }

  open<Store extends Reader>(open: () => Store): Store {
    try {
      const [table, data] = [this.#identify(READERS_FILE), this.#identify(DATA_FILE)];
      const sibling = [...openInThisThread].find((other) => other.table === table);
      // The table names a commit of the old file.
      if (sibling && sibling.data !== data) throw dataReplaced(this.directory);
      const openAndHold = (): Store => {
        const reader = open();
        this.#store = { table, data, reader };
        this.#hold(reader);
        openInThisThread.add(this.#store);
        return reader;
      };
      // LMDB shares what a sibling opened, and that one's commit could not end while we waited for it.
      return sibling ? openAndHold() : this.#gate.whileShut(openAndHold);
    } catch (error) {
      if (this.#store) void this.#store.reader.close();
      else closeSync(this.descriptor);
      throw error;
    }
  }

  commit(commit: () => Promise<void>): Promise<void> {
    if (this.#isClosing) return Promise.reject(new Error('the store is closed'));
    const committed = this.#gate.pass(commit).finally(() => this.#commits.delete(committed));
    this.#commits.add(committed);
    return committed;
  }

  commitAlone(commit: () => void): boolean {
    return !this.#isClosing && this.#gate.passAlone(commit);
  }

  async close(close: () => Promise<void>): Promise<void> {
    this.#isClosing = true;
    if (this.#commits.size > 0) await Promise.allSettled(this.#commits);
    try {
      if (this.#store) openInThisThread.delete(this.#store);
      this.#store?.reader.leaveReaders();
      // First, because LMDB wants this byte if the store is opened again the moment that it has closed.
      lockAddon().unlock(this.descriptor, process.pid, 1);
      await close();
    } finally {
      closeSync(this.descriptor);
    }
  }

  #hold(reader: Reader): void {
    lockAddon().tryLock(this.descriptor, IN_USE_BYTE, 1, false);
    // LMDB locks the second byte once, at the first read. That lock is exclusive, so it has to go before ours can
    // come, and we must have no place in the table to lose meanwhile.
    reader.joinReaders();
    reader.leaveReaders();
    closeSync(openSync(join(this.directory, READERS_FILE), 'r'));
    lockAddon().tryLock(this.descriptor, process.pid, 1, false);
  }

  #identify(name: string): string | undefined {
    const file = statSync(join(this.directory, name), { bigint: true, throwIfNoEntry: false });
    return file && `${file.dev}/${file.ino}`;
  }
}

function dataReplaced(directory: string): WaitstateError {
  const problem = `${DATA_FILE} in ${quote(directory)} was replaced while this process had the store open.`;
  return new WaitstateError('store_locked', `${problem} Close the old connections, then open it again.`);
}
