import { OrdinaryLayer } from '../state/layers.js';
import { badRow, decodeRow } from './codec.js';
import type { IndexEntry } from './index-entry.js';
import { writePiece } from './messagepack.js';
import type { Common, Owner } from './owners.js';
import { NO_BYTES, NO_PIECE, PieceLog, piecesIn } from './piece-log.js';
import type { Keeper } from './rows.js';
import type { RunChange, StoredRun } from './run-changes.js';
import { readRun, Written } from './run-changes.js';
import { STATE } from './run-packing.js';
import type { RunRecord } from './run-record.js';
import { Strides, stridesIn } from './strides.js';

// A run that is listed already will leave one row of an index for another.
const ROWS_OF_A_MOVE = 3;
// Past these a record is written whole again, so that its row stays quick to read.
const MAX_CHANGES = 15;
const MAX_CHANGE_BYTES = 1024;
const STRIDE_BYTES = 40;

/** The marks of the pieces. */
const [WHOLE, CHANGE, STRIDE] = [0, 1, 2];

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

/** Runs' records. One is written whole when it first changes after a snapshot, and then as changes and strides. */
export class RecordRows implements Keeper {
  readonly #log = new PieceLog();
  readonly #strides = new Strides();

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
    const stored = row && (decodeRow(key, row) as StoredRun);
    const strides = held?.strides;
    return stored && readRun(id, strides ? [...stored, strides] : stored);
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
    const isOrdinary = run.recent instanceof OrdinaryLayer;
    if (isWritten && !isWhole && held.changesLeft-- > 0 && held.bytesLeft > 0) {
      this.#encodeStrides(held);
      this.#keepChange(held, writePiece(held.change(run), isOrdinary ? 0 : -1));
    } else this.#keepWhole(held, writePiece(held.whole(run), isOrdinary ? STATE : -1));
    if (isLast) held.forget();
    this.counts.unfinished += Number(!isLast) - Number(isWritten);
  }

  /** False if more has changed than a stride. */
  putStride(held: HeldRecord, run: RunRecord): boolean {
    if (!held.stride(run)) return false;
    held.changesLeft--;
    this.#log.add(held.id, STRIDE, NO_BYTES);
    this.#strides.add(run);
    this.#count(held, STRIDE_BYTES);
    return true;
  }

  delete(held: HeldRecord): void {
    if (held.isWritten) this.counts.unfinished--;
    held.forget();
    this.#keepWhole(held, NO_BYTES);
  }

  takeChanges(): unknown[] | undefined {
    return this.#log.take()?.concat(this.#strides.take());
  }

  apply(changes: readonly unknown[]): void {
    const strides = stridesIn(changes.slice(3));
    for (const [id, mark, piece] of piecesIn(changes)) {
      const isKnown = this.#heldOf(id) !== undefined;
      const held = this.hold(this.common.owners.open(id), true);
      if (!isKnown) held.row = this.common.database.get(keyOf(id));
      this.listener.replaying(held);
      if (mark === WHOLE) this.#keepWhole(held, piece);
      else this.#keepChange(held, mark === CHANGE ? piece : writePiece(strides.next().value as RunChange));
    }
  }

  snapshotOf(owner: Owner, writes: Map<string, Uint8Array | undefined>): void {
    const held = owner.record as HeldRecord | undefined;
    if (!held?.isUnsaved) return;
    const key = keyOf(held.id);
    this.#encodeStrides(held);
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
    return this.#log.rowOf(key, lastPiece);
  }

  #keepWhole(held: HeldRecord, piece: Uint8Array): void {
    const number = this.#log.add(held.id, WHOLE, piece);
    held.lastPiece = piece.length > 0 ? number : NO_PIECE;
    held.row = undefined;
    held.changesLeft = MAX_CHANGES;
    held.bytesLeft = Math.max(MAX_CHANGE_BYTES, piece.length);
    this.common.unsaved.bytes += piece.length;
    this.#count(held, piece.length);
  }

  #keepChange(held: HeldRecord, piece: Uint8Array): void {
    held.lastPiece = this.#log.add(held.id, CHANGE, piece, held.lastPiece);
    held.bytesLeft -= piece.length;
    this.#count(held, piece.length);
  }

  /** They get a piece only once something follows them. A reader that has had them already loses nothing by it. */
  #encodeStrides(held: HeldRecord): void {
    const { strides } = held;
    if (strides) this.#keepChange(held, writePiece(strides));
  }

  #count(held: HeldRecord, bytes: number): void {
    const { pending, unsaved } = this.common;
    pending.rows++;
    pending.bytes += bytes;
    if (held.isUnsaved) return;
    unsaved.rows += held.mayBeOnDisk ? ROWS_OF_A_MOVE : 1;
    this.counts.all++;
    held.isUnsaved = true;
  }
}
