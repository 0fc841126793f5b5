import { WaitstateError } from '../contract/errors.js';
import { describeThrown } from '../rules/thrown.js';
import type { Database } from '../store/database.js';
import type { Store } from '../store/store.js';
import type { Calls } from './calls.js';
import type { InboxReader } from './inbox/reader.js';
import type { Commits } from './runs/commits.js';
import type { Events } from './runs/events.js';
import type { Supervisor } from './runs/supervisor.js';
import type { Taps } from './runs/taps.js';
import type { Scheduler } from './scheduler.js';
import type { StreamReaders } from './streams/readers.js';
import type { StreamWriter } from './streams/writer.js';
import type { Sweeps } from './sweeps/sweeps.js';
import type { LocalExecutor } from './tasks/local-executor.js';

interface Parts {
  readonly database: Database;
  readonly store: Store;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly supervisor: Supervisor;
  readonly executor: LocalExecutor;
  readonly sweeps: Sweeps;
  readonly inbox: InboxReader;
  readonly calls: Calls;
  readonly events: Events;
  readonly taps: Taps;
  readonly readers: StreamReaders;
  readonly streams: StreamWriter;
}

/** The two ways an engine ends: it is closed, or its store fails. Either way the store is let go once. */
export class Shutdown {
  #markEnded!: (closing: Promise<void>) => void;
  readonly #ended = new Promise<void>((resolve) => {
    this.#markEnded = resolve;
  });
  /** Never rejects: only `close` reports how closing went. */
  readonly ended: Promise<void> = this.#ended.catch(() => {});
  #failure: WaitstateError | undefined;
  #backups: Promise<unknown> = Promise.resolve();

  constructor(private readonly parts: Parts) {}

  async close(timeoutMs: number): Promise<void> {
    const hadFailed = this.#failure !== undefined;
    if (this.parts.scheduler.phase === 'open') this.#begin(timeoutMs);
    await this.#ended;
    if (this.#failure && !hadFailed) throw this.#failure;
  }

  /** The store stays open until the copy has ended. */
  backUp(directory: string): Promise<void> {
    this.parts.calls.checkOpen();
    const backup = this.parts.database.backup(directory);
    this.#backups = Promise.allSettled([this.#backups, backup]).then(() => {});
    return backup;
  }

  fail(cause: unknown): void {
    if (this.parts.scheduler.phase === 'stopped') return;
    const error = asStoreError(cause);
    this.#failure = error;
    this.#stop(error);
    // Parked runs would otherwise wait in silence for an engine that is gone.
    if (!this.parts.events.reportFailure(error))
      process.emitWarning(error.message, 'WaitstateWarning', 'WAITSTATE_STOPPED');
  }

  /** Handlers get the time to end. Then the calls made so far are applied, and then all is saved. */
  #begin(timeoutMs: number): void {
    const { store, scheduler, executor, sweeps, inbox, calls } = this.parts;
    const closed = new WaitstateError(
      'engine_closed',
      'The engine is closed. Open the store again to go on.',
    );
    calls.refuse(closed);
    scheduler.enter('closing');
    sweeps.releaseCalls();
    inbox.release();
    scheduler.alarms.after(timeoutMs, () => executor.interruptAll());
    const drain = (): void => {
      scheduler.enter('draining');
      store.head.closed = true;
      this.#stopWhenSaved(closed);
    };
    executor.close(() => scheduler.call(() => calls.whenApplied(drain)));
  }

  // Steps that need no handler may have gone on since the last commit began.
  #stopWhenSaved(closed: WaitstateError): void {
    const { scheduler, commits } = this.parts;
    commits.whenSaved(() =>
      scheduler.result(() => (commits.isSettled ? this.#stop(closed) : this.#stopWhenSaved(closed))),
    );
  }

  #stop(error: WaitstateError): void {
    const { database, scheduler, supervisor, executor, calls, taps, readers, streams } = this.parts;
    scheduler.enter('stopped');
    calls.refuse(error);
    calls.rejectPending(error);
    readers.rejectAll(error);
    executor.abandonAll();
    streams.releaseAll();
    supervisor.actor.stop();
    for (const tap of taps.all) tap.stopped?.(false);
    this.#markEnded(this.#backups.then(() => database.close()));
  }
}

function asStoreError(cause: unknown): WaitstateError {
  if (cause instanceof WaitstateError) return cause;
  const advice = 'The last commit is whole: remove the cause, then open the store again.';
  const message = `The engine has stopped, because its store failed or something unforeseen happened: ${describeThrown(cause).message}. ${advice}`;
  return new WaitstateError('store_failed', message, { cause });
}
