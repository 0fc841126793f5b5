import { requestAt } from '../connect/queued.js';
import type { Filter } from '../rules/filter.js';
import type { Store } from '../store/store.js';
import { Search } from '../views/finding/search.js';
import { APPLIES_TO } from './bulk-statuses.js';
import type { BulkAction, Overview, PendingCommand } from './wire.js';

const MAX_READ = 20_000;
const MAX_LISTED = 50;

interface Known {
  readonly command: PendingCommand;
  readonly id: unknown;
  readonly filter: Filter | undefined;
}

/** The newest commands in the inbox. Each is decoded once, since the page asks every second. */
export class PendingCommands {
  #known = new Map<string, Known>();

  /** Those that name the run, and the bulk commands that it matches now. */
  of(store: Store, id: string): PendingCommand[] {
    let searches = 0;
    return this.#listed(store, ({ command, filter, id: named }) =>
      filter ? searches++ < MAX_LISTED && isTakenBy(store, id, command.type, filter) : named === id,
    );
  }

  /** Those that name any queue, or any schedule. */
  about(store: Store, subject: 'queue' | 'schedule'): PendingCommand[] {
    return this.#listed(store, ({ command }) => command[subject] !== undefined);
  }

  summary(store: Store): Overview['pending'] {
    const newest = this.#newest(store);
    const oldestMs = Date.now() - (newest.at(-1)?.command.at ?? Date.now());
    return { count: newest.length, isPartial: newest.length === MAX_READ, oldestMs };
  }

  /** Oldest first. */
  #listed(store: Store, isWanted: (known: Known) => boolean): PendingCommand[] {
    const wanted = this.#newest(store).filter(isWanted).slice(0, MAX_LISTED);
    return wanted.map(({ command }) => command).reverse();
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
  const request: Record<string, unknown> = { ...requestAt(store, key) };
  const { type = 'command', id, forkId, name, queue, schedule, gateId, at, filter, dryRun } = request;
  const command = { type, name, queue, schedule, gateId, at };
  return { command, id: forkId ?? id, filter: dryRun ? undefined : filter } as Known;
}

function isTakenBy(store: Store, id: string, type: string, filter: Filter): boolean {
  const run = store.runs.get(id);
  if (!run || !APPLIES_TO[type as BulkAction['type']]?.(run.status)) return false;
  const search = new Search(filter, run.sequence + 1);
  while (search.before > run.sequence) for (const found of search.step(store)) return found.id === id;
  return false;
}
