import { isFinished } from '../contract/statuses.js';
import { timerOf } from '../rules/time.js';
import type { CensusGroup } from './census.js';
import type { RunRecord } from './run-record.js';
import type { SearchEntry } from './search-index.js';
import { finishTimeOf, gatesOf } from './search-index.js';
/** Where the indexes list a run. */
export interface IndexEntry extends CensusGroup, SearchEntry {
  readonly timerAt: number | undefined;
}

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
    timerAt: listedTimerOf(run),
    finishedAt: finishTimeOf(run),
    gates: gatesOf(run),
  };
}

/** For a run that is under way, whose entry mostly stays as it is from one commit to the next. */
export function isListedAs(run: RunRecord, entry: IndexEntry): boolean {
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

/** Goes with a run that is in memory, so that its record need not be read again to take it out of the indexes. */
export class Listing {
  /** Undefined for a new run. It may be behind, while the store holds a change to the record. */
  entry: IndexEntry | undefined;
  /** As of when the record was last put. */
  timerAt: number | undefined;

  /** With a record that has just been read. */
  constructor(stored?: RunRecord) {
    this.entry = stored && indexEntryOf(stored);
    this.timerAt = this.entry?.timerAt;
  }
}

export function listedTimerOf(run: RunRecord): number | undefined {
  return isFinished(run.status) || run.status === 'blocked' ? undefined : timerOf(run);
}
