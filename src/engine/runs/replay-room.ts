import Denque from 'denque';
import type { Work } from '../../rules/work.js';
import { REPLAYS } from '../../store/ready.js';
import type { Run } from './run.js';

// A replay is small if so many like it fit in the room.
const SMALL_REPLAYS = 512;
// About what a run takes while it waits here, besides its state. All of them may take half as much as the room.
const WAITER_BYTES = 4096;
const SMALLEST_CROWD = 16;

interface Commits {
  hurry(): void;
  afterSave(callback: () => void): void;
}

/** First come, first served. A replay that is larger than all of it goes alone. */
class Line {
  #usedBytes = 0;
  readonly #waiting = new Denque<{ readonly sizeBytes: number; readonly resume: () => void }>();

  constructor(private readonly maxBytes: number) {}

  get hasWaiters(): boolean {
    return !this.#waiting.isEmpty();
  }

  takeAtOnce(sizeBytes: number): boolean {
    return !this.hasWaiters && this.#take(sizeBytes);
  }

  wait(sizeBytes: number, resume: () => void): void {
    this.#waiting.push({ sizeBytes, resume });
  }

  giveBack(sizeBytes: number): void {
    this.#usedBytes -= sizeBytes;
    const waiting = this.#waiting;
    for (let next = waiting.peekFront(); next && this.#take(next.sizeBytes); next = waiting.peekFront())
      waiting.shift()?.resume();
  }

  #take(sizeBytes: number): boolean {
    if (this.#usedBytes > 0 && this.#usedBytes + sizeBytes > this.maxBytes) return false;
    this.#usedBytes += sizeBytes;
    return true;
  }
}

/**
 * Bounds what the scripts that are being replayed may hold. Small ones have a line of their own, so that large ones do
 * not hold them up. So have those at the head of a queue, which stands still meanwhile.
 */
export class ReplayRoom {
  /** Of the replays that are under way. */
  activeBytes = 0;
  #waitingBytes = 0;
  readonly #small: Line;
  readonly #large: Line;
  readonly #queued: Line;

  constructor(readonly maxBytes: number) {
    this.#small = new Line(maxBytes / 4);
    this.#large = new Line(maxBytes / 2);
    this.#queued = new Line(maxBytes / 4);
  }

  /** So many are waiting in memory that more should wait on disk. */
  get isCrowded(): boolean {
    return this.#waitingBytes >= Math.max(this.maxBytes / 2, SMALLEST_CROWD * WAITER_BYTES);
  }

  /** Waits for room. Gives a function to call, once, when the replay is over. */
  *enter(run: Run, sizeBytes: number, commits: Commits): Work<() => void> {
    const isSmall = sizeBytes <= this.maxBytes / SMALL_REPLAYS;
    const isQueued = run.record.tickets.some(({ key }) => key !== REPLAYS);
    const line = isQueued ? this.#queued : isSmall ? this.#small : this.#large;
    if (!line.takeAtOnce(sizeBytes)) {
      const ownBytes = WAITER_BYTES + run.heldBytes;
      this.#waitingBytes += ownBytes;
      commits.hurry();
      yield (resume) => line.wait(sizeBytes, resume);
      this.#waitingBytes -= ownBytes;
    }
    this.activeBytes += sizeBytes;
    return () => {
      this.activeBytes -= sizeBytes;
      if (line.hasWaiters) commits.hurry();
      // Until its run is saved, the script cannot leave memory.
      commits.afterSave(() => line.giveBack(sizeBytes));
    };
  }
}
