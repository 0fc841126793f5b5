import { digestOf, type ReadyRun, UNNAMED } from '../../store/ready.js';
import type { Ticket } from '../../store/run-record.js';
import type { Run } from '../runs/run.js';
import type { Snapshots } from '../runs/snapshots.js';
import type { Queues } from './queues.js';
import type { TaskSource } from './task.js';

/** A queue, and the digest of a key in it. */
export type Line = Pick<Ticket, 'queue' | 'key'>;

export const UNNAMED_LINE: Line = { queue: UNNAMED, key: UNNAMED };

const keyedLines = new WeakMap<TaskSource, Line>();

export function lineOf(source: TaskSource): Line {
  const { queue = UNNAMED, key } = source;
  if (key === undefined) return queue === UNNAMED ? UNNAMED_LINE : { queue, key: UNNAMED };
  const line = keyedLines.get(source) ?? { queue, key: digestOf(key) };
  keyedLines.set(source, line);
  return line;
}

export function ticketIn({ record }: Run, { queue, key }: Line): Ticket | undefined {
  for (const ticket of record.tickets) if (ticket.key === key && ticket.queue === queue) return ticket;
  return undefined;
}

export function sourceIn({ tasks }: Run, { queue, key }: Line): TaskSource | undefined {
  return tasks.find((source) => (source.queue ?? UNNAMED) === queue && lineOf(source).key === key);
}

export function readyRunOf(run: Run): ReadyRun {
  return [run.record.id, run.heldBytes];
}

/** Keeps a run's tickets in step with the tasks that it has waiting. */
export class Tickets {
  constructor(
    private readonly queues: Queues,
    private readonly snapshots: Snapshots,
  ) {}

  set(run: Run, line: Line, count: number): void {
    const { queues } = this;
    const ticket = ticketIn(run, line);
    if (count === (ticket?.count ?? 0)) return;
    if (ticket === undefined)
      queues.enter(run.record, { queue: line.queue, key: line.key, count }, readyRunOf(run));
    else if (count === 0) queues.leave(run.record, ticket);
    else queues.recount(ticket, count);
    this.snapshots.markDirty(run);
  }

  /** One of its tasks has been claimed. */
  use(run: Run, ticket: Ticket): void {
    const { queues } = this;
    queues.recount(ticket, ticket.count - 1);
    if (--ticket.allowance === 0 || ticket.count === 0) queues.leave(run.record, ticket);
    queues.of(ticket.queue).served(ticket.key);
  }

  /** After a deploy has changed a step's options, the run takes its place along to the new queue. */
  dropUnused(run: Run): void {
    for (const ticket of run.record.tickets) {
      if (sourceIn(run, ticket)) continue;
      if (run.tasks.length > 0) run.record.arrival = ticket.arrival;
      this.set(run, ticket, 0);
    }
  }

  dropAll(run: Run): void {
    for (const ticket of run.record.tickets) this.set(run, ticket, 0);
  }
}
