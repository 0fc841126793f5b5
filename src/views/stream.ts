import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import type { StreamEvent } from '../contract/stream.js';
import { quote } from '../contract/text.js';
import { unknownRun } from '../rules/refusals.js';
import type { Decoder } from '../state/codecs.js';
import { copyOut } from '../state/copy.js';
import type { Store } from '../store/store.js';
import type { StreamEntry, StreamOwner } from '../store/streams.js';
import { isBelow, UnfinishedSearch } from './descendants.js';

/** In `awaits`, where no run has this number. */
export const ANY_COMMIT = 0;

// A page is all that a slow reader holds.
const PAGE = { firstRows: 4, maxRows: 64, maxBytes: 16 * 1024 };

// For chunks that share a row.
const EVENT_BYTES = 128;

export interface StreamPage {
  readonly events: StreamEvent[];
  readonly isLast?: boolean;
  /** With no events: there is nothing more until one of the runs with these sequence numbers has news. */
  readonly awaits?: readonly number[];
}

export interface StreamQuery {
  readonly id: string;
  readonly after: number;
  readonly descendants: boolean;
}

interface Candidate {
  readonly id: string;
  readonly position: number;
  readonly entry?: StreamEntry;
}

const cursorOf = (position: number): string => position.toString(36);

export function positionOf(cursor: unknown): number | undefined {
  return typeof cursor === 'string' && /^[1-9a-z][\da-z]{0,9}$/.test(cursor)
    ? Number.parseInt(cursor, 36)
    : undefined;
}

/** One reader's place in a stream. It is a few numbers, however much there is to read. */
export class StreamView {
  #root: StreamOwner | undefined;
  #feed = 0;
  #search: UnfinishedSearch | undefined;
  /** The last position that was looked at, the last that was given, and the store's when reading began. */
  #position: number;
  #given: number;
  #horizon = 0;
  #limit = PAGE.firstRows;
  /** The run itself has finished, and all of its own entries were read. */
  #isRootDone = false;

  constructor(readonly query: StreamQuery) {
    this.#position = query.after;
    this.#given = query.after;
  }

  /** `store` must have its records up to date. It may give no events and no `awaits`: call again. */
  next(store: Store, decoder: Decoder): StreamPage {
    const { id, descendants } = this.query;
    const found = store.runs.get(id);
    this.#root ??= this.#begin(store, found);
    const root = this.#root;
    const run = found?.sequence === root.sequence ? found : undefined;
    // Ending here would pass off a part of the stream as the whole.
    if (run === undefined && !this.#isRootDone) throw unknownRun(id);
    if (run && descendants) this.#feed = store.streams.head(id)?.feeds.at(-1) ?? root.sequence;

    const events: StreamEvent[] = [];
    if (!this.#read(store, decoder, run !== undefined, events)) return { events };
    this.#isRootDone = run === undefined || isFinished(run.status);
    const awaits = descendants ? [root.sequence, this.#feed] : [root.sequence];
    if (this.#isRootDone) {
      if (!descendants || run?.startedChildren === 0) return { events, isLast: true };
      this.#search ??= new UnfinishedSearch(root);
      const unfinished = this.#search.next(store);
      if (unfinished === 'none' || unfinished === 'more') return { events, isLast: unfinished === 'none' };
      awaits.push(unfinished === 'starting' ? ANY_COMMIT : unfinished);
    }
    return events.length > 0 ? { events } : { events, awaits };
  }

  #begin(store: Store, run: StreamOwner | undefined): StreamOwner {
    const { id, after } = this.query;
    if (run === undefined) throw unknownRun(id);
    this.#horizon = store.head.sequence;
    if (after <= this.#horizon) return { id, sequence: run.sequence };
    const problem = `stream: option "after" is ${quote(cursorOf(after))}, a cursor that this store has not given out.`;
    const advice = 'If the store was restored from a backup, read from the start.';
    throw new WaitstateError('invalid_argument', `${problem} ${advice}`, { id });
  }

  /** True if it came to the end of what is saved. */
  #read(store: Store, decoder: Decoder, hasRoot: boolean, events: StreamEvent[]): boolean {
    const limit = this.#limit;
    const candidates = this.#candidates(store, hasRoot);
    const isWanted = remembering((id) => this.#isWanted(store, id));
    const voidBefore = remembering((source, id: string) => store.streams.source(id, source)?.voidBefore ?? 0);
    let bytes = 0;
    let count = 0;
    for (const { id, position, entry: own } of candidates) {
      if (count === limit || bytes >= PAGE.maxBytes) break;
      count++;
      const after = this.#position;
      this.#position = position;
      const entry = own ?? (isWanted(id) ? store.streams.entry(id, position) : undefined);
      if (entry === undefined) continue;
      const [type, step, source] = entry;

      if (type === 'data') {
        const earlier = entry[5] ?? [];
        bytes += entry[4] + EVENT_BYTES * earlier.length;
        if (position < voidBefore(source, id)) continue;
        for (let at = Math.max(after + 1, position - earlier.length); at <= position; at++) {
          const data = at === position ? entry[3] : earlier[earlier.length - (position - at)];
          events.push({ type, cursor: cursorOf(at), id, step, source, data: copyOut(data, decoder) });
        }
      } else if (this.#mayHaveHad(entry[3], position))
        events.push({ type, cursor: cursorOf(position), id, step, source });
      else continue;
      this.#given = position;
    }
    // What is scanned and not used is wasted, which matters when chunks are large.
    this.#limit = Math.min(bytes >= PAGE.maxBytes ? count + 1 : Math.max(count * 2, limit), PAGE.maxRows);
    return count < limit && count === candidates.length;
  }

  #candidates({ streams }: Store, hasRoot: boolean): Candidate[] {
    const { id, descendants } = this.query;
    const own = (hasRoot ? streams.entriesAfter(id, this.#position, this.#limit) : []).map(
      ({ position, value }): Candidate => ({ id, position, entry: value }),
    );
    if (!descendants) return own;
    const listed = streams
      .listedAfter(this.#feed, this.#position, this.#limit)
      .map(({ position, value }) => ({ id: value, position }));
    return [...own, ...listed].sort((a, b) => a.position - b.position);
  }

  /** A run that lies very deep shares the feed of one above it. The rows of a pruned run outlast its record. */
  #isWanted(store: Store, id: string): boolean {
    const root = this.#root as StreamOwner;
    return this.#feed === root.sequence ? store.runs.get(id) !== undefined : isBelow(store, id, root);
  }

  /** Chunks that were void before this reader began can have reached it only before its cursor. */
  #mayHaveHad(first: number, resetAt: number): boolean {
    return first <= (resetAt <= this.#horizon ? this.query.after : this.#given);
  }
}

function remembering<Value, Rest extends unknown[]>(
  find: (key: string, ...rest: Rest) => Value,
): (key: string, ...rest: Rest) => Value {
  const known = new Map<string, Value>();
  return (key, ...rest) => known.get(key) ?? (known.set(key, find(key, ...rest)).get(key) as Value);
}
