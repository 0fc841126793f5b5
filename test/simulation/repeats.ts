import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import type { RunRecord } from '../../src/store/run-record.js';
import type { SavedRun } from './saved-run.js';
import type { World } from './world.js';

interface Start {
  readonly life: number;
  readonly retries: number;
  readonly signal: AbortSignal;
}

/** Holds each crash to how much it may make the next engine do again. */
export class Repeats {
  #life = 0;
  readonly #starts = new Map<string, Start>();
  /** By the life that a crash ended, and by queue. */
  readonly #counts = new Map<string, number>();
  /** The paths of the runs that had a claim on disk at some crash, and their records at the last. */
  readonly #interrupted = new Set<string>();
  #claimed: RunRecord[] = [];

  constructor(private readonly world: World) {}

  crashed(): void {
    const runs = [...this.world.history.kept.values()].filter(({ record }) => record.hasClaim);
    for (const { path } of runs) this.#interrupted.add(path);
    this.#claimed = runs.map(({ record }) => record);
    this.#life++;
  }

  /** The record is as a crash left it, though a snapshot may have written it again. */
  wasClaimed(record: RunRecord): boolean {
    return this.#claimed.some((left) => isDeepStrictEqual(left, record));
  }

  wasInterrupted({ path }: SavedRun): boolean {
    return this.#interrupted.has(path);
  }

  checkStart(name: string, run: SavedRun, { attempt, signal }, queue: string | undefined): void {
    const { durability, concurrency = Infinity, queues } = this.world.scenario.options;
    const start = { life: this.#life, retries: run.count('retried'), signal };
    const earlier = this.#starts.get(`${name} ${attempt}`);
    this.#starts.set(`${name} ${attempt}`, start);
    if (signal.aborted)
      assert.ok(
        earlier || this.#interrupted.has(run.path),
        'it was run to settle it, though it was only queued',
      );
    if (durability !== 'step') return;
    if (
      earlier &&
      earlier.life < start.life &&
      earlier.retries === start.retries &&
      !earlier.signal.aborted
    ) {
      this.world.count('a crash repeated a handler');
      this.#add(`${earlier.life}`, concurrency);
      if (queue) this.#add(`${earlier.life} ${queue}`, queues[queue].concurrency);
    }
    assert.ok(run.record.hasClaim, 'it started before its claim was on disk');
  }

  #add(what: string, concurrency: number): void {
    const count = (this.#counts.get(what) ?? 0) + 1;
    this.#counts.set(what, count);
    assert.ok(count <= 2 * concurrency, 'one crash repeated more than twice the concurrency');
  }
}
