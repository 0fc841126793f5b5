import { PendingCalls } from '../client/pending-calls.js';
import type { PendingLimits } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { aborted, isRefusal, timedOut, unknownRun } from '../rules/refusals.js';
import type { Member } from '../rules/roster.js';
import { Roster } from '../rules/roster.js';
import type { Pause, Soon, Work } from '../rules/work.js';
import { andThen, isWork, pausing } from '../rules/work.js';
import type { State } from '../state/state.js';
import type { Environment } from './environment.js';
import type { CatchUp } from './runs/catch-up.js';
import type { Commits } from './runs/commits.js';
import type { Notices } from './runs/notices.js';
import type { Results, Watcher } from './runs/results.js';
import type { WorkingSet } from './runs/working-set.js';
import type { Scheduler } from './scheduler.js';
import type { Sweeps } from './sweeps/sweeps.js';

/** A call that has yet to settle. */
interface Pending extends Member {
  reject(error: WaitstateError): void;
}

class Performed<Result> implements Pending {
  place: number | undefined = undefined;

  constructor(
    readonly sizeBytes: number,
    readonly resolve: (result: Result) => void,
    readonly reject: Pending['reject'],
  ) {}
}

interface Parts {
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly runs: WorkingSet;
  readonly results: Results;
  readonly notices: Notices;
  readonly catchUp: CatchUp;
  readonly sweeps: Sweeps;
  /** Lasts until the commands that were queued before the engine opened have been applied. */
  backlog(): Pause | undefined;
}

export interface CallOptions {
  readonly at?: number;
  /** No queued command could change what it does. */
  readonly isIndependent?: boolean;
  /** Of its input. */
  readonly sizeBytes?: number;
  /** It is too late to refuse it for want of room. */
  readonly hasBegun?: boolean;
}

/** Turns calls into jobs, and settles each one once what it did or saw is on disk. */
export class Calls {
  readonly #pending = new Roster<Pending>();
  readonly #calls: PendingCalls;
  /** Counted apart, or they could keep out the very call that ends their runs. */
  readonly #results: PendingCalls;
  #refusal: WaitstateError | undefined;
  #unappliedCount = 0;
  #onApplied: (() => void) | undefined;

  constructor(
    private readonly parts: Parts,
    limits?: PendingLimits,
  ) {
    this.#calls = new PendingCalls(limits);
    this.#results = new PendingCalls(limits);
  }

  checkOpen(): void {
    if (this.#refusal) throw copyOf(this.#refusal);
  }

  /** New calls reject from now on. */
  refuse(error: WaitstateError): void {
    this.#refusal = error;
  }

  rejectPending(error: WaitstateError): void {
    for (const call of [...this.#pending.members]) {
      call.reject(copyOf(error));
      this.#pending.delete(call);
    }
  }

  /** Calls back when every call so far has only its commit left to wait for. */
  whenApplied(callback: () => void): void {
    if (this.#unappliedCount === 0) callback();
    else this.#onApplied = callback;
  }

  /** The job is given the time of the call. `then` spares its caller a second promise. */
  run<Result, Last = Result>(
    job: (at: number) => Soon<Result>,
    {
      at = this.parts.environment.now(),
      isIndependent = false,
      sizeBytes = 0,
      hasBegun = false,
    }: CallOptions = {},
    then?: (result: Result) => Last | Promise<Last>,
  ): Promise<Last> {
    return new Promise((settle, reject) => {
      const resolve = then
        ? (result: Result): void => settle(then(result))
        : (settle as (result: unknown) => void);
      if (hasBegun) this.#calls.add(sizeBytes);
      else this.#calls.admit(sizeBytes);
      const call = this.#begin(new Performed(sizeBytes, resolve, reject));
      this.parts.scheduler.call(() => this.#perform(call, job, at, isIndependent), at);
    });
  }

  /** For what a call awaits outside any job, which may never settle once the engine has stopped. */
  async unlessStopped<Value>(awaited: Promise<Value>, sizeBytes = 0): Promise<Value> {
    if (this.parts.scheduler.phase === 'stopped') this.checkOpen();
    return new Promise((resolve, reject) => {
      const call = { place: undefined, reject };
      this.#calls.add(sizeBytes);
      this.#pending.add(call);
      void awaited.then(resolve, reject).finally(() => {
        this.#calls.remove(sizeBytes);
        this.#pending.delete(call);
      });
    });
  }

  /** For the restore, which comes before any call is let in. */
  open(restore: Work): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#calls.add(0);
      const call = this.#begin(new Performed<void>(0, resolve, reject));
      this.parts.scheduler.sweep(() => this.#perform(call, () => restore, 0, true));
    });
  }

  result(id: string, { timeout, signal }: { timeout?: number; signal?: AbortSignal }): Promise<State> {
    const { scheduler, runs, results, commits, environment, notices, catchUp, sweeps } = this.parts;
    return new Promise((resolve, reject) => {
      let cancelTimeout: (() => void) | undefined;
      const settling =
        <Value>(settle: (value: Value) => void) =>
        (value: Value): void => {
          if (this.#pending.delete(watcher)) this.#results.remove();
          results.unwatch(id, watcher);
          cancelTimeout?.();
          signal?.removeEventListener('abort', abort);
          settle(value);
        };
      const watcher: Watcher & Pending = {
        place: undefined,
        resolve: settling(resolve),
        reject: settling(reject),
      };
      const abort = (): void => watcher.reject(aborted(id, signal?.reason));
      if (signal?.aborted) return abort();
      this.#results.admit();
      signal?.addEventListener('abort', abort);
      this.#pending.add(watcher);
      // Not the time when its turn comes, or it would fire a timer ahead of the calls that were made before that.
      const calledAt = environment.now();
      const endsAt = timeout === undefined ? 0 : environment.elapsed() + timeout;
      // A queued command may be about to start the run, or to bring it back.
      const mayChange = (): boolean => isFinished(runs.peekSound(id)?.status ?? 'failed');
      const watch = (): void => {
        if (watcher.place === undefined) return;
        const record = runs.peek(id);
        if (record === undefined && !runs.expected.has(id) && !runs.store.schedules.isPromised(id)) {
          commits.whenSaved(() => watcher.reject(unknownRun(id)));
          return;
        }
        if (timeout !== undefined) {
          // A run that has finished is only waiting for its commit, and is no longer being watched.
          cancelTimeout = scheduler.alarms.after(endsAt - environment.elapsed(), () => {
            if (results.unwatch(id, watcher)) watcher.reject(timedOut(id, timeout));
          });
        }
        if (record) results.watch(record, watcher);
        else results.expect(id, watcher);
        if (notices.arePending)
          scheduler.followUp(() => runs.damaged.unlessMetIn(catchUp.refresh(id, calledAt)));
      };
      const begin = (): void => {
        // So may one whose sweep has yet to reach it.
        const revival = sweeps.revivalOf(id);
        if (revival) {
          // During a close, the call is left to be rejected.
          if (scheduler.phase !== 'open') return;
          revival(() => scheduler.followUp(begin));
          return;
        }
        try {
          watch();
        } catch (error) {
          if (!runs.damaged.report(error)) throw error;
          watcher.reject(error as WaitstateError);
        }
      };
      this.#afterBacklog(mayChange, begin);
    });
  }

  #afterBacklog(isAffected: () => boolean, job: () => void): void {
    const { scheduler, backlog } = this.parts;
    scheduler.call(() => {
      const pause = backlog();
      if (pause && isAffected()) pause(() => scheduler.followUp(job));
      else job();
    });
  }

  #begin<Result>(call: Performed<Result>): Performed<Result> {
    this.#pending.add(call);
    this.#unappliedCount++;
    return call;
  }

  #perform<Result>(
    call: Performed<Result>,
    job: (at: number) => Soon<Result>,
    at: number,
    isIndependent: boolean,
  ): Soon {
    const backlog = isIndependent ? undefined : this.parts.backlog();
    try {
      const result = backlog ? andThen(pausing(backlog), () => job(at)) : job(at);
      return isWork(result) ? this.#finish(call, result) : this.#answer(call, result);
    } catch (error) {
      this.#refuse(call, error);
    }
  }

  *#finish<Result>(call: Performed<Result>, work: Work<Result>): Work {
    try {
      this.#answer(call, yield* work);
    } catch (error) {
      this.#refuse(call, error);
    }
  }

  #refuse<Result>(call: Performed<Result>, error: unknown): void {
    if (!isRefusal(error)) throw error;
    this.parts.runs.damaged.report(error);
    this.#answer(call, undefined as Result, error);
  }

  #answer<Result>(call: Performed<Result>, result: Result, refusal?: WaitstateError): void {
    this.parts.commits.whenSaved(() => {
      this.#calls.remove(call.sizeBytes);
      this.#pending.delete(call);
      if (refusal) call.reject(refusal);
      else call.resolve(result);
    });
    if (--this.#unappliedCount === 0) this.#onApplied?.();
  }
}

function copyOf({ code, message, cause }: WaitstateError): WaitstateError {
  return new WaitstateError(code, message, { cause });
}
