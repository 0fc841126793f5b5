import { isFinished } from '../contract/statuses.js';
import { isRunDamage } from '../rules/refusals.js';
import { timerOf } from '../rules/time.js';
import { Census, type CensusGroup } from './census.js';
import { decodeRow, encodeRow } from './codec.js';
import type { Family } from './family.js';
import { sortable } from './keys.js';
import { readValue, writeValue } from './messagepack.js';
import type { Relative } from './relation.js';
import type { Rows } from './rows.js';
import { applyDelta, type Fields, noFields, packRun, recordOf, update } from './run-fields.js';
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

/** A record as the store last had it. Whoever holds the run keeps this, so that saving need not read the old one. */
export class SavedRun {
  /** Undefined if it has none, or if that has yet to be worked out from the fields. */
  entry: IndexEntry | undefined;
  isIndexed = true;
  /** How many snapshots had begun when it last changed. */
  changedAfter = -1;
  /** In place of the fields, once the run has finished. */
  row: Uint8Array | undefined = undefined;

  constructor(
    readonly id: string,
    /** Undefined before it is first saved, and once it is deleted. */
    private unpacked: Fields | undefined,
    /** Where the indexes have it now. */
    public listed: IndexEntry | undefined,
  ) {
    this.entry = listed;
  }

  get exists(): boolean {
    return this.unpacked !== undefined || this.row !== undefined;
  }

  get fields(): Fields | undefined {
    return this.row ? (decodeRow(runKey(this.id), this.row) as Fields) : this.unpacked;
  }

  set fields(fields: Fields | undefined) {
    this.unpacked = fields;
    this.row = undefined;
  }

  /** It is unlikely to change again, and one buffer is far cheaper to keep until the snapshot. */
  seal(): void {
    this.row = encodeRow(runKey(this.id), this.unpacked);
    this.unpacked = undefined;
  }
}

/**
 * Encoded lists. For each change, in order, they hold a run's id, a length, and a delta of that length. A new run's
 * length is negative, and a deleted one's null.
 */
export type RunChanges = readonly Uint8Array[];

const NOBODY = '';
// Changes are encoded while they are still in the processor's cache.
const VALUES_PER_PIECE = 256;

const runKey = (id: string): string => `run/${id}`;

const timerKey = ({ id, at }: Timer): string => `${sortable(at)}/${id}`;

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
  readonly #records: Family<SavedRun | Fields>;
  readonly #byStatus: Family<string>;
  readonly #timers: Table<string>;
  readonly #watchers = new Set<(run: RunRecord) => void>();
  #changes: unknown[] = [];
  #pieces: Uint8Array[] = [];
  #unindexed: SavedRun[] = [];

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
    this.#records = rows.family<SavedRun | Fields>({
      name: 'run',
      prefixOf: () => 'run/',
      // The journal has their deltas instead.
      derive() {},
      rowOf: (saved) => (saved as SavedRun).row,
      pack: (saved) => (saved as SavedRun).fields,
    });
  }

  get hasChanges(): boolean {
    return this.#changes.length > 0 || this.#pieces.length > 0;
  }

  get(id: string): RunRecord | undefined {
    const found = this.#records.get(NOBODY, id);
    return found && recordOf(id, found instanceof SavedRun ? (found.fields as Fields) : found);
  }

  /** For an id that an index or another run vouches for. */
  require(id: string): RunRecord {
    return this.get(id) ?? (this.#records.require(NOBODY, id) as never);
  }

  /** For an id that no run has. */
  create(id: string): SavedRun {
    this.rows.newRuns.add(id);
    return new SavedRun(id, undefined, undefined);
  }

  /** For a record as `get` gave it. */
  savedOf(run: RunRecord): SavedRun {
    const known = this.#records.changed(NOBODY, run.id)?.value as SavedRun | undefined;
    return known ?? new SavedRun(run.id, packRun(run), indexEntryOf(run));
  }

  put(run: RunRecord, saved: SavedRun): void {
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(run);
    run.isIdle = canIdle(run);
    this.search.noteScriptGates(run);
    const changes = this.#changes;
    const fields = saved.fields ?? noFields();
    const first = changes.push(run.id, 0);
    update(fields, run, changes);
    changes[first - 1] = saved.exists ? changes.length - first : first - changes.length;
    const entry = saved.entry && isListedAs(run, saved.entry) ? saved.entry : indexEntryOf(run);
    if (entry.timerAt !== saved.entry?.timerAt) this.timerChanges++;
    this.#change(saved, fields, entry);
    if (entry.finishedAt !== undefined) saved.seal();
    if (changes.length >= VALUES_PER_PIECE) this.#encodeChanges();
  }

  delete(run: RunRecord): void {
    this.#changes.push(run.id, null);
    this.#change(this.savedOf(run), undefined, undefined);
  }

  takeChanges(): RunChanges {
    if (this.#changes.length > 0) this.#encodeChanges();
    return this.#pieces.splice(0);
  }

  /** For a snapshot, which holds the records instead. */
  dropChanges(): void {
    this.#changes = [];
    this.#pieces = [];
  }

  /** For what `takeChanges` gave. The changes of a run whose row is damaged are passed over, so it stays damaged. */
  apply(pieces: RunChanges): void {
    for (const piece of pieces) this.#apply(readValue(piece, 0) as unknown[]);
  }

  #encodeChanges(): void {
    this.#pieces.push(writeValue(this.#changes, 0));
    this.#changes = [];
  }

  #apply(changes: readonly unknown[]): void {
    for (let place = 0; place < changes.length; ) {
      const [id, length] = [changes[place++] as string, changes[place++] as number | null];
      const from = place;
      place += Math.abs(length ?? 0);
      const saved = (length ?? 0) < 0 ? new SavedRun(id, undefined, undefined) : this.#savedIfSound(id);
      if (saved === undefined) continue;
      const fields = length === null ? undefined : (saved.fields ?? noFields());
      if (fields) applyDelta(fields, changes, from, place);
      this.#change(saved, fields, undefined);
    }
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
    if (this.#unindexed.length === 0) return;
    const unindexed = this.#unindexed;
    this.#unindexed = [];
    for (const saved of unindexed) {
      if (saved.exists) saved.entry ??= indexEntryOf(recordOf(saved.id, saved.fields as Fields));
      this.#relist(saved.listed, saved.entry);
      saved.listed = saved.entry;
      saved.isIndexed = true;
    }
  };

  #savedIfSound(id: string): SavedRun | undefined {
    try {
      const known = this.#records.changed(NOBODY, id)?.value as SavedRun | undefined;
      const run = known ? undefined : this.get(id);
      return known ?? (run && this.savedOf(run));
    } catch (error) {
      if (isRunDamage(error)) return undefined;
      throw error;
    }
  }

  #change(saved: SavedRun, fields: Fields | undefined, entry: IndexEntry | undefined): void {
    const { id, exists } = saved;
    saved.fields = fields;
    saved.entry = entry;
    if (fields === undefined) this.#records.delete(NOBODY, id);
    else if (!exists) this.#records.add(NOBODY, id, saved);
    else if (saved.changedAfter !== this.rows.snapshots) this.#records.put(NOBODY, id, saved);
    saved.changedAfter = this.rows.snapshots;
    if (!saved.isIndexed || (entry && entry === saved.listed)) return;
    this.#unindexed.push(saved);
    saved.isIndexed = false;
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
