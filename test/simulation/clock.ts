import type { Environment } from '../../src/engine/environment.js';
import type { Random } from './random.js';

interface Task {
  /** Its fraction decides the order within a millisecond. */
  readonly time: number;
  readonly callback: () => void;
}

/** Simulated time, and everything that the simulated process has yet to do. */
export class Clock {
  now = 0;
  /** Latest first. */
  #tasks: Task[] = [];
  #ids = 0;

  constructor(private readonly random: Random) {}

  get isIdle(): boolean {
    return this.#tasks.length === 0;
  }

  at(time: number, callback: () => void): () => void {
    const task = { time: Math.max(time, this.now) + this.random.next(), callback };
    this.#tasks.splice(this.#tasks.findLastIndex((other) => other.time > task.time) + 1, 0, task);
    return () => {
      this.#tasks = this.#tasks.filter((other) => other !== task);
    };
  }

  after(delay: number, callback: () => void): () => void {
    return this.at(this.now + delay, callback);
  }

  runNext(): void {
    const task = this.#tasks.pop() as Task;
    this.now = Math.floor(task.time);
    task.callback();
  }

  /** The process dies: nothing that it had arranged will happen. */
  clear(): void {
    this.#tasks = [];
  }

  /** `busyness` is how often the engine is told to give the event loop a turn, and how slowly it gets it back. */
  environment({ busyness, batchSize }: { busyness: number; batchSize: number }): Environment {
    const { random } = this;
    return {
      now: () => this.now,
      random: () => random.next(),
      newId: () => `id${String(++this.#ids).padStart(4, '0')}`,
      defer: (callback) => void this.after(random.chance(busyness) ? 1 : 0, callback),
      at: (time, callback) => this.at(time, callback),
      elapsed: () => this.now,
      after: (delay, callback) => this.after(delay, callback),
      batchSize,
      startSlice: () => () => random.chance(busyness),
    };
  }
}
