import { readRequest } from '../client/requests.js';
import { WaitstateError } from '../contract/errors.js';
import type { Work } from '../rules/work.js';
import { REPLY_LIFETIME_MS, type Reply, type Request, senderOf } from '../store/inbox.js';
import { Postponed } from './commands/checked.js';
import { execute } from './commands/index.js';
import type { Host } from './host.js';
import type { Job } from './jobs.js';
import { Pruning } from './prune.js';

const SWEEP_INTERVAL_MS = 60_000;

/** Applies what other processes ask for. A request leaves the inbox in the commit that holds its effects. */
export class InboxReader {
  /** Senders with a request that takes more than one job. Their later ones wait for it. */
  readonly #busySenders = new Set<string>();
  /** Requests that were there before this engine, so that their senders have probably gone. */
  readonly #unheard = new Set<string>();
  #isReading = true;
  #hasRung = false;
  #sweepAt = 0;

  constructor(private readonly host: Host) {}

  /** Queues a job for each request that is there, ahead of any call. */
  *open(): Work {
    for (const key of this.host.store.inbox.keys()) this.#unheard.add(key);
    yield* this.#read();
  }

  ring(): void {
    this.#hasRung = true;
    if (this.#isReading) return;
    this.#isReading = true;
    this.host.jobs.add(() => this.#read());
  }

  *#read(): Work {
    const { store, jobs, snapshots } = this.host;
    this.#hasRung = false;
    yield* this.#sweep();
    let isIdle = true;
    for (const key of store.inbox.keys()) {
      yield;
      if (this.#busySenders.has(senderOf(key))) continue;
      isIdle = false;
      jobs.add(() => this.#take(key));
    }
    const finish = (): void => {
      this.#isReading = false;
      if (this.#hasRung) this.ring();
    };
    if (isIdle) finish();
    else jobs.add(() => snapshots.whenSaved(finish));
  }

  *#take(key: string): Work {
    const { store, registry, slots } = this.host;
    if (slots.isClosed || this.#busySenders.has(senderOf(key)) || !store.inbox.has(key)) return;
    let request: Request;
    try {
      request = readRequest(store.inbox.get(key), registry);
    } catch (error) {
      if (!(error instanceof WaitstateError)) throw error;
      return this.#refuse(key, 'command', error);
    }
    yield* this.#apply(key, request);
  }

  *#apply(key: string, request: Request): Work {
    const { host } = this;
    if (request.type === 'prune') {
      // Only saved runs are found.
      const begin = (): Work => this.#prune(key, new Pruning(host, request.finishedBy));
      return host.snapshots.whenSaved(this.#hold(key, begin));
    }
    try {
      const outcome = yield* execute(host, request);
      if (!(outcome instanceof Postponed)) return this.#settle(key, undefined);
      this.#busySenders.add(senderOf(key));
      outcome.command.then(
        (checked) => this.#hold(key, () => this.#apply(key, checked))(),
        (error) => this.#hold(key, () => this.#refuse(key, request.type, error))(),
      );
    } catch (error) {
      if (!(error instanceof WaitstateError) || error.code === 'store_corrupt') throw error;
      this.#refuse(key, request.type, error);
    }
  }

  *#prune(key: string, pruning: Pruning): Work {
    if (yield* pruning.batch())
      this.host.snapshots.whenSaved(this.#hold(key, () => this.#prune(key, pruning)));
    else this.#settle(key, { pruned: pruning.pruned });
  }

  /** Holds the sender's later requests back. Gives the function that queues the job which goes on. */
  #hold(key: string, job: Job): () => void {
    const { jobs, slots } = this.host;
    this.#busySenders.add(senderOf(key));
    return () =>
      jobs.add(() => {
        if (slots.isClosed) return;
        this.#busySenders.delete(senderOf(key));
        this.ring();
        return job();
      });
  }

  #refuse(key: string, what: string, error: WaitstateError): void {
    const warning = `A queued ${what} from another process was refused with ${error.code}: ${error.message}`;
    const isUnheard = this.#unheard.has(key) || error.code === 'store_corrupt';
    this.#settle(key, { refusal: { ...error, message: error.message }, ...(!isUnheard && { warning }) });
    // Until the commit, a crash would bring the request back, perhaps to another outcome.
    if (isUnheard) this.host.snapshots.afterSave(() => warn(warning));
  }

  #settle(key: string, reply: Omit<Reply, 'at'> | undefined): void {
    const { store, snapshots, environment } = this.host;
    this.#unheard.delete(key);
    store.inbox.settle(key, reply && { ...reply, at: environment.now() });
    snapshots.hurry();
  }

  /** Deletes the replies of senders that have gone. */
  *#sweep(): Work {
    const { store, environment, slots } = this.host;
    const now = environment.now();
    if (now < this.#sweepAt || slots.isClosed) return;
    this.#sweepAt = now + SWEEP_INTERVAL_MS;
    for (const { key, value } of store.inbox.replies()) {
      yield;
      if (value && now - value.at < REPLY_LIFETIME_MS) continue;
      store.inbox.deleteReply(key);
      if (value?.warning) warn(value.warning);
    }
  }
}

function warn(message: string): void {
  process.emitWarning(message, 'WaitstateWarning', 'WAITSTATE_REFUSED');
}
