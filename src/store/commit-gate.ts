// As LMDB opens a store it reads the number of the last commit, and later writes that to the table that all
// processes share, without the writers' mutex. A commit in between is forgotten: the next builds on the one before
// it, which loses rows or tangles pages. So openers and commits take turns, by two locks on the table's file.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from './files.js';
import { lockAddon } from './native.js';

// Beyond every process id, since LMDB locks the bytes at those.
/** An opener holds it, so that no commit begins. */
const ENTRY_BYTE = 2 ** 32;
/** The commits that are under way share it. */
const COMMITTING_BYTE = ENTRY_BYTE + 1;

const RETRY_MS = 1;
// A commit ends in another thread, but only the event loop lets go of its lock. That loop may be blocked on this
// very process, in `execSync`, with the commit long over.
const OPENER_RETRIES = 1000;

export class CommitGate {
  #commits = 0;

  constructor(private readonly descriptor: number) {}

  /** Synchronous, so that no other code of this thread can run while every writer waits. */
  whileShut<Result>(open: () => Result): Result {
    lockAddon().waitForLockSync(this.descriptor, ENTRY_BYTE, 1, true);
    try {
      const pause = new Int32Array(new SharedArrayBuffer(4));
      for (let retries = 0; retries < OPENER_RETRIES && !this.#tryLock(COMMITTING_BYTE, true); retries++)
        Atomics.wait(pause, 0, 0, RETRY_MS);
      return open();
    } finally {
      lockAddon().unlock(this.descriptor, ENTRY_BYTE, 2);
    }
  }

  /** False, with nothing done, if another commit is under way: to wait for that one could block this thread for long. */
  passAlone(commit: () => void): boolean {
    if (this.#commits > 0 || !this.#tryLock(ENTRY_BYTE, true, 2)) return false;
    try {
      commit();
      return true;
    } finally {
      lockAddon().unlock(this.descriptor, ENTRY_BYTE, 2);
    }
  }

  async pass(commit: () => Promise<void>): Promise<void> {
    while (!this.#enter()) await sleep(RETRY_MS);
    this.#commits++;
    try {
      await commit();
    } finally {
      if (--this.#commits === 0) lockAddon().unlock(this.descriptor, COMMITTING_BYTE, 1);
    }
  }

  #enter(): boolean {
    if (!this.#tryLock(ENTRY_BYTE, false, 2)) return false;
    lockAddon().unlock(this.descriptor, ENTRY_BYTE, 1);
    return true;
  }

  #tryLock(offset: number, isExclusive: boolean, length = 1): boolean {
    try {
      lockAddon().tryLock(this.descriptor, offset, length, isExclusive);
      return true;
    } catch (error) {
      if (hasCode(error, 'EAGAIN')) return false;
      throw error;
    }
  }
}
