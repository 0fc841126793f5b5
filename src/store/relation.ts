import { Links } from './links.js';
import { type Rows, sortable } from './rows.js';

export interface Relative {
  readonly id: string;
  readonly sequence: number;
}

const PAGE_ROWS = 64;
const SEQUENCE_LENGTH = sortable(0).length;
const entryOf = ({ id, sequence }: Relative): string => sortable(sequence) + id;
const relativeOf = (entry: string): Relative => ({
  id: entry.slice(SEQUENCE_LENGTH),
  sequence: Number.parseInt(entry.slice(0, SEQUENCE_LENGTH), 16),
});

/** From a run's id, or another name, to runs in their order of creation. A row belongs to the run that it lists, and goes with it. */
export class Relation {
  readonly links: Links;

  constructor(rows: Rows, table: string) {
    this.links = new Links(rows, table);
  }

  add(id: string, relative: Relative): void {
    this.links.add(id, entryOf(relative));
  }

  remove(id: string, relative: Relative): void {
    this.links.remove(id, entryOf(relative));
  }

  /** Those that were created after that number, saved or not. One may come twice. */
  *of(id: string, after = 0): Generator<Relative, void> {
    for (const entry of this.links.holdersOf(id, sortable(after + 1))) yield relativeOf(entry);
  }

  /** The same, newest first and each once. Those that are not yet saved must be the newest. */
  *newestAfter(id: string, after: number): Generator<Relative, void> {
    let before = Number.MAX_SAFE_INTEGER;
    const unsaved = this.links.uncommitted(id).map(relativeOf).reverse();
    let page = unsaved.length > 0 ? unsaved : this.newest(id, before, PAGE_ROWS);
    for (; page.length > 0; page = this.newest(id, before, PAGE_ROWS)) {
      for (const relative of page) {
        if (relative.sequence <= after) return;
        before = relative.sequence;
        if (this.has(id, relative)) yield relative;
      }
    }
  }

  /** A page of the committed ones that were created before that number. */
  newest(id: string, before: number, limit: number): Relative[] {
    return this.links.lastBefore(id, sortable(before), limit).map(relativeOf);
  }

  has(id: string, relative: Relative): boolean {
    return this.links.has(id, entryOf(relative));
  }
}
