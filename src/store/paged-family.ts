import type { ChangedRows, Key } from './changes.js';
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
    const pages = new Map<number, unknown[] | undefined>();
    rows.forEach((change) => {
      if (!change.isUnsaved) return;
      const place = change.key as number;
      const number = pageOf(place);
      if (!pages.has(number)) pages.set(number, this.#pageToChange(owner, number));
      const page = pages.get(number);
      if (page) page[place % PAGE_PLACES] = change.value;
      change.isPending = change.isUnsaved = false;
      change.mayBeOnDisk = true;
    });
    for (const [number, page] of pages) {
      const rowKey = this.rowKeyOf(owner, number);
      while (page?.length && page.at(-1) === undefined) page.pop();
      if (page) writes.set(rowKey, page.length > 0 ? encodeRow(rowKey, page) : undefined);
    }
  }

  override snapshotEnded(): void {
    this.#last = undefined;
  }

  /** Undefined for a bad row. That stays as it is, since a new one would hide what it has lost. */
  #pageToChange(owner: string, number: number): unknown[] | undefined {
    const rowKey = this.rowKeyOf(owner, number);
    const row = this.common.database.get(rowKey);
    return row ? (soundValue(rowKey, row) as unknown[] | undefined) : [];
  }
}
