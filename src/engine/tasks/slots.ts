import { Roster } from '../../rules/roster.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';
import type { LocalAttempt } from './attempt.js';

const MOST_SHARES = 1000;
// A run takes as much as this whatever its state.
const COUNTED_BYTES = 1024;

interface Parts {
  readonly concurrency: number;
  /** For the states of the runs that have claims. */
  readonly maxBytes: number;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
}

/** The engine's own limits on the work in flight: how many handlers, and how much state. */
export class Slots {
  readonly #roster = new Roster<LocalAttempt>();
  readonly holders: readonly LocalAttempt[] = this.#roster.members;

  #totalBytes = 0;
  /** Claims that have yet to start, and those that started in this turn of the event loop. */
  #unstarted = 0;
  #justStarted = 0;
  /** Those whose ends have yet to be applied. */
  #ended = 0;
  /** Those that are kept for runs which are about to have their next task. */
  #reserved = 0;

  constructor(private readonly parts: Parts) {}

  get hasFree(): boolean {
    return this.holders.length + this.#reserved < this.parts.concurrency;
  }

  get hasRunning(): boolean {
    return this.holders.length > this.#unstarted + this.#ended;
  }

  get isSaturated(): boolean {
    return !this.hasFree && this.#unstarted + this.#justStarted + this.#reserved > 0;
  }

  /** A small state always fits, so that large ones hold up only each other, and what is in line behind them. */
  fits(sizeBytes: number, isInFlight: boolean): boolean {
    const { maxBytes, concurrency } = this.parts;
    return (
      isInFlight || this.#totalBytes < maxBytes || sizeBytes <= maxBytes / Math.min(concurrency, MOST_SHARES)
    );
  }

  take(attempt: LocalAttempt): void {
    const { run } = attempt;
    this.#roster.add(attempt);
    this.#unstarted++;
    run.addAttempt(attempt);
    if (run.attempts.length > 1 || run.heldBytes < COUNTED_BYTES) return;
    run.claimedBytes = run.heldBytes;
    this.#totalBytes += run.heldBytes;
  }

  start(): void {
    this.#unstarted--;
    // One callback for all, and none while there are slots to spare.
    if (this.hasFree) return;
    if (this.#justStarted++ === 0) this.parts.environment.defer(this.#endTurn);
  }

  end(attempt: LocalAttempt): void {
    if (attempt.place === undefined || attempt.isOver) return;
    attempt.isOver = true;
    this.#ended++;
  }

  giveBack(attempt: LocalAttempt): void {
    const { run } = attempt;
    this.#roster.delete(attempt);
    if (attempt.startedAt === undefined) this.#unstarted--;
    if (attempt.isOver) this.#ended--;
    run.removeAttempt(attempt);
    if (run.attempts.length > 0) return;
    this.#totalBytes -= run.claimedBytes;
    run.claimedBytes = 0;
  }

  reserve(sizeBytes: number): void {
    this.#reserved++;
    this.#totalBytes += sizeBytes;
  }

  free(sizeBytes: number): void {
    this.#reserved--;
    this.#totalBytes -= sizeBytes;
  }

  /** By now a handler that returned at once has reported. */
  readonly #endTurn = (): void => {
    this.#justStarted = 0;
    this.parts.scheduler.wake();
  };
}
