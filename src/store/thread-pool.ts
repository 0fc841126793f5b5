// lmdb writes a commit in a thread of libuv's pool, which the whole process shares. Handlers that hash or compress
// can fill it for seconds, and a commit that has joined its queue cannot be taken back.
import { randomFill } from 'node:crypto';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

/** A job that waits longer than this has met a full pool. */
export const POOL_PATIENCE_MS = 20;

let probe: Promise<boolean> | undefined;

/** The last look at the pool has yet to get through it. */
export const isProbing = (): boolean => probe !== undefined;

/** Sends a trifling job through the pool. The answer stands until that has ended. */
export function hasFreeThread(): Promise<boolean> {
  // After the handlers that this turn has yet to start.
  probe ??= Promise.resolve().then(
    () =>
      new Promise((resolve) => {
        // Timers come first in a turn, so a job that ended while the loop was busy has yet to say so.
        const timer = setTimeout(() => setImmediate(resolve, false), POOL_PATIENCE_MS);
        randomFill(new Uint8Array(1), () => {
          clearTimeout(timer);
          probe = undefined;
          resolve(true);
        });
      }),
  );
  return probe;
}
