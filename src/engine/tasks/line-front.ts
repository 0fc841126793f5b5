import { countWhile } from '../../rules/search.js';
import type { ReadyIndex } from '../../store/ready.js';
import { under } from '../../store/table.js';

const PAGE_RANKS = 32;
const MAX_RANKS = 1024;

/**
 * The first ranks of one line of tasks. Runs that keep their places come and go ahead of the rest, and each look at
 * the store would pass all the places that are empty just then.
 */
export class LineFront {
  /** Last first. The line has no others among them. */
  #ranks: string[] = [];

  constructor(
    private readonly tasks: ReadyIndex['tasks'],
    private readonly prefix: string,
  ) {
    this.#readOn('');
  }

  get first(): string | undefined {
    return this.#ranks[this.#ranks.length - 1];
  }

  /** Call once the store has it. */
  listed(rank: string): void {
    if (rank > (this.#ranks[0] ?? rank)) return;
    this.#ranks.splice(this.#placeOf(rank), 0, rank);
    if (this.#ranks.length > MAX_RANKS) this.#ranks.shift();
  }

  unlisted(rank: string): void {
    const place = this.#placeOf(rank);
    if (this.#ranks[place] !== rank) return;
    this.#ranks.splice(place, 1);
    if (this.#ranks.length === 0) this.#readOn(rank);
  }

  #placeOf(rank: string): number {
    return countWhile(this.#ranks.length, (index) => (this.#ranks[index] as string) > rank);
  }

  #readOn(after: string): void {
    const { tasks, prefix } = this;
    const page = tasks.page({ ...under(prefix), after: prefix + after }, PAGE_RANKS);
    this.#ranks = page.map(({ key }) => key.slice(prefix.length)).reverse();
  }
}
