import { hash } from 'node:crypto';
import type { CheckedForCall } from '../rules/signals.js';
import type { Work } from '../rules/work.js';
import { sizeOf } from '../state/measure.js';
import { sortable } from './keys.js';
import { Links } from './links.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';

export interface Envelope {
  /** Counts the signals that the run had before it. */
  readonly number: number;
  readonly name: string;
}

export interface Contents {
  readonly data: unknown;
  /** Whether it is a schema's output.  */
  readonly isChecked?: boolean | undefined;
  readonly forCall?: CheckedForCall | undefined;
}

/** What it takes to file a command under its idempotency key. */
export interface Keyed {
  readonly type: string;
  /** Of a signal. */
  readonly name?: string | undefined;
  readonly idempotencyKey?: string | undefined;
}

const NUMBER_LENGTH = sortable(0).length;

const entryOf = ({ number, name }: Envelope): string => sortable(number) + name;

function envelopeOf(entry: string): Envelope {
  return { number: Number.parseInt(entry.slice(0, NUMBER_LENGTH), 16), name: entry.slice(NUMBER_LENGTH) };
}

const stored = ({ data, isChecked, forCall }: Contents): Contents => ({
  data,
  isChecked,
  ...(forCall && { forCall }),
});

const sizeOfContents = ({ data, forCall }: Contents): number => sizeOf(data) * (forCall ? 2 : 1);

/** The signals that runs have yet to consume, and the idempotency keys of the calls they have had. */
export class Mailboxes {
  readonly envelopes: Links;
  readonly receipts: Links;
  /** Tells whoever remembers how far it has read that a signal may have come back before that place. */
  putBackCount = 0;
  readonly #data: Part<Contents>;

  constructor(rows: Rows) {
    this.envelopes = new Links(rows, 'mail', { belongsToRuns: true });
    this.receipts = new Links(rows, 'receipt', { belongsToRuns: true });
    this.#data = new Part(rows, 'signal', { isFleeting: true });
  }

  put(run: RunRecord, name: string, contents: Contents): number {
    const number = run.signalsReceived++;
    run.signalsBuffered++;
    this.envelopes.addNew(run.id, entryOf({ number, name }));
    this.#data.add(run.id, stored(contents), number, sizeOfContents(contents));
    return number;
  }

  /** A signal that was consumed gets its place back. */
  putBack(run: RunRecord, envelope: Envelope, contents: Contents): void {
    this.putBackCount++;
    run.signalsBuffered++;
    this.envelopes.add(run.id, entryOf(envelope));
    this.replace(run, envelope.number, contents);
  }

  replace({ id }: RunRecord, number: number, contents: Contents): void {
    this.#data.put(id, stored(contents), number, sizeOfContents(contents));
  }

  /** How many it holds of each name. */
  countsOf(run: RunRecord): Record<string, number> {
    const counts = new Map<string, number>();
    for (const { name } of this.of(run)) counts.set(name, (counts.get(name) ?? 0) + 1);
    return Object.fromEntries(counts);
  }

  /** Oldest first, from the given number on. */
  *of({ id, signalsBuffered }: RunRecord, from = 0): Generator<Envelope, void> {
    if (signalsBuffered === 0) return;
    for (const entry of this.envelopes.soundHoldersOf(id, from > 0 ? { after: sortable(from) } : {}))
      yield envelopeOf(entry);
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

  hasReceipt(run: RunRecord, command: Keyed): boolean {
    const key = command.idempotencyKey;
    if (key === undefined || !run.hasReceipts) return false;
    // An upgraded store has keys that were filed alone, and so count for every command.
    return this.receipts.has(run.id, receiptOf(command)) || this.receipts.has(run.id, digest(key));
  }

  /** Gives what it is filed under. */
  addReceipt(run: RunRecord, command: Keyed): string | undefined {
    if (command.idempotencyKey === undefined) return undefined;
    const receipt = receiptOf(command);
    run.hasReceipts = true;
    this.receipts.add(run.id, receipt);
    return receipt;
  }

  forgetReceipt(run: RunRecord, receipt: string): void {
    this.receipts.remove(run.id, receipt);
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

/** A key counts among the signals of one name, among the answers, or among the reruns. */
function receiptOf({ type, name, idempotencyKey }: Keyed): string {
  const scope = type === 'signal' ? `signal ${name}` : type === 'rerun' ? type : 'answer';
  return `${digest(`${scope}\0${idempotencyKey}`)}.`;
}

// A key may be any text, of any length.
function digest(key: string): string {
  return hash('sha256', Buffer.from(key, 'utf16le'), 'base64url');
}
