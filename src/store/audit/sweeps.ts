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
  /** By run: how many of its items. */
  readonly #cleaning = new Map<string, number>();
  readonly #heirs = new Map<string, number>();

  constructor(store: Store) {
    this.#all = [...store.intents.all()];
    for (const [, intent] of this.#all) {
      if (intent.kind === 'erase') this.#erasing.add(intent.id);
      if (intent.kind === 'fanOut' && intent.inherited !== undefined)
        this.#heirs.set(intent.inherited, this.heirsOf(intent.inherited) + 1);
      if (intent.kind !== 'cleanUp') continue;
      this.#cleaning.set(intent.id, Math.max(this.#cleaning.get(intent.id) ?? 0, intent.itemCount));
    }
  }

  /** How many fan-outs still need that shared state. */
  heirsOf(inherited: string): number {
    return this.#heirs.get(inherited) ?? 0;
  }

  willDelete(id: string, key: string): boolean {
    if (this.#erasing.has(id)) return !/^(status|timer|ready|child|tag|gate)\//u.test(key);

    const items = `part/${id}\0item/`;
    return key.startsWith(items) && Number(key.slice(items.length)) < (this.#cleaning.get(id) ?? 0);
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
