import type { Outcome } from '../../machines/supervisor.js';
import type { RunError } from '../contract/errors.js';
import type { Dependencies, Fault } from '../rules/dependencies.js';
import type { ItemProgress } from '../rules/items.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import type { AwaitedSignals } from '../rules/signals.js';
import { Batches } from './batches.js';
import { Census } from './census.js';
import type { Database } from './database.js';
import { FORMAT_KEY, FORMAT_ROW } from './format.js';
import { History } from './history.js';
import { Inbox } from './inbox.js';
import { InheritedStates } from './inherited.js';
import { Intents } from './intents.js';
import { Links } from './links.js';
import { Mailboxes } from './mailboxes.js';
import { Part } from './parts.js';
import { PastWaits } from './past-waits.js';
import { Plans } from './plans.js';
import { ReadyIndex } from './ready.js';
import { Relation } from './relation.js';
import { Rows, sortable } from './rows.js';
import { RunTable } from './run-table.js';
import { ScheduleTables } from './schedules.js';
import { DEPENDENCY_KEYS, ScriptCalls } from './script-calls.js';
import { SearchIndex } from './search-index.js';
import { States } from './states.js';
import { Streams } from './streams.js';
import { Table } from './table.js';
import { TakenMessages } from './taken.js';
import { Timelines } from './timeline.js';
import type { Undo } from './undos.js';

export interface Head {
  /** The last number given out, to a new run, an arrival in a queue or an entry of a stream. */
  sequence: number;
  /** The last outcome's place in the order of finishes. */
  order: number;
  /** False while handlers may run, so the next owner can tell that this one crashed. */
  closed: boolean;
  /** The runs up to this number may be missing from the indexes that searches use. If absent, all may be. */
  unindexed?: number;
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

const HEAD_KEY = 'head';
const NOTICES = 'notice/';

/** Every table. Changes gather in memory, where reads by key see them, until `commit`. */
export class Store {
  readonly head: Head;
  readonly census: Census;
  readonly runs: RunTable;
  readonly timelines: Timelines;
  readonly inherited: InheritedStates;
  readonly states: States;
  readonly dependencies: Part<Dependencies>;
  readonly literals: Part<LiteralIds>;
  readonly items: Part<ItemProgress>;
  /** The names of a `parallel` step's branches when it was reached. */
  readonly branches: Part<readonly string[]>;
  readonly awaited: Part<AwaitedSignals>;
  /** What the last declared gate that it opened asks. */
  readonly prompts: Part<{ prompt: unknown }>;
  readonly calls: ScriptCalls;
  readonly undos: Part<Undo>;
  readonly undoErrors: Part<RunError>;
  /** Beside each of those, the entries to try again. `onCancel` has none, and formats 1 and 2 have no such row. */
  readonly listedUndos: Part<readonly Undo[]>;
  /** The ids of the scripts that have parked in the last minute. */
  readonly parked: Table<null>;
  readonly mailboxes: Mailboxes;
  readonly streams: Streams;
  readonly plans: Plans;
  readonly inbox: Inbox;
  /** The ids of runs that may be in a deadlock, until that has been checked. */
  readonly suspects: Table<null>;
  readonly ready: ReadyIndex;
  readonly intents: Intents;
  readonly batches: Batches;
  readonly schedules: ScheduleTables;
  /** From a dependency to the runs that wait for it. */
  readonly waiters: Links;
  /** From an id to the runs whose definitions name it literally. */
  readonly references: Links;
  readonly children: Relation;
  readonly pastWaits: PastWaits;
  readonly history: History;
  readonly taken: TakenMessages;
  readonly search: SearchIndex;
  /** From the number of a bulk call's sweep to the runs that it has yet to reach. */
  readonly matches: Relation;
  readonly #rows: Rows;
  /** Most are delivered before the next commit, and never need a row. */
  readonly #unwritten = new Set<Notice>();

  constructor(database: Database) {
    const rows = new Rows(database);
    this.#rows = rows;
    this.head = rows.get<Head>(HEAD_KEY) ?? { sequence: 0, order: 0, closed: true };
    this.census = new Census(rows);
    this.calls = new ScriptCalls(rows);
    this.search = new SearchIndex(rows, this.calls, this.head.sequence);
    this.matches = new Relation(rows, 'match');
    this.runs = new RunTable(rows, this.census, this.search);
    this.timelines = new Timelines(rows);
    this.inherited = new InheritedStates(rows);
    this.states = new States(rows, this.inherited);
    this.dependencies = new Part(rows, 'dependencies', DEPENDENCY_KEYS);
    this.literals = new Part(rows, 'literals');
    this.items = new Part(rows, 'item');
    this.branches = new Part(rows, 'branches');
    this.awaited = new Part(rows, 'awaited');
    this.prompts = new Part(rows, 'prompt');
    this.undos = new Part(rows, 'undo');
    this.undoErrors = new Part(rows, 'undoError');
    this.listedUndos = new Part(rows, 'listedUndos');
    this.parked = new Table(rows, 'parked');
    this.mailboxes = new Mailboxes(rows);
    this.streams = new Streams(rows);
    this.plans = new Plans(rows);
    this.inbox = new Inbox(rows);
    this.suspects = new Table(rows, 'suspect');
    this.ready = new ReadyIndex(rows);
    this.intents = new Intents(rows);
    this.batches = new Batches(rows);
    this.schedules = new ScheduleTables(rows);
    this.waiters = new Links(rows, 'waiter');
    this.children = new Relation(rows, 'child');
    this.history = new History(rows);
    this.taken = new TakenMessages(rows);
    this.pastWaits = new PastWaits(rows);
    this.references = new Links(rows, 'namer');
  }

  /** For rows that only one kind of host keeps. */
  table<Value>(name: string): Table<Value> {
    return new Table(this.#rows, name);
  }

  get hasChanges(): boolean {
    return this.#rows.hasChanges;
  }

  /** What the next commit holds so far. */
  get pending(): { readonly pendingCount: number; readonly pendingBytes: number } {
    return this.#rows;
  }

  get format(): number {
    return this.#rows.require<{ version: number }>(FORMAT_KEY).version;
  }

  /** From the next commit on, earlier releases refuse the store. */
  markFormat(): void {
    this.#rows.put(FORMAT_KEY, FORMAT_ROW);
  }

  get unindexed(): number {
    return this.head.unindexed ?? this.head.sequence;
  }

  isIndexed({ sequence }: { readonly sequence: number }): boolean {
    return sequence > (this.head.unindexed ?? Infinity);
  }

  markUnindexed(upTo: number): void {
    this.head.unindexed = upTo;
    this.#rows.put(HEAD_KEY, this.head);
  }

  markClosed(isClosed: boolean): void {
    this.head.closed = isClosed;
    this.#rows.put(HEAD_KEY, this.head);
  }

  forgetParked(id: string): void {
    if (this.#rows.has(`parked/${id}`)) this.parked.delete(id);
  }

  putNotice(notice: Notice): void {
    this.#unwritten.add(notice);
  }

  deleteNotice(notice: Notice): void {
    if (!this.#unwritten.delete(notice)) this.#rows.delete(NOTICES + sortable(notice.order));
  }

  /** Committed notices, oldest first. */
  notices(): Notice[] {
    return Array.from(this.#rows.scanAll<Notice>(NOTICES), ({ value }) => value);
  }

  async commit(): Promise<void> {
    this.census.flush();
    this.search.times.flush(this.head.sequence);
    this.calls.withNewGates.clear();
    for (const notice of this.#unwritten) this.#rows.put(NOTICES + sortable(notice.order), notice);
    this.#unwritten.clear();
    this.#rows.put(HEAD_KEY, this.head);
    const links = [
      this.waiters,
      this.references,
      this.mailboxes.envelopes,
      this.mailboxes.receipts,
      this.calls.numbers,
      this.search.tags.links,
      this.search.gates.links,
      this.matches.links,
      this.children.links,
      this.pastWaits.dependents.links,
    ];
    for (const table of links) table.commitBegan();
    await this.#rows.commit();
    for (const table of links) table.commitEnded();
  }
}
