import { countWhile } from '../../rules/search.js';
import type { Span } from '../page-walk.js';

// Past this many, the last one grows instead. That casts doubt on more keys, never on fewer.
const MAX_GAPS = 10_000;

/** The stretches of keys that lay below bad pages. They must be added in order. */
export class Gaps {
  readonly #spans: Span[] = [];

  get isEmpty(): boolean {
    return this.#spans.length === 0;
  }

  add({ low, high }: Span): void {
    const last = this.#spans.at(-1);
    const joinsLast = last && (this.#spans.length >= MAX_GAPS || (low && last.high?.equals(low)));
    if (joinsLast) this.#spans.pop();
    // Copied, since a slice would keep its whole page in memory.
    this.#spans.push({
      low: joinsLast ? last.low : low && Buffer.from(low),
      high: high && Buffer.from(high),
    });
  }

  /** Whether a key from `first` to `last` may lie in one. */
  touches(first: string, last = first): boolean {
    const [from, to] = [Buffer.from(first), Buffer.from(last)];
    const spans = this.#spans;
    const next = spans[countWhile(spans.length, (index) => (spans[index]?.high?.compare(from) ?? 1) <= 0)];
    return next !== undefined && (next.low === undefined || next.low.compare(to) <= 0);
  }
}
