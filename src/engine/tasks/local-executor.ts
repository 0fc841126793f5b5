import type { AttemptResult } from '../../rules/invocation.js';
import type { Run } from '../runs/run.js';
import type { Taps } from '../runs/taps.js';
import type { StreamWriter } from '../streams/writer.js';
import type { AttemptOwner, LocalAttempt } from './attempt.js';
import type { ClaimParts } from './claims.js';
import { Claims } from './claims.js';
import { type Executor, report, sourcesOf } from './executor.js';
import type { Attempt } from './task.js';
import { lineOf, Tickets } from './tickets.js';

const CLOSING = 'The engine is closing.';
const NONE: readonly never[] = [];

interface Parts extends ClaimParts {
  readonly taps: Taps;
  readonly streams: StreamWriter;
}

/** Runs claimed tasks in this process: it starts their handlers, applies how they end, and stops them. */
export class LocalExecutor implements Executor, AttemptOwner {
  readonly claims: Claims;
  readonly #tickets: Tickets;
  #starting: LocalAttempt | undefined;
  #onEmpty: (() => void) | undefined;

  constructor(private readonly parts: Parts) {
    this.#tickets = new Tickets(parts.runs.store, parts.queues, parts.commits);
    this.claims = new Claims(parts, this.#tickets, this);
  }

  get isClosed(): boolean {
    return this.#onEmpty !== undefined;
  }

  now(): number {
    return this.parts.environment.now();
  }

  elapsed(): number {
    return this.parts.environment.elapsed();
  }

  after(delayMs: number, callback: () => void): () => void {
    return this.parts.scheduler.alarms.after(delayMs, () => void callback());
  }

  underWay(): readonly never[] {
    return NONE;
  }

  offer(run: Run): void {
    this.claims.offer(run);
  }

  withdraw(run: Run): void {
    for (const attempt of [...run.attempts] as LocalAttempt[])
      if (attempt.startedAt === undefined) this.#putBack(attempt);
    this.#tickets.dropAll(run);
  }

  // A slot comes back at once, or a handler that ignores its signal could hold it for ever.
  stop(run: Run, reason: string, spared: readonly Attempt[] = NONE): void {
    for (let index = run.attempts.length - 1; index >= 0; index--) {
      const attempt = run.attempts[index] as LocalAttempt;
      if (!spared.includes(attempt)) this.#stop(attempt, reason);
    }
    this.#tickets.dropAll(run);
    run.tasks = sourcesOf(spared);
  }

  ended(attempt: LocalAttempt, ending: AttemptResult<unknown> | undefined): void {
    const { scheduler, environment, slots } = this.parts;
    const at = environment.now();
    slots.end(attempt);
    const job = (): void => (ending ? this.#report(attempt, ending, at) : this.#interrupt(attempt));
    if (attempt === this.#starting) scheduler.followUp(job);
    else scheduler.result(job, at);
  }

  /** Claims no more, and calls back once all slots are back. */
  close(onEmpty: () => void): void {
    this.#onEmpty = onEmpty;
    if (this.parts.slots.holders.length === 0) onEmpty();
  }

  /** Their tasks run again at the next open, with no attempt spent. */
  interruptAll(): void {
    for (const attempt of [...this.parts.slots.holders]) if (!attempt.hasEnded) this.#interrupt(attempt);
  }

  /** For an engine that has stopped: nothing is saved. */
  abandonAll(): void {
    for (const attempt of this.parts.slots.holders) {
      attempt.drop(CLOSING);
      attempt.tellWatchers({ stopReason: CLOSING });
    }
  }

  start(attempt: LocalAttempt): void {
    const { slots, taps } = this.parts;
    const { queue, key } = attempt;
    if (attempt.place === undefined) return;
    if (this.isClosed || queue.isHeld(key)) {
      this.#requeue(attempt);
      return;
    }
    slots.start();
    queue.start(key);
    this.#starting = attempt;
    attempt.start(taps.all, this.parts.streams);
    this.#starting = undefined;
  }

  #report(attempt: LocalAttempt, ending: AttemptResult<unknown>, at: number): void {
    const { run, source, task, queue, key } = attempt;
    if (attempt.place === undefined) return;
    const setback = 'setback' in ending ? ending.setback : undefined;
    attempt.tellWatchers({ setback });
    this.#release(attempt);
    run.movesAsOf(at);
    report(
      run,
      source,
      task,
      setback?.mayHaveActed ? { setback: { ...setback, late: attempt.late() } } : ending,
    );
    attempt.forgetEnding();
    if (setback?.holdsQueue)
      queue.hold(
        key,
        setback.retryAt ?? source.retryAt ?? run.record.context.wakeAt ?? run.record.items?.retryAt ?? 0,
      );
    this.claims.follow(attempt);
  }

  #interrupt(attempt: LocalAttempt): void {
    const { record } = attempt.run;
    if (attempt.place === undefined) return;
    if (attempt.startedAt !== undefined) {
      record.mayHaveActed = true;
      // Only crashes in a row count.
      record.recoveries = 0;
      record.suspicion = undefined;
    }
    this.#requeue(attempt);
  }

  /** Ahead of those that are waiting, as it was. */
  #requeue(attempt: LocalAttempt): void {
    const { run } = attempt;
    this.#putBack(attempt);
    this.#tickets.set(run, lineOf(attempt.source), 0);
    run.record.arrival = run.record.sequence;
    this.offer(run);
  }

  #putBack(attempt: LocalAttempt): void {
    this.#stop(attempt, CLOSING);
    attempt.source.putBack(attempt.task, attempt.startedAt !== undefined);
  }

  #stop(attempt: LocalAttempt, reason: string): void {
    if (attempt.startedAt !== undefined) attempt.drop(reason);
    attempt.tellWatchers({ stopReason: reason });
    this.#release(attempt);
  }

  #release(attempt: LocalAttempt): void {
    const { slots, commits } = this.parts;
    const { run, queue, key } = attempt;
    slots.giveBack(attempt);
    queue.release(key, attempt.startedAt !== undefined);
    run.record.hasClaim = run.attempts.length > 0;
    commits.markDirty(run);
    if (slots.holders.length === 0) this.#onEmpty?.();
  }
}
