import assert from 'node:assert/strict';
import { prefixOf } from '../../src/store/ready.js';
import type { Limit } from './scenario.js';
import type { World } from './world.js';

interface Entry {
  readonly queue: string;
  readonly key: string | undefined;
  readonly signal: AbortSignal;
  readonly at: number;
}

/** Holds the handlers that start to the limits of their queue, and of their key. */
export class Queues {
  #running = new Set<Entry>();
  readonly #starts: Entry[] = [];
  #savedStarts = 0;

  constructor(private readonly world: World) {}

  isPaused(queue: string): boolean {
    return this.world.history.store.ready.summaries.get(prefixOf(queue))?.isPaused === true;
  }

  /** Gives a function to call when the handler ends. */
  enter(queue: string, key: string | undefined, signal: AbortSignal): () => void {
    const { world } = this;
    const limits = world.scenario.options.queues[queue];
    const entry = { queue, key, signal, at: world.clock.now };
    this.#running.add(entry);
    this.#starts.push(entry);
    world.check(`queue ${queue}`, () => {
      assert.ok(!this.isPaused(queue) || world.isCalling(/^resumeQueue/), 'it is paused');
      this.#check(limits, (one) => one.queue === queue);
    });
    if (key === undefined) return () => void this.#running.delete(entry);
    world.count('a handler with a key started');
    world.check(`${key} of queue ${queue}`, () =>
      this.#check(limits.perKey, (one) => one.queue === queue && one.key === key),
    );
    return () => void this.#running.delete(entry);
  }

  /** Call as a commit begins. Gives a function to call if it lands. */
  saving(): () => void {
    const { length } = this.#starts;
    return () => {
      this.#savedStarts = length;
    };
  }

  /** The next process cannot know of a start that no commit followed. */
  crashed(): void {
    this.#running = new Set();
    this.#starts.length = this.#savedStarts;
  }

  #check({ concurrency, rateLimit }: Limit, counts: (entry: Entry) => boolean): void {
    const running = [...this.#running].filter((one) => counts(one) && !one.signal.aborted);
    assert.ok(running.length <= concurrency, 'it runs too many handlers at once');
    if (rateLimit === undefined) return;
    const recent = this.#starts.filter((one) => counts(one) && one.at > this.world.clock.now - rateLimit.per);
    if (recent.length === rateLimit.limit) this.world.count('a rate limit was reached');
    assert.ok(recent.length <= rateLimit.limit, 'it went over its rate limit');
  }
}
