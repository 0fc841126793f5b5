import type { Writable } from 'node:stream';
import { observe, type RunFilter } from '../engine/inspection.js';
import type { Internals } from '../engine/internals.js';
import type { StatelyEvent } from './events.js';
import { toStately } from './protocol.js';

const MAX_HISTORY_BYTES = 4 * 1024 * 1024;
/** More than the history, and than the runs that a new feed begins with. */
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;

interface FeedOptions {
  readonly filter: RunFilter | undefined;
  readonly includeState: boolean;
}

/** Gives each page a story that is whole from some moment on: the one so far if it was kept, or else a new one. */
export class Feeds {
  #latest: Feed | undefined;

  constructor(
    private readonly engine: Internals,
    private readonly options: FeedOptions,
  ) {}

  record(): void {
    this.#latest = new Feed(this.engine, this.options).start();
  }

  serve(page: Writable): void {
    if (this.#latest?.hasHistory) this.#latest.add(page);
    else this.#latest = new Feed(this.engine, this.options).add(page).start();
  }

  /** Any earlier feed ends with its last page. */
  stop(): void {
    this.#latest?.forget();
  }
}

/** One observer's events, as server-sent events. It observes for as long as it has a page or a history. */
class Feed {
  readonly #pages = new Set<Writable>();
  readonly #definitions = new Map<string | undefined, number>();
  #history: Buffer[] | undefined = [];
  #historyBytes = 0;
  #stopObserving: (() => void) | undefined;

  constructor(
    private readonly engine: Internals,
    private readonly options: FeedOptions,
  ) {}

  get hasHistory(): boolean {
    return this.#history !== undefined;
  }

  start(): this {
    const { filter, includeState } = this.options;
    this.#stopObserving = observe(
      this.engine,
      toStately(this.engine, includeState, (event) => this.#send(event)),
      filter,
    );
    this.#stopIfUnused();
    return this;
  }

  add(page: Writable): this {
    page.write(Buffer.concat(this.#history ?? []));
    this.#pages.add(page);
    page.on('close', () => {
      this.#pages.delete(page);
      this.#stopIfUnused();
    });
    return this;
  }

  forget(): void {
    this.#history = undefined;
    this.#stopIfUnused();
  }

  #stopIfUnused(): void {
    if (this.#history === undefined && this.#pages.size === 0) this.#stopObserving?.();
  }

  // A machine is sent once, however many runs it has. The page puts it back into each run's event.
  #send(event: StatelyEvent): void {
    if (event.type !== '@xstate.actor') {
      this.#write('message', event);
      return;
    }
    if (!this.#definitions.has(event.definition)) {
      this.#definitions.set(event.definition, this.#definitions.size);
      this.#write('definition', event.definition);
    }
    this.#write('message', { ...event, definition: this.#definitions.get(event.definition) });
  }

  #write(type: string, data: unknown): void {
    const bytes = Buffer.from(`event: ${type}\ndata: ${JSON.stringify(data)}\n\n`);
    for (const page of this.#pages) {
      // It connects again, and starts afresh.
      if (page.writableLength > MAX_UNREAD_BYTES) page.destroy();
      else if (!page.destroyed) page.write(bytes);
    }
    this.#history?.push(bytes);
    this.#historyBytes += bytes.length;
    if (this.#history && this.#historyBytes > MAX_HISTORY_BYTES) this.forget();
  }
}
