import { requestAt } from '../connect/queued.js';
import type { Store } from '../store/store.js';
import type { Overview, PendingCommand } from './wire.js';

const MAX_READ = 20_000;
const MAX_LISTED = 50;

type Known = PendingCommand & { readonly id: unknown };

/** The newest commands in the inbox. Each is decoded once, since the page asks every second. */
export class PendingCommands {
  #known = new Map<string, Known>();

  /** Oldest first. */
  of(store: Store, id: string): PendingCommand[] {
    const own = this.#newest(store).filter((command) => command.id === id);
    return own.slice(0, MAX_LISTED).reverse();
  }

  summary(store: Store): Overview['pending'] {
    const newest = this.#newest(store);
    const oldestMs = Date.now() - (newest.at(-1)?.at ?? Date.now());
    return { count: newest.length, isPartial: newest.length === MAX_READ, oldestMs };
  }

  #newest(store: Store): Known[] {
    const known = new Map<string, Known>();
    for (const key of store.inbox.keys({ reverse: true })) {
      known.set(key, this.#known.get(key) ?? describe(store, key));
      if (known.size === MAX_READ) break;
    }
    this.#known = known;
    return [...known.values()];
  }
}

function describe(store: Store, key: string): Known {
  const {
    type = 'command',
    id,
    forkId,
    name,
    gateId,
    at,
  }: Record<string, unknown> = { ...requestAt(store, key) };
  return { type, id: forkId ?? id, name, gateId, at } as Known;
}
