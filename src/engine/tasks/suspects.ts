import TinyQueue from 'tinyqueue';
import { quote } from '../../contract/text.js';
import { crashLoop, isSuspect, turnMs } from '../../rules/crashes.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Commits } from '../runs/commits.js';
import type { Run } from '../runs/run.js';
import type { Transitions } from '../runs/transitions.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Job, Scheduler } from '../scheduler.js';

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly transitions: Transitions;
  readonly runs: WorkingSet;
}

interface Place {
  readonly run: Run;
  readonly lastTurn: number;
}

interface Turn {
  readonly run: Run;
  readonly isBrief: boolean;
  isEnding: boolean;
  cancelAlarm?: () => void;
}

/** The one that started last before the crash is the likeliest culprit, and only the first is sure to be alone. */
function byLikelihood({ run: { record: a }, lastTurn }: Place, other: Place): number {
  const b = other.run.record;
  return other.lastTurn - lastTurn || b.priority - a.priority || a.sequence - b.sequence;
}

/**
 * Lets the runs that several crashes have interrupted go on one at a time, so that the next crash shows which of
 * them kills the process. They wait outside the queues, where they are in nobody's way.
 */
export class Suspects {
  readonly #line = new TinyQueue<Place>([], byLikelihood);
  readonly #waiting = new Set<Run>();
  /** Turns up to this one were given by earlier engines. */
  readonly #lastEarlierTurn: number;
  #turn: Turn | undefined;
  #hasWarned = false;

  constructor(
    private readonly parts: Parts,
    private readonly maxRecoveries: number,
  ) {
    this.#lastEarlierTurn = parts.store.head.sequence;
  }

  /** True if the run has to wait for its turn. It stays due, and so in memory. */
  holdBack(run: Run): boolean {
    const { record } = run;
    const { suspicion } = record;
    if (suspicion === undefined) return false;
    const needsTurn = isSuspect(record) && suspicion.turn <= this.#lastEarlierTurn;
    if (!needsTurn || crashLoop(record, this.maxRecoveries)) return false;
    if (this.#waiting.has(run)) return true;
    this.#waiting.add(run);
    this.#line.push({ run, lastTurn: suspicion.turn });
    suspicion.isWaiting = true;
    record.arrival ??= record.tickets[0]?.arrival;
    this.parts.commits.markDirty(run);
    return true;
  }

  /** The job that gives the next suspect its turn, if the last one's is over. */
  next(): Job | undefined {
    if (this.#turn) this.#review(this.#turn);
    const place = this.#turn ? undefined : this.#line.pop();
    return place && (() => this.#begin(place.run));
  }

  #begin(run: Run): void {
    const { store, scheduler, commits, transitions } = this.parts;
    const { suspicion } = run.record;
    this.#waiting.delete(run);
    // A call or a timer has moved it on meanwhile.
    if (!suspicion?.isWaiting || this.parts.runs.get(run.record.id) !== run) return;
    suspicion.isWaiting = false;
    suspicion.turn = ++store.head.sequence;
    const lengthMs = turnMs(run.record, this.maxRecoveries);
    const turn: Turn = { run, isBrief: lengthMs === 0, isEnding: false };
    this.#turn = turn;
    if (!turn.isBrief) {
      turn.cancelAlarm = scheduler.alarms.after(lengthMs, () => this.#end(turn));
      this.#warn(run, lengthMs);
    }
    commits.markDirty(run);
    transitions.advance(run);
  }

  #review(turn: Turn): void {
    const { runs, environment } = this.parts;
    const { record, isHeld, attempts, resident } = runs.get(turn.run.record.id) ?? turn.run;
    if (isHeld || turn.isEnding) return;
    const isAtWork = attempts.length > 0 || record.tickets.length > 0 || resident?.mustStay;
    if (!isAtWork || !isSuspect(record)) this.#end(turn);
    else if (turn.isBrief && attempts.every(({ startedAt }) => startedAt !== undefined)) {
      turn.isEnding = true;
      // By then a handler that returned at once has reported.
      environment.defer(() => this.#end(turn));
    }
  }

  #end(turn: Turn): void {
    turn.cancelAlarm?.();
    this.#turn = undefined;
    this.parts.scheduler.wake();
  }

  #warn({ record }: Run, lengthMs: number): void {
    if (this.#hasWarned || this.#waiting.size === 0) return;
    this.#hasWarned = true;
    process.emitWarning(
      `Crashes keep interrupting ${this.#waiting.size + 1} runs. They go on one at a time, to find the one that kills ` +
        `the process. The first is ${quote(record.id)}, and the next starts within ${lengthMs / 1000} s.`,
      { type: 'WaitstateWarning', code: 'WAITSTATE_CRASH_SUSPECTS' },
    );
  }
}
