import { countWhile } from '../../rules/search.js';
import type { Relative } from '../../store/relation.js';

/** With no id, it only says that there is no run between this number and the one that was asked for. */
export interface Position {
  readonly sequence: number;
  readonly id?: string;
}

/** Gives the newest run of some list whose sequence number is at most this. Each call must ask for no more than the last. */
export type Cursor = (atMost: number) => Position;

const END: Position = { sequence: 0 };

// Pages grow while they are read through, and shrink after a leap.
const PAGE = { first: 16, afterLeap: 4, max: 256 };

/** `read` gives runs that were created before that number, newest first. */
export function paged(read: (before: number, limit: number) => readonly Relative[]): Cursor {
  let page: readonly Relative[] | undefined;
  let limit = PAGE.first;
  let index = 0;
  return (atMost) => {
    const from = index;
    while ((page?.[index]?.sequence ?? 0) > atMost) index++;
    if (page === undefined || index === limit) {
      if (page) limit = index - from > 1 ? PAGE.afterLeap : Math.min(limit * 2, PAGE.max);
      page = read(atMost + 1, limit);
      index = 0;
    }
    return page[index] ?? END;
  };
}

export function sorted(newestFirst: readonly Relative[]): Cursor {
  return (atMost) =>
    newestFirst[
      countWhile(newestFirst.length, (index) => (newestFirst[index] as Relative).sequence > atMost)
    ] ?? END;
}

export function union(cursors: readonly Cursor[]): Cursor {
  return (atMost) => {
    let newest = END;
    for (const cursor of cursors) {
      const position = cursor(atMost);
      if (position.sequence > newest.sequence) newest = position;
    }
    return newest;
  };
}
