import Denque from 'denque';
import type { Work } from '../rules/work.js';
import type { Environment } from './environment.js';

// biome-ignore lint/suspicious/noConfusingVoidType: a short job returns nothing
export type Job = () => void | Work;

export interface JobHooks {
  /** Makes one delivery. False when there was none to make. */
  route(): boolean;
  /** Called when the jobs run out, and when the event loop is about to get its turn. */
  pause(): void;
  fail(error: unknown): void;
}

const STEPS_BETWEEN_CLOCK_READS = 16;

/**
 * The one place where runs change. Jobs never interleave, so each sees a consistent world however often
 * it yields, and a cascade of any length is a loop, not a recursion.
 */
export class Jobs {
  readonly #first = new Denque<Job>();
  readonly #queued = new Denque<Job>();
  #current: Work | undefined;
  #awake = false;
  #stopped = false;

  constructor(
    private readonly environment: Environment,
    private readonly hooks: JobHooks,
  ) {}

  /** Runs after every outcome so far has reached its waiters. */
  add(job: Job): void {
    this.#queued.push(job);
    this.#wake();
  }

  /** For what follows from a job: runs ahead of deliveries and of queued jobs. */
  addFirst(job: Job): void {
    this.#first.push(job);
    this.#wake();
  }

  stop(): void {
    this.#stopped = true;
  }

  #wake(): void {
    if (this.#awake || this.#stopped) return;
    this.#awake = true;
    this.environment.defer(this.#runSlice);
  }

  readonly #runSlice = (): void => {
    const isOver = this.environment.startSlice();
    try {
      for (let steps = 1; !this.#stopped; steps++) {
        if (!this.#step()) {
          this.hooks.pause();
          if (!this.#first.isEmpty()) continue;
          this.#awake = false;
          return;
        }
        if (steps % STEPS_BETWEEN_CLOCK_READS === 0 && isOver()) {
          this.hooks.pause();
          this.environment.defer(this.#runSlice);
          return;
        }
      }
    } catch (error) {
      this.hooks.fail(error);
    }
  };

  #step(): boolean {
    if (this.#current) {
      if (this.#current.next().done) this.#current = undefined;
      return true;
    }
    if (this.#first.isEmpty() && this.hooks.route()) return true;
    const job = this.#first.shift() ?? this.#queued.shift();
    if (job === undefined) return false;
    this.#current = job() ?? undefined;
    return true;
  }
}
