import type { Work } from '../rules/work.js';
import { sizeOf } from '../state/measure.js';
import { appended } from './lists.js';
import type { Contents, Envelope } from './mailboxes.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import type { RunRecord, TakenWindow } from './run-record.js';

/** A signal that a step consumed, or the receipt of an answer that it had. */
export interface TakenMessage {
  /** Of the visit, and in a script the key of the call. */
  readonly tick: number;
  readonly call?: string | undefined;
  readonly signal?: Envelope & Contents;
  readonly receipt?: string;
}

const MAX_TAKEN = 1000;
// Most runs have no more signals than these, and then need no row for them.
const IN_RECORD = { count: 4, bytes: 128 };
const NONE: TakenWindow = [0, 0, 0];

/** What a rerun has to give back, for the last messages of each run. */
export class TakenMessages {
  readonly #parts: Part<TakenMessage>;

  constructor(rows: Rows) {
    this.#parts = new Part(rows, 'taken', { isFleeting: true });
  }

  add(run: RunRecord, message: TakenMessage): void {
    const [first, next, lostTick] = run.taken ?? NONE;
    this.#put(run, next, message);
    run.taken = [first, next + 1, lostTick];
    if (next - first < MAX_TAKEN) return;
    run.taken = [first + 1, next + 1, Math.max(lostTick, this.#get(run, first).tick)];
    this.#parts.delete(run.id, first);
  }

  /** For a workflow that keeps no history. */
  skip(run: RunRecord, tick: number): void {
    const [first, next] = run.taken ?? NONE;
    run.taken = [first, next, tick];
  }

  hasAllSince(run: RunRecord, tick: number): boolean {
    return (run.taken?.[2] ?? 0) < tick;
  }

  /** Oldest first. */
  since(run: RunRecord, tick: number): TakenMessage[] {
    const [first, next] = run.taken ?? NONE;
    const messages: TakenMessage[] = [];
    for (let number = next - 1; number >= first; number--) {
      const message = this.#get(run, number);
      if (message.tick < tick) break;
      messages.push(message);
    }
    return messages.reverse();
  }

  dropLast(run: RunRecord, count: number): void {
    if (count === 0) return;
    const [first, next, lostTick] = run.taken ?? NONE;
    for (let number = next - count; number < next; number++) this.#parts.delete(run.id, number);
    run.taken = [first, next - count, lostTick];
    run.firstTaken = run.firstTaken.slice(0, next - count);
  }

  *delete(run: RunRecord): Work {
    const [first, next] = run.taken ?? NONE;
    for (let number = first; number < next; number++) yield this.#parts.delete(run.id, number);
  }

  #put(run: RunRecord, place: number, message: TakenMessage): void {
    const { tick, call, signal } = message;
    const sizeBytes = sizeOf(signal?.data);
    const fits = place === run.firstTaken.length && place < IN_RECORD.count && sizeBytes <= IN_RECORD.bytes;
    if (fits && signal && !signal.forCall) {
      const { name, number, data, isChecked } = signal;
      run.firstTaken = appended(run.firstTaken, [tick, call, name, number, data, isChecked]);
    } else this.#parts.put(run.id, message, place, sizeBytes);
  }

  #get(run: RunRecord, place: number): TakenMessage {
    const small = run.firstTaken[place];
    if (small === undefined) return this.#parts.require(run.id, place);
    const [tick, call, name, number, data, isChecked] = small;
    return { tick, call, signal: { name, number, data, isChecked } };
  }
}
