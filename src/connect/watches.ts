import type { Request } from '../store/inbox.js';
import type { RunSource } from '../views/source.js';
import { ANY_CHANGE, Changes } from './changes.js';
import { Listener } from './listener.js';
import { Revivals } from './queued.js';
import { briefly, type Reader } from './reader.js';

const SLICE_MS = 8;

/** A call that waits for the store to change. */
export interface Watch {
  /** Gives the topics to wait on, or nothing once it has answered its caller. */
  look(lastCommit: RunSource, revivals: Revivals): readonly number[] | undefined;
  reject(error: unknown): void;
}

/** One connection's waiting calls. Each is looked at once, and then only after a commit that concerns it. */
export class Watches {
  readonly #topics = new Map<Watch, readonly number[]>();
  readonly #parked = new Map<number, Set<Watch>>();
  readonly #due = new Set<Watch>();
  readonly #changes: Changes;
  readonly #listener: Listener;

  constructor(
    private readonly reader: Reader,
    directory: string,
    private readonly unwritten: Iterable<Request>,
  ) {
    this.#changes = new Changes(reader.database, directory);
    this.#listener = new Listener(directory, () => this.#look());
  }

  add(watch: Watch): void {
    this.#topics.set(watch, []);
    this.lookAgain(watch);
  }

  lookAgain(watch: Watch): void {
    if (!this.#topics.has(watch)) return;
    this.#due.add(watch);
    this.#listener.soon();
  }

  /** One of the connection's own writes has ended, so a command that held a call back may be gone. */
  written(): void {
    for (const watch of this.#parked.get(ANY_CHANGE) ?? []) this.lookAgain(watch);
  }

  delete(watch: Watch): void {
    this.#unpark(watch);
    this.#due.delete(watch);
    if (this.#topics.delete(watch) && this.#topics.size === 0) this.#listener.stop();
  }

  rejectAll(error: unknown): void {
    for (const watch of this.#topics.keys()) this.#reject(watch, error);
  }

  #look(): boolean {
    try {
      // In one read, so that no commit falls between what it has heard of and what the calls see.
      briefly(this.reader.database, () => {
        this.#wake(this.#changes.take());
        if (this.#due.size > 0) this.reader.read((source) => this.#serve(source));
      });
    } catch (error) {
      this.rejectAll(error);
    }
    if (this.#due.size > 0) this.#listener.soon();
    return this.#topics.size > 0;
  }

  #wake(topics: Iterable<number> | 'unknown'): void {
    for (const topic of topics === 'unknown' ? this.#parked.keys() : topics)
      for (const watch of this.#parked.get(topic) ?? []) this.#due.add(watch);
  }

  #serve(source: RunSource): void {
    const startedAt = performance.now();
    const revivals = new Revivals(source.store, this.unwritten);
    for (const watch of this.#due) {
      this.#due.delete(watch);
      try {
        const topics = watch.look(source, revivals);
        if (topics) this.#park(watch, topics);
        else this.delete(watch);
      } catch (error) {
        this.#reject(watch, error);
      }
      // Each slice reads the inbox anew, which must not be all that it does.
      if (performance.now() - startedAt >= SLICE_MS + 2 * revivals.readingMs) return;
    }
  }

  #reject(watch: Watch, error: unknown): void {
    this.delete(watch);
    watch.reject(error);
  }

  #park(watch: Watch, topics: readonly number[]): void {
    this.#unpark(watch);
    this.#topics.set(watch, topics);
    for (const topic of topics) this.#parked.set(topic, (this.#parked.get(topic) ?? new Set()).add(watch));
  }

  #unpark(watch: Watch): void {
    for (const topic of this.#topics.get(watch) ?? []) {
      const watches = this.#parked.get(topic);
      if (watches?.delete(watch) && watches.size === 0) this.#parked.delete(topic);
    }
  }
}
