import type { StreamHost } from '../client/stream.js';
import type { Request } from '../store/inbox.js';
import type { RunSource } from '../views/source.js';
import { ANY_COMMIT, type StreamPage, type StreamView } from '../views/stream.js';
import { Poller } from './poller.js';
import { queuedCommands, revivalBy, revivalsOf } from './queued.js';
import type { Reader } from './reader.js';

const SLICE_MS = 8;
const LONGEST_REST_MS = 100;

interface Read {
  readonly view: StreamView;
  readonly calledAt: number;
  /** The store's counters when it last found nothing. Every chunk and every finish raises one of them. */
  seen?: number | undefined;
  /** A quiet stream is looked at less often, however busy the others are. */
  restsUntil: number;
  resolve(page: StreamPage): void;
  reject(error: unknown): void;
}

/** The reads of streams that one connection has yet to answer. */
export class StreamPolls implements Pick<StreamHost, 'read'> {
  readonly #reads = new Set<Read>();
  readonly #poller = new Poller(() => this.#look());

  constructor(
    private readonly reader: Reader,
    private readonly unwritten: Iterable<Request>,
  ) {}

  read(view: StreamView, resolve: Read['resolve'], reject: Read['reject']): () => void {
    const read: Read = { view, calledAt: performance.now(), restsUntil: 0, resolve, reject };
    this.#reads.add(read);
    this.#poller.soon();
    return () => {
      this.#reads.delete(read);
      if (this.#reads.size === 0) this.#poller.stop();
    };
  }

  rejectAll(error: unknown): void {
    for (const { reject } of this.#reads) reject(error);
    this.#reads.clear();
    this.#poller.stop();
  }

  #look(): boolean {
    try {
      this.reader.read((source) => this.#serveAll(source));
    } catch (error) {
      this.rejectAll(error);
    }
    return this.#reads.size > 0;
  }

  #serveAll({ store, decoder }: RunSource): void {
    const now = performance.now();
    const counters = store.head.sequence + store.head.order;
    let revivals: Set<string | undefined> | undefined;
    const isQueued = (revival: string): boolean => {
      revivals ??= new Set(queuedCommands(store, this.unwritten).map(revivalBy));
      return revivals.has(revival);
    };
    for (const read of [...this.#reads]) {
      if (read.seen === counters || read.restsUntil > now) continue;
      // Those that have had their turn go to the back.
      this.#reads.delete(read);
      try {
        const { id } = read.view.query;
        // A queued command may be about to start the run, or to retry it.
        const mayChange = revivalsOf(id, store.runs.get(id)).some(isQueued);
        const page = mayChange ? { events: [], awaits: [ANY_COMMIT] } : read.view.next(store, decoder);
        if (page.awaits) {
          read.seen = page.awaits.includes(ANY_COMMIT) ? undefined : counters;
          read.restsUntil = now + Math.min((now - read.calledAt) / 4, LONGEST_REST_MS);
          this.#reads.add(read);
        } else read.resolve(page);
      } catch (error) {
        read.reject(error);
      }
      if (performance.now() - now >= SLICE_MS) {
        // After this look has set its own timer.
        queueMicrotask(() => this.#reads.size > 0 && this.#poller.soon());
        return;
      }
    }
  }
}
