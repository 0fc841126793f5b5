import { WaitstateError } from '../contract/errors.js';
import { flag, readOptions } from '../contract/options.js';
import type { StreamEvent } from '../contract/stream.js';
import { quote } from '../contract/text.js';
import { positionOf, type StreamPage, StreamView } from '../views/stream.js';
import { abortSignal, readId } from './arguments.js';

export interface StreamHost {
  /** The first read waits for it. */
  prepare?(id: string): Promise<unknown>;
  /** Calls back, in a later turn, with the view's next page that has no `awaits`. Gives a function that cancels. */
  read(view: StreamView, resolve: (page: StreamPage) => void, reject: (error: unknown) => void): () => void;
}

const RULES = {
  after: { expected: 'the cursor of an earlier event', parse: positionOf },
  descendants: flag,
  signal: abortSignal,
};

const LEFT: StreamPage = { events: [], isLast: true };

/** A stream is pulled a page at a time, so the host knows a reader only while it waits for one. */
export function openStream(
  host: StreamHost,
  givenId: unknown,
  options: unknown,
): AsyncIterableIterator<StreamEvent> {
  let hasLeft = false;
  let interrupt: (() => void) | undefined;

  async function nextPage(view: StreamView, signal: AbortSignal | undefined): Promise<StreamPage> {
    let cancel: (() => void) | undefined;
    try {
      return await new Promise((resolve, reject) => {
        interrupt = () => resolve(LEFT);
        signal?.addEventListener('abort', interrupt);
        cancel = host.read(view, resolve, reject);
      });
    } finally {
      cancel?.();
      if (interrupt) signal?.removeEventListener('abort', interrupt);
    }
  }

  async function* events(): AsyncGenerator<StreamEvent, void> {
    const id = readId(givenId, 'stream');
    const { after = 0, descendants = false, signal } = readOptions(options, RULES, 'stream');
    const checkSignal = (): void => {
      if (!signal?.aborted || hasLeft) return;
      const message = `Reading the stream of run ${quote(id)} was aborted. The run goes on.`;
      throw new WaitstateError('aborted', message, { id, cause: signal.reason });
    };
    checkSignal();
    await host.prepare?.(id);
    checkSignal();
    const view = new StreamView({ id, after, descendants });
    while (!hasLeft) {
      const { events, isLast } = await nextPage(view, signal);
      checkSignal();
      while (events.length > 0) {
        yield events.shift() as StreamEvent;
        checkSignal();
      }
      if (isLast) return;
    }
  }

  const generator = events();
  return {
    next: () => generator.next(),
    // A generator's own would queue behind a read that may wait for ever.
    return() {
      hasLeft = true;
      interrupt?.();
      return generator.return();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
