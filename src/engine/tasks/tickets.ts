import { digestOf, REPLAYS, type ReadyRun, UNNAMED } from '../../store/ready.js';
import type { Ticket } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Commits } from '../runs/commits.js';
import type { Run } from '../runs/run.js';
import type { Queues } from './queues.js';
import type { TaskSource } from './task.js';

/** A queue, and the digest of a key in it. */
export type Line = Pick<Ticket, 'queue' | 'key'>;

export const UNNAMED_LINE: Line = { queue: UNNAMED, key: UNNAMED };

export const REPLAYS_LINE: Line = { queue: UNNAMED, key: REPLAYS };

/** How many handlers a run may start from one place in line. */
const MOST_IN_A_ROW = 100;

export function lineOf(source: TaskSource): Line {
  const { queue = UNNAMED, key } = source;
  if (key === undefined && queue === UNNAMED) return UNNAMED_LINE;
  source.line ??= { queue, key: key === undefined ? UNNAMED : digestOf(key) };
  return source.line;
}

export function ticketIn({ record }: Run, { queue, key }: Line): Ticket | undefined {
  for (const ticket of record.tickets) if (ticket.key === key && ticket.queue === queue) return ticket;
  return undefined;
}

export function sourceIn({ tasks }: Run, { queue, key }: Line): TaskSource | undefined {
  return tasks.find((source) => (source.queue ?? UNNAMED) === queue && lineOf(source).key === key);
}

/** For a run that has many of both, in one pass. */
export function ticketsBySource({ tasks, record }: Run): Map<TaskSource, Ticket> {
  const byQueue = new Map<string, Map<string, Ticket>>();
  for (const ticket of record.tickets)
    byQueue.set(ticket.queue, (byQueue.get(ticket.queue) ?? new Map()).set(ticket.key, ticket));
  const tickets = new Map<TaskSource, Ticket>();
  for (const source of tasks) {
    const { queue, key } = lineOf(source);
    const ticket = byQueue.get(queue)?.get(key);
    if (ticket) tickets.set(source, ticket);
  }
  return tickets;
}

function readyRunOf(run: Run): ReadyRun {
  return [run.record.id, run.heldBytes];
}

/**
 * Keeps a run's tickets in step with the tasks that it has waiting. Its place in line passes from each ticket to the
 * next, so that runs which have begun finish before others begin, and need not all be in memory at once.
 */
export class Tickets {
  constructor(
    private readonly store: Store,
    private readonly queues: Queues,
    private readonly commits: Commits,
  ) {}

  set(run: Run, line: Line, count: number): void {
    const { queues } = this;
    const ticket = ticketIn(run, line);
    if (count === (ticket?.count ?? 0)) return;
    if (ticket === undefined) this.#enter(run, line, count);
    else if (count === 0) queues.leave(run.record, ticket);
    else queues.recount(ticket, count);
    this.commits.markDirty(run);
  }

  /** A task has been claimed that had no need of a ticket. */
  pass(run: Run): void {
    if (run.allowance-- > 0) return;
    run.place = ++this.store.head.sequence;
    run.allowance = MOST_IN_A_ROW - 1;
  }

  /** One of its tasks has been claimed. */
  use(run: Run, ticket: Ticket): void {
    const { queues } = this;
    queues.recount(ticket, ticket.count - 1);
    if (--ticket.allowance === 0 || ticket.count === 0) {
      queues.leave(run.record, ticket);
      run.place = ticket.arrival;
      run.allowance = ticket.allowance;
    }
    queues.of(ticket.queue).served(ticket.key);
  }

  /** After a deploy has changed a step's options, the run takes its place along to the new queue. */
  dropUnused(run: Run, used?: ReadonlyMap<TaskSource, Ticket>): void {
    const kept = used && new Set(used.values());
    for (const ticket of run.record.tickets) {
      if (kept ? kept.has(ticket) : sourceIn(run, ticket)) continue;
      if (run.tasks.length > 0) run.record.arrival = ticket.arrival;
      this.set(run, ticket, 0);
    }
  }

  dropAll(run: Run): void {
    for (const ticket of run.record.tickets) this.set(run, ticket, 0);
  }

  #enter(run: Run, { queue, key }: Line, count: number): void {
    const { record } = run;
    const keepsPlace = run.allowance > 0;
    const allowance = keepsPlace ? run.allowance : Math.max(count, MOST_IN_A_ROW);
    if (keepsPlace) record.arrival ??= run.place;
    run.allowance = 0;
    this.queues.enter(record, { queue, key, count, allowance }, readyRunOf(run));
  }
}
