import { Links } from './links.js';
import { type Rows, sortable } from './rows.js';

export interface Relative {
  readonly id: string;
  readonly sequence: number;
}

const SEQUENCE_LENGTH = sortable(0).length;
const entryOf = ({ id, sequence }: Relative): string => sortable(sequence) + id;

/** From a run's id to other runs, in their order of creation. A row belongs to the other run, and goes with it. */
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
    for (const entry of this.links.holdersOf(id, sortable(after + 1)))
      yield {
        id: entry.slice(SEQUENCE_LENGTH),
        sequence: Number.parseInt(entry.slice(0, SEQUENCE_LENGTH), 16),
      };
  }
}
