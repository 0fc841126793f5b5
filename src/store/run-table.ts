import { isFinished } from '../contract/statuses.js';
import { isRunDamage } from '../rules/refusals.js';
import { Census } from './census.js';
import type { IndexEntry } from './index-entry.js';
import { indexEntryOf, isListedAs } from './index-entry.js';
import { sortable } from './keys.js';
import type { Owner } from './owners.js';
import { type HeldRecord, RecordRows } from './record-rows.js';
import type { Rows } from './rows.js';
import { RECORDS } from './rows.js';
import { canIdle, type RunRecord } from './run-record.js';
import type { ScriptCalls } from './script-calls.js';
import { SearchIndex } from './search-index.js';
import { StatusIndex } from './status-index.js';
import { Table } from './table.js';

export interface Timer {
  readonly id: string;
  readonly at: number;
}

export const timerKey = ({ id, at }: Timer): string => `${sortable(at)}/${id}`;

const UNFINISHED_AT_LULL = 1 / 16;

/**
 * Run records, and the indexes that follow from them: by status, by timer, for searches, and the census. Those are
 * brought up to date only when they are read or written, so a short run is listed once.
 */
export class RunTable {
  /** Goes up with each change to a run's timer. */
  timerChanges = 0;
  /** Of the timers that have been set since this was last reset. */
  earliestNewTimer = Infinity;
  readonly census: Census;
  readonly search: SearchIndex;
  readonly #records: RecordRows;
  readonly statuses: StatusIndex;
  readonly #timers: Table<string>;
  readonly #watchers = new Set<(run: RunRecord) => void>();
  #moved: HeldRecord[] = [];

  constructor(
    private readonly rows: Rows,
    calls: ScriptCalls,
    head: { readonly sequence: number },
  ) {
    const derive = this.index;
    this.census = new Census(rows, derive);
    this.search = new SearchIndex(rows, calls, head, derive);
    this.statuses = new StatusIndex(rows, derive);
    this.#timers = new Table(rows, 'timer', { derive, isQueue: true });
    this.#records = new RecordRows(rows, {
      replaying: (held) => {
        if (!held.hasMoved) this.#move(held, this.#entryIfSound(held.id));
        held.entry = undefined;
      },
    });
    rows.journal(RECORDS, this.#records);
  }

  get(id: string): RunRecord | undefined {
    return this.#records.get(id);
  }

  getAwaited(id: string): RunRecord | undefined {
    return this.#records.getAwaited(id);
  }

  /** False if it is known to have finished, without a read. */
  mayWait(id: string): boolean {
    return (this.rows.owners.get(id)?.record as HeldRecord | undefined)?.entry?.finishedAt === undefined;
  }

  /** Nearly every run that has changed since the last snapshot has finished, so one now would write few of them twice. */
  get isAtLull(): boolean {
    const { all, unfinished } = this.#records.counts;
    return unfinished <= all * UNFINISHED_AT_LULL;
  }

  /** For an id that an index or another run vouches for. */
  require(id: string): RunRecord {
    return this.#records.require(id);
  }

  /** Call first for an id that no run has, so that its rows are not looked for on disk. */
  reserve(id: string): Owner {
    const owner = this.rows.owners.change(id);
    owner.isNew = true;
    return owner;
  }

  /** `entry` is what the last call gave, or `indexEntryOf` for a record that has just been read, and is brought up to date. A new run has none. */
  put(
    run: RunRecord,
    entry: IndexEntry | undefined,
    owner = this.rows.owners.open(run.id),
    isWhole = true,
  ): IndexEntry {
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(run);
    run.isIdle = canIdle(run);
    this.search.noteScriptGates(run);
    const held = this.#records.hold(owner, entry !== undefined);
    // No index goes by what that changes.
    if (!isWhole && entry && this.#records.putStride(held, run)) return entry;
    this.#records.put(held, run, isFinished(run.status) || run.status === 'blocked', isWhole);
    return this.#place(held, run, entry);
  }

  delete(run: RunRecord): void {
    const held = this.#records.hold(this.rows.owners.open(run.id), true);
    this.#records.delete(held);
    if (!held.hasMoved) this.#move(held, held.entry ?? indexEntryOf(run));
    held.entry = undefined;
  }

  /** Tells of each run that is about to be saved, until the function that it gives is called. */
  watch(watcher: (run: RunRecord) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** Earliest first. */
  timersAfter(last: Timer | undefined, limit: number): Timer[] {
    return this.#timers
      .soundPage({ after: last && timerKey(last) }, limit)
      .map(({ key, value }) => ({ id: value, at: Number.parseInt(key, 16) }));
  }

  /** Brings the indexes up to date. */
  readonly index = (): void => {
    if (this.#moved.length === 0) return;
    const moved = this.#moved;
    this.#moved = [];
    for (const held of moved) {
      const { from } = held;
      const after = held.entry ?? this.#entryIfSound(held.id);
      held.from = undefined;
      held.hasMoved = false;
      // An id may have passed to a new run.
      const isSameRun = from?.sequence === after?.sequence;
      if (!isSameRun) this.#relist(from, undefined);
      this.#relist(isSameRun ? from : undefined, after);
    }
    this.statuses.flush();
  };

  #place(held: HeldRecord, run: RunRecord, entry: IndexEntry | undefined): IndexEntry {
    const timerAt = entry?.timerAt;
    const isSame = entry !== undefined && isListedAs(run, entry);
    held.entry = isSame ? entry : indexEntryOf(run, held.hasMoved ? entry : undefined);
    if (!isSame && !held.hasMoved) this.#move(held, entry);
    if (held.entry.timerAt !== timerAt) {
      this.timerChanges++;
      this.earliestNewTimer = Math.min(this.earliestNewTimer, held.entry.timerAt ?? Infinity);
    }
    return held.entry;
  }

  #move(held: HeldRecord, from: IndexEntry | undefined): void {
    held.from = from;
    held.hasMoved = true;
    this.#moved.push(held);
  }

  #entryIfSound(id: string): IndexEntry | undefined {
    try {
      const run = this.get(id);
      return run && indexEntryOf(run);
    } catch (error) {
      if (isRunDamage(error)) return undefined;
      throw error;
    }
  }

  #relist(before: IndexEntry | undefined, after: IndexEntry | undefined): void {
    const run = after ?? before;
    if (run === undefined) return;
    const { id, sequence } = run;
    this.search.update(run, before, after);
    if (before?.status !== after?.status || before?.isIdle !== after?.isIdle) {
      if (before) this.statuses.set(before, sequence, null);
      if (after) this.statuses.set(after, sequence, id);
    }
    if (before?.timerAt !== after?.timerAt) {
      if (before?.timerAt !== undefined) this.#timers.delete(timerKey({ id, at: before.timerAt }));
      if (after?.timerAt !== undefined) this.#timers.add(timerKey({ id, at: after.timerAt }), id);
    }
    if (before) this.census.add(before, -1);
    if (after) this.census.add(after, 1);
  }
}
