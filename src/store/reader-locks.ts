// LMDB locks two bytes of its table of readers. Without the first, the next process to open the store resets the
// table, and the writers' mutex with it. Without the one at our process id, others take our readers for dead,
// and reuse their pages. They are POSIX locks, which a process loses when it closes any descriptor of the file,
// as a handler does that reads a whole folder. So we hold the same bytes with locks that belong to an open file.
import { closeSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { sharedByCopies } from '../contract/copies.js';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { DATA_FILE, hasCode, READERS_FILE } from './files.js';
import { lockAddon } from './native.js';

const IN_USE_BYTE = 0;

/** An open LMDB store. */
interface Reader {
  /** Makes LMDB lock the byte at the process id, which it does only once, and leaves no place taken in the table. */
  announce(): void;
}

interface Held {
  readonly table: string | undefined;
  readonly data: string | undefined;
  /** Collecting it would close the store under these locks, and they would keep this process from opening it again. */
  readonly reader: Reader;
}

const held = sharedByCopies('readerLocks', () => new Map<number, Held>());

export class ReaderLocks {
  private constructor(private readonly descriptor: number) {}

  /** Undefined where there is nothing to hold, or no way to. */
  static take(directory: string, reader: Reader): ReaderLocks | undefined {
    // On Windows LMDB's locks belong to its own handle. On macOS ours cover whole files, and would shut LMDB out.
    if (process.platform !== 'linux') return undefined;
    const path = join(directory, READERS_FILE);
    const descriptor = openTable(path);
    if (descriptor === undefined) return undefined;
    try {
      // It waits only if LMDB's lock is lost already, and another process is setting the table up.
      lockAddon().waitForLockSync(descriptor, IN_USE_BYTE, 1, false);
      reader.announce();
      // LMDB's lock on the second byte is exclusive, so it has to go first. We have no reader to lose meanwhile.
      closeSync(openSync(path, 'r'));
      lockAddon().tryLock(descriptor, process.pid, 1, false);
      held.set(descriptor, { ...filesOf(directory), reader });
      return new ReaderLocks(descriptor);
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }

  /** The store must have no reader left in the table. */
  async releaseAround(closeStore: () => Promise<void>): Promise<void> {
    try {
      // First, because LMDB will want this byte if the store is opened again the moment that it has closed.
      lockAddon().unlock(this.descriptor, process.pid, 1);
      await closeStore();
    } finally {
      held.delete(this.descriptor);
      closeSync(this.descriptor);
    }
  }
}

/** A table that is in use names a commit of the data file that it was set up for. */
export function refuseReplacedData(directory: string): void {
  const { table, data } = filesOf(directory);
  if (![...held.values()].some((other) => other.table === table && other.data !== data)) return;
  const problem = `${DATA_FILE} in ${quote(directory)} was replaced while this process had the store open.`;
  throw new WaitstateError('store_locked', `${problem} Close the old connections, then open it again.`);
}

function openTable(path: string): number | undefined {
  try {
    return openSync(path, 'r+');
  } catch (error) {
    // LMDB reads without a table that it cannot write to. A lock would keep a writer from setting that up.
    if (hasCode(error, 'EACCES', 'EROFS', 'ENOENT')) return undefined;
    throw error;
  }
}

function filesOf(directory: string): Pick<Held, 'table' | 'data'> {
  const identify = (name: string): string | undefined => {
    const file = statSync(join(directory, name), { bigint: true, throwIfNoEntry: false });
    return file && `${file.dev}/${file.ino}`;
  };
  return { table: identify(READERS_FILE), data: identify(DATA_FILE) };
}
