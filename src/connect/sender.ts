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

// A burst is encoded a part at a time, and the owner can begin on it sooner.
const REQUESTS_PER_WRITE = 2048;

interface Sent {
  readonly request: Request;
  /** When the call was made. */
  readonly at: number;
  /** When its write began. */
  writtenAt: number;
  resolve(delivery: Delivery): void;
  reject(error: unknown): void;
}

/** What one write holds. */
interface Batch {
  readonly requests: Sent[];
  /** The keys of the replies that have been collected. */
  readonly replies: string[];
  /** Never rejects. */
  readonly written: Promise<void>;
}

/** It may take long, and its caller learns that it is only queued. */
const mayBeLeft = (request: Request): boolean => request.type === 'prune' || 'filter' in request;

/** The owner may answer later requests first. */
const mayBeOvertaken = (request: Request): boolean => mayBeLeft(request) || request.type === 'cancelTree';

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
    this.unwritten.add(request);
    return new Promise((resolve, reject) => {
      this.#nextBatch().requests.push({ request, at: Date.now(), writtenAt: 0, resolve, reject });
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
    if (this.#batch && this.#batch.requests.length < REQUESTS_PER_WRITE) return this.#batch;
    const batch: Batch = { requests: [], replies: [], written: this.#writing.then(() => this.#write(batch)) };
    this.#writing = batch.written;
    this.#batch = batch;
    return batch;
  }

  async #write(batch: Batch): Promise<void> {
    if (this.#batch === batch) this.#batch = undefined;
    const rows = new Rows(this.database);
    const inbox = new Inbox(rows);
    const byKey = new Map<string, Sent>();
    try {
      this.#place = Math.max(
        this.#place,
        briefly(this.database, () => inbox.lastPlace()),
      );
      for (const key of batch.replies) inbox.deleteReply(key);
      for (const sent of batch.requests) {
        const key = requestKey(++this.#place, this.#name);
        sent.writtenAt = performance.now();
        try {
          inbox.put(key, sent.request, sent.at);
          byKey.set(key, sent);
        } catch (error) {
          sent.reject(error);
        }
      }
      await rows.commit();
      for (const [key, sent] of byKey) this.#sent.set(key, sent);
      if (byKey.size > 0) this.#listener.soon();
    } catch (error) {
      for (const { reject } of batch.requests) reject(error);
    }
    for (const { request } of batch.requests) this.unwritten.delete(request);
    this.onWritten();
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
        else if (!isOwned || (isClosing && mayBeLeft(sent.request))) sent.resolve('queued');
        else if (isClosing || mayBeOvertaken(sent.request)) continue;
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

  #collect(key: string, { writtenAt, resolve, reject }: Sent, reply: Reply | undefined): void {
    if (reply === undefined) {
      if (performance.now() - Math.max(writtenAt, this.#seenAt) < REPLY_LIFETIME_MS) resolve({});
      else reject(outcomeLost());
      return;
    }
    const { refusal } = reply;
    const settle = (): void => (refusal ? reject(revive(refusal)) : resolve(reply));
    const { replies, written } = this.#nextBatch();
    replies.push(key);
    // A reply that stays is swept up by the owner.
    void written.then(settle);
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
