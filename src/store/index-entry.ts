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

class Entry implements IndexEntry {
  readonly id: string;
  readonly sequence: number;
  readonly createdAt: number;
  readonly tags: IndexEntry['tags'];
  readonly workflow: string;
  readonly version: number;
  status!: IndexEntry['status'];
  isIdle!: boolean;
  step: string | undefined;
  kind: IndexEntry['kind'];
  queue: string | undefined;
  edition!: number;
  codecs: string | undefined;
  timerAt: number | undefined;
  finishedAt: number | undefined;
  gates!: readonly string[];

  constructor(run: RunRecord) {
    this.id = run.id;
    this.sequence = run.sequence;
    this.createdAt = run.createdAt;
    this.tags = run.tags;
    this.workflow = run.workflow;
    this.version = run.version;
  }
}

/** With an earlier one of the same run, it changes that. */
export function indexEntryOf(run: RunRecord, earlier?: IndexEntry): IndexEntry {
  const entry = (earlier as Entry | undefined) ?? new Entry(run);
  const hasEnded = isFinished(run.status);
  entry.status = run.status;
  entry.isIdle = run.isIdle;
  entry.step = hasEnded ? undefined : run.step;
  entry.kind = hasEnded ? undefined : run.kind;
  entry.queue = run.tickets[0]?.queue;
  // A finished run may be retried or rerun.
  entry.edition = run.edition;
  entry.codecs = hasEnded ? undefined : run.codecs;
  entry.timerAt = hasEnded || run.status === 'blocked' ? undefined : timerOf(run);
  entry.finishedAt = finishTimeOf(run);
  entry.gates = gatesOf(run);
  return entry;
}

/** For an unfinished run, whose entry mostly stays as it is from one commit to the next. */
export function isListedAs(run: RunRecord, entry: IndexEntry): boolean {
  return (
    run.step === entry.step &&
    run.status === entry.status &&
    run.status !== 'blocked' &&
    entry.finishedAt === undefined &&
    run.kind === entry.kind &&
    run.isIdle === entry.isIdle &&
    run.tickets[0]?.queue === entry.queue &&
    run.edition === entry.edition &&
    run.codecs === entry.codecs &&
    timerOf(run) === entry.timerAt &&
    gatesOf(run) === entry.gates
  );
}
