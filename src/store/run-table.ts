import { isFinished, type RunStatus } from '../contract/statuses.js';
import { dueAt } from '../rules/time.js';
import type { Census, Cohort } from './census.js';
import { type PreparedKey, prepareKey } from './codec.js';
import { type Rows, sortable } from './rows.js';
import { packRun, type RunRecord, unpackRun } from './run-record.js';

/** Where the indexes list a run. The caller keeps it, so that saving need not read the old record. */
export interface Filing extends Cohort {
  readonly wakeAt: number | undefined;
  /** The key of its record, once that has been written from here. */
  row: PreparedKey | undefined;
}

export interface Shelf {
  readonly status: RunStatus;
  readonly workflow: string;
}

export interface Timer {
  readonly id: string;
  readonly wakeAt: number;
}

const runKey = (id: string): string => `run/${id}`;
const shelfPrefix = ({ status, workflow }: Shelf): string => `status/${status}/${workflow}\0`;
const timerKey = (id: string, wakeAt: number): string => `timer/${sortable(wakeAt)}/${id}`;

export function filingOf({ workflow, version, status, step, kind, context }: RunRecord): Filing {
  if (isFinished(status))
    return { workflow, version, status, step: undefined, kind: undefined, wakeAt: undefined, row: undefined };
  return {
    workflow,
    version,
    status,
    step,
    kind,
    wakeAt: status === 'blocked' ? undefined : dueAt(context),
    row: undefined,
  };
}

/** Run records, and the indexes that follow from them: by status, by timer, and the census. */
export class RunTable {
  /** Goes up with each change to the index of timers. */
  timerChanges = 0;

  constructor(
    private readonly rows: Rows,
    private readonly census: Census,
  ) {}

  get(id: string): RunRecord | undefined {
    const fields = this.rows.get<unknown[]>(runKey(id));
    return fields && unpackRun(id, fields);
  }

  /** For an id that an index or another run vouches for. */
  require(id: string): RunRecord {
    return unpackRun(id, this.rows.require(runKey(id)));
  }

  put(run: RunRecord, before: Filing | undefined): Filing {
    const after = filingOf(run);
    after.row = before?.row ?? prepareKey(runKey(run.id));
    this.rows.putAgain(after.row, packRun(run));
    this.#refile(run, before, after);
    return after;
  }

  delete(run: RunRecord): void {
    this.rows.delete(runKey(run.id));
    this.#refile(run, filingOf(run), undefined);
  }

  /** Committed runs, oldest first. */
  *idsOn(shelf: Shelf): Generator<string, void> {
    for (const { value } of this.rows.scanAll<string>(shelfPrefix(shelf))) yield value;
  }

  /** Committed runs, newest first. */
  newestOn(shelf: Shelf, before: number | undefined, limit: number): { id: string; sequence: number }[] {
    const options = { reverse: true, limit, before: before === undefined ? undefined : sortable(before) };
    return this.rows
      .scan<string>(shelfPrefix(shelf), options)
      .map(({ key, value }) => ({ id: value, sequence: Number.parseInt(key, 16) }));
  }

  /** Committed timers, earliest first. */
  nextTimers(limit: number): Timer[] {
    return this.rows
      .scan<string>('timer/', { limit })
      .map(({ key, value }) => ({ id: value, wakeAt: Number.parseInt(key, 16) }));
  }

  #refile({ id, sequence }: RunRecord, before: Filing | undefined, after: Filing | undefined): void {
    if (before?.status !== after?.status) {
      if (before) this.rows.delete(shelfPrefix(before) + sortable(sequence));
      if (after) this.rows.put(shelfPrefix(after) + sortable(sequence), id);
    }
    if (before?.wakeAt !== after?.wakeAt) {
      this.timerChanges++;
      if (before?.wakeAt !== undefined) this.rows.delete(timerKey(id, before.wakeAt));
      if (after?.wakeAt !== undefined) this.rows.put(timerKey(id, after.wakeAt), id);
    }
    if (before) this.census.add(before, -1);
    if (after) this.census.add(after, 1);
  }
}
