import { isFinished } from '../contract/statuses.js';
import { timerOf } from '../rules/time.js';
import type { Census, CensusGroup } from './census.js';
import { type PreparedKey, prepareKey } from './codec.js';
import type { Relative } from './relation.js';
import { type Rows, sortable } from './rows.js';
import { packRun, unpackRun } from './run-packing.js';
import { canIdle, type RunRecord } from './run-record.js';
import { finishTimeOf, gatesOf, type SearchEntry, type SearchIndex } from './search-index.js';

/** Where the indexes list a run. The caller keeps it, so that saving need not read the old record. */
export interface IndexEntry extends CensusGroup, SearchEntry {
  readonly timerAt: number | undefined;
  /** The key of its record, once that has been written from here. */
  row: PreparedKey | undefined;
}

/** One stretch of the index by status. */
export type StatusRange = Pick<CensusGroup, 'status' | 'workflow' | 'isIdle'>;

export interface Timer {
  readonly id: string;
  readonly at: number;
}

const runKey = (id: string): string => `run/${id}`;
const timerKey = ({ id, at }: Timer): string => `${sortable(at)}/${id}`;
const TIMERS = 'timer/';

export function statusPrefix({ status, workflow, isIdle }: StatusRange): string {
  return `status/${status}${isIdle ? '-idle' : ''}/${workflow}\0`;
}

export function indexEntryOf(run: RunRecord): IndexEntry {
  const { workflow, version, status, isIdle } = run;
  const hasEnded = isFinished(status);
  return {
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
    row: undefined,
  };
}

/** Run records, and the indexes that follow from them: by status, by timer, for searches, and the census. */
export class RunTable {
  /** Goes up with each change to the index of timers. */
  timerChanges = 0;
  readonly #watchers = new Set<(run: RunRecord) => void>();

  constructor(
    private readonly rows: Rows,
    private readonly census: Census,
    private readonly search: SearchIndex,
  ) {}

  get(id: string): RunRecord | undefined {
    const fields = this.rows.get<unknown[]>(runKey(id));
    return fields && unpackRun(id, fields);
  }

  /** For an id that an index or another run vouches for. */
  require(id: string): RunRecord {
    return unpackRun(id, this.rows.require(runKey(id)));
  }

  put(run: RunRecord, before: IndexEntry | undefined): IndexEntry {
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(run);
    run.isIdle = canIdle(run);
    this.search.noteScriptGates(run);
    const after = indexEntryOf(run);
    after.row = before?.row ?? prepareKey(runKey(run.id));
    this.rows.putAgain(after.row, packRun(run));
    this.#reindex(run, before, after);
    return after;
  }

  delete(run: RunRecord): void {
    this.rows.delete(runKey(run.id));
    this.#reindex(run, indexEntryOf(run), undefined);
  }

  /** Tells of each run that is about to be saved, until the function that it gives is called. */
  watch(watcher: (run: RunRecord) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** Of all committed runs, in the order of their ids. */
  idsAfter(id: string | undefined): Iterable<string> {
    return this.rows.keys(runKey(''), { after: id });
  }

  /** Committed runs, oldest first. */
  *idsIn(range: StatusRange): Generator<string, void> {
    for (const { value } of this.rows.allEntries<string>(statusPrefix(range)))
      if (value !== undefined) yield value;
  }

  /** One for each committed run, even if its row is bad. */
  placesIn(range: StatusRange): Iterable<unknown> {
    return this.rows.allEntries(statusPrefix(range));
  }

  /** The same, from after a place in the order of creation. */
  oldestIn(range: StatusRange, after: number, limit: number): Relative[] {
    return this.rows
      .scan<string>(statusPrefix(range), { after: sortable(after), limit })
      .map(({ key, value }) => ({ id: value, sequence: Number.parseInt(key, 16) }));
  }

  /** Committed runs, newest first. */
  newestIn(range: StatusRange, before: number, limit: number): Relative[] {
    const options = { reverse: true, limit, before: sortable(before) };
    return this.rows.soundEntries<string>(statusPrefix(range), options).map(({ key, value }) => ({
      id: value,
      sequence: Number.parseInt(key, 16),
    }));
  }

  /** Committed timers, earliest first. */
  timersAfter(last: Timer | undefined, limit: number): Timer[] {
    return this.rows
      .soundEntries<string>(TIMERS, { after: last && timerKey(last), limit })
      .map(({ key, value }) => ({ id: value, at: Number.parseInt(key, 16) }));
  }

  #reindex(run: RunRecord, before: IndexEntry | undefined, after: IndexEntry | undefined): void {
    const { id, sequence } = run;
    this.search.update(run, before, after);
    if (before?.status !== after?.status || before?.isIdle !== after?.isIdle) {
      if (before) this.rows.delete(statusPrefix(before) + sortable(sequence));
      if (after) this.rows.put(statusPrefix(after) + sortable(sequence), id);
    }
    if (before?.timerAt !== after?.timerAt) {
      this.timerChanges++;
      if (before?.timerAt !== undefined) this.rows.delete(TIMERS + timerKey({ id, at: before.timerAt }));
      if (after?.timerAt !== undefined) this.rows.put(TIMERS + timerKey({ id, at: after.timerAt }), id);
    }
    if (before) this.census.add(before, -1);
    if (after) this.census.add(after, 1);
  }
}
