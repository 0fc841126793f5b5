import { badRow, decodeRow, encodeRow } from './codec.js';
import type { IndexEntry } from './index-entry.js';
import { readValues, ValueLog } from './messagepack.js';
import type { Common, Owner } from './owners.js';
import type { Records, Section } from './rows.js';
import type { RunChange } from './run-changes.js';
import { applyChange, changeBetween, isWhole } from './run-changes.js';
import { type Packed, packRun, type RunRow, unpackRun } from './run-packing.js';
import type { RunRecord } from './run-record.js';

// A run that is listed already will leave one row of an index for another.
const ROWS_OF_A_MOVE = 3;

const keyOf = (id: string): string => `run/${id}`;
const rowIn = (id: string, bytes: Uint8Array | undefined): RunRow | undefined =>
  bytes && (decodeRow(keyOf(id), bytes) as RunRow);

/** A record that has changed since the last snapshot, as it was last put. With neither bytes nor a row it is deleted. */
export class HeldRecord {
  /** Of a run that may not change before the next snapshot. They serve the journal and the snapshot, and hold on to nothing. */
  bytes: Uint8Array | undefined = undefined;
  row: RunRow | undefined = undefined;
  recent: RunRecord['recent'] | undefined = undefined;
  lastWait: RunRecord['lastWait'] = undefined;
  isUnsaved = false;
  /** Where it belongs. A reader works that out only when it matters. */
  entry: IndexEntry | undefined = undefined;
  /** The indexes are behind, and list it at `from`. */
  hasMoved = false;
  from: IndexEntry | undefined = undefined;

  constructor(
    readonly id: string,
    public mayBeOnDisk: boolean,
  ) {}

  keep(stored: Uint8Array | RunRow | undefined): void {
    this.row = Array.isArray(stored) ? stored : undefined;
    this.bytes = this.row ? undefined : (stored as Uint8Array | undefined);
    this.recent = this.lastWait = undefined;
  }
}

/** The record's bytes, its row, a change to that, or nothing for a deletion. */
export type RecordChange = readonly [id: string, stored: Uint8Array | RunRow | RunChange | undefined];

/** For what `takeChanges` gave. */
export const recordChangesIn = ([log]: readonly unknown[]): RecordChange[] =>
  readValues(log as Uint8Array) as RecordChange[];

interface Listener {
  /** A change from the journal is about to be applied. */
  replaying(held: HeldRecord): void;
}

/** Runs' records. The journal has one whole when it first changes after a snapshot, and when its run finishes. In between it has changes. */
export class RecordRows implements Records, Section {
  readonly #pending = new ValueLog();

  /** Of the records that have changed since the last snapshot: how many there are, and how many of their runs are unfinished. */
  readonly counts = { all: 0, unfinished: 0 };

  constructor(
    private readonly common: Common,
    private readonly listener: Listener,
  ) {}

  get(id: string): RunRecord | undefined {
    const held = this.#heldOf(id);
    const row = held?.row ?? rowIn(id, held ? held.bytes : this.common.database.get(keyOf(id)));

    return row && unpackRun(id, row);
  }

  require(id: string): RunRecord {
    const run = this.get(id);
    if (run === undefined) throw badRow(keyOf(id), 'is missing');
    return run;
  }

  /** For an id that others wait for. If no run has it, it is not looked for again. */
  getAwaited(id: string): RunRecord | undefined {
    const run = this.get(id);
    if (run === undefined) this.hold(id, false);
    return run;
  }

  /** For a record that is about to change. */
  hold(id: string, mayBeOnDisk: boolean): HeldRecord {
    const owner = this.common.owners.touch(id);
    owner.record ??= new HeldRecord(id, mayBeOnDisk);
    return owner.record as HeldRecord;
  }

  /** With `isLast` the run will not move by itself. */
  put(held: HeldRecord, run: RunRecord, isLast: boolean): void {
    const before = held.isUnsaved ? held.row : undefined;
    const row = packRun(run, held.row && (held as Packed));
    this.counts.unfinished += Number(!isLast) - Number(before !== undefined);
    // An id may have passed to a new run.
    const isChange = !isLast && before?.[1] === run.sequence;
    const bytes = isLast || (run.isIdle && !isChange) ? encodeRow(keyOf(run.id), row) : undefined;
    this.#note(held, bytes ?? (isChange ? changeBetween(before, row) : row), !isChange);
    held.keep(bytes);
    if (isLast) return;
    held.row = row;
    held.recent = run.recent;
    held.lastWait = run.lastWait;
  }

  delete(held: HeldRecord): void {
    held.keep(undefined);
    this.#note(held, undefined, false);
  }

  takeChanges(): unknown[] | undefined {
    const log = this.#pending.take();
    return log.length > 0 ? [log] : undefined;
  }

  apply(changes: readonly unknown[]): void {
    for (const [id, stored] of recordChangesIn(changes)) {
      const isKnown = this.#heldOf(id) !== undefined;
      const held = this.hold(id, true);
      if (!isKnown) held.keep(this.common.database.get(keyOf(id)));
      this.#count(held);
      this.listener.replaying(held);
      if (!Array.isArray(stored)) held.keep(stored && Buffer.from(stored as Uint8Array));
      else
        held.keep(
          isWhole(stored) ? stored : applyChange(held.row ?? (rowIn(id, held.bytes) as RunRow), stored),
        );
    }
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    const held = owner.record as HeldRecord;
    const key = keyOf(held.id);
    const bytes = held.bytes ?? (held.row && encodeRow(key, held.row));
    if (bytes || held.mayBeOnDisk) writes.set(key, bytes);
    held.isUnsaved = false;
    held.mayBeOnDisk = true;
    this.counts.all = this.counts.unfinished = 0;
  }

  #heldOf(id: string): HeldRecord | undefined {
    return this.common.owners.get(id)?.record as HeldRecord | undefined;
  }

  #count(held: HeldRecord): void {
    if (held.isUnsaved) return;
    this.common.unsaved.rows += held.mayBeOnDisk ? ROWS_OF_A_MOVE : 1;
    this.counts.all++;
    held.isUnsaved = true;
  }

  #note(held: HeldRecord, stored: RecordChange[1], isRow: boolean): void {
    const { pending, unsaved } = this.common;
    const sizeBytes = this.#pending.add([held.id, stored]);
    if (isRow) unsaved.bytes += sizeBytes;
    this.#count(held);
    pending.rows++;
    pending.bytes += sizeBytes;
  }
}
