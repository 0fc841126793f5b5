import type { Run } from './run.js';

/** The runs at rest, in the order in which they came to it. They are linked, since a map would be touched at every step. */
export class RestingRuns {
  count = 0;
  sizeBytes = 0;
  oldest: Run | undefined;
  #newest: Run | undefined;

  add(run: Run, sizeBytes: number): void {
    this.delete(run);
    run.restingBytes = sizeBytes;
    run.older = this.#newest;
    if (this.#newest) this.#newest.newer = run;
    else this.oldest = run;
    this.#newest = run;
    this.count++;
    this.sizeBytes += sizeBytes;
  }

  delete(run: Run): void {
    const { older, newer, restingBytes } = run;
    if (restingBytes === 0) return;
    if (older) older.newer = newer;
    else this.oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    run.older = run.newer = undefined;
    run.restingBytes = 0;
    this.count--;
    this.sizeBytes -= restingBytes;
  }
}
