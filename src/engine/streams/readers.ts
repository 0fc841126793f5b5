import type { StreamHost } from '../../client/stream.js';
import { WaitstateError } from '../../contract/errors.js';
import { ANY_COMMIT, type StreamPage, type StreamView } from '../../views/stream.js';
import type { Commits } from '../runs/commits.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';

interface Parts {
  readonly runs: WorkingSet;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
}

interface Read {
  readonly view: StreamView;
  /** What it is parked on, if it has found nothing. */
  awaits: readonly number[];
  resolve(page: StreamPage): void;
  reject(error: unknown): void;
}

/** The reads of streams that an engine has yet to answer. Nothing is kept for a reader between its reads. */
export class StreamReaders implements Pick<StreamHost, 'read'> {
  readonly #reads = new Set<Read>();
  /** By the sequence numbers of the runs that they wait to hear of. */
  readonly #parked = new Map<number, Set<Read>>();
  /** The runs with news in the commit of that number. */
  readonly #touched = new Map<number, Set<number>>();
  #refusal: WaitstateError | undefined;

  constructor(private readonly parts: Parts) {}

  read(view: StreamView, resolve: Read['resolve'], reject: Read['reject']): () => void {
    const read: Read = { view, awaits: [], resolve, reject };
    this.#reads.add(read);
    if (this.#refusal) this.rejectAll(this.#refusal);
    else this.#schedule(read);
    return () => this.#forget(read);
  }

  /** The next commit has something for the readers of this run. */
  touch(sequence: number): void {
    const number = this.parts.commits.begunCount + 1;
    const touched = this.#touched.get(number);
    if (touched) touched.add(sequence);
    else this.#touched.set(number, new Set([sequence]));
  }

  /** A reader that looks later sees that for itself. */
  finished(sequence: number): void {
    if (this.#parked.has(sequence)) this.touch(sequence);
  }

  /** Call after each commit. */
  saved(): void {
    const number = this.parts.commits.begunCount;
    const touched = this.#touched.get(number);
    this.#touched.delete(number);
    if (this.#parked.size === 0) return;
    this.#wake(ANY_COMMIT);
    for (const sequence of touched ?? []) this.#wake(sequence);
  }

  rejectAll(error: WaitstateError): void {
    this.#refusal = error;
    for (const read of this.#reads) {
      this.#forget(read);
      read.reject(new WaitstateError(error.code, error.message, { cause: error.cause }));
    }
  }

  #wake(sequence: number): void {
    for (const read of this.#parked.get(sequence) ?? []) {
      this.#unpark(read);
      this.#schedule(read);
    }
  }

  // Each page is a job, so that neither many readers nor a long stream holds up anything else.
  #schedule(read: Read): void {
    this.parts.scheduler.call(() => this.#look(read));
  }

  #look(read: Read): void {
    if (!this.#reads.has(read)) return;
    try {
      const { runs, commits } = this.parts;
      commits.stage();
      const page = read.view.next(runs.store, runs.decoder);
      if (page.awaits) this.#park(read, page.awaits);
      else this.#answer(read, () => read.resolve(page));
    } catch (error) {
      this.#answer(read, () => read.reject(error));
    }
  }

  /** Once what it has seen is on disk. */
  #answer(read: Read, settle: () => void): void {
    this.parts.commits.whenSaved(() => {
      if (this.#reads.delete(read)) settle();
    });
  }

  #park(read: Read, awaits: readonly number[]): void {
    read.awaits = awaits;
    for (const sequence of awaits)
      this.#parked.set(sequence, (this.#parked.get(sequence) ?? new Set()).add(read));
  }

  #unpark(read: Read): void {
    for (const sequence of read.awaits) {
      const reads = this.#parked.get(sequence);
      if (reads?.delete(read) && reads.size === 0) this.#parked.delete(sequence);
    }
    read.awaits = [];
  }

  #forget(read: Read): void {
    this.#unpark(read);
    this.#reads.delete(read);
  }
}
