import { isFinished } from '../contract/statuses.js';
import { isRunDamage } from '../rules/refusals.js';
import { timerOf } from '../rules/time.js';
import { Census, type CensusGroup } from './census.js';
import type { Family } from './family.js';
import { sortable } from './keys.js';
import type { Relative } from './relation.js';
import type { Rows } from './rows.js';
import { packRun, unpackRun } from './run-packing.js';
import { canIdle, type RunRecord } from './run-record.js';
import type { Row } from './scans.js';
import type { ScriptCalls } from './script-calls.js';
import { finishTimeOf, gatesOf, type SearchEntry, SearchIndex } from './search-index.js';
import { Table } from './table.js';

/** Where the indexes list a run. */
export interface IndexEntry extends CensusGroup, SearchEntry {
  readonly timerAt: number | undefined;
}

/** One stretch of the index by status. */
export type StatusRange = Pick<CensusGroup, 'status' | 'workflow' | 'isIdle'>;

export interface Timer {
  readonly id: string;
  readonly at: number;
}

/** A run whose indexes are behind its record. A reader works out where it belongs only when that matters. */
interface Move {
  readonly from: IndexEntry | undefined;
  to: IndexEntry | undefined | 'unknown';
}

const NOBODY = '';

export const timerKey = ({ id, at }: Timer): string => `${sortable(at)}/${id}`;

const rangeName = ({ status, workflow, isIdle }: StatusRange): string =>
  `${status}${isIdle ? '-idle' : ''}/${workflow}`;

export const statusPrefix = (range: StatusRange): string => `status/${rangeName(range)}\0`;

const relativeIn = ({ key, value }: Row<string>): Relative => ({
  id: value,
  sequence: Number.parseInt(key, 16),
});

export function indexEntryOf(run: RunRecord): IndexEntry {
  const { id, sequence, createdAt, tags, workflow, version, status, isIdle } = run;
  const hasEnded = isFinished(status);
  return {
    id,
    sequence,
    createdAt,
    tags,
    workflow,
    version,
    status,
    isIdle,
    step: hasEnded ? undefined : run.step,
    kind: hasEnded ? undefined : run.kind,
    queue: run.tickets[0]?.queue,
    // A finished run may be retried or rerun.
    edition: run.edition,
    codecs: hasEnded ? undefined : run.codecs,
    timerAt: hasEnded || status === 'blocked' ? undefined : timerOf(run),
    finishedAt: finishTimeOf(run),
    gates: gatesOf(run),
  };
}

/** For a run that is under way, whose entry mostly stays as it is from one commit to the next. */
function isListedAs(run: RunRecord, entry: IndexEntry): boolean {
  return (
    run.step === entry.step &&
    run.status === entry.status &&
    run.status === 'running' &&
    run.kind === entry.kind &&
    run.isIdle === entry.isIdle &&
    run.tickets[0]?.queue === entry.queue &&
    run.edition === entry.edition &&
    run.codecs === entry.codecs &&
    timerOf(run) === entry.timerAt &&
    gatesOf(run) === entry.gates
  );
}

/**
 * Run records, and the indexes that follow from them: by status, by timer, for searches, and the census. Those are
 * brought up to date only when they are read or written, so a short run is listed once.
 */
export class RunTable {
  /** Goes up with each change to a run's timer. */
  timerChanges = 0;
  readonly census: Census;
  readonly search: SearchIndex;
  readonly #records: Family<unknown[]>;
  readonly #byStatus: Family<string>;
  readonly #timers: Table<string>;
  readonly #watchers = new Set<(run: RunRecord) => void>();
  #moves = new Map<string, Move>();

  constructor(
    private readonly rows: Rows,
    calls: ScriptCalls,
    head: { readonly sequence: number },
  ) {
    const derive = this.index;
    this.census = new Census(rows, derive);
    this.search = new SearchIndex(rows, calls, head, derive);
    this.#byStatus = rows.family({ name: 'status', prefixOf: (range) => `status/${range}\0`, derive });
    this.#timers = new Table(rows, 'timer', { derive, isQueue: true });
    this.#records = rows.family({
      name: 'run',
      prefixOf: () => 'run/',
      beforeReplay: (id) => this.#noteReplay(id as string),
    });
  }

  get(id: string): RunRecord | undefined {
    const row = this.#records.get(NOBODY, id);
    return row && unpackRun(id, row);
  }

  /** For an id that an index or another run vouches for. */
  require(id: string): RunRecord {
    return unpackRun(id, this.#records.require(NOBODY, id));
  }

  /** Call first for an id that no run has, so that its rows are not looked for on disk. */
  reserve(id: string): void {
    this.rows.newRuns.add(id);
  }

  /** `before` is what the last call gave, or `indexEntryOf` the record as it was read. A new run has none. */
  put(run: RunRecord, before: IndexEntry | undefined): IndexEntry {
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(run);
    run.isIdle = canIdle(run);
    this.search.noteScriptGates(run);
    if (before) this.#records.put(NOBODY, run.id, packRun(run));
    else this.#records.add(NOBODY, run.id, packRun(run));
    if (before && isListedAs(run, before)) return before;
    const after = indexEntryOf(run);
    if (after.timerAt !== before?.timerAt) this.timerChanges++;
    this.#move(run.id, before, after);
    return after;
  }

  delete(run: RunRecord): void {
    this.#records.delete(NOBODY, run.id);
    this.#move(run.id, indexEntryOf(run), undefined);
  }

  /** Tells of each run that is about to be saved, until the function that it gives is called. */
  watch(watcher: (run: RunRecord) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** Oldest first. */
  *idsIn(range: StatusRange): Generator<string, void> {
    const name = rangeName(range);
    for (const row of this.#byStatus.all(name)) {
      const sound = this.#byStatus.ifSound(name, row);
      if (sound) yield sound.value;
    }
  }

  /** One for each run, even if its row is bad. */
  placesIn(range: StatusRange): Iterable<unknown> {
    return this.#byStatus.all(rangeName(range));
  }

  /** From after a place in the order of creation. */
  oldestIn(range: StatusRange, after: number, limit: number): Relative[] {
    return this.#byStatus.page(rangeName(range), { after: sortable(after) }, limit).map(relativeIn);
  }

  newestIn(range: StatusRange, before: number, limit: number): Relative[] {
    return this.#byStatus
      .soundPage(rangeName(range), { reverse: true, before: sortable(before) }, limit)
      .map(relativeIn);
  }

  /** Earliest first. */
  timersAfter(last: Timer | undefined, limit: number): Timer[] {
    return this.#timers
      .soundPage({ after: last && timerKey(last) }, limit)
      .map(({ key, value }) => ({ id: value, at: Number.parseInt(key, 16) }));
  }

  /** Brings the indexes up to date. */
  readonly index = (): void => {
    if (this.#moves.size === 0) return;
    const moves = this.#moves;
    this.#moves = new Map();
    for (const [id, { from, to }] of moves) {
      const after = to === 'unknown' ? this.#entryIfSound(id) : to;
      // An id may have passed to a new run.
      const isSameRun = from?.sequence === after?.sequence;
      if (!isSameRun) this.#relist(from, undefined);
      this.#relist(isSameRun ? from : undefined, after);
    }
  };

  #move(id: string, from: IndexEntry | undefined, to: Move['to']): void {
    const move = this.#moves.get(id);
    if (move) move.to = to;
    else this.#moves.set(id, { from, to });
  }

  #noteReplay(id: string): void {
    this.#move(id, this.#moves.has(id) ? undefined : this.#entryIfSound(id), 'unknown');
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
      const key = sortable(sequence);
      if (before) this.#byStatus.delete(rangeName(before), key);
      if (after) this.#byStatus.add(rangeName(after), key, id);
    }
    if (before?.timerAt !== after?.timerAt) {
      if (before?.timerAt !== undefined) this.#timers.delete(timerKey({ id, at: before.timerAt }));
      if (after?.timerAt !== undefined) this.#timers.add(timerKey({ id, at: after.timerAt }), id);
    }
    if (before) this.census.add(before, -1);
    if (after) this.census.add(after, 1);
  }
}
