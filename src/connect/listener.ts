import { RING_AGAIN_MS, ringDoorbell } from '../store/doorbell.js';
import { watchNews } from '../store/news.js';

// For an owner that was killed, or does not know that anybody listens.
const SLOW_CHECK_MS = 100;

/** Looks after each of the owner's commits. It holds a watcher, and the process, only while there is something to wait for. */
export class Listener {
  #next: NodeJS.Immediate | undefined;
  #timer: NodeJS.Timeout | undefined;
  #watcher: { close(): void } | undefined;
  #rangAt = -Infinity;

  /** `look` gives false when nothing is left to wait for. */
  constructor(
    private readonly directory: string,
    private readonly look: () => boolean,
  ) {}

  /** There is something new to look at. */
  readonly soon = (): void => {
    this.#next ??= setImmediate(() => {
      this.#next = undefined;
      if (!this.look()) this.stop();
      else if (this.#timer === undefined) {
        this.#timer = setInterval(this.#listen, SLOW_CHECK_MS);
        this.#listen();
      }
    });
  };

  stop(): void {
    clearImmediate(this.#next);
    clearInterval(this.#timer);
    this.#watcher?.close();
    this.#next = this.#timer = this.#watcher = undefined;
  }

  readonly #listen = (): void => {
    this.#watcher ??= watchNews(this.directory, this.soon);
    if (performance.now() - this.#rangAt >= RING_AGAIN_MS) {
      this.#rangAt = performance.now();
      ringDoorbell(this.directory);
    }
    // A commit may have come before the watcher did.
    this.soon();
  };
}
