import { STRAGGLER_PATIENCE_MS, type Straggler, type Stragglers } from '../engine/runs/stragglers.js';
import type { LateEnding } from '../rules/attempts.js';
import { StepFailure } from '../rules/failure.js';
import type { Ledger } from './ledger.js';
import type { TaskEnding } from './protocol.js';

/** Its class did not survive the journey. */
export function revived({ code, message, details }: StepFailure): StepFailure {
  return new StepFailure(code, message, details);
}

/** Keeps the handlers that a run follows in its ledger from turn to turn, and tells the engine how each has ended. */
export class RemoteStragglers {
  constructor(
    private readonly stragglers: Stragglers,
    private readonly ledger: Ledger,
  ) {
    for (const [token, straggler] of ledger.stragglers ?? []) stragglers.running.set(token, { ...straggler });
  }

  /** For the report of any task. One that was stopped is only aborted, and reports as usual. */
  reported(task: number, ending: TaskEnding, now: number): void {
    if (ending === undefined) this.ended(task, 'lost');
    else if ('value' in ending) this.ended(task, ending);
    else if (!ending.isFollowed) this.ended(task, ending.setback.mayHaveActed ? 'lost' : undefined);
    else
      for (const [token, straggler] of this.#of(task))
        this.stragglers.running.set(token, { ...straggler, givesUpAt: now + STRAGGLER_PATIENCE_MS });
  }

  ended(task: number, sent: LateEnding | 'lost'): void {
    const ending = typeof sent === 'object' && 'refusal' in sent ? { refusal: revived(sent.refusal) } : sent;
    for (const [token] of this.#of(task)) this.stragglers.ended(token, ending);
  }

  /** When a run that is undoing may next stop waiting for one. */
  nextGiveUp(now: number): number {
    const times = Array.from(this.stragglers.running.values(), ({ givesUpAt }) => givesUpAt);
    return times.reduce((next, at) => (at > now ? Math.min(next, at) : next), Infinity);
  }

  save(): void {
    const { running } = this.stragglers;
    const kept = Array.from(running, ([token, { cancelAlarm: _, ...rest }]) => [token, rest] as const);
    this.ledger.stragglers = kept.length > 0 ? new Map(kept) : undefined;
  }

  #of(task: number): [token: number, straggler: Straggler][] {
    return [...this.stragglers.running].filter(([, { remote }]) => remote?.token === task);
  }
}
