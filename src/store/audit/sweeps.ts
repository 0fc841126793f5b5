import { quote } from '../../contract/text.js';
import type { Database } from '../database.js';
import { bulkListsOf, type Intent } from '../intents.js';
import { sortable } from '../keys.js';
import type { Store } from '../store.js';
import { rowsUnder } from './scan.js';

/** The sweeps that were under way, which account for rows that no record does. */
export class SavedSweeps {
  readonly #all: readonly (readonly [number: number, intent: Intent])[];
  readonly #erasing = new Set<string>();
  readonly #cleaning = new Map<string, { keys: Set<string>; itemCount: number }>();
  readonly #heirs = new Map<string, number>();

  constructor(store: Store) {
    this.#all = [...store.intents.all()];
    for (const [, intent] of this.#all) {
      if (intent.kind === 'erase') this.#erasing.add(intent.id);
      if (intent.kind === 'fanOut' && intent.inherited !== undefined)
        this.#heirs.set(intent.inherited, this.heirsOf(intent.inherited) + 1);
      if (intent.kind !== 'cleanUp') continue;
      const { keys, itemCount } = this.#cleaning.get(intent.id) ?? {
        keys: new Set<string>(),
        itemCount: 0,
      };

      const [from, to] = intent.calls ?? [0, 0];
      for (let place = from; place < to; place++) keys.add(`part/${intent.id}\0call/${place}`);
      this.#cleaning.set(intent.id, { keys, itemCount: Math.max(itemCount, intent.itemCount) });
    }
  }

  /** How many fan-outs still need that shared state. */
  heirsOf(inherited: string): number {
    return this.#heirs.get(inherited) ?? 0;
  }

  willDelete(id: string, key: string): boolean {
    if (this.#erasing.has(id)) return !/^(status|timer|ready|child|tag|gate)\//u.test(key);
    const { keys, itemCount = 0 } = this.#cleaning.get(id) ?? {};
    const items = `part/${id}\0item/`;
    return keys?.has(key) || (key.startsWith(items) && Number(key.slice(items.length)) < itemCount);
  }

  /** Each fan-out has the pages that it has yet to read, and there are no others. Each match has its bulk call. */
  *problems(database: Database): Generator<string, void> {
    const pages = new Map<string, string>();
    for (const [number, intent] of this.#all) {
      if (intent.kind !== 'fanOut') continue;
      for (let page = intent.nextPage; page < intent.pageCount; page++)
        pages.set(`input/${sortable(number)}/${page}`, intent.id);
    }
    for (const { key } of rowsUnder(database, 'input/'))
      if (!pages.delete(key)) yield `Row ${quote(key)} belongs to no fan-out.`;
    const bulkCalls = new Set(
      this.#all.flatMap(([number, { kind }]) =>
        kind === 'bulk' ? Object.values(bulkListsOf(number)).map((list) => `match/${list}`) : [],
      ),
    );
    for (const { key } of rowsUnder(database, 'match/'))
      if (!bulkCalls.has(key.slice(0, key.indexOf('\0')))) yield `Row ${quote(key)} belongs to no bulk call.`;
    for (const id of new Set(pages.values()))
      yield `Run ${quote(id)} lacks the inputs of children that it has yet to start.`;
  }
}
