import { counting, type Tally } from '../../machines/tally.js';
import { type Dependencies, linkedDependencies } from '../rules/dependencies.js';
import type { Notice, Store } from '../store/store.js';

/** The outcomes that a wake-up has yet to bring to some waiters. A reader can see them before those have counted them. */
export class Unheard {
  #byRun: ReadonlyMap<string, readonly Notice[]> | undefined;

  constructor(private readonly store: Store) {}

  /** The tally of a wait that has heard up to `seenOrder`, once it has heard the rest. */
  addedTo(tally: Tally, seenOrder: number, wait: () => Dependencies | undefined): Tally {
    const byRun = this.#byRun ?? noticesByRun(this.store);
    this.#byRun = byRun;
    if (byRun.size === 0) return tally;
    return linkedDependencies(wait())
      .flatMap((id) => byRun.get(id) ?? [])
      .filter(({ order }) => order > seenOrder)
      .reduce((sum, { outcome }) => counting(sum, outcome), tally);
  }
}

function noticesByRun(store: Store): Map<string, Notice[]> {
  const byRun = new Map<string, Notice[]>();
  for (const notice of store.notices()) byRun.set(notice.id, [...(byRun.get(notice.id) ?? []), notice]);
  return byRun;
}
