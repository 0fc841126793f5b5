import type { Change, ChangedRows, Key } from './changes.js';
import { decodeRow, encodeRow, soundValue } from './codec.js';
import { Family } from './family.js';

export const PAGE_PLACES = 16;

export const pageOf = (place: number): number => Math.floor(place / PAGE_PLACES);

/** Fleeting values under numbers. Each is a change of its own in memory and in the journal, and neighbours share a row on disk. */
export class PagedFamily<Value> extends Family<Value> {
  /** They are mostly read in order. */
  #last:
    | { readonly owner: string; readonly number: number; readonly page: readonly Value[] | undefined }
    | undefined;

  protected override stored(owner: string, key: Key): Value | undefined {
    const number = pageOf(key as number);
    if (this.#last?.number !== number || this.#last.owner !== owner) {
      const rowKey = this.rowKeyOf(owner, number);
      const row = this.common.database.get(rowKey);
      this.#last = { owner, number, page: row && (decodeRow(rowKey, row) as Value[]) };
    }
    return this.#last.page?.[(key as number) % PAGE_PLACES];
  }

  override snapshotOf(
    owner: string,
    rows: ChangedRows<unknown>,
    writes: Map<string, Uint8Array | undefined>,
  ): void {
    const changes = new Map<number, Change<unknown>[]>();
    rows.forEach((change) => {
      if (!change.isUnsaved) return;
      const number = pageOf(change.key as number);
      if (!changes.get(number)?.push(change)) changes.set(number, [change]);
      change.isPending = change.isUnsaved = false;
      change.mayBeOnDisk = true;
    });
    for (const [number, changed] of changes) {
      const rowKey = this.rowKeyOf(owner, number);
      const row = changed.length < PAGE_PLACES ? this.common.database.get(rowKey) : undefined;
      const page = row ? (soundValue(rowKey, row) as unknown[] | undefined) : [];
      // A bad row stays until all of it has changed, since a new one would hide what it has lost.
      if (page === undefined) continue;
      for (const { key, value } of changed) page[(key as number) % PAGE_PLACES] = value;
      while (page.length > 0 && page.at(-1) === undefined) page.pop();
      writes.set(rowKey, page.length > 0 ? encodeRow(rowKey, page) : undefined);
    }
  }

  override snapshotEnded(): void {
    this.#last = undefined;
  }
}
