import { linkedDependencies } from '../../rules/dependencies.js';
import { isRunDamage, unlessDamaged } from '../../rules/refusals.js';
import { soundRowsUnder } from '../audit/scan.js';
import { Census, type CensusCount } from '../census.js';
import { matchesChecksum } from '../codec.js';
import type { Database } from '../database.js';
import type { LinkList, ListedDependents } from '../dependents.js';
import { crowdPageKey, Dependents, MANY, NO_LINKS, withLink } from '../dependents.js';
import { indexEntryOf } from '../index-entry.js';
import { sortable, successor } from '../keys.js';
import { type KeyLine, prefixOf, type QueueSummary, rankOf, UNNAMED } from '../ready.js';
import { Rows } from '../rows.js';
import { readRun } from '../run-changes.js';
import type { RunRecord, Ticket } from '../run-record.js';
import { timerKey } from '../run-table.js';
import { gatesOf, tagName } from '../search-index.js';
import type { StatusPage } from '../status-index.js';
import { setInPage, statusPageKey, statusPrefix } from '../status-index.js';
import { feedsAbove, Streams } from '../streams.js';
import { Waits } from '../waits.js';
import { rateRows } from './rates.js';

/** The value is asked for only if the row is lacking. */
export type IndexRow = readonly [key: string, value: () => unknown];

/** `disk` has its bad rows. `mended` has none, but must not be asked for the table that is being rebuilt. */
type Rebuild = (disk: Database, mended: Database) => Iterable<IndexRow>;

const TIME_LENGTH = sortable(0).length;

/** All the rows that each index should have, given the other rows of the same snapshot. */
export const INDEXES: ReadonlyMap<string, Rebuild> = new Map<string, Rebuild>([
  ['status/', statusRows],
  ['timer/', ofEachRun(timerRows)],
  ['child/', links('child', ({ parentId }) => (parentId === undefined ? [] : [parentId]))],
  ['tag/', links('tag', ({ tags = {} }) => Object.entries(tags).map((tag) => tagName(...tag)))],
  ['gate/', links('gate', gatesOf)],
  ['dependents/', dependentRows],
  ['crowd/', crowdRows],
  ['census/', censusRows],
  ['feed/', feedRows],
  ['ready/', ofEachTicket((run, ticket) => [readyKey(run, ticket), () => [run.id, run.recent.sizeBytes]])],
  ['arrival/', ofEachTicket((run, ticket) => [arrivalKey(ticket), () => run.updatedAt])],
  ['queue/', queueRows],
  ['line/', lineRows],
  ['turn/', turnRows],
  ['hold/', holdRows],
  ['holdEnd/', holdEndRows],
  ['rate/', rateRows],
]);

export const tableOf = (key: string): string => key.slice(0, key.indexOf('/') + 1);

function* soundRuns(disk: Database): Generator<RunRecord, void> {
  for (const [id, row] of soundRowsUnder<unknown[]>(disk, 'run/')) yield readRun(id, row);
}

function ofEachRun(rowsOf: (run: RunRecord) => Iterable<IndexRow>): Rebuild {
  return function* (disk) {
    for (const run of soundRuns(disk)) yield* rowsOf(run);
  };
}

function ofEachTicket(rowOf: (run: RunRecord, ticket: Ticket) => IndexRow): Rebuild {
  return ofEachRun((run) => run.tickets.map((ticket) => rowOf(run, ticket)));
}

function links(table: string, namesOf: (run: RunRecord) => readonly string[]): Rebuild {
  return ofEachRun((run) =>
    namesOf(run).map((name) => [`${table}/${name}\0${sortable(run.sequence)}${run.id}`, () => null]),
  );
}

function timerRows(run: RunRecord): IndexRow[] {
  const { id, timerAt: at } = indexEntryOf(run);
  return at === undefined ? [] : [[`timer/${timerKey({ id, at })}`, () => id]];
}

function readyKey({ priority }: RunRecord, { queue, key, arrival }: Ticket): string {
  return `ready/${prefixOf(queue)}${key}/${rankOf(priority, arrival)}`;
}

function arrivalKey({ queue, arrival }: Ticket): string {
  return `arrival/${prefixOf(queue)}${sortable(arrival)}`;
}

/** Only the pages that are lacking are gathered. */
function* statusRows(disk: Database): Generator<IndexRow, void> {
  const pages = new Map<string, StatusPage>();
  for (const run of soundRuns(disk)) {
    const key = statusPrefix(run) + statusPageKey(run.sequence);
    if (isSoundAt(disk, key)) continue;
    const page = pages.get(key) ?? [];
    setInPage(page, run.sequence, run.id);
    pages.set(key, page);
  }
  for (const [key, page] of pages) yield [key, () => page];
}

function isSoundAt(disk: Database, key: string): boolean {
  const row = disk.get(key);
  return row !== undefined && matchesChecksum(key, row);
}

function* soundLinks(disk: Database): Generator<[dependency: string, run: RunRecord, number: number], void> {
  const waits = new Waits(new Rows(disk));
  for (const run of soundRuns(disk))
    for (let number = 0; number < run.waitCount; number++)
      for (const id of linkedDependencies(unlessDamaged(() => waits.get(run, number))))
        yield [id, run, number];
}

/** Only the lists that are lacking are gathered. */
function* dependentRows(disk: Database): Generator<IndexRow, void> {
  const lists = new Map<string, ListedDependents>();
  for (const [id, run, number] of soundLinks(disk)) {
    const key = `dependents/${id}`;
    if (isSoundAt(disk, key)) continue;
    const crowd = { from: `crowd/${id}\0`, to: `crowd/${id}\x01`, reverse: false, limit: 1 };
    const list = lists.get(key) ?? (disk.scan(crowd).length > 0 ? MANY : NO_LINKS);
    lists.set(key, list === MANY ? MANY : withLink(list, run, number));
  }
  for (const [key, list] of lists) yield [key, () => list];
}

function* crowdRows(disk: Database, mended: Database): Generator<IndexRow, void> {
  const dependents = new Dependents(new Rows(mended));
  const pages = new Map<string, LinkList>();
  for (const [id, run, number] of soundLinks(disk)) {
    const key = crowdPageKey(id, run.sequence);
    if (dependents.listOf(id) === MANY && !isSoundAt(disk, key))
      pages.set(key, withLink(pages.get(key) ?? NO_LINKS, run, number));
  }
  for (const [key, page] of pages) yield [key, () => page];
}

function* censusRows(disk: Database): Generator<IndexRow, void> {
  const census = new Census(new Rows({ ...disk, scan: () => [] }), () => {});
  for (const run of soundRuns(disk)) census.add(indexEntryOf(run), 1);
  const groups = census.groups();
  for (const name of new Set(groups.map(({ workflow }) => workflow)))
    yield [`census/${name}`, (): CensusCount[] => groups.filter(({ workflow }) => workflow === name)];
}

function* feedRows(disk: Database): Generator<IndexRow, void> {
  const streams = new Streams(new Rows(disk));
  for (const run of soundRuns(disk)) {
    try {
      const head = run.hasEmitted ? streams.head(run.id) : undefined;
      for (const feed of head ? feedsAbove(head, run) : [])
        for (const position of streams.positions(run.id))
          yield [`feed/${sortable(feed)}/${sortable(position)}`, () => run.id];
    } catch (error) {
      if (!isRunDamage(error)) throw error;
    }
  }
}

/** No record tells of a pause or a hold. */
function* queueRows(disk: Database): Generator<IndexRow, void> {
  const counts = new Map<string, number>();
  for (const { tickets } of soundRuns(disk))
    for (const { queue, count } of tickets) counts.set(queue, (counts.get(queue) ?? 0) + count);
  for (const [name, queued] of counts) {
    const summary: QueueSummary = {
      name,
      isDeclared: name !== UNNAMED,
      queued,
      running: 0,
      isPaused: false,
      hold: undefined,
    };
    yield [`queue/${prefixOf(name)}`, () => summary];
  }
}

/** A key that no turn names waits for room, which the next engine gives it. */
function* lineRows(disk: Database, mended: Database): Generator<IndexRow, void> {
  const turnOf = (queue: string, key: string): string | undefined => {
    for (const [turn, owner] of soundRowsUnder(disk, `turn/${queue}/`)) if (owner === key) return turn;
    return undefined;
  };
  for (let from = 'ready/'; ; ) {
    const [first] = mended.scan({ from, to: successor('ready/'), reverse: false, limit: 1 });
    if (first === undefined) return;
    const [, queue = '', key = '', head = ''] = first.key.split('/');
    if (key !== UNNAMED) yield [`line/${queue}/${key}`, (): KeyLine => ({ head, turn: turnOf(queue, key) })];
    from = successor(`ready/${queue}/${key}/`);
  }
}

function* turnRows(disk: Database): Generator<IndexRow, void> {
  for (const [place, { turn }] of soundRowsUnder<KeyLine>(disk, 'line/')) {
    const [queue, key] = place.split('/');
    if (turn !== undefined) yield [`turn/${queue}/${turn}`, () => key];
  }
}

function* holdRows(disk: Database): Generator<IndexRow, void> {
  for (const [place] of soundRowsUnder(disk, 'holdEnd/')) {
    const [queue, end = ''] = place.split('/');
    yield [`hold/${queue}/${end.slice(TIME_LENGTH)}`, () => Number.parseInt(end.slice(0, TIME_LENGTH), 16)];
  }
}

function* holdEndRows(_: Database, mended: Database): Generator<IndexRow, void> {
  for (const [place, until] of soundRowsUnder<number>(mended, 'hold/')) {
    const [queue, key] = place.split('/');
    yield [`holdEnd/${queue}/${sortable(until)}${key}`, () => 0];
  }
}
