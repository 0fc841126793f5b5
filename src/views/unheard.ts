import { counting, type Tally } from '../../machines/tally.js';
import { type Dependencies, linkedDependencies } from '../rules/dependencies.js';
import type { Notice, Store } from '../store/store.js';

/** The outcomes that a wake-up has yet to bring to some waiters. A reader can see them before those have counted them. */
export class Unheard {
  readonly #byRun = new Map<string, Notice[]>();

  constructor(store: Store) {
    for (const notice of store.notices())
      this.#byRun.set(notice.id, [...(this.#byRun.get(notice.id) ?? []), notice]);
  }

  /** The tally of a wait that has heard up to `seenOrder`, once it has heard the rest. */
  addedTo(tally: Tally, seenOrder: number, wait: () => Dependencies | undefined): Tally {
    if (this.#byRun.size === 0) return tally;
    return linkedDependencies(wait())
      .flatMap((id) => this.#byRun.get(id) ?? [])
      .filter(({ order }) => order > seenOrder)
      .reduce((sum, { outcome }) => counting(sum, outcome), tally);
  }
}
