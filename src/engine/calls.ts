import { WaitstateError } from '../contract/errors.js';
import { aborted, timedOut, unknownRun } from '../rules/refusals.js';
import type { Work } from '../rules/work.js';
import type { State } from '../state/state.js';
import type { Host } from './host.js';
import type { Watcher } from './results.js';

type Reject = (error: WaitstateError) => void;

/** Turns engine calls into jobs, and settles each one once what it did or saw is on disk. */
export class Calls {
  readonly #pending = new Set<Reject>();
  #refusal: WaitstateError | undefined;

  constructor(private readonly host: Host) {}

  checkOpen(): void {
    if (this.#refusal) throw copyOf(this.#refusal);
  }

  /** New calls reject from now on. */
  refuse(error: WaitstateError): void {
    this.#refusal = error;
  }

  rejectPending(error: WaitstateError): void {
    for (const reject of [...this.#pending]) reject(copyOf(error));
    this.#pending.clear();
  }

  run<Result>(job: () => Result): Promise<Result> {
    return this.runLong(() => instantly(job));
  }

  runLong<Result>(job: () => Work<Result>, place: 'first' | 'last' = 'last'): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#pending.add(reject);
      this.host.jobs[place === 'first' ? 'addFirst' : 'add'](() => this.#perform(job, resolve, reject));
    });
  }

  /** For a read of what scans see: runs it against the snapshot that holds all changes so far. */
  readSaved<Result>(read: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#pending.add(reject);
      this.host.jobs.add(() =>
        this.host.snapshots.whenSaved(() => {
          resolve(read());
          this.#pending.delete(reject);
        }),
      );
    });
  }

  result(id: string, { timeout, signal }: { timeout?: number; signal?: AbortSignal }): Promise<State> {
    const { jobs, runs, results, snapshots, alarms, environment } = this.host;
    return new Promise((resolve, reject) => {
      let cancelTimeout: (() => void) | undefined;
      const settling =
        <Value>(settle: (value: Value) => void) =>
        (value: Value): void => {
          this.#pending.delete(watcher.reject);
          results.unwatch(id, watcher);
          cancelTimeout?.();
          signal?.removeEventListener('abort', abort);
          settle(value);
        };
      const watcher: Watcher = { resolve: settling(resolve), reject: settling(reject) };
      const abort = (): void => watcher.reject(aborted(id, signal?.reason));
      if (signal?.aborted) return abort();
      signal?.addEventListener('abort', abort);
      this.#pending.add(watcher.reject);
      const calledAt = environment.now();
      jobs.add(() => {
        if (!this.#pending.has(watcher.reject)) return;
        const record = runs.peek(id);
        if (record === undefined) return snapshots.whenSaved(() => watcher.reject(unknownRun(id)));
        if (timeout !== undefined) {
          // A run that has finished is only waiting for its snapshot, and is no longer being watched.
          cancelTimeout = alarms.at(calledAt + timeout, () => {
            if (results.unwatch(id, watcher)) watcher.reject(timedOut(id, timeout));
          });
        }
        results.watch(record, watcher);
      });
    });
  }

  *#perform<Result>(job: () => Work<Result>, resolve: (result: Result) => void, reject: Reject): Work {
    let settle: () => void;
    try {
      const result = yield* job();
      settle = () => resolve(result);
    } catch (error) {
      if (!(error instanceof WaitstateError) || error.code === 'store_corrupt') throw error;
      settle = () => reject(error);
    }
    this.host.snapshots.whenSaved(() => {
      this.#pending.delete(reject);
      settle();
    });
  }
}

// biome-ignore lint/correctness/useYield: it has nothing to pause for
function* instantly<Result>(job: () => Result): Work<Result> {
  return job();
}

function copyOf({ code, message, cause }: WaitstateError): WaitstateError {
  return new WaitstateError(code, message, { cause });
}
