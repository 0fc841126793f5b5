import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { exists, hasCode, makeDirectory, PRIVATE_FILE, storeFailure } from './files.js';
import { lockAddon } from './native.js';

export type WhenLocked = 'reject' | 'wait';

// Looking at a lock means holding it for a moment. So one lock decides between openers, and another is
// there to be looked at. Both belong to an open file, not to a process, and the kernel frees them.
const OWNER_LOCK = 'owner.lock';
const PRESENCE_LOCK = 'presence.lock';

// A blocking wait would take one of libuv's four threads for each standby, and hold up process.exit().
const STANDBY_RETRY_MS = 100;
const PRESENCE_RETRY_MS = 1;

/** Creates the directory if need be. Resolves to the function that gives the store up. */
export async function takeOwnership(directory: string, whenLocked: WhenLocked): Promise<() => void> {
  makeDirectory(directory);
  const ownerPath = join(directory, OWNER_LOCK);
  const owner = whenLocked === 'wait' ? await waitForLock(ownerPath, STANDBY_RETRY_MS) : lock(ownerPath);
  if (owner === undefined) {
    const advice = "Close that engine, or pass whenLocked: 'wait' to take over when it ends.";
    throw new WaitstateError(
      'store_locked',
      `Another engine owns the store at ${quote(directory)}. ${advice}`,
    );
  }
  try {
    const presence = await waitForLock(join(directory, PRESENCE_LOCK), PRESENCE_RETRY_MS);
    return () => {
      closeSync(presence);
      closeSync(owner);
    };
  } catch (error) {
    closeSync(owner);
    throw error;
  }
}

/** Whether an engine, in any process, has the store at this moment. Creates nothing. */
export function hasOwner(directory: string): boolean {
  try {
    if (!exists(directory, PRESENCE_LOCK)) return false;
    const descriptor = lock(join(directory, PRESENCE_LOCK), { shared: true });
    if (descriptor !== undefined) closeSync(descriptor);
    return descriptor === undefined;
  } catch (error) {
    throw storeFailure('look for the owner of the store at', directory, error);
  }
}

async function waitForLock(path: string, retryMs: number): Promise<number> {
  for (;;) {
    const descriptor = lock(path);
    if (descriptor !== undefined) return descriptor;
    await sleep(retryMs);
  }
}

/** The descriptor that holds the lock, unless it is taken. */
function lock(path: string, options = { shared: false }): number | undefined {
  const descriptor = openSync(path, options.shared ? 'r' : 'a+', PRIVATE_FILE);
  try {
    // A length of 0 is the whole file.
    lockAddon().tryLock(descriptor, 0, 0, !options.shared);
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    if (hasCode(error, 'EAGAIN')) return undefined;
    throw error;
  }
}
