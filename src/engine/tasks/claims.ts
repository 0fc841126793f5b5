import { TURN, type Work } from '../../rules/work.js';
import { priorityIn, REPLAYS, type ReadyRun, rankOf } from '../../store/ready.js';
import type { Ticket } from '../../store/run-record.js';
import type { Environment } from '../environment.js';
import type { Commits } from '../runs/commits.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Job, Scheduler } from '../scheduler.js';
import { type AttemptOwner, LocalAttempt } from './attempt.js';
import { wantedBy } from './executor.js';
import type { NextInLine, Queue } from './queue.js';
import type { Queues } from './queues.js';
import type { Slots } from './slots.js';
import type { TaskSource } from './task.js';
import {
  type Line,
  lineOf,
  REPLAYS_LINE,
  sourceIn,
  type Tickets,
  ticketIn,
  ticketsBySource,
} from './tickets.js';

const SLOW_LOAD_MS = 2;
const WORK_PER_LOAD = 10;
const LONGEST_TURN_MS = 3000;
// A script takes a turn of the event loop to make its next call, and one more for an error or beside other calls.
const TURNS_TO_NEXT_TASK = 4;

export interface ClaimParts {
  readonly concurrency: number;
  /** Handlers may start ahead of the disk. */
  readonly runsAhead: boolean;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly runs: WorkingSet;
  readonly queues: Queues;
  readonly slots: Slots;
  advance(run: Run): void;
  /** Brings a run into memory, and has its need met. */
  prepare(id: string): Work<Run | undefined>;
  /** The job that gives a suspect its turn, if one is due. */
  nextSuspect(): Job | undefined;
}

/**
 * Decides which task gets a slot. A task is claimed, the claim is saved, and then it is started. With a slot free,
 * the claim rides in the commit that made the task. Otherwise the run gets a ticket, and may leave memory.
 */
export class Claims {
  /** Tickets up to this one were given out by earlier engines. */
  readonly #lastEarlierArrival: number;

  constructor(
    private readonly parts: ClaimParts,
    private readonly tickets: Tickets,
    private readonly runner: AttemptOwner,
  ) {
    this.#lastEarlierArrival = parts.runs.store.head.sequence;
  }

  get isSaturated(): boolean {
    return this.parts.slots.isSaturated || this.#best() !== undefined;
  }

  get taskCount(): number {
    return this.parts.queues.queuedCount + this.parts.slots.holders.length;
  }

  offer(run: Run): void {
    const tickets = run.record.tickets.length > 1 ? ticketsBySource(run) : undefined;
    this.tickets.dropUnused(run, tickets);
    for (const source of run.tasks) this.#offerFrom(run, source, tickets?.get(source));
  }

  /** Giving its ticket, if that is known, saves a search. */
  #offerFrom(run: Run, source: TaskSource, known?: Ticket): void {
    const { queues, concurrency } = this.parts;
    // No wider than the engine, so that a long list does not queue ahead of every other run.
    let count = wantedBy(run, source, concurrency);
    if (count === known?.count) return;
    const line = lineOf(source);
    const queue = queues.of(line.queue);
    for (; count > 0 && !ticketIn(run, line); count--) {
      const standing = this.#standingOf(run, queue, line.key);
      if (standing === 'behind') break;
      this.#claim(run, source, queue, line.key);
      this.tickets.pass(run);
      if (standing === 'ahead') queue.served(line.key);
    }
    this.tickets.set(run, line, count);
  }

  /** Lets a run that has no task wait on disk, as if it had one, until there is a slot for it. */
  shelve(run: Run, line: Line): void {
    this.tickets.set(run, line, 1);
  }

  /** The job that claims the next task that is waiting, if one may start. */
  next(): Job | undefined {
    const turn = this.parts.nextSuspect();
    if (turn) return turn;
    const head = this.#best();
    if (head?.key === REPLAYS) return () => this.#unshelve(head);
    return head && (this.#claimOf(head) ?? (() => this.#load(head)));
  }

  #best(): NextInLine | undefined {
    return this.parts.slots.hasFree ? this.parts.queues.best(this.#fits) : undefined;
  }

  readonly #fits = (ready: ReadyRun, key: string): boolean =>
    key === REPLAYS
      ? !this.parts.runs.replays.isCrowded
      : this.parts.slots.fits(ready[1], (this.parts.runs.get(ready[0])?.attempts.length ?? 0) > 0);

  /** Unless its task is `behind`, a ticket would be used as soon as it was given. */
  #standingOf(run: Run, queue: Queue, key: string): 'alone' | 'ahead' | 'behind' {
    const { scheduler, slots } = this.parts;
    const { priority, arrival } = run.record;
    if (!scheduler.mayClaim || !slots.hasFree || !slots.fits(run.heldBytes, run.attempts.length > 0))
      return 'behind';
    const isAdmitted = queue.admits(key);
    const keepsPlace = run.allowance > 0 && arrival === undefined;
    if (!isAdmitted && !keepsPlace) return 'behind';
    const best = this.#best();
    if (isAdmitted && (best === undefined || priorityIn(rankOf(priority, 0)) < priorityIn(best.rank)))
      return 'alone';
    const isNext = keepsPlace && best?.queue === queue && best.key === key;
    return isNext && rankOf(priority, run.place) < best.place ? 'ahead' : 'behind';
  }

  /** Its replay waits for room in memory from here on, and holds up no task. */
  #unshelve(head: NextInLine): void {
    const { runs, queues, advance } = this.parts;
    const run = runs.damaged.unlessMet(() => runs.load(head.run[0]));
    if (run) this.tickets.set(run, REPLAYS_LINE, 0);
    else queues.dropHead(head);
    head.queue.served(head.key);
    if (run) advance(run);
  }

  /** Its queue stands still meanwhile, so that nothing overtakes it. */
  *#load(head: NextInLine): Work {
    const { runs, queues, prepare } = this.parts;
    const [id] = head.run;
    const startedAt = this.parts.environment.elapsed();
    head.queue.isLoading = true;
    const run = yield* runs.damaged.unlessMetIn(prepare(id));
    head.queue.isLoading = false;
    if (run) this.#repayLoad(run, startedAt);
    if (run === undefined) queues.dropHead(head);
    else if (!sourceIn(run, lineAt(head))) this.tickets.set(run, lineAt(head), 0);
    else {
      const next = this.parts.scheduler.mayClaim ? this.#best() : undefined;
      if (next?.run[0] === id) this.#claimOf(next)?.();
    }
  }

  /** Large runs that took turns item by item would do little but push each other out of memory. */
  #repayLoad(run: Run, startedAt: number): void {
    const now = this.parts.environment.elapsed();
    const loadMs = now - startedAt;
    if (loadMs >= SLOW_LOAD_MS) run.keepsPlaceUntil = now + Math.min(loadMs * WORK_PER_LOAD, LONGEST_TURN_MS);
  }

  /** Undefined unless the task is ready in memory. */
  #claimOf(head: NextInLine): (() => void) | undefined {
    const run = this.parts.runs.get(head.run[0]);
    const source = run && !run.isHeld ? sourceIn(run, lineAt(head)) : undefined;
    if (!run || !source) return undefined;
    return () => {
      const ticket = ticketIn(run, lineAt(head)) as Ticket;
      this.#claim(run, source, head.queue, head.key, ticket);
      this.tickets.use(run, ticket);
      this.#offerFrom(run, source);
    };
  }

  #claim(run: Run, source: TaskSource, queue: Queue, key: string, ticket?: Ticket): void {
    const { slots, commits, scheduler } = this.parts;
    const attempt = new LocalAttempt(this.runner, run, source, source.take(), queue, key);
    slots.take(attempt);
    queue.claim(key);
    run.record.hasClaim = true;
    run.record.arrival = undefined;
    commits.markDirty(run);
    if (this.#mayRunAhead(attempt, ticket)) scheduler.result(attempt.begin.bind(attempt));
    else commits.claim(attempt);
  }

  #mayRunAhead({ run, source, task }: LocalAttempt, ticket: Ticket | undefined): boolean {
    const { record } = run;
    // Only the saved claim of a script's step tells that it may have to be undone.
    if (task.isCompensable) return false;
    // An undo never does: a crash could otherwise bring back the run that it undid.
    if (
      !this.parts.runsAhead ||
      !this.parts.commits.isStored(run) ||
      record.status === 'compensating' ||
      record.suspicion
    )
      return false;
    // The disk says that this task is only queued. That must not hide an effect to undo, or a crash after each open.
    return ticket === undefined || (!source.isCompensable && ticket.arrival > this.#lastEarlierArrival);
  }

  /** Call once the attempt's end has been applied. */
  follow(attempt: LocalAttempt): void {
    const { run, source } = attempt;
    if (run.tasks.includes(source)) this.#offerMore(run, source);
    if (this.parts.queues.queuedCount > 0) this.#handOver(attempt);
  }

  #offerMore(run: Run, source: TaskSource): void {
    const { record, keepsPlaceUntil } = run;
    const keepsPlace = keepsPlaceUntil > -Infinity && keepsPlaceUntil > this.parts.environment.elapsed();
    if (record.tickets.length === 0 && keepsPlace) record.arrival = record.sequence;
    this.#offerFrom(run, source);
  }

  /** After whatever follows at once from the attempt's end, which may be the run's next task. */
  #handOver(attempt: LocalAttempt): void {
    const { run } = attempt;
    this.parts.scheduler.followUp(() =>
      run.isHeld && run.allowance > 0 && this.#best() ? this.#keepSlot(attempt) : this.#passSlotOn(),
    );
  }

  /** The run's place would be of little use if its slot had gone by the time that it asked. The line still decides. */
  *#keepSlot({ run, queue, key }: LocalAttempt): Work {
    const { slots } = this.parts;
    const { heldBytes } = run;
    slots.reserve(heldBytes);
    queue.reserve(key);
    for (let turns = 0; turns < TURNS_TO_NEXT_TASK && run.isHeld; turns++) yield TURN;
    slots.free(heldBytes);
    queue.free(key, false);
    this.#passSlotOn();
  }

  /** A task that waits in memory needs no turn of its own, and once none waits the rest need no tickets. */
  readonly #passSlotOn = (): void => {
    const head = this.parts.scheduler.mayClaim ? this.#best() : undefined;
    if (head) this.#claimOf(head)?.();
  };
}

function lineAt({ queue, key }: NextInLine): Line {
  return { queue: queue.summary.name, key };
}
