import type { RunStatus } from '../../contract/statuses.js';
import { type Dependencies, linkedDependencies } from '../../rules/dependencies.js';
import type { CallOutcome, OpenCall } from '../../rules/script/calls.js';
import type { AwaitedSignals } from '../../rules/signals.js';
import { warnOfBadEntry } from '../bad-rows.js';
import { encodeRow, soundValue } from '../codec.js';
import type { Database, Writes } from '../database.js';
import { sortable } from '../keys.js';
import { packCall } from '../open-call.js';
import { outcomePageKey } from '../outcome-pages.js';
import { fromList } from '../parts.js';
import { Patched } from '../patched.js';
import { relativeOf } from '../relation.js';
import { packRun } from '../run-packing.js';
import type { RunRecord } from '../run-record.js';
import { statusPageKey, statusPrefix } from '../status-index.js';
import { HEAD_KEY, type Head, Store } from '../store.js';
import type { Wait, WaitEnd } from '../wait.js';
import { END_KEYS, packWait } from '../wait.js';
import { isOldRecord, readOldRecord } from './records.js';

const DEPENDENCY_KEYS = [
  ...(['ids', 'names', 'mode', 'quorum', 'awaitsMissing', 'missing', 'order', 'number', 'endsAt'] as const),
  ...(['groupKey', 'allIds', 'faults'] as const),
];

const LISTING_KEY = /^status\/(\w+)(-idle)?\/([^\0]*)\0([\da-f]{14})$/u;
const LINK_KEY = /^dependent\/([^\0]*)\0([\da-f]{14}.+)$/su;
const OUTCOME_KEY = /^part\/([^\0]*)\0call\/(\d+)$/u;
const OUTCOME_KEYS = [
  'name',
  'occurrence',
  'method',
  'startedAt',
  'after',
  'from',
  'endedAt',
  'attempts',
  'hasUndo',
  'ending',
] as const;

/** Converts runs, and gathers the rows that change. A row that cannot be read stays, so its run stays damaged. */
export class Conversion {
  readonly writes = new Map<string, Uint8Array | undefined>();
  sizeBytes = 0;

  constructor(private readonly database: Pick<Database, 'get'>) {}

  rowAt(key: string): Uint8Array | undefined {
    return this.database.get(key);
  }

  read(key: string): unknown {
    const row = this.rowAt(key);
    return row && soundValue(key, row);
  }

  put(key: string, value: unknown): void {
    const row = value === undefined ? undefined : encodeRow(key, value);
    this.writes.set(key, row);
    this.sizeBytes += key.length + (row?.length ?? 0);
  }

  /** All or nothing. False if `convert` throws, as it may for a row that can be decoded and has another shape. */
  attempt(convert: (conversion: Conversion) => void): boolean {
    const part = new Conversion(this.database);
    try {
      convert(part);
    } catch (error) {
      if (error instanceof TypeError || error instanceof RangeError) return false;
      throw error;
    }
    for (const [key, row] of part.writes) this.writes.set(key, row);
    this.sizeBytes += part.sizeBytes;
    return true;
  }

  /** Keeps the row's body and breaks its checksum, so that it is not misread as one of the new format. */
  condemn(key: string, row: Uint8Array): void {
    this.writes.set(
      key,
      Uint8Array.from(row, (byte, index) => (index === 0 ? ~byte : byte)),
    );
  }

  /** Undefined unless it has a sound record of an earlier format. */
  oldRun(id: string): RunRecord | undefined {
    const row = this.read(`run/${id}`) as unknown[] | undefined;
    if (row !== undefined && !Array.isArray(row)) throw new TypeError('A record is a list.');
    return row && isOldRecord(row) ? readOldRecord(id, row) : undefined;
  }

  save(run: RunRecord): void {
    this.put(`run/${run.id}`, packRun(run));
  }

  /** A wait's list, its end and what it read when it began become one row. Its links hold its number. A signal wait joins the record. */
  convertWaits(run: RunRecord, { mayLackLinks = false } = {}): void {
    run.awaited = this.#take(run, 'awaited') as AwaitedSignals | undefined;
    const waits = new Map<number, Wait>();
    for (let number = 0; number < run.waitCount; number++) {
      const ids = this.#take(run, `waited/${number}`) as string[] | undefined;
      const end = this.#take(run, `used/${number}`) as unknown[] | undefined;
      const bare = {
        names: undefined,
        mode: 'all',
        quorum: undefined,
        missing: [],
        awaitsMissing: true,
        order: 0,
      } as const;
      for (const id of mayLackLinks ? (ids ?? []) : []) this.link('dependent', id, run, number);
      if (ids) waits.set(number, { ...bare, ids, number, end: end && fromList<WaitEnd>(end, END_KEYS) });
    }
    const links = new Map<string, number>();
    const open = (name: string): number | undefined => {
      const stored = this.#take(run, name) as unknown[] | Dependencies | undefined;
      if (stored === undefined) return undefined;
      const listed = Array.isArray(stored) ? fromList<Dependencies>(stored, DEPENDENCY_KEYS) : stored;
      // A wait that began under format 1 has no number, and is the run's last.
      const number = listed.number ?? Math.max(0, run.waitCount - 1);
      run.waitCount = Math.max(run.waitCount, number + 1);
      waits.set(number, { ...listed, number, end: waits.get(number)?.end });
      for (const id of linkedDependencies(listed)) links.set(id, Math.max(number, links.get(id) ?? 0));
      return number;
    };
    // A list that is damaged or gone still gets a number, so that the run is known to lack it.
    const isCounted = (run.kind === 'wait' || run.kind === 'child') && run.context.tally !== undefined;
    run.openWait = open('dependencies') ?? (isCounted ? run.waitCount++ : undefined);
    for (let number = 0; run.script?.openCount && number < run.script.opened; number++) {
      const key = `part/${run.id}\0openCall/${number}`;
      const call = this.read(key) as OpenCall | undefined;
      const runs = call?.runs && { ...call.runs, number: open(`openRuns/${number}`) ?? run.waitCount++ };
      if (call) this.put(key, packCall({ ...call, runs }));
    }
    for (const [id, number] of links) this.link('dependent', id, run, number);
    for (const [number, wait] of waits) this.put(`part/${run.id}\0wait/${number}`, packWait(wait));
  }

  link(table: 'child' | 'dependent', id: string, run: RunRecord, value: number | null): void {
    this.put(`${table}/${id}\0${sortable(run.sequence)}${run.id}`, value);
  }

  #take({ id }: RunRecord, name: string): unknown {
    const key = `part/${id}\0${name}`;
    const value = this.read(key);
    if (value === undefined && this.database.get(key) === undefined) return undefined;
    if (value === undefined) warnOfBadEntry(key);
    this.put(key, undefined);
    return value;
  }
}

/** Earlier formats have a row for each. One that cannot be read spoils its page, or the script would make the call again. */
export function convertOutcome(conversion: Conversion, { calls }: Store, key: string): void {
  const [, id, place] = OUTCOME_KEY.exec(key) ?? [];
  if (id === undefined) return;
  const row = conversion.rowAt(key) as Uint8Array;
  const stored = conversion.read(key);
  conversion.put(key, undefined);
  conversion.sizeBytes += row.length;
  if (Array.isArray(stored))
    calls.outcomes.add(id, Number(place), fromList<CallOutcome>(stored, OUTCOME_KEYS));
  else conversion.condemn(outcomePageKey(id, Number(place)), row);
}

/** Earlier formats have a row for each run. One that cannot be read spoils its page, which is then rebuilt. */
export function convertListing(conversion: Conversion, { runs }: Store, key: string): void {
  const [, status, idle, workflow, hex] = LISTING_KEY.exec(key) ?? [];
  if (hex === undefined) return;
  const range = { status: status as RunStatus, isIdle: idle !== undefined, workflow: workflow as string };
  const [id, sequence] = [conversion.read(key), Number.parseInt(hex, 16)];
  if (typeof id === 'string') runs.statuses.set(range, sequence, id);
  else conversion.condemn(statusPrefix(range) + statusPageKey(sequence), conversion.rowAt(key) as Uint8Array);
  conversion.put(key, undefined);
}

/** Earlier formats have a row for each. One that cannot be read may be of any wait. */
export function convertLink(conversion: Conversion, { waits }: Store, key: string): void {
  const [, id, entry] = LINK_KEY.exec(key) ?? [];
  const number = conversion.read(key) as number | null | undefined;
  if (id !== undefined)
    waits.dependents.add(id, relativeOf(entry as string), number === undefined ? Infinity : number);
  conversion.put(key, undefined);
}

/** For the store of one run, with its copies of others. `keys` are those of all its rows. */
export function upgradeLoneRun(database: Database, id: string, keys: Iterable<string>): Writes {
  const conversion = new Conversion(database);
  const head = conversion.read(HEAD_KEY) as Head | undefined;
  const patched = new Patched(database);
  if (head) patched.patch(HEAD_KEY, encodeRow(HEAD_KEY, { journal: 0, ...head }));
  const store = new Store(patched);
  const all = [...keys];
  for (const key of all) {
    if (key.startsWith('waiter/')) conversion.put(key, undefined);
    convertOutcome(conversion, store, key);
    convertListing(conversion, store, key);
    const run = key.startsWith('run/') ? conversion.oldRun(key.slice('run/'.length)) : undefined;
    if (run?.id === id) conversion.convertWaits(run);
    if (run) conversion.save(run);
  }
  const withLinks = new Conversion({ get: (key) => conversion.writes.get(key) ?? database.get(key) });
  for (const key of [...all, ...conversion.writes.keys()])
    if (key.startsWith('dependent/')) convertLink(withLinks, store, key);
  return new Map([...store.takeSnapshot(), ...conversion.writes, ...withLinks.writes]);
}
