import type { Performers } from '../engine/sweeps/sweeps.js';
import { instantly } from '../rules/work.js';
import type { Store } from '../store/store.js';
import type { Table } from '../store/table.js';
import type { Effects, Ledger } from './ledger.js';

/** The children that one step or call started together. */
interface Started {
  /** The store's count at the time, which stands for the sequence number of each. */
  readonly tick: number;
  readonly ids: readonly string[];
  readonly cancelsWithParent: boolean;
}

/** Which children a run has started. The engine finds that in their records, which here are elsewhere. */
export class StartedChildren {
  readonly #rows: Table<Started>;

  constructor(
    private readonly store: Store,
    private readonly ledger: Ledger,
  ) {
    this.#rows = store.table('started');
  }

  add(ids: readonly string[], cancelsWithParent: boolean): void {
    const number = this.ledger.fanOuts ?? 0;
    this.#rows.put(`${number}`, { tick: ++this.store.head.sequence, ids, cancelsWithParent });
    this.ledger.fanOuts = number + 1;
  }

  /** Those that go with their parent, each with its tick. */
  bound(): Map<string, number> {
    const bound = this.#all().filter(({ cancelsWithParent }) => cancelsWithParent);
    return new Map(bound.flatMap(({ ids, tick }) => ids.map((id) => [id, tick])));
  }

  /** The engine's sweeps, with messages in place of their visits to children. */
  reachedBy(performers: Performers, effects: Effects): Performers {
    const cancel = (waiter: string, to: string[], unlessAwaited: boolean): void =>
      void effects.messages.push({ to, message: { type: 'abandon', waiter, unlessAwaited } });
    return {
      ...performers,
      abandon: ({ intent }) => instantly(() => cancel(intent.id, [...this.bound().keys()], true)),
      discard: (sweep) => {
        const { id, from, to, keptChildren } = sweep.intent;
        const kept = new Set(keptChildren);
        const started = this.#all().flatMap(({ tick, ids }) => (tick > from && tick <= to ? ids : []));
        cancel(
          id,
          started.filter((child) => !kept.has(child)),
          false,
        );
        return performers.discard(sweep);
      },
    };
  }

  #all(): Started[] {
    return Array.from({ length: this.ledger.fanOuts ?? 0 }, (_, number) => this.#rows.require(`${number}`));
  }
}
