import { type Environment, systemEnvironment } from '../../src/engine/environment.js';

export const START = Date.UTC(2030, 0, 1);

/** Time that moves only when it is told to. */
export class ManualClock {
  now = START;
  batchSize = systemEnvironment().batchSize;
  #timers = new Set<{ time: number; callback: () => void }>();
  #deferred = new Set<object>();
  readonly #newId = systemEnvironment().newId;

  /** For one engine. What any earlier one had scheduled is dropped, as it would be with its process. */
  environment(): Environment {
    this.drop();
    const [timers, deferred] = [this.#timers, this.#deferred];
    const defer = (callback: () => void) => {
      const token = {};
      deferred.add(token);
      setImmediate(() => deferred === this.#deferred && deferred.delete(token) && callback());
    };
    const at = (time: number, callback: () => void) => {
      const timer = { time, callback };
      timers.add(timer);
      if (time <= this.now) defer(() => timers.delete(timer) && callback());
      return () => void timers.delete(timer);
    };
    return {
      now: () => this.now,
      random: () => 0.5,
      newId: this.#newId,
      defer,
      at,
      elapsed: () => this.now - START,
      after: (delayMs, callback) => at(this.now + delayMs, callback),
      batchSize: this.batchSize,
      startSlice: () => () => false,
    };
  }

  drop(): void {
    this.#timers = new Set();
    this.#deferred = new Set();
  }

  /** Resolves once nothing more will happen at this time. */
  async idle(): Promise<void> {
    do await new Promise(setImmediate);
    while (this.#deferred.size > 0);
  }

  /** Moves on at once, so that all the timers on the way fire together, and late. */
  jump(ms: number): void {
    this.now += ms;
    for (const timer of this.#inOrder()) {
      if (timer.time <= this.now && this.#timers.delete(timer)) timer.callback();
    }
  }

  /** Moves on from timer to timer, and lets the effects of each play out at its own time. */
  async advance(ms: number): Promise<void> {
    const end = this.now + ms;
    for (;;) {
      await this.idle();
      const [next] = this.#inOrder();
      if (!next || next.time > end) break;
      this.now = Math.max(this.now, next.time);
      this.#timers.delete(next);
      next.callback();
    }
    this.now = end;
  }

  #inOrder() {
    return [...this.#timers].sort((a, b) => a.time - b.time);
  }
}
