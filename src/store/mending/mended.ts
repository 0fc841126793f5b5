import { rowsUnder } from '../audit/scan.js';
import { warnOfRebuiltRow } from '../bad-rows.js';
import { encodeRow, matchesChecksum, problemOf } from '../codec.js';
import type { Database, KeyRange, Writes } from '../database.js';
import { needsUpgrade } from '../format.js';
import { Patched } from '../patched.js';
import { INDEXES, tableOf } from './indexes.js';

// Objects, which an earlier release could write so that they match their checksums and cannot be decoded.
const DECODED = ['census/', 'queue/', 'line/'];

function isSound(table: string, key: string, row: Uint8Array): boolean {
  return DECODED.includes(table) ? problemOf(key, row) === undefined : matchesChecksum(key, row);
}

/**
 * The last snapshot, with no bad row in any index. The tables on disk agree with each other whatever has changed in
 * memory since, so a read that meets such a row works that index out again from them. That reads every record once,
 * and keeps only the rows that were bad. An owner writes those with its next commit.
 */
export class Mended extends Patched {
  readonly #unwritten = new Set<string>();

  constructor(private readonly disk: Database) {
    super(disk);
    // If it is the key that has changed, no read may come to it in time.
    for (const table of disk.damagedIndexes ?? []) this.mend(table);
  }

  override get(key: string): Uint8Array | undefined {
    const row = super.get(key);
    if (row === undefined) return undefined;
    const table = tableOf(key);
    return INDEXES.has(table) && !isSound(table, key, row) && this.mend(table, key) ? super.get(key) : row;
  }

  override scan(range: KeyRange): { key: string; value: Uint8Array }[] {
    const rows = super.scan(range);
    const table = tableOf(range.from);
    const bad = INDEXES.has(table) && rows.find(({ key, value }) => !isSound(table, key, value));
    return bad && this.mend(table, bad.key) ? super.scan(range) : rows;
  }

  /** False if it has no bad row, or if an upgrade has yet to convert the records. */
  mend(table: string, met?: string): boolean {
    const { disk } = this;
    if (needsUpgrade(disk)) return false;
    const bad = new Set(met === undefined ? [] : [met]);
    for (const { key, value } of rowsUnder(disk, table))
      if (!this.isPatched(key) && !isSound(table, key, value)) bad.add(key);
    if (bad.size === 0) return false;
    for (const key of bad) {
      warnOfRebuiltRow(key);
      this.#set(key, undefined);
    }
    for (const [key, value] of INDEXES.get(table)?.(disk, this) ?? [])
      if (super.get(key) === undefined) this.#set(key, encodeRow(key, value()));
    return true;
  }

  /** Call before each commit. Its own rows are newer. */
  addTo(writes: Map<string, Uint8Array | undefined>): void {
    for (const key of this.#unwritten) if (!writes.has(key)) writes.set(key, super.get(key));
    this.#unwritten.clear();
  }

  /** Call after each commit. */
  committed(writes: Writes): void {
    if (!this.hasPatches) return;
    for (const [key, row] of writes) {
      this.#unwritten.delete(key);
      // A changed key is out of order, so LMDB may not have found it to delete it.
      if (row !== undefined) this.unpatch(key);
      else if (this.isPatched(key)) this.patch(key, undefined);
    }
  }

  #set(key: string, row: Uint8Array | undefined): void {
    this.patch(key, row);
    this.#unwritten.add(key);
  }
}
