import { OrdinaryLayer } from '../state/layers.js';
import { badRow, decodeRow } from './codec.js';
import type { IndexEntry } from './index-entry.js';
import { writePiece } from './messagepack.js';
import type { Common, Owner } from './owners.js';
import { NO_BYTES, NO_PIECE, PieceLog, piecesIn } from './piece-log.js';
import type { Keeper } from './rows.js';
import type { StoredRun } from './run-changes.js';
import { readRun, Written } from './run-changes.js';
import { STATE } from './run-packing.js';
import type { RunRecord } from './run-record.js';

// A run that is listed already will leave one row of an index for another.
const ROWS_OF_A_MOVE = 3;
// Past these a record is written whole again, so that its row stays quick to read.
const MAX_CHANGES = 15;
const MAX_CHANGE_BYTES = 1024;

/** The marks of the pieces. */
const [WHOLE, CHANGE] = [0, 1];

const keyOf = (id: string): string => `run/${id}`;

/** A record that has changed since the last snapshot, as it was last put. With neither a piece nor a row it is deleted. */
export class HeldRecord extends Written {
  lastPiece = NO_PIECE;
  /** While a snapshot is writing it. */
  row: Uint8Array | undefined = undefined;
  /** How many more changes there may be before it is written whole again, and of how many bytes. */
  changesLeft = 0;
  bytesLeft = 0;
  isUnsaved = false;
  /** Where it belongs. A reader works that out only when it matters. */
  entry: IndexEntry | undefined = undefined;
  /** The indexes are behind, and list it at `from`. */
  hasMoved = false;
  from: IndexEntry | undefined = undefined;

  constructor(
    readonly id: string,
    public mayBeOnDisk: boolean,
  ) {
    super();
  }
}

interface Listener {
  /** A change from the journal is about to be applied. */
  replaying(held: HeldRecord): void;
}

/** Runs' records. One is written whole when it first changes after a snapshot, and then as changes. */
export class RecordRows implements Keeper {
  readonly #log = new PieceLog();

  /** Of the records that have changed since the last snapshot: how many there are, and how many of their runs are unfinished. */
  readonly counts = { all: 0, unfinished: 0 };

  constructor(
    private readonly common: Common,
    private readonly listener: Listener,
  ) {}

  get(id: string): RunRecord | undefined {
    const held = this.#heldOf(id);
    const key = keyOf(id);
    const row = held ? this.#rowOf(key, held) : this.common.database.get(key);
    return row && readRun(id, decodeRow(key, row) as StoredRun);
  }

  require(id: string): RunRecord {
    const run = this.get(id);
    if (run === undefined) throw badRow(keyOf(id), 'is missing');
    return run;
  }

  /** For an id that others wait for. If no run has it, it is not looked for again. */
  getAwaited(id: string): RunRecord | undefined {
    const run = this.get(id);
    if (run === undefined) this.hold(this.common.owners.open(id), false);
    return run;
  }

  /** For a record that is about to change. */
  hold(owner: Owner, mayBeOnDisk: boolean): HeldRecord {
    this.common.owners.touch(owner);
    owner.record ??= new HeldRecord(owner.name, mayBeOnDisk);
    return owner.record as HeldRecord;
  }

  /** With `isLast` the run will not move by itself. With `isWhole` its row keeps nothing of what it held. */
  put(held: HeldRecord, run: RunRecord, isLast: boolean, isWhole: boolean): void {
    const { isWritten } = held;
    const isChange = isWritten && held.changesLeft-- > 0 && held.bytesLeft > 0 && !isWhole;
    const ordinary = run.recent instanceof OrdinaryLayer ? (isChange ? 0 : STATE) : -1;
    const piece = writePiece(isChange ? held.change(run) : held.whole(run), ordinary);
    if (isChange) held.bytesLeft -= piece.length;
    else {
      held.changesLeft = MAX_CHANGES;
      held.bytesLeft = Math.max(MAX_CHANGE_BYTES, piece.length);
    }
    if (isLast) held.forget();
    this.counts.unfinished += Number(!isLast) - Number(isWritten);
    this.#keep(held, isChange ? CHANGE : WHOLE, piece);
  }

  delete(held: HeldRecord): void {
    if (held.isWritten) this.counts.unfinished--;
    held.forget();
    this.#keep(held, WHOLE, NO_BYTES);
  }

  takeChanges(): unknown[] | undefined {
    return this.#log.take();
  }

  apply(changes: readonly unknown[]): void {
    for (const [id, mark, piece] of piecesIn(changes)) {
      const isKnown = this.#heldOf(id) !== undefined;
      const held = this.hold(this.common.owners.open(id), true);
      if (!isKnown) held.row = this.common.database.get(keyOf(id));
      this.listener.replaying(held);
      this.#keep(held, mark, piece);
    }
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    const held = owner.record as HeldRecord | undefined;
    if (!held?.isUnsaved) return;
    const key = keyOf(held.id);
    held.row = this.#rowOf(key, held);
    if (held.row || held.mayBeOnDisk) writes.set(key, held.row);
    held.lastPiece = NO_PIECE;
    held.forget();
    held.isUnsaved = false;
    held.mayBeOnDisk = true;
  }

  snapshotTaken(): void {
    this.#log.clear();
    this.counts.all = this.counts.unfinished = 0;
  }

  #heldOf(id: string): HeldRecord | undefined {
    return this.common.owners.get(id)?.record as HeldRecord | undefined;
  }

  #rowOf(key: string, { lastPiece, row }: HeldRecord): Uint8Array | undefined {
    if (lastPiece === NO_PIECE) return row;
    return this.#log.rowOf(key, this.#log.chainOf(lastPiece));
  }

  #keep(held: HeldRecord, mark: number, piece: Uint8Array): void {
    const { pending, unsaved } = this.common;
    const number = this.#log.add(held.id, mark, piece, mark === CHANGE ? held.lastPiece : NO_PIECE);
    held.lastPiece = piece.length > 0 ? number : NO_PIECE;
    held.row = undefined;
    pending.rows++;
    pending.bytes += piece.length;
    if (mark === WHOLE) unsaved.bytes += piece.length;
    if (held.isUnsaved) return;
    unsaved.rows += held.mayBeOnDisk ? ROWS_OF_A_MOVE : 1;
    this.counts.all++;
    held.isUnsaved = true;
  }
}
