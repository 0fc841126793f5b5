import type { RunError } from '../contract/errors.js';
import type { Tags } from '../contract/tags.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import type { RunTrace } from '../rules/trace.js';
import type { Layer } from '../state/layers.js';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

/** A run that a `dispatchMany` has yet to create. */
export interface BatchEntry {
  readonly id: string;
  readonly workflow: string;
  readonly version: number;
  readonly deadlineMs: number | undefined;
  readonly literals: LiteralIds;
  readonly priority: number;
  readonly tags: Tags | undefined;
  readonly trace: RunTrace | undefined;
  readonly input: Layer;
  readonly inputDigest: string | undefined;
  /** The run is to fail with this, and never begin. */
  readonly refusal?: RunError;
}

/** A `dispatchMany` that is too wide for one commit. */
export interface Batch {
  /** False until every page has been saved. The pages of one that is left so are thrown away. */
  isSealed: boolean;
  pageCount: number;
  nextPage: number;
}

export const pageKey = (number: number, page: number): string => `${sortable(number)}/${page}`;

/** By number. */
export class Batches {
  readonly #batches: Table<Batch>;
  readonly #pages: Table<readonly BatchEntry[]>;

  constructor(rows: Rows) {
    this.#batches = new Table(rows, 'batch');
    this.#pages = new Table(rows, 'entries');
  }

  /** Oldest first. */
  all(): [number: number, batch: Batch][] {
    return Array.from(this.#batches.all(), ({ key, value }) => [Number.parseInt(key, 16), value]);
  }

  has(number: number): boolean {
    return this.#batches.has(sortable(number));
  }

  /** Call again after each change. */
  put(number: number, batch: Batch): void {
    this.#batches.put(sortable(number), batch);
  }

  delete(number: number): void {
    this.#batches.delete(sortable(number));
  }

  page(number: number, page: number): readonly BatchEntry[] {
    return this.#pages.require(pageKey(number, page));
  }

  putPage(number: number, page: number, entries: readonly BatchEntry[]): void {
    this.#pages.add(pageKey(number, page), entries);
  }

  deletePage(number: number, page: number): void {
    this.#pages.delete(pageKey(number, page));
  }
}
