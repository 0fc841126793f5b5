import { ROOM, type Work } from '../../rules/work.js';
import { sortable } from '../../store/keys.js';
import { type KeyLine, priorityIn, type ReadyIndex } from '../../store/ready.js';
import { under } from '../../store/table.js';

const MOST_PASSED_OVER = 16;

/** A key's next task, and where the key stands among the others. */
export interface KeyTurn {
  readonly key: string;
  readonly rank: string;
  readonly turn: string;
}

/**
 * The keys of one queue that have tasks waiting. They go by the priority of their first task, and within that they
 * take turns. One that is at a limit leaves the rotation until `reopen`, so it costs the others nothing.
 */
export class KeyTurns {
  #first: string | undefined;
  #last = { key: '', row: '' };

  constructor(
    private readonly index: ReadyIndex,
    private readonly prefix: string,
    private readonly nextNumber: () => number,
    private readonly hasRoom: (key: string) => boolean,
  ) {
    this.#first = index.turns.next(prefix);
  }

  hasTasks(key: string): boolean {
    return this.#lineOf(key) !== undefined;
  }

  /** The first whose next task passes the test, among the first few. */
  first(fits: (key: string, rank: string) => boolean): KeyTurn | undefined {
    for (let turn = this.#first, passed = 0; turn !== undefined && passed < MOST_PASSED_OVER; ) {
      const key = this.index.turns.require(this.prefix + turn);
      const line = this.#lineOf(key) as KeyLine;
      if (!this.hasRoom(key)) this.#standAside(key, line);
      else if (fits(key, line.head)) return { key, rank: line.head, turn };
      else passed++;
      turn = this.index.turns.next(this.prefix, turn);
    }
    return undefined;
  }

  listed(key: string, rank: string): void {
    const line = this.#lineOf(key);
    if (line === undefined || rank < line.head) this.#moveHead(key, line, rank);
  }

  unlisted(key: string, rank: string): void {
    const line = this.#lineOf(key) as KeyLine;
    if (rank !== line.head) return;
    const head = this.index.tasks.next(`${this.prefix}${key}/`, rank);
    if (head !== undefined) this.#moveHead(key, line, head);
    else {
      this.#leave(line);
      this.index.lines.delete(this.#rowOf(key));
    }
  }

  /** The key has had its turn. */
  served(key: string): void {
    const line = this.#lineOf(key);
    if (line === undefined) return;
    if (this.hasRoom(key)) this.#goToBack(key, line, line.head);
    else this.#standAside(key, line);
  }

  /** The key may have room again. */
  reopen(key: string): void {
    const line = this.#lineOf(key);
    if (line && line.turn === undefined && this.hasRoom(key)) this.#goToBack(key, line, line.head);
  }

  /** After a restart, claims have gone and limits may have changed. */
  *reopenAll(): Work {
    for (const key of this.index.lines.keys(under(this.prefix))) {
      this.reopen(key.slice(this.prefix.length));
      yield ROOM;
    }
  }

  #lineOf(key: string): KeyLine | undefined {
    return this.index.lines.get(this.#rowOf(key));
  }

  #moveHead(key: string, line: KeyLine | undefined, head: string): void {
    const keepsTurn = line?.turn !== undefined && priorityIn(line.turn) === priorityIn(head);
    if (keepsTurn) this.index.lines.put(this.#rowOf(key), { head, turn: line.turn });
    else this.#goToBack(key, line, head);
  }

  #goToBack(key: string, line: KeyLine | undefined, head: string): void {
    if (line) this.#leave(line);
    const turn = priorityIn(head) + sortable(this.nextNumber());
    this.index.turns.add(this.prefix + turn, key);
    this.index.lines.put(this.#rowOf(key), { head, turn });
    if (this.#first === undefined || turn < this.#first) this.#first = turn;
  }

  #standAside(key: string, line: KeyLine): void {
    if (line.turn === undefined) return;
    this.#leave(line);
    this.index.lines.put(this.#rowOf(key), { head: line.head, turn: undefined });
  }

  /** One key is asked about many times in a row, and a new string would be hashed each time. */
  #rowOf(key: string): string {
    if (key !== this.#last.key) this.#last = { key, row: this.prefix + key };
    return this.#last.row;
  }

  #leave({ turn }: KeyLine): void {
    if (turn === undefined) return;
    this.index.turns.delete(this.prefix + turn);
    if (turn === this.#first) this.#first = this.index.turns.next(this.prefix, turn);
  }
}
