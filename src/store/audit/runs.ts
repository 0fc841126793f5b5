import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { canIdle, type RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { isOwned, OWNED_TABLES, openCallsOf, ownedRows } from './owned-rows.js';
import { type Audit, rowsUnder } from './scan.js';
import type { SavedSweeps } from './sweeps.js';
import { valueProblems } from './values.js';

type Problems = Generator<string, void>;

/** Each run has the rows that its record calls for, and no row is left over. */
export class RunAudit implements Audit {
  constructor(
    private readonly database: Database,
    private readonly store: Store,
    private readonly sweeps: SavedSweeps,
    /** How many rows of the owned tables no record has accounted for yet. */
    private unclaimed: number,
  ) {}

  *add(run: RunRecord): Problems {
    const { database, store } = this;
    for (const { key, purpose } of ownedRows(store, run)) {
      const isThere = database.get(key) !== undefined;
      if (isThere && isOwned(key)) this.unclaimed--;
      if (!isThere && purpose !== undefined) yield `lacks ${purpose}`;
    }
    yield* recordProblems(database, store, run);
    yield* valueProblems(store, run);
    yield* countProblems(store, run);
  }

  *end(): Problems {
    // Counting is enough to show that none is left over, and saves reading a record for each row.
    if (this.unclaimed !== 0) yield* strayRows(this.database, this.store, this.sweeps);
  }
}

/** Where the record's counts of signals, calls and items differ from its rows. */
export function* countProblems(store: Store, run: RunRecord): Problems {
  yield* mailProblems(store, run);
  const openCount = [...openCallsOf(store, run)].length;
  if (openCount !== (run.script?.openCount ?? 0))
    yield `counts ${run.script?.openCount} of its calls as open, but the store holds ${openCount}`;
  if (run.kind === 'forEach' || run.kind === 'parallel') yield* itemProblems(store, run);
}

function* recordProblems(database: Database, store: Store, run: RunRecord): Problems {
  if (run.sequence > store.head.sequence) yield 'is newer than the last run that the store has counted';
  if (Math.max(run.finishOrder, run.seenOrder) > store.head.order)
    yield 'refers to a finish that the store has not counted';
  if (isFinished(run.status) !== run.finishOrder > 0)
    yield `is ${run.status}, but has ${run.finishOrder > 0 ? 'a' : 'no'} place in the order of finishes`;
  if (run.isIdle && !canIdle(run)) yield 'is idle, but no queue or timer would bring it back';
  for (const table of run.inherited === undefined ? [] : ['inherited', 'heirs'])
    if (database.get(`${table}/${run.inherited}`) === undefined)
      yield `lacks the "${table}" row of the state it shares with its siblings`;
}

function* itemProblems(store: Store, run: RunRecord): Problems {
  const { tally } = run.context;
  if (tally === undefined) return;
  const saved = { succeeded: 0, failed: 0, retrying: 0 };
  for (let index = 0; index < run.itemCount; index++) {
    const progress = store.items.get(run.id, index);
    if (progress) saved[progress[0]]++;
  }
  yield* compareCounts('items', tally, saved);
}

function* mailProblems({ mailboxes }: Store, run: RunRecord): Problems {
  if (run.hasReceipts && mailboxes.receipts.page(run.id, {}, 1).length === 0)
    yield 'lacks the idempotency keys of the calls it has had';
  if (run.signalsBuffered === 0 && run.kind !== 'signal') return;

  const names = new Map(Array.from(mailboxes.of(run), ({ number, name }) => [number, name]));
  if (names.size !== run.signalsBuffered)
    yield `counts ${run.signalsBuffered} signals as kept, but the store holds ${names.size}`;
  if ([...names.keys()].some((number) => number >= run.signalsReceived))
    yield 'holds a signal that it has not counted';
  const matched = run.awaited?.matched;
  for (const [name, number] of matched ?? [])
    if (names.get(number) !== name) yield `has matched a signal ${quote(name)} that it does not hold`;
  const { tally } = run.context;
  if (tally && !matched && run.kind === 'signal') yield 'lacks the list of signals it waits for';
  if (tally && matched) yield* compareCounts('signals', tally, { succeeded: matched.size, failed: 0 });
}

export function* compareCounts(
  what: string,
  counted: Record<'succeeded' | 'failed', number>,
  actual: typeof counted,
): Problems {
  for (const outcome of ['succeeded', 'failed'] as const)
    if (counted[outcome] !== actual[outcome])
      yield `counts ${counted[outcome]} of its ${what} as ${outcome}, but the store holds ${actual[outcome]}`;
}

function* strayRows(database: Database, store: Store, sweeps: SavedSweeps): Problems {
  // The rows of one wide wait or long list mostly come together.
  let owner: { id: string; keys: Set<string> | undefined } | undefined;
  for (const [prefix, ownerOf] of Object.entries(OWNED_TABLES)) {
    for (const { key, value } of rowsUnder(database, prefix)) {
      const id = ownerOf(key.slice(prefix.length), () => decodeRow(key, value));
      if (owner?.id !== id) {
        const run = store.runs.get(id);
        owner = { id, keys: run && new Set(Array.from(ownedRows(store, run), (row) => row.key)) };
      }
      if (owner.keys?.has(key) || sweeps.willDelete(id, key)) continue;
      const reason = owner.keys ? 'does not account for it' : 'is gone';
      yield `Row ${quote(key)} belongs to run ${quote(id)}, whose record ${reason}.`;
    }
  }
}
