import type { WaitstateError } from '../../contract/errors.js';
import type { Work } from '../../rules/work.js';
import { REPLY_LIFETIME_MS, type Reply } from '../../store/inbox.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Commits } from '../runs/commits.js';
import { traceRefusal } from '../runs/refusal-traces.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';

const SWEEP_INTERVAL_MS = 60_000;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly commits: Commits;
  readonly runs: WorkingSet;
}

interface Refused {
  readonly type: string;
  readonly id?: string | undefined;
}

interface Answer extends Omit<Reply, 'at'> {
  /** A warning to give as soon as the reply is saved. */
  readonly unheard?: string;
}

/** What the engine tells other processes, and the operator if nobody is there to hear it. */
export class Replies {
  #sweepAt = -Infinity;
  /** The wall clock's reading when the monotonic one was at zero. */
  readonly #origin: number;

  constructor(private readonly parts: Parts) {
    this.#origin = parts.environment.now() - parts.environment.elapsed();
  }

  refusal({ type, id }: Refused, error: WaitstateError, isBacklog: boolean): Answer {
    const { code, message } = error;
    if (isBacklog && id !== undefined) traceRefusal(this.parts, id, type, { code, message });
    const warning = `A queued ${type} from another process was refused with ${code}: ${message}`;
    const refusal = { ...error, message };
    return isBacklog || code === 'store_corrupt' ? { refusal, unheard: warning } : { refusal, warning };
  }

  /** Takes the request out of the inbox. */
  send(key: string, answer: Answer | undefined): void {
    const { store, commits, environment } = this.parts;
    const { unheard, ...reply } = answer ?? {};
    store.inbox.settle(key, answer && { ...reply, at: environment.now() });
    commits.hurry();
    // Until the commit, a crash would bring the request back, perhaps to another outcome.
    if (unheard) commits.afterSave(() => warn(unheard));
  }

  sweepIfDue(): void {
    const { environment, scheduler } = this.parts;
    if (environment.elapsed() < this.#sweepAt) return;
    this.#sweepAt = environment.elapsed() + SWEEP_INTERVAL_MS;
    scheduler.sweep(() => this.#sweep());
  }

  /** Deletes the replies of senders that have gone. */
  *#sweep(): Work {
    const { store, environment } = this.parts;
    // A sender takes a missing reply for a success, so a wall clock that has jumped ahead must not expire one.
    const now = Math.min(environment.now(), this.#origin + environment.elapsed());
    for (const { key, value } of store.inbox.replies()) {
      if (!value || now - value.at >= REPLY_LIFETIME_MS) {
        store.inbox.deleteReply(key);
        if (value?.warning) warn(value.warning);
      }
      yield;
    }
  }
}

function warn(message: string): void {
  process.emitWarning(message, 'WaitstateWarning', 'WAITSTATE_REFUSED');
}
