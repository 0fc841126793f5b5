import type { RunError } from '../contract/errors.js';
import type { Tags } from '../contract/tags.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import type { RunTrace } from '../rules/trace.js';
import type { Layer } from '../state/layers.js';
import { type Rows, sortable } from './rows.js';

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

const PREFIX = 'batch/';

export const batchKey = (number: number): string => PREFIX + sortable(number);
export const entriesKey = (number: number, page: number): string => `entries/${sortable(number)}/${page}`;

/** By number. */
export class Batches {
  constructor(private readonly rows: Rows) {}

  /** The committed ones, oldest first. */
  all(): [number: number, batch: Batch][] {
    return Array.from(this.rows.scanAll<Batch>(PREFIX), ({ key, value }) => [
      Number.parseInt(key, 16),
      value,
    ]);
  }

  has(number: number): boolean {
    return this.rows.has(batchKey(number));
  }

  /** Call again after each change. */
  put(number: number, batch: Batch): void {
    this.rows.put(batchKey(number), batch);
  }

  delete(number: number): void {
    this.rows.delete(batchKey(number));
  }

  page(number: number, page: number): readonly BatchEntry[] {
    return this.rows.require(entriesKey(number, page));
  }

  putPage(number: number, page: number, entries: readonly BatchEntry[]): void {
    this.rows.put(entriesKey(number, page), entries);
  }

  deletePage(number: number, page: number): void {
    this.rows.delete(entriesKey(number, page));
  }
}
