import { type ErrorCode, WaitstateError } from '../contract/errors.js';
import type { Command } from '../rules/commands.js';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import type { Range, Row } from './scans.js';
import { Table } from './table.js';

/** What another process asks of the owner. */
export type Request = Command | { readonly type: 'prune'; readonly finishedBy: number };

/** A request that leaves the inbox without a reply has been applied, and gave nothing. */
export interface Reply {
  readonly at: number;
  readonly pruned?: number;
  readonly result?: object;
  readonly refusal?: { readonly code: ErrorCode; readonly message: string };
  /** What to tell the operator if nobody collects the reply. */
  readonly warning?: string;
}

/** The owner deletes a reply that has not been collected for this long. */
export const REPLY_LIFETIME_MS = 10 * 60_000;

const PLACE_LENGTH = sortable(0).length;

/** Requests are applied in the order of their keys. */
export function requestKey(place: number, sender: string): string {
  return sortable(place) + sender;
}

export function senderOf(key: string): string {
  return key.slice(PLACE_LENGTH);
}

/** The only rows that anyone but the owner writes. No key is used twice, so writers need not agree. */
export class Inbox {
  readonly #requests: Table<unknown>;
  readonly #replies: Table<Reply>;

  constructor(rows: Rows) {
    this.#requests = new Table(rows, 'inbox');
    this.#replies = new Table(rows, 'reply');
  }

  /** Requests, oldest first unless reversed. They are not decoded, so that a damaged one can be dropped. */
  keys(order: Range = {}): Generator<string, void> {
    return this.#requests.keys(order);
  }

  /** A request placed after this follows every committed one, whatever the clocks say. */
  lastPlace(): number {
    const [key = ''] = this.#requests.keys({ reverse: true, before: '001' });
    return Number.parseInt(key.slice(0, PLACE_LENGTH), 16) || 0;
  }

  has(key: string): boolean {
    return this.#requests.has(key);
  }

  /** Unchecked: another release, or another program, may have written it. */
  get(key: string): unknown {
    return this.#requests.get(key);
  }

  getIfSound(key: string): unknown {
    return unlessDamaged(() => this.get(key));
  }

  /** Undefined if it does not say, or is damaged. */
  sentAt(key: string): number | undefined {
    const at = (this.getIfSound(key) as { at?: unknown } | undefined)?.at;
    return Number.isFinite(at) ? (at as number) : undefined;
  }

  /** `at` is when the call was made, which decides whether it beat a timeout. */
  put(key: string, request: Request, at?: number): void {
    this.#requests.put(key, { ...request, at });
  }

  settle(key: string, reply: Reply | undefined): void {
    this.#requests.delete(key);
    if (reply) this.#replies.put(key, reply);
  }

  replyTo(key: string): Reply | undefined {
    return this.#replies.get(key);
  }

  /** A reply that is damaged has no value, as nothing depends on it. */
  *replies(): Generator<Row<Reply | undefined>, void> {
    for (const key of this.#replies.keys()) yield { key, value: unlessDamaged(() => this.replyTo(key)) };
  }

  deleteReply(key: string): void {
    this.#replies.delete(key);
  }
}

function unlessDamaged<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof WaitstateError) return undefined;
    throw error;
  }
}
