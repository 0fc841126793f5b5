import { badRow, decodeRow, encodeRow } from './codec.js';
import type { IndexEntry } from './index-entry.js';
import { readValue, writeValue } from './messagepack.js';
import type { Common, Owner } from './owners.js';
import type { Records } from './rows.js';
import { type Journaled, packChange, packRun, unpackChange, unpackRun } from './run-packing.js';
import type { RunRecord } from './run-record.js';

// A run that is listed already will leave one row of an index for another.
const ROWS_OF_A_MOVE = 3;

const keyOf = (id: string): string => `run/${id}`;

/** A record that has changed since the last snapshot. With neither a row nor a run it is deleted. */
export class HeldRecord implements Journaled {
  /** Undefined once the run has changed again. */
  row: Uint8Array | undefined = undefined;
  /** The record itself, while the journal can take a change to it. It may be ahead of the journal. */
  run: RunRecord | undefined = undefined;
  recent!: Journaled['recent'];
  timeline!: Journaled['timeline'];
  visits!: Journaled['visits'];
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

  follow(run: RunRecord): void {
    this.run = run;
    this.recent = run.recent;
    this.timeline = run.timeline;
    this.visits = run.visits;
  }

  letGo(): void {
    this.run = this.recent = this.timeline = this.visits = undefined as never;
  }
}

interface Listener {
  /** A change from the journal is about to be applied. */
  replaying(held: HeldRecord): void;
}

/**
 * Runs' records. The journal has one whole when it first changes after a snapshot, and when its run finishes. In
 * between it has only what may have changed. A row that was encoded for the journal serves the snapshot too.
 */
export class RecordRows implements Records {
  /** For each change an id, whether it is whole, and its bytes. */
  #pending: unknown[] = [];

  constructor(
    private readonly common: Common,
    private readonly listener: Listener,
  ) {}

  get(id: string): RunRecord | undefined {
    const held = this.heldOf(id);
    const row = held ? held.row : this.common.database.get(keyOf(id));
    return row ? unpackRun(id, decodeRow(keyOf(id), row) as unknown[]) : held?.run;
  }

  require(id: string): RunRecord {
    const run = this.get(id);
    if (run === undefined) throw badRow(keyOf(id), 'is missing');
    return run;
  }

  /** For a record that is about to change. */
  hold(id: string, mayBeOnDisk: boolean): HeldRecord {
    const owner = this.common.owners.touch(id);
    owner.record ??= new HeldRecord(id, mayBeOnDisk);
    const held = owner.record as HeldRecord;
    if (!held.isUnsaved) this.common.unsaved.rows += held.mayBeOnDisk ? ROWS_OF_A_MOVE : 1;
    held.isUnsaved = true;
    return held;
  }

  put(held: HeldRecord, run: RunRecord, isLast: boolean): void {
    const isWhole = isLast || held.run !== run;
    const bytes = isWhole ? encodeRow(keyOf(run.id), packRun(run)) : writeValue(packChange(run, held), 0);
    held.row = isWhole ? bytes : undefined;
    if (isLast) held.letGo();
    else held.follow(run);
    this.#note(held.id, isWhole, bytes);
  }

  delete(held: HeldRecord): void {
    held.row = undefined;
    held.letGo();
    this.#note(held.id, true, undefined);
  }

  takeChanges(): unknown[] | undefined {
    const changes = this.#pending;
    this.#pending = [];
    return changes.length > 0 ? changes : undefined;
  }

  apply(changes: readonly unknown[]): void {
    for (let place = 0; place < changes.length; place += 3) {
      const [id, isWhole, bytes] = changes.slice(place, place + 3) as [
        string,
        boolean,
        Uint8Array | undefined,
      ];
      const isKnown = this.heldOf(id) !== undefined;
      const held = this.hold(id, true);
      if (!isKnown) held.row = this.common.database.get(keyOf(id));
      this.listener.replaying(held);
      if (isWhole) held.letGo();
      else held.follow(unpackChange(this.require(id), readValue(bytes as Uint8Array, 0) as unknown[]));
      held.row = isWhole && bytes ? Buffer.from(bytes) : undefined;
    }
  }

  /** Those whose rows the next snapshot will make from their runs as they are then. */
  *live(): Generator<HeldRecord, void> {
    for (const { record } of this.common.owners.unsaved) {
      const held = record as HeldRecord | undefined;
      if (held?.run && held.row === undefined) yield held;
    }
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    const held = owner.record as HeldRecord;
    const key = keyOf(held.id);
    held.row ??= held.run && encodeRow(key, packRun(held.run));
    if (held.row || held.mayBeOnDisk) writes.set(key, held.row);
    held.letGo();
    held.isUnsaved = false;
    held.mayBeOnDisk = true;
  }

  heldOf(id: string): HeldRecord | undefined {
    return this.common.owners.get(id)?.record as HeldRecord | undefined;
  }

  #note(id: string, isWhole: boolean, bytes: Uint8Array | undefined): void {
    const { pending, unsaved } = this.common;
    this.#pending.push(id, isWhole, bytes);
    pending.rows++;
    pending.bytes += bytes?.length ?? 0;
    if (isWhole) unsaved.bytes += bytes?.length ?? 0;
  }
}
