import type { Environment } from './environment.js';

/** Jobs for later. Setting one gives a function that cancels it, even once it is queued. */
export class Alarms<Result> {
  readonly #cancels = new Set<() => void>();
  #isStopped = false;

  constructor(
    private readonly environment: Environment,
    private readonly queue: (job: () => Result | undefined) => void,
  ) {}

  /** By the wall clock. */
  at(time: number, job: () => Result): () => void {
    return this.#set((ring) => this.environment.at(time, ring), job);
  }

  /** By the clock that never jumps. */
  after(delayMs: number, job: () => Result): () => void {
    return this.#set((ring) => this.environment.after(delayMs, ring), job);
  }

  /** For giving up on user code, which takes real time even under a test's clock. */
  afterRealTime(delayMs: number, job: () => Result): () => void {
    const { environment } = this;
    return this.#set(
      (ring) => environment.afterRealTime?.(delayMs, ring) ?? environment.after(delayMs, ring),
      job,
    );
  }

  stop(): void {
    this.#isStopped = true;
    for (const cancel of this.#cancels) cancel();
  }

  #set(start: (ring: () => void) => () => void, job: () => Result): () => void {
    if (this.#isStopped) return () => {};
    const unset = start(() => this.queue(() => (this.#cancels.delete(cancel) ? job() : undefined)));
    const cancel = (): void => {
      unset();
      this.#cancels.delete(cancel);
    };
    this.#cancels.add(cancel);
    return cancel;
  }
}
