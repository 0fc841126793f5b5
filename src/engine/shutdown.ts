import { WaitstateError } from '../contract/errors.js';
import { describeThrown } from '../rules/thrown.js';
import type { Database } from '../store/database.js';
import type { Calls } from './calls.js';
import type { Host } from './host.js';
import { rememberHandler } from './transitions.js';

const CLOSING = 'The engine is closing.';

/** The two ways an engine ends: it is closed, or its store fails. Either way the store is let go once. */
export class Shutdown {
  #isClosing = false;
  #isStopped = false;
  #markEnded!: (closing: Promise<void>) => void;
  readonly #ended = new Promise<void>((resolve) => {
    this.#markEnded = resolve;
  });
  #failure: WaitstateError | undefined;
  #backups: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly host: Host,
    private readonly calls: Calls,
    private readonly database: Database,
  ) {
    // Only close() reports how closing went.
    this.#ended.catch(() => {});
  }

  async close(timeoutMs: number): Promise<void> {
    const hadFailed = this.#failure !== undefined;
    if (!this.#isClosing && !this.#isStopped) this.#begin(timeoutMs);
    await this.#ended;
    if (this.#failure && !hadFailed) throw this.#failure;
  }

  /** The store stays open until the copy has ended. */
  backUp(directory: string): Promise<void> {
    this.calls.checkOpen();
    const backup = this.database.backup(directory);
    this.#backups = Promise.allSettled([this.#backups, backup]).then(() => {});
    return backup;
  }

  fail(cause: unknown): void {
    if (this.#isStopped) return;
    const error = asStoreError(cause);
    this.#failure = error;
    this.#stop(error);
    // Parked runs would otherwise wait in silence for an engine that is gone.
    if (!this.host.events.reportFailure(error))
      process.emitWarning(error.message, 'WaitstateWarning', 'WAITSTATE_STOPPED');
  }

  #begin(timeoutMs: number): void {
    const { slots, jobs, snapshots, store, alarms, environment } = this.host;
    const closed = new WaitstateError(
      'engine_closed',
      'The engine is closed. Open the store again to go on.',
    );
    this.#isClosing = true;
    this.calls.refuse(closed);
    alarms.at(environment.now() + timeoutMs, () => slots.stopAll(CLOSING));
    slots.close(() =>
      jobs.add(() => {
        for (const run of this.host.runs.all()) rememberHandler(this.host, run);
        store.release();
        snapshots.whenSaved(() => this.#stopWhenSaved(closed));
      }),
    );
  }

  // Steps that need no handler may have gone on since the last snapshot began.
  #stopWhenSaved(closed: WaitstateError): void {
    this.host.jobs.add(() =>
      this.host.snapshots.isSettled
        ? this.#stop(closed)
        : this.host.snapshots.whenSaved(() => this.#stopWhenSaved(closed)),
    );
  }

  #stop(error: WaitstateError): void {
    const { jobs, slots, snapshots, timers, alarms, supervisor } = this.host;
    this.#isStopped = true;
    jobs.stop();
    this.calls.refuse(error);
    this.calls.rejectPending(error);
    slots.close(() => {});
    slots.stopAll(CLOSING);
    snapshots.stop();
    timers.stop();
    alarms.stop();
    supervisor.stop();
    for (const tap of this.host.taps) tap.stopped?.(false);
    this.#markEnded(this.#backups.then(() => this.database.close()));
  }
}

function asStoreError(cause: unknown): WaitstateError {
  if (cause instanceof WaitstateError) return cause;
  const advice = 'The last snapshot is whole: remove the cause, then open the store again.';
  const message = `The engine has stopped, because its store failed or something unforeseen happened: ${describeThrown(cause).message}. ${advice}`;
  return new WaitstateError('store_failed', message, { cause });
}
