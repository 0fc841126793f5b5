import { hash } from 'node:crypto';
import type { Work } from '../rules/work.js';
import { Links } from './links.js';
import { Part } from './parts.js';
import { type Rows, sortable } from './rows.js';
import type { RunRecord } from './run-record.js';

export interface Envelope {
  /** Counts the signals that the run had before it. */
  readonly number: number;
  readonly name: string;
}

const NUMBER_LENGTH = sortable(0).length;

const entryOf = ({ number, name }: Envelope): string => sortable(number) + name;

/** The signals that runs have yet to consume, and the idempotency keys of the calls they have had. */
export class Mailboxes {
  readonly envelopes: Links;
  readonly receipts: Links;
  readonly #data: Part<{ data: unknown }>;

  constructor(rows: Rows) {
    this.envelopes = new Links(rows, 'mail');
    this.receipts = new Links(rows, 'receipt');
    this.#data = new Part(rows, 'signal');
  }

  put(run: RunRecord, name: string, data: unknown): number {
    const number = run.signalsReceived++;
    this.putBack(run, { number, name }, data);
    return number;
  }

  /** A signal that was consumed gets its place back. */
  putBack(run: RunRecord, envelope: Envelope, data: unknown): void {
    run.signalsBuffered++;
    this.envelopes.add(run.id, entryOf(envelope));
    this.#data.put(run.id, { data }, envelope.number);
  }

  /** Oldest first, from the given number on. */
  *of({ id, signalsBuffered }: RunRecord, from = 0): Generator<Envelope, void> {
    if (signalsBuffered === 0) return;
    for (const entry of this.envelopes.holdersOf(id, sortable(from))) {
      const number = Number.parseInt(entry.slice(0, NUMBER_LENGTH), 16);
      yield { number, name: entry.slice(NUMBER_LENGTH) };
    }
  }

  has({ id }: RunRecord, envelope: Envelope): boolean {
    return this.envelopes.has(id, entryOf(envelope));
  }

  dataOf({ id }: RunRecord, number: number): unknown {
    return this.#data.require(id, number).data;
  }

  remove(run: RunRecord, envelope: Envelope): void {
    run.signalsBuffered--;
    this.envelopes.remove(run.id, entryOf(envelope));
    this.#data.delete(run.id, envelope.number);
  }

  hasReceipt(run: RunRecord, key: string | undefined): boolean {
    return key !== undefined && run.hasReceipts && this.receipts.has(run.id, digest(key));
  }

  addReceipt(run: RunRecord, key: string | undefined): void {
    if (key === undefined) return;
    run.hasReceipts = true;
    this.receipts.add(run.id, digest(key));
  }

  *delete(run: RunRecord): Work {
    for (const envelope of this.of(run)) yield this.remove(run, envelope);
    for (const receipt of run.hasReceipts ? this.receipts.holdersOf(run.id) : []) {
      this.receipts.remove(run.id, receipt);
      yield;
    }
  }
}

// A key may be any text, of any length.
function digest(key: string): string {
  return hash('sha256', Buffer.from(key, 'utf16le'), 'base64url');
}
