import type { Limit } from './limits.js';
import type { RateWindow } from './rate-window.js';

interface Usage {
  claimed: number;
  /** Of those, the ones that have yet to start. A rate limit counts from the start, but keeps room for them. */
  unstarted: number;
}

const UNUSED: Readonly<Usage> = { claimed: 0, unstarted: 0 };

/** Holds each key to a concurrency and a rate. A key with nothing claimed takes no memory. */
export class Limiter {
  readonly #usage = new Map<string, Usage>();
  readonly #isUnlimited: boolean;

  constructor(
    private readonly limit: Limit,
    readonly window: RateWindow,
  ) {
    this.#isUnlimited = limit.concurrency === Infinity && limit.rateLimit === undefined;
  }

  hasRoom(key: string): boolean {
    if (this.#isUnlimited) return true;
    const { concurrency, rateLimit } = this.limit;
    const { claimed, unstarted } = this.#usage.get(key) ?? UNUSED;
    return claimed < concurrency && (!rateLimit || this.window.countOf(key) + unstarted < rateLimit.limit);
  }

  claim(key: string): void {
    this.#change(key, 1, 1);
  }

  start(key: string): void {
    this.#change(key, 0, -1);
    if (this.limit.rateLimit) this.window.add(key);
  }

  release(key: string, hadStarted: boolean): void {
    this.#change(key, -1, hadStarted ? 0 : -1);
  }

  #change(key: string, claimed: number, unstarted: number): void {
    if (this.#isUnlimited) return;
    const usage = this.#usage.get(key) ?? { claimed: 0, unstarted: 0 };
    usage.claimed += claimed;
    usage.unstarted += unstarted;
    if (usage.claimed > 0) this.#usage.set(key, usage);
    else this.#usage.delete(key);
  }
}
