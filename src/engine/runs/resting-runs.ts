import type { Run } from './run.js';

/** The runs at rest, oldest first. One that comes to rest again is only marked, since its neighbours are seldom in the cache. */
export class RestingRuns {
  count = 0;
  sizeBytes = 0;
  #oldest: Run | undefined;
  #newest: Run | undefined;

  add(run: Run, sizeBytes: number): void {
    run.isRecent = run.restingBytes > 0;
    this.sizeBytes += sizeBytes - run.restingBytes;
    run.restingBytes = sizeBytes;
    if (run.isRecent) return;
    run.older = this.#newest;
    if (this.#newest) this.#newest.newer = run;
    else this.#oldest = run;
    this.#newest = run;
    this.count++;
  }

  /** The one to leave first. Those that have been used since their last turn get another. */
  get next(): Run {
    for (let run = this.#oldest as Run; ; run = this.#oldest as Run) {
      const { isRecent, restingBytes } = run;
      if (!isRecent) return run;
      this.delete(run);
      this.add(run, restingBytes);
    }
  }

  delete(run: Run): void {
    const { older, newer, restingBytes } = run;
    if (restingBytes === 0) return;
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    run.older = run.newer = undefined;
    run.restingBytes = 0;
    this.count--;
    this.sizeBytes -= restingBytes;
  }
}
