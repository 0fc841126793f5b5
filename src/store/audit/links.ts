import { quote } from '../../contract/text.js';
import { linkedDependencies } from '../../rules/dependencies.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import type { ListedDependents } from '../dependents.js';
import { linksIn, MANY } from '../dependents.js';
import type { Relative } from '../relation.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { hasCounted, openCallsOf } from './owned-rows.js';
import type { Audit } from './scan.js';
import { rowsUnder } from './scan.js';
import type { SavedSweeps } from './sweeps.js';

type Problems = Generator<string, void>;

const NARROW_WAIT = 64;

/** Each run is linked to those that it has waited for, and no link is left over. */
export class LinkAudit implements Audit {
  #claimed = 0;

  constructor(
    private readonly database: Database,
    private readonly store: Store,
    private readonly sweeps: SavedSweeps,
  ) {}

  *add(run: RunRecord): Problems {
    const { waits } = this.store;
    if (run.waitCount === 0) return;
    const linked = new Set(surelyLinked(this.store, run));
    for (const dependency of new Set(waits.dependenciesOf(run))) {
      if (waits.dependents.has(dependency, run)) this.#claimed++;
      else if (linked.has(dependency)) yield 'lacks its entry in the index by dependency';
    }
  }

  *end(): Problems {
    const { store, sweeps } = this;
    let unclaimed = -this.#claimed;
    for (const _ of this.#links()) unclaimed++;
    let owner: { id: string; run: RunRecord | undefined; listed: Set<string> } | undefined;
    for (const { key, dependency, id, sequence } of unclaimed === 0 ? [] : this.#links()) {
      if (owner?.id !== id) {
        const run = store.runs.get(id);
        owner = { id, run, listed: new Set(run && store.waits.dependenciesOf(run)) };
      }
      const { run, listed } = owner;
      const isClaimed =
        run?.sequence === sequence && listed.has(dependency) && store.waits.dependents.has(dependency, run);
      if (!isClaimed && !sweeps.willDelete(id, key))
        yield `Row ${quote(key)} belongs to run ${quote(id)}, whose record ${run ? 'does not account for it' : 'is gone'}.`;
    }
  }

  *#links(): Generator<Relative & { key: string; dependency: string }, void> {
    for (const table of ['dependents/', 'crowd/']) {
      for (const { key, value } of rowsUnder(this.database, table)) {
        const list = decodeRow(key, value) as ListedDependents;
        const [dependency = ''] = key.slice(table.length).split('\0');
        for (const link of list === MANY ? [] : linksIn(list)) yield { ...link, key, dependency };
      }
    }
  }
}

/** An earlier wait does not tell which ids were missing, nor whether a crash cut its count short, as it may a wide one's. */
function* surelyLinked(store: Store, run: RunRecord): Generator<string, void> {
  const { waits } = store;
  const open = [hasCounted(run) ? run.openWait : undefined];
  for (const { runs } of openCallsOf(store, run)) if (runs?.tally) open.push(runs.number);
  for (const number of open) if (number !== undefined) yield* linkedDependencies(waits.get(run, number));
  const mayBeCounting = new Set(run.status === 'completed' ? [] : waits.listOf(run, run.waitCount - 1));
  for (let number = 0; number < run.waitCount; number++) {
    const listed = waits.listOf(run, number) ?? [];
    for (const dependency of listed.length <= NARROW_WAIT ? listed : [])
      if (!mayBeCounting.has(dependency) && (store.runs.get(dependency)?.sequence ?? Infinity) < run.sequence)
        yield dependency;
  }
}
