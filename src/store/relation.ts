import { sortable } from './keys.js';
import { Links } from './links.js';
import type { Rows } from './rows.js';

export interface Relative {
  readonly id: string;
  readonly sequence: number;
}

const SEQUENCE_LENGTH = sortable(0).length;

// A run is mostly listed under several ids in a row.
let last = { id: '', sequence: -1, entry: '' };

function entryOf({ id, sequence }: Relative): string {
  if (sequence !== last.sequence || id !== last.id) last = { id, sequence, entry: sortable(sequence) + id };
  return last.entry;
}

export const relativeOf = (entry: string): Relative => ({
  id: entry.slice(SEQUENCE_LENGTH),
  sequence: Number.parseInt(entry.slice(0, SEQUENCE_LENGTH), 16),
});

/** From a run's id, or another name, to runs in their order of creation. A row belongs to the run that it lists, and goes with it. */
export class Relation {
  readonly #links: Links;

  constructor(rows: Rows, name: string, derive?: () => void) {
    this.#links = new Links(rows, name, { derive });
  }

  add(id: string, relative: Relative): void {
    this.#links.add(id, entryOf(relative));
  }

  remove(id: string, relative: Relative): void {
    this.#links.remove(id, entryOf(relative));
  }

  has(id: string, relative: Relative): boolean {
    return this.#links.has(id, entryOf(relative));
  }

  /** Those that were created after that number, oldest first unless reversed. */
  *of(id: string, after = 0, { reverse = false } = {}): Generator<Relative, void> {
    const range = after === 0 ? { reverse } : { after: sortable(after + 1), reverse };
    for (const entry of this.#links.holdersOf(id, range)) yield relativeOf(entry);
  }

  oldest(id: string, limit: number): Relative[] {
    return this.#links.page(id, {}, limit).map(relativeOf);
  }

  /** Of those that were created before that number. */
  newest(id: string, before: number, limit: number): Relative[] {
    return this.#links.page(id, { before: sortable(before), reverse: true }, limit).map(relativeOf);
  }
}
