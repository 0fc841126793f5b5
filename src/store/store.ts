import type { Outcome } from '../../machines/supervisor.js';
import type { RunError } from '../contract/errors.js';
import type { Fault } from '../rules/dependencies.js';
import type { ItemProgress } from '../rules/items.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import { Batches } from './batches.js';
import type { Census } from './census.js';
import { decodeRow, encodeRow } from './codec.js';
import type { Database } from './database.js';
import { History } from './history.js';
import { Inbox } from './inbox.js';
import { InheritedStates } from './inherited.js';
import { Intents } from './intents.js';
import { Journal } from './journal.js';
import { sortable } from './keys.js';
import { LargeValues } from './large-values.js';
import { Links } from './links.js';
import { Mailboxes } from './mailboxes.js';
import { Mended } from './mending/mended.js';
import type { Amount, Owners } from './owners.js';
import { Part } from './parts.js';
import { Plans } from './plans.js';
import { ReadyIndex } from './ready.js';
import { Relation } from './relation.js';
import { Rows } from './rows.js';
import { RunTable } from './run-table.js';
import { ScheduleTables } from './schedules.js';
import { ScriptCalls } from './script-calls.js';
import type { SearchIndex } from './search-index.js';
import { States } from './states.js';
import { Streams } from './streams.js';
import { SuspectTable } from './suspects.js';
import { Table } from './table.js';
import { TakenMessages } from './taken.js';
import { Timelines } from './timeline.js';
import type { Undo } from './undos.js';
import { Waits } from './waits.js';

export interface Head {
  /** The last number given out, to a new run, an arrival in a queue or an entry of a stream. */
  sequence: number;
  /** The last outcome's place in the order of finishes. */
  order: number;
  /** False while handlers may run, so the next owner can tell that this one crashed. */
  closed: boolean;
}

/** An outcome that some of the run's waiters have yet to hear. */
export interface Notice {
  readonly id: string;
  readonly outcome: Outcome;
  readonly order: number;
  readonly at: number;
  /** For a retry: the failure that it ends. */
  readonly fault?: Fault | undefined;
}

export const HEAD_KEY = 'head';

const FLEETING = { isFleeting: true };

/** As the last snapshot left it. */
export interface StoredHead extends Head {
  /** The number of the journal's first entry. */
  readonly journal: number;
}

export function storedHead(database: Database): StoredHead {
  const row = database.get(HEAD_KEY);
  return row ? (decodeRow(HEAD_KEY, row) as StoredHead) : { sequence: 0, order: 0, closed: true, journal: 0 };
}

/**
 * Every table: the last snapshot, and in memory what has changed since. Reads see all of it, committed or not. Only
 * a record, with its indexes, may be as of when it was last put.
 */
export class Store {
  readonly head: Head;
  readonly owners: Owners;
  readonly census: Census;
  readonly runs: RunTable;
  readonly timelines: Timelines;
  readonly inherited: InheritedStates;
  readonly states: States;

  readonly literals: Part<LiteralIds>;
  readonly items: Part<ItemProgress>;
  /** The names of a `parallel` step's branches when it was reached. */
  readonly branches: Part<readonly string[]>;
  /** What the last declared gate that it opened asks. */
  readonly prompts: Part<{ prompt: unknown }>;
  readonly calls: ScriptCalls;
  readonly undos: Part<Undo>;
  readonly undoErrors: Part<RunError>;
  /** Beside each of those, the entries to try again. `onCancel` has none. Without it, they cannot be. */
  readonly listedUndos: Part<readonly Undo[]>;
  /** The ids of the scripts that have parked in the last minute. */
  readonly parked: Table<null>;
  readonly mailboxes: Mailboxes;
  readonly streams: Streams;
  readonly plans: Plans;
  readonly inbox: Inbox;
  readonly suspects: SuspectTable;
  readonly ready: ReadyIndex;
  readonly intents: Intents;
  readonly batches: Batches;
  readonly schedules: ScheduleTables;

  /** From an id to the runs whose definitions name it literally. */
  readonly references: Links;
  readonly children: Relation;
  readonly waits: Waits;
  readonly history: History;
  readonly taken: TakenMessages;
  readonly search: SearchIndex;
  /** From the number of a bulk call's sweep to the runs that it has yet to reach. */
  readonly matches: Relation;
  readonly values: LargeValues;
  readonly journal: Journal;
  /** The last snapshot. */
  readonly disk: Mended;
  readonly #rows: Rows;
  /** Other processes write these too, so they go straight to their tables. */
  readonly #sharedRows: Rows;
  readonly #notices: Table<Notice>;
  #wasClosed: boolean;

  constructor(private readonly database: Database) {
    this.disk = new Mended(database);
    const rows = new Rows(this.disk);
    const { sequence, order, closed, journal } = storedHead(database);
    this.#rows = rows;
    this.owners = rows.owners;
    this.#sharedRows = new Rows(database, true);
    this.head = { sequence, order, closed };
    this.journal = new Journal(database, journal);
    this.values = new LargeValues(rows, this.head);
    this.calls = new ScriptCalls(rows, this.values);
    this.runs = new RunTable(rows, this.calls, this.head);
    this.census = this.runs.census;
    this.search = this.runs.search;
    this.matches = new Relation(rows, 'match');
    this.timelines = new Timelines(rows);
    this.inherited = new InheritedStates(rows);
    this.states = new States(rows, this.inherited);
    this.literals = new Part(rows, 'literals');
    this.items = new Part(rows, 'item', FLEETING);
    this.branches = new Part(rows, 'branches');
    this.prompts = new Part(rows, 'prompt');
    this.undos = new Part(rows, 'undo');
    this.undoErrors = new Part(rows, 'undoError');
    this.listedUndos = new Part(rows, 'listedUndos');
    this.parked = new Table(rows, 'parked', FLEETING);
    this.mailboxes = new Mailboxes(rows);
    this.streams = new Streams(rows);
    this.plans = new Plans(rows);
    this.inbox = new Inbox(this.#sharedRows);
    this.ready = new ReadyIndex(rows);
    this.intents = new Intents(rows);
    this.batches = new Batches(rows);
    this.schedules = new ScheduleTables(rows);
    this.children = new Relation(rows, 'child');
    this.history = new History(rows);
    this.taken = new TakenMessages(rows);
    this.waits = new Waits(rows);
    this.suspects = new SuspectTable(rows, this.waits.dependents);
    this.references = new Links(rows, 'namer');
    this.#notices = new Table(rows, 'notice', FLEETING);
    this.#applyJournal();
    this.#wasClosed = this.head.closed;
  }

  /** For a reader: this store or a new one, which shows the last commit. */
  latest(): Store {
    if (storedHead(this.database).journal !== this.journal.first) return new Store(this.database);
    this.#applyJournal();
    return this;
  }

  /** For rows that only one kind of host keeps, which has no journal. */
  table<Value>(name: string): Table<Value> {
    return new Table(this.#rows, name);
  }

  get hasChanges(): boolean {
    return (
      this.#rows.pending.rows > 0 || this.#sharedRows.pending.rows > 0 || this.head.closed !== this.#wasClosed
    );
  }

  /** What the next commit holds so far. */
  get pending(): Readonly<Amount> {
    return this.#rows.pending;
  }

  /** What the next snapshot holds so far, besides indexes. */
  get unsaved(): Readonly<Amount> {
    return this.#rows.unsaved;
  }

  forgetParked(id: string): void {
    if (this.parked.has(id)) this.parked.delete(id);
  }

  addNotice(notice: Notice): void {
    this.#notices.add(sortable(notice.order), notice);
  }

  deleteNotice(notice: Notice): void {
    this.#notices.delete(sortable(notice.order));
  }

  /** Oldest first. */
  notices(): Notice[] {
    return Array.from(this.#notices.all(), ({ value }) => value);
  }

  /** Saves all changes as one entry of the journal. */
  commit(amidHandlers = false): Promise<void> {
    const { sequence, order, closed } = this.head;
    const writes = this.values.take();
    this.journal.append([sequence, order, closed, this.#rows.takeChanges()], writes);
    return this.#write(writes, amidHandlers);
  }

  /** Saves all changes in their tables, with those of the journal, whose entries it deletes. */
  async snapshot(amidHandlers = false): Promise<void> {
    await this.#write(this.takeSnapshot(), amidHandlers);
    this.#rows.snapshotEnded();
  }

  /** The rows that a snapshot writes. */
  takeSnapshot(): Map<string, Uint8Array | undefined> {
    const writes = this.values.take();
    if (!this.journal.isEmpty) this.suspects.nameThoseInJournal();
    this.census.flush();
    this.runs.statuses.flush();
    this.search.times.flush();
    this.#rows.snapshotInto(writes);
    this.journal.clear(writes);
    writes.set(HEAD_KEY, encodeRow(HEAD_KEY, { ...this.head, journal: this.journal.first }));
    return writes;
  }

  async #write(writes: Map<string, Uint8Array | undefined>, amidHandlers: boolean): Promise<void> {
    const hasShared = this.#sharedRows.pending.rows > 0;
    this.calls.withNewGates.clear();
    this.#wasClosed = this.head.closed;
    if (hasShared) this.#sharedRows.snapshotInto(writes);
    this.disk.addTo(writes);
    await this.database.commit(writes, amidHandlers);
    this.disk.committed(writes);
    this.values.committed();
    if (hasShared) this.#sharedRows.snapshotEnded();
  }

  #applyJournal(): void {
    for (const [sequence, order, closed, rows] of this.journal.read()) {
      Object.assign(this.head, { sequence, order, closed });

      this.#rows.apply(rows);
    }
  }
}
