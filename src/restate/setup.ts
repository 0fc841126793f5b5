import type { Environment } from '../engine/environment.js';
import type { Registry } from '../rules/registry.js';

/** What all the turns of one worker share. */
export interface Setup {
  readonly name: string;
  readonly concurrency: number;
  readonly registry: Registry;
  readonly environment: Environment;
}

const NEVER = (): void => {};

/** A turn is one slice of work, in which time stands still. So no alarm rings: a delayed message wakes the run. */
export class TurnEnvironment implements Environment {
  readonly batchSize = Infinity;
  #now: number;

  constructor(
    private readonly system: Environment,
    private readonly hasScripts: () => boolean,
  ) {
    this.#now = system.now();
  }

  nextTurn(): void {
    this.#now = this.system.now();
  }

  now(): number {
    return this.#now;
  }

  elapsed(): number {
    return this.#now;
  }

  random(): number {
    return this.system.random();
  }

  newId(): string {
    return this.system.newId();
  }

  /** A script needs whole turns of the event loop to make its calls. */
  defer(callback: () => void): void {
    if (this.hasScripts()) this.system.defer(callback);
    else queueMicrotask(callback);
  }

  at(): () => void {
    return NEVER;
  }

  /** Only for giving up on user code. */
  after(delayMs: number, callback: () => void): () => void {
    return delayMs === Infinity ? NEVER : this.system.after(delayMs, callback);
  }

  startSlice(): () => boolean {
    return () => false;
  }
}
