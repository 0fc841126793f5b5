import { randomUUID } from 'node:crypto';
import { WaitstateError } from '../contract/errors.js';
import type { Database } from '../store/database.js';
import { Inbox, REPLY_LIFETIME_MS, type Reply, type Request, requestKey } from '../store/inbox.js';
import { hasOwner } from '../store/open.js';
import { Rows } from '../store/rows.js';
import { Listener } from './listener.js';
import { briefly } from './reader.js';

/** `queued`: on disk, with no engine to apply it yet. */
export type Delivery = 'queued' | Pick<Reply, 'pruned' | 'result'>;

/** How long a close waits for an owner to answer. */
const CLOSE_PATIENCE_MS = 10_000;

interface Sent {
  /** It may take long, and its caller learns that it is only queued. */
  readonly mayBeLeft: boolean;
  /** The owner may answer later requests first. */
  readonly mayBeOvertaken: boolean;
  readonly sentAt: number;
  resolve(delivery: Delivery): void;
  reject(error: unknown): void;
}

/** What one write holds. */
interface Batch {
  readonly inbox: Inbox;
  readonly requests: Map<string, readonly [Request, Sent]>;
  readonly written: Promise<void>;
}

/** Puts one connection's requests in the inbox, in order, and learns what became of them. */
export class Sender {
  /** Requests on their way to the disk. */
  readonly unwritten = new Set<Request>();
  readonly #name = randomUUID();
  readonly #sent = new Map<string, Sent>();
  readonly #listener: Listener;
  /** When all that are unanswered were last known to be in the inbox. */
  #seenAt = -Infinity;
  #place = 0;
  #onSettled: (() => void) | undefined;
  #batch: Batch | undefined;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly directory: string,
    /** Called when requests have left `unwritten`. */
    private readonly onWritten: () => void,
  ) {
    this.#listener = new Listener(directory, () => this.#look());
  }

  send(request: Request): Promise<Delivery> {
    const { inbox, requests } = this.#nextBatch();
    const key = requestKey(++this.#place, this.#name);
    inbox.put(key, request, Date.now());
    this.unwritten.add(request);
    return new Promise((resolve, reject) => {
      const mayBeLeft = request.type === 'prune' || 'filter' in request;
      const mayBeOvertaken = mayBeLeft || request.type === 'cancelTree';
      requests.set(key, [request, { mayBeLeft, mayBeOvertaken, sentAt: performance.now(), resolve, reject }]);
    });
  }

  /** An owner may yet refuse a command, and would tell nobody but its sender. */
  async close(): Promise<void> {
    await this.#writing;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#onSettled = resolve;
      timer = setTimeout(resolve, CLOSE_PATIENCE_MS);
      this.#look();
    });
    clearTimeout(timer);
    this.#listener.stop();
    this.#look();
    for (const { reject } of this.#sent.values()) reject(unanswered());
    this.#sent.clear();
    await this.#writing;
  }

  /** Calls made while one write is under way share the next. */
  #nextBatch(): Batch {
    if (this.#batch) return this.#batch;
    const rows = new Rows(this.database);
    const inbox = new Inbox(rows);
    this.#place = Math.max(
      this.#place,
      briefly(this.database, () => inbox.lastPlace()),
    );
    const written = this.#writing.then(() => {
      this.#batch = undefined;
      return rows.commit();
    });
    const requests: Batch['requests'] = new Map();
    const end = (next: (key: string, sent: Sent) => void): void => {
      for (const [key, [request, sent]] of requests) {
        this.unwritten.delete(request);
        next(key, sent);
      }
      if (requests.size > 0) this.#listener.soon();
      this.onWritten();
    };
    this.#writing = written.then(
      () => end((key, sent) => this.#sent.set(key, sent)),
      (error) => end((_, { reject }) => reject(error)),
    );
    this.#batch = { inbox, requests, written };
    return this.#batch;
  }

  #look(): boolean {
    if (this.#sent.size > 0) this.#settleAnswered();
    if (this.#sent.size === 0) this.#onSettled?.();
    return this.#sent.size > 0;
  }

  #settleAnswered(): void {
    const isClosing = this.#onSettled !== undefined;
    try {
      // Asked first: an owner that has gone has made its last commit.
      const isOwned = hasOwner(this.directory);
      const inbox = new Inbox(new Rows(this.database));
      const now = performance.now();
      for (const [key, sent] of this.#sent) {
        if (!inbox.has(key)) this.#collect(key, sent, inbox.replyTo(key));
        else if (!isOwned || (isClosing && sent.mayBeLeft)) sent.resolve('queued');
        else if (isClosing || sent.mayBeOvertaken) continue;
        // The later ones are there too, so a burst is not gone through at each commit.
        else break;
        this.#sent.delete(key);
      }
      this.#seenAt = now;
    } catch (error) {
      for (const { reject } of this.#sent.values()) reject(error);
      this.#sent.clear();
    }
  }

  #collect(key: string, { sentAt, resolve, reject }: Sent, reply: Reply | undefined): void {
    if (reply === undefined) {
      if (performance.now() - Math.max(sentAt, this.#seenAt) < REPLY_LIFETIME_MS) resolve({});
      else reject(outcomeLost());
      return;
    }
    const { refusal } = reply;
    const settle = (): void => (refusal ? reject(revive(refusal)) : resolve(reply));
    const { inbox, written } = this.#nextBatch();
    inbox.deleteReply(key);
    // A reply that stays is swept up by the owner.
    written.then(settle, settle);
  }
}

function revive({ code, message, ...details }: NonNullable<Reply['refusal']>): WaitstateError {
  return new WaitstateError(code, message, details);
}

function unanswered(): WaitstateError {
  const problem =
    'The connection was closed, and the engine had not answered. The command is saved, and may yet be applied.';
  return new WaitstateError('timeout', `${problem} Read the run's status before you send it again.`);
}

function outcomeLost(): WaitstateError {
  const problem = 'The engine took the command, but this process stood still until any reply had expired.';
  return new WaitstateError('timeout', `${problem} Read the run's status to see whether it was applied.`);
}
