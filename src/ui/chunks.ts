import { setImmediate } from 'node:timers/promises';
import { toJsonLine } from '../operator/json.js';
import { positionOf, StreamView } from '../views/stream.js';
import type { OpenStore } from './watched-store.js';
import type { Chunks } from './wire.js';

const MAX_EVENTS = 2_000;
const MAX_LENGTH = 256 * 1024;

/** What is saved of a stream after a cursor. It does not wait for more, so an open page holds nothing here. */
export async function chunksOf(
  store: OpenStore,
  id: string,
  after: unknown,
  descendants: boolean,
): Promise<Chunks> {
  const view = new StreamView({ id, after: positionOf(after) ?? 0, descendants });
  const chunks: Chunks = { events: [], cursor: after as string | undefined, hasMore: true };
  let length = 0;
  while (chunks.hasMore && chunks.events.length < MAX_EVENTS && length < MAX_LENGTH) {
    const { events, isLast, awaits } = store.read((source) => view.next(source.store, source.decoder));
    for (const event of events) {
      const text = event.type === 'data' ? textOf(event.data) : undefined;
      chunks.events.push({ id: event.id, step: event.step, source: event.source, text });
      chunks.cursor = event.cursor;
      length += text?.length ?? 0;
    }
    chunks.hasMore = !isLast && awaits === undefined;
    await setImmediate();
  }
  return chunks;
}

/** Strings are mostly tokens, which run on. Anything else has a line of its own. */
function textOf(data: unknown): string {
  return typeof data === 'string' ? data : `${toJsonLine(data ?? null)}\n`;
}
