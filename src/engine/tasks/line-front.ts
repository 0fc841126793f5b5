import { countWhile } from '../../rules/search.js';
import type { ReadyIndex, ReadyRun } from '../../store/ready.js';
import { under } from '../../store/table.js';

const PAGE_TASKS = 32;
const MAX_TASKS = 1024;

interface Place {
  readonly rank: string;
  readonly run: ReadyRun;
}

/**
 * The first places of one line of tasks. Runs that keep their places come and go ahead of the rest, and each look at
 * the store would pass all the places that are empty just then.
 */
export class LineFront {
  /** Last first. The line has no others among them. */
  #places: Place[] = [];

  constructor(
    private readonly tasks: ReadyIndex['tasks'],
    private readonly prefix: string,
  ) {
    this.#readOn('');
  }

  get first(): Place | undefined {
    return this.#places[this.#places.length - 1];
  }

  /** Call once the store has it. */
  listed(rank: string, run: ReadyRun): void {
    if (rank > (this.#places[0]?.rank ?? rank)) return;
    this.#places.splice(this.#indexOf(rank), 0, { rank, run });
    if (this.#places.length > MAX_TASKS) this.#places.shift();
  }

  unlisted(rank: string): void {
    const index = rank === this.first?.rank ? this.#places.length - 1 : this.#indexOf(rank);
    if (this.#places[index]?.rank !== rank) return;
    this.#places.splice(index, 1);
    if (this.#places.length === 0) this.#readOn(rank);
  }

  #indexOf(rank: string): number {
    return countWhile(this.#places.length, (index) => (this.#places[index] as Place).rank > rank);
  }

  #readOn(after: string): void {
    const { tasks, prefix } = this;
    const page = tasks.page({ ...under(prefix), after: prefix + after }, PAGE_TASKS);
    this.#places = page.map(({ key, value }) => ({ rank: key.slice(prefix.length), run: value })).reverse();
  }
}
