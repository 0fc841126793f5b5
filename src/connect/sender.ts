import { randomUUID } from 'node:crypto';
import { WaitstateError } from '../contract/errors.js';
import type { Database } from '../store/database.js';
import { Inbox, REPLY_LIFETIME_MS, type Reply, type Request, requestKey } from '../store/inbox.js';
import { hasOwner } from '../store/open.js';
import { Rows } from '../store/rows.js';
import { Poller } from './poller.js';
import { briefly } from './reader.js';

/** `queued`: on disk, with no engine to apply it yet. */
export type Delivery = 'queued' | Pick<Reply, 'pruned' | 'result'>;

/** How long a close waits for an owner to answer. */
const CLOSE_PATIENCE_MS = 10_000;

interface Sent {
  /** It may take long, and its caller learns that it is only queued. */
  readonly mayBeLeft: boolean;
  /** When it was last seen in the inbox. */
  seenAt: number;
  resolve(delivery: Delivery): void;
  reject(error: unknown): void;
}

/** Puts one connection's requests in the inbox, in order, and learns what became of them. */
export class Sender {
  /** Requests on their way to the disk. */
  readonly unwritten = new Set<Request>();
  readonly #name = randomUUID();
  readonly #sent = new Map<string, Sent>();
  readonly #poller = new Poller(() => this.#look());
  #place = 0;
  #onSettled: (() => void) | undefined;
  #batch: { readonly inbox: Inbox; readonly written: Promise<void> } | undefined;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly directory: string,
  ) {}

  send(request: Request): Promise<Delivery> {
    const { inbox, written } = this.#nextBatch();
    const key = requestKey(++this.#place, this.#name);
    inbox.put(key, request, Date.now());
    this.unwritten.add(request);
    return new Promise((resolve, reject) => {
      const mayBeLeft = request.type === 'prune' || 'filter' in request;
      const sent = { mayBeLeft, seenAt: performance.now(), resolve, reject };
      const awaitOutcome = (): void => {
        this.#sent.set(key, sent);
        this.#poller.soon();
      };
      written.then(awaitOutcome, reject).finally(() => this.unwritten.delete(request));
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
    this.#poller.stop();
    this.#look();
    for (const { reject } of this.#sent.values()) reject(unanswered());
    this.#sent.clear();
    await this.#writing;
  }

  /** Calls made while one write is under way share the next. */
  #nextBatch(): { inbox: Inbox; written: Promise<void> } {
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
    this.#writing = written.catch(() => {});
    this.#batch = { inbox, written };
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
      for (const [key, sent] of this.#sent) {
        if (!inbox.has(key)) this.#collect(key, sent, inbox.replyTo(key));
        else if (!isOwned || (isClosing && sent.mayBeLeft)) sent.resolve('queued');
        else {
          sent.seenAt = performance.now();
          continue;
        }
        this.#sent.delete(key);
      }
    } catch (error) {
      for (const { reject } of this.#sent.values()) reject(error);
      this.#sent.clear();
    }
  }

  #collect(key: string, { seenAt, resolve, reject }: Sent, reply: Reply | undefined): void {
    if (reply === undefined) {
      if (performance.now() - seenAt < REPLY_LIFETIME_MS) resolve({});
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
