import { quote } from '../../contract/text.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { sortable } from '../keys.js';
import { type KeyLine, prefixOf, type QueueSummary, UNNAMED } from '../ready.js';
import type { RunRecord, Ticket } from '../run-record.js';
import type { Store } from '../store.js';
import { type Audit, rowsUnder } from './scan.js';

type Problems = Generator<string, void>;

/** Each queue counts the tickets of its runs, and each key with a task in it is in line. */
export class QueueAudit implements Audit {
  readonly #queued = new Map<string, number>();
  #tickets = 0;

  constructor(
    private readonly database: Database,
    private readonly store: Store,
  ) {}

  *add({ tickets }: RunRecord): Problems {
    for (const ticket of tickets) yield* this.#addTicket(ticket);
  }

  *#addTicket(ticket: Ticket): Problems {
    const { arrivals, lines } = this.store.ready;
    const prefix = prefixOf(ticket.queue);
    this.#tickets++;
    this.#queued.set(ticket.queue, (this.#queued.get(ticket.queue) ?? 0) + ticket.count);
    if (arrivals.get(prefix + sortable(ticket.arrival)) === undefined)
      yield 'lacks the time at which it was queued';
    if (ticket.key !== UNNAMED && lines.get(prefix + ticket.key) === undefined)
      yield 'is queued under a key that is not in line';
  }

  *end(): Problems {
    yield* this.#countProblems();
    yield* this.#lineProblems();
    yield* this.#holdProblems();
    let arrivals = 0;
    for (const _ of rowsUnder(this.database, 'arrival/')) arrivals++;
    if (arrivals > this.#tickets)
      yield `${arrivals} runs have a time of arrival, but only ${this.#tickets} are queued.`;
  }

  *#countProblems(): Problems {
    const counted = new Map<string, number>();
    for (const [, { name, queued }] of this.#rows<QueueSummary>('queue/')) counted.set(name, queued);
    for (const name of new Set([...counted.keys(), ...this.#queued.keys()])) {
      const [said, actual] = [counted.get(name) ?? 0, this.#queued.get(name) ?? 0];
      const queue = name === UNNAMED ? 'The unnamed queue' : `Queue ${quote(name)}`;
      if (said !== actual) yield `${queue} counts ${said} tasks as queued, but the store holds ${actual}.`;
    }
  }

  *#lineProblems(): Problems {
    const { tasks, turns, lines } = this.store.ready;
    for (const [place, { head, turn }] of this.#rows<KeyLine>('line/')) {
      const [prefix, key] = split(place);
      if (tasks.next(`${place}/`) !== head)
        yield `Row ${quote(`line/${place}`)} does not name its key's first task.`;
      if (turn !== undefined && turns.get(prefix + turn) !== key)
        yield `Row ${quote(`line/${place}`)} lacks its turn.`;
    }
    for (const [place, key] of this.#rows<string>('turn/')) {
      const [prefix, turn] = split(place);
      if (lines.get(prefix + key)?.turn !== turn)
        yield `Row ${quote(`turn/${place}`)} is the turn of no key.`;
    }
  }

  *#holdProblems(): Problems {
    const { holds, holdEnds } = this.store.ready;
    for (const [place, until] of this.#rows<number>('hold/')) {
      const [prefix, key] = split(place);
      if (holdEnds.get(prefix + sortable(until) + key) === undefined)
        yield `Row ${quote(`hold/${place}`)} lacks its end.`;
    }
    for (const [place] of this.#rows('holdEnd/')) {
      const [prefix, end] = split(place);
      const until = holds.get(prefix + end.slice(sortable(0).length));
      if (until === undefined || !end.startsWith(sortable(until)))
        yield `Row ${quote(`holdEnd/${place}`)} ends no hold.`;
    }
  }

  *#rows<Value>(table: string): Generator<[place: string, value: Value], void> {
    for (const { key, value } of rowsUnder(this.database, table))
      yield [key.slice(table.length), decodeRow(key, value) as Value];
  }
}

function split(place: string): [queuePrefix: string, rest: string] {
  const end = place.indexOf('/') + 1;
  return [place.slice(0, end), place.slice(end)];
}

/** A window has its bounds, a row for each start between them, and a count of those for each key. */
export function* auditRates({ ready: { rates } }: Store): Problems {
  const windows = new Map<string, { listed: number; starts: number; counted: number }>();
  for (const { key, value } of rates.all()) {
    const [, name = '', rest = ''] = /^([^/]*\/[^/]*\/)(.*)$/u.exec(key) ?? [];
    const window = windows.get(name) ?? { listed: 0, starts: 0, counted: 0 };
    windows.set(name, window);
    const bounds = value as { first: number; next: number };
    if (rest === '') window.listed = bounds.next - bounds.first;
    else if (rest.startsWith('count/')) window.counted += value as number;
    else window.starts++;
  }
  for (const [name, { listed, starts, counted }] of windows)
    if (listed !== starts || counted !== starts)
      yield `Rate limit ${quote(`rate/${name}`)} lists ${listed} starts and counts ${counted}, but the store holds ${starts}.`;
}
