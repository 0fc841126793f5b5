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

interface Contents {
  readonly data: unknown;
  /** Whether it is a schema's output. Format 1 does not say. */
  readonly isChecked?: boolean;
}

const NUMBER_LENGTH = sortable(0).length;

const entryOf = ({ number, name }: Envelope): string => sortable(number) + name;

function envelopeOf(entry: string): Envelope {
  return { number: Number.parseInt(entry.slice(0, NUMBER_LENGTH), 16), name: entry.slice(NUMBER_LENGTH) };
}

/** The signals that runs have yet to consume, and the idempotency keys of the calls they have had. */
export class Mailboxes {
  readonly envelopes: Links;
  readonly receipts: Links;
  readonly #data: Part<Contents>;

  constructor(rows: Rows) {
    this.envelopes = new Links(rows, 'mail');
    this.receipts = new Links(rows, 'receipt');
    this.#data = new Part(rows, 'signal');
  }

  put(run: RunRecord, name: string, contents: Required<Contents>): number {
    const number = run.signalsReceived++;
    this.putBack(run, { number, name }, contents);
    return number;
  }

  /** A signal that was consumed gets its place back. */
  putBack(run: RunRecord, envelope: Envelope, contents: Required<Contents>): void {
    run.signalsBuffered++;
    this.envelopes.add(run.id, entryOf(envelope));
    this.#data.put(run.id, contents, envelope.number);
  }

  /** Oldest first, from the given number on. */
  *of({ id, signalsBuffered }: RunRecord, from = 0): Generator<Envelope, void> {
    if (signalsBuffered === 0) return;
    for (const entry of this.envelopes.checkedHoldersOf(id, sortable(from))) yield envelopeOf(entry);
  }

  has({ id }: RunRecord, envelope: Envelope): boolean {
    return this.envelopes.has(id, entryOf(envelope));
  }

  contentsOf({ id }: RunRecord, number: number): Contents {
    return this.#data.require(id, number);
  }

  dataOf(run: RunRecord, number: number): unknown {
    return this.contentsOf(run, number).data;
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
    for (const entry of run.signalsBuffered > 0 ? this.envelopes.holdersOf(run.id) : []) {
      this.envelopes.remove(run.id, entry);
      yield this.#data.delete(run.id, envelopeOf(entry).number);
    }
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
