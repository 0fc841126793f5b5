import { unknownQueue } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import { type ReadyRun, rankOf, UNNAMED } from '../../store/ready.js';
import type { RunRecord, Ticket } from '../../store/run-record.js';
import type { QueueSettings } from './limits.js';
import { type NextInLine, Queue, type QueueParts } from './queue.js';

/** The engine's queues, those that earlier engines left tasks in, and the unnamed one. It keeps runs' tickets. */
export class Queues {
  /** Of tasks, in all queues. */
  queuedCount = 0;
  readonly #queues = new Map<string, Queue>();

  constructor(
    settings: ReadonlyMap<string, QueueSettings>,
    private readonly parts: QueueParts,
  ) {
    const saved = Array.from(parts.store.ready.summaries.all(), ({ value }) => value.name);
    for (const name of new Set([UNNAMED, ...settings.keys(), ...saved]))
      this.#queues.set(name, new Queue(name, name === UNNAMED ? undefined : settings.get(name), parts));
    for (const { summary } of this.#queues.values()) this.queuedCount += summary.queued;
  }

  /** For a name that a step or a ticket gives. */
  of(name: string): Queue {
    return this.#queues.get(name) as Queue;
  }

  /** For a name that a call gives. */
  declared(name: string): Queue {
    const queue = this.#queues.get(name);
    if (queue?.summary.isDeclared) return queue;
    throw unknownQueue(name);
  }

  /** The next to be claimed, of the heads that pass the test: by priority, then in order of arrival. */
  best(mayStart: (run: ReadyRun, key: string) => boolean): NextInLine | undefined {
    if (this.queuedCount === 0) return undefined;
    let best: NextInLine | undefined;
    for (const queue of this.#queues.values()) {
      const head = queue.head(mayStart);
      if (head && (best === undefined || head.rank < best.rank)) best = head;
    }
    return best;
  }

  /** A run that had a place gets it back. */
  enter(record: RunRecord, { queue, key, count, allowance }: Omit<Ticket, 'arrival'>, run: ReadyRun): void {
    const kept = record.tickets.some((other) => other.arrival === record.arrival)
      ? undefined
      : record.arrival;
    const arrival = kept ?? ++this.parts.store.head.sequence;
    const since = kept === undefined ? this.parts.environment.now() : ([record.updatedAt] as const);
    const ticket = { queue, key, arrival, count, allowance };
    record.arrival = undefined;
    record.tickets = [...record.tickets, ticket];
    this.of(queue).list(record, ticket, run, since);
    this.queuedCount += count;
  }

  recount(ticket: Ticket, count: number): void {
    this.of(ticket.queue).count(count - ticket.count);
    this.queuedCount += count - ticket.count;
    ticket.count = count;
  }

  leave(record: RunRecord, ticket: Ticket): void {
    const { queue, key, arrival, count } = ticket;
    this.of(queue).unlist(key, rankOf(record.priority, arrival), count);
    this.queuedCount -= count;
    record.tickets = record.tickets.filter((other) => other !== ticket);
  }

  /** For a run whose record cannot be read, and so cannot leave by its ticket. */
  dropHead({ queue, key, place }: NextInLine): void {
    queue.unlist(key, place, 1);
    this.queuedCount--;
  }

  *reopenKeys(): Work {
    for (const queue of this.#queues.values()) yield* queue.keys.reopenAll();
  }
}
