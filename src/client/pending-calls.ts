import type { PendingLimits } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import { countOrInfinity } from '../contract/options.js';
import type { Command } from '../rules/commands.js';
import { sizeOf } from '../state/measure.js';

export const PENDING_RULES = { maxPendingCalls: countOrInfinity, maxPendingBytes: countOrInfinity };

const DEFAULTS = { maxPendingCalls: 120_000, maxPendingBytes: 128 * 1024 * 1024 };
// What an entry of a dispatchMany takes besides its input.
const ENTRY_BYTES = 256;

/** Counts the calls that have yet to settle, so that a caller who awaits none is refused before the heap is gone. */
export class PendingCalls {
  readonly #maxCount: number;
  readonly #maxBytes: number;
  #count = 0;
  #bytes = 0;

  constructor({ maxPendingCalls, maxPendingBytes }: PendingLimits = {}) {
    this.#maxCount = maxPendingCalls ?? DEFAULTS.maxPendingCalls;
    this.#maxBytes = maxPendingBytes ?? DEFAULTS.maxPendingBytes;
  }

  /** Throws if there is no room for a call with so much input. */
  admit(sizeBytes = 0): void {
    if (this.#count >= this.#maxCount) throw tooMany(`maxPendingCalls (${this.#maxCount})`);
    if (sizeBytes > 0 && this.#bytes + this.#share(sizeBytes) > this.#maxBytes)
      throw tooMany(`maxPendingBytes (${this.#maxBytes})`);
    this.add(sizeBytes);
  }

  /** For a call that has been admitted before. */
  add(sizeBytes: number): void {
    this.#count++;
    this.#bytes += this.#share(sizeBytes);
  }

  remove(sizeBytes = 0): void {
    this.#count--;
    this.#bytes -= this.#share(sizeBytes);
  }

  /** Admits a call, and counts it until it settles. */
  during<Result>(sizeBytes: number, call: () => Promise<Result>): Promise<Result> {
    this.admit(sizeBytes);
    const remove = (): void => this.remove(sizeBytes);
    try {
      const result = call();
      result.then(remove, remove);
      return result;
    } catch (error) {
      remove();
      throw error;
    }
  }

  /** One call, however large, is let in and leaves room for others. */
  #share(sizeBytes: number): number {
    return Math.min(sizeBytes, Math.floor(this.#maxBytes / 2));
  }
}

/** The size of the values that a command carries. */
export function inputBytesOf(command: Command): number {
  if (command.type === 'dispatch') return command.input.sizeBytes;
  if (command.type === 'dispatchMany') {
    const { entries } = command;
    if (!Array.isArray(entries)) return (entries as { sizeBytes?: number }).sizeBytes ?? 0;
    return entries.reduce((sum, entry) => sum + ENTRY_BYTES + inputBytesOf(entry), 0);
  }
  if ('data' in command) return command.data === undefined ? 0 : sizeOf(command.data);
  if ('filter' in command) return command.type === 'rerunMany' ? sizeOf(command.options) : 0;
  if (!('patch' in command)) return 0;
  return (command.patch?.sizeBytes ?? 0) + (('input' in command && command.input?.sizeBytes) || 0);
}

function tooMany(limit: string): WaitstateError {
  const problem = `The calls that have yet to settle have reached ${limit}, so this one did nothing.`;
  return new WaitstateError('limit_exceeded', `${problem} Await some of them first, or raise the limit.`);
}
