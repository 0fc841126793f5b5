import { watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PRIVATE_FILE } from './files.js';

// A file of its own, so that the owner is not woken by its own commits.
const DOORBELL = 'doorbell';
const SLOW_CHECK_MS = 1000;
// A visitor may be killed, so it never says that it has left. It rings again for as long as it waits.
export const RING_AGAIN_MS = 500;
const CHECKS_PER_VISIT = 3;

/** The owner's end. It calls back at each ring, and once a second for a writer that was killed before it rang. */
export class Doorbell {
  readonly #timer: NodeJS.Timeout;
  readonly #watcher: { close(): void } | undefined;
  #checksLeft = 0;

  constructor(directory: string, callback: () => void) {
    this.#timer = setInterval(() => {
      if (this.hasVisitor) this.#checksLeft--;
      callback();
    }, SLOW_CHECK_MS);
    const path = join(directory, DOORBELL);
    try {
      writeFileSync(path, '', { mode: PRIVATE_FILE });
      this.#watcher = watch(path, () => {
        this.#checksLeft = CHECKS_PER_VISIT;
        callback();
      }).on('error', warn);
    } catch (error) {
      warn(error as Error);
    }
  }

  /** Somebody has rung lately, and may be waiting for a commit. */
  get hasVisitor(): boolean {
    return this.#checksLeft > 0;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#watcher?.close();
  }
}

export function ringDoorbell(directory: string): void {
  try {
    writeFileSync(join(directory, DOORBELL), '.', { flag: 'r+' });
  } catch {
    // The write that it announces is safe, and the slow check finds it.
  }
}

function warn({ message }: Error): void {
  const problem = `Commands from other processes may wait up to a second: ${message}`;
  process.emitWarning(problem, 'WaitstateWarning', 'WAITSTATE_DOORBELL');
}
